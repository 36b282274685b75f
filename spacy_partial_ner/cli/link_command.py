"""`link`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from ..data.options import ReadOptions
from .options import Model, grouped
from .read_options import read_options

app = Typer()


@app.command()
@grouped(read=read_options)
def link(
    model: Model,
    names: Annotated[
        list[str], Option(metavar="[TYPE=]FILE", help="A name list with ids; repeatable.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The folder that gets model-best.")],
    read: ReadOptions,
    corpus: Annotated[
        list[Path] | None,
        Option(help="Mentions with ids, for further names and the threshold; repeatable."),
    ] = None,
    threshold: Annotated[
        float | None, Option(help="The least score at which an entity gets an id.")
    ] = None,
) -> None:
    """Add a linker, which says which concept of a name list each entity is."""
    from ..training import linkage

    linkage.link(model, names, output, corpora=corpus or (), read=read, threshold=threshold)
    print(f"Saved {output / 'model-best'}")
