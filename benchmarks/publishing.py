"""Keep a benchmark's results, and put its table on a page of the docs."""

import json
import os
import platform
import re
from pathlib import Path
from typing import Any

from spacy_partial_ner.files import write_text

HERE = Path(__file__).parent


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.+)", info.read_text())
    return f"One thread; {named[1] if named else platform.machine()}, {os.cpu_count()} cores"


def publish(name: str, results: dict[str, Any], table: str, page: str) -> None:
    """The results go to NAME.json, and the table after the page's `<!-- NAME -->`."""
    write_text(HERE / f"{name}.json", json.dumps(results, indent=1) + "\n")
    path = HERE.parent / "docs" / page
    block = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    write_text(path, block.sub(lambda _: f"\n{table}\n", path.read_text("utf-8"), count=1))
