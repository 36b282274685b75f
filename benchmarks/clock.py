"""Measure time and peak memory."""

import ctypes
import gc
import re
import sys
from collections.abc import Callable
from pathlib import Path
from time import process_time


def seconds(work: Callable[[], object], clock: Callable[[], float] = process_time) -> float:
    """By default CPU time, which other work on the machine changes less."""
    started = clock()
    work()
    return clock() - started


def seconds_and_megabytes(work: Callable[[], object]) -> tuple[float, float]:
    """Also how far the process's memory rose above where it began. That needs Linux and glibc."""
    if sys.platform != "linux":
        return seconds(work), float("nan")
    gc.collect()
    # Memory that the allocator still held from earlier work would hide the rise.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _peak()
    return seconds(work), _peak() - before


def _peak() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
