"""What the scripts share: calling `partial-ner`, and writing a metrics file.

The scripts run from the project's folder, as `spacy project` runs them.
"""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean, stdev
from typing import Any

EVALUATIONS = 4


def partial_ner(*arguments: object) -> None:
    command = [sys.executable, "-m", "spacy_partial_ner", *map(str, arguments)]
    if code := subprocess.run(command).returncode:
        sys.exit(code)


def results_of(*arguments: object) -> dict[str, Any]:
    """What a command that takes `--json` writes there."""
    with tempfile.TemporaryDirectory() as folder:
        partial_ner(*arguments, "--json", path := Path(folder, "results.json"))
        return json.loads(path.read_text("utf-8"))


def budget(steps: int) -> str:
    """The options for about that many steps, with evaluations evenly spaced up to the last."""
    frequency = max(steps // EVALUATIONS, 1)
    return f"--training.max_steps={frequency * EVALUATIONS} --training.eval_frequency={frequency}"


def corpora_in(*paths: str | Path) -> list[Path]:
    """A folder of converted corpora stands for each of them; `partial-ner` would take it as one."""
    return [
        file
        for path in map(Path, paths)
        for file in (sorted(path.glob("*.spacy")) if path.is_dir() else [path])
    ]


def scores_of(model: object, *arguments: str | Path) -> dict[str, Any]:
    """Precision, recall and F1 for each corpus, and the calibration error over them all."""
    found = results_of("evaluate", model, *corpora_in(*arguments))
    metrics = {"scores": found["ents_per_corpus"]}
    if "calibration" in found:
        metrics["calibration_error"] = found["calibration"]["error"]
    return metrics


def mean_of(scores: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The mean precision, recall and F1 of several seeds or draws, and how far F1 varies."""
    deviation = stdev(score["f"] for score in scores) if len(scores) > 1 else None
    return {key: mean(score[key] for score in scores) for key in "prf"} | {"f_deviation": deviation}


def score(output: Path, model: Path, *arguments: str, gpu_id: int, encoder: str = "") -> None:
    """Run `partial-ner evaluate`, and keep the few figures that the docs show as a metrics file."""
    metrics = scores_of(model, *arguments)
    settings = Path(model, "model-best", "unified_ner", "cfg")
    if settings.exists() and (shares := json.loads(settings.read_text("utf-8")).get("shares")):
        metrics["shares"] = shares
    if encoder:
        metrics["note"] = f"the transformer is {Path(encoder).name}"
    record(output, metrics, gpu_id)


def record(path: str | Path, metrics: dict[str, Any], gpu_id: int = -1) -> None:
    """Write a metrics file, which also says when and on what its figures were measured."""
    date = datetime.now(UTC).isoformat(timespec="seconds")
    content = {"date": date, "hardware": hardware(gpu_id), **metrics}
    rounded = json.loads(json.dumps(content), parse_float=lambda x: float(f"{float(x):.5g}"))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(rounded, indent=1) + "\n", "utf-8")


def hardware(gpu_id: int) -> str:
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.+)", info.read_text())
    processor = f"{named[1] if named else platform.machine()} ({os.cpu_count()} cores)"
    if gpu_id < 0:
        return f"{processor}, no GPU"
    import torch

    return f"{processor} and {torch.cuda.get_device_name(gpu_id)}"
