"""Choose the device that networks run on, and keep to it in any thread."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from thinc import api, compat
from thinc.compat import torch


def is_gpu(ops: api.Ops) -> bool:
    return ops.name in ("cupy", "mps")


def use_gpu(gpu_id: int) -> None:
    """Put the networks that are made from now on, in this thread, on a GPU. -1 changes nothing."""
    if gpu_id < 0:
        return
    if obstacle := _obstacle(gpu_id):
        raise ValueError(f"`gpu_id={gpu_id}` cannot be used: {obstacle}")
    api.require_gpu(gpu_id)


def _obstacle(gpu_id: int) -> str | None:
    if not compat.has_torch:
        return "torch is not installed"
    if torch.backends.mps.is_available():
        return None
    if not (torch.version.cuda or torch.version.hip):
        return f"torch {torch.__version__} is built for the CPU only; install a CUDA build"
    if gpu_id >= (count := torch.cuda.device_count()):
        return f"this machine has {count} GPUs, counted from 0" if count else "no GPU was found"
    if not compat.has_cupy_gpu:
        extra = f"cuda{(torch.version.cuda or '12').split('.')[0]}x"
        return f'cupy is missing, or finds no CUDA toolkit: pip install ".[{extra}]"'
    return None


@contextmanager
def running_on(ops: api.Ops, device: Any) -> Iterator[None]:
    """Make a model's own ops the current ones. thinc gives every new thread the CPU's."""
    before = api.get_current_ops()
    if not is_gpu(ops) or before.name == ops.name:
        yield
        return
    api.set_current_ops(ops)
    try:
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            yield
    finally:
        api.set_current_ops(before)
