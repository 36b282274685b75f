"""`tag`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from ..data.options import ReadOptions
from .decoding_options import decoding_options
from .options import Lang, Source, grouped
from .read_options import text_options

if TYPE_CHECKING:
    from ..pipeline.pipelines import Decoding

app = Typer()


class Engine(StrEnum):
    local = "local"
    ray = "ray"


@app.command()
@grouped(read=text_options, decoding=decoding_options)
def tag(
    model: Source,
    source: Annotated[
        Path,
        Argument(metavar="INPUT", help="Text (a document a line), a table of texts, or a corpus."),
    ],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help="A .jsonl, .csv, .spacy, .pubtator, .tsv or .html file; a folder for Ray.",
        ),
    ],
    read: ReadOptions,
    decoding: "Decoding",
    n_process: Annotated[int, Option(min=1, help="Processes, or Ray actors.")] = 1,
    engine: Engine = Engine.local,
    address: Annotated[
        str | None, Option(help="A Ray cluster [default: start a local Ray].")
    ] = None,
    lang: Lang = "en",
) -> None:
    """Tag a collection of any size. Exits with 1 if a bad record had to be skipped."""
    if address and engine is not Engine.ray:
        raise ValueError("--address needs --engine ray")
    from ..tagging import local, ray_engine

    settings: dict[str, Any] = {"read": read, "decoding": decoding, "lang": lang}
    run = partial(ray_engine.tag_with_ray, address=address) if engine is Engine.ray else local.tag
    summary = run(model, source, output, n_process=n_process, **settings)
    print(f"{output}: {summary.records:,} records, {summary.entities:,} entities")
    for note, count in {**summary.notes, "bad records skipped": summary.rejected}.items():
        if count:
            print(f"  {count:,} {note}")
    if summary.rejected:
        raise Exit(1)
