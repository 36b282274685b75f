"""Run `partial-ner evaluate`, and keep the few figures that the docs show as a metrics file."""

from pathlib import Path

import typer
from runs import score

app = typer.Typer()


@app.command(context_settings={"ignore_unknown_options": True})
def main(output: Path, model: Path, arguments: list[str], gpu_id: int = -1) -> None:
    """ARGUMENTS are those of `partial-ner evaluate`. A folder stands for each corpus in it."""
    score(output, model, *arguments, f"--gpu-id={gpu_id}", gpu_id=gpu_id)


if __name__ == "__main__":
    app()
