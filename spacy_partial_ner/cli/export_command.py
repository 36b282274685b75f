"""`export`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from .options import Model

app = Typer()


@app.command()
def export(
    model: Model,
    name: Annotated[str, Option(help="The package is LANG_NAME: drugs makes en_drugs.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder that gets the wheel.")],
    version: Annotated[
        str | None, Option(help="The package's version, if not that of the model's meta.json.")
    ] = None,
) -> None:
    """Write a wheel that spacy.load runs with neither torch nor this package."""
    from ..exporting import exporter

    wheel = exporter.export(model, output, name=name, version=version)
    print(f'Saved {wheel}. Once pip has installed it: spacy.load("{wheel.name.split("-")[0]}")')
