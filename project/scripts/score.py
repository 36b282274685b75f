"""Run `partial-ner evaluate`, and keep the few figures that the docs show as a metrics file."""

import json
from pathlib import Path

import typer
from runs import PASSES_OPTIONS, Options, record, scores_of

app = typer.Typer()


@app.command(context_settings=PASSES_OPTIONS)
def main(
    output: Path,
    model: Path,
    corpus: Path,
    options: Options = None,
    gpu_id: int = -1,
    encoder: str = "",
) -> None:
    """CORPUS may be a folder of converted corpora. OPTIONS are those of `partial-ner evaluate`."""
    metrics = scores_of(model, [corpus], *options or (), f"--gpu-id={gpu_id}")
    settings = model / "model-best" / "unified_ner" / "cfg"
    if settings.exists() and (shares := json.loads(settings.read_text("utf-8")).get("shares")):
        metrics["shares"] = shares
    if encoder:
        metrics["note"] = f"the transformer is {Path(encoder).name}"
    record(output, metrics, gpu_id)


if __name__ == "__main__":
    app()
