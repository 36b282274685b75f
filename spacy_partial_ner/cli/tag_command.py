"""`tag`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from ..data.options import ReadOptions
from .decoding_options import decoding_options
from .options import Lang, Source, grouped
from .read_options import Encoding, Format, GroupSentences, IdField, TextField

if TYPE_CHECKING:
    from ..pipeline.pipelines import Decoding

app = Typer()


class Engine(StrEnum):
    local = "local"
    ray = "ray"


@app.command()
@grouped(decoding=decoding_options)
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
    decoding: "Decoding",
    n_process: Annotated[int, Option(min=1, help="Processes, or Ray actors.")] = 1,
    engine: Engine = Engine.local,
    address: Annotated[
        str | None, Option(help="A Ray cluster [default: start a local Ray].")
    ] = None,
    format: Format = None,
    encoding: Encoding = "utf-8",
    text_field: TextField = None,
    id_field: IdField = None,
    group_sentences: GroupSentences = None,
    lang: Lang = "en",
) -> None:
    """Tag a collection of any size. Exits with 1 if a bad record had to be skipped."""
    if address and engine is not Engine.ray:
        raise ValueError("--address needs --engine ray")
    from ..tagging import local, ray_engine

    read = ReadOptions(
        format,
        encoding=encoding,
        group_sentences=group_sentences,
        text_field=text_field,
        id_field=id_field,
    )
    if engine is Engine.ray:
        summary = ray_engine.tag_with_ray(
            model,
            source,
            output,
            n_process=n_process,
            address=address,
            read=read,
            decoding=decoding,
            lang=lang,
        )
    else:
        summary = local.tag(
            model, source, output, n_process=n_process, read=read, decoding=decoding, lang=lang
        )
    print(f"{output}: {summary.records:,} records, {summary.entities:,} entities")
    for note, count in {**summary.notes, "bad records skipped": summary.rejected}.items():
        if count:
            print(f"  {count:,} {note}")
    if summary.rejected:
        raise Exit(1)
