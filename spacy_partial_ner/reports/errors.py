"""Write a pipeline's errors for a program or a spreadsheet to read."""

import json
from pathlib import Path
from typing import Any

from ..files import write_text


def write_errors(errors: list[dict[str, Any]], path: Path) -> None:
    """As one array to a `.json` name, and otherwise an error a line."""
    lines = [json.dumps(error, ensure_ascii=False) for error in errors]
    if path.suffix.lower() == ".json":
        write_text(path, "[\n" + ",\n".join(lines) + "\n]\n")
    else:
        write_text(path, "".join(f"{line}\n" for line in lines))
