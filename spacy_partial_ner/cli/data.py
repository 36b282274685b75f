"""`convert` and `inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ..data import corpus, inspection
from ..data.corpus import ReadOptions
from ..reports.pages import write_inspection_page
from ..reports.tables import inspection_tables
from .options import Corpora, HtmlFile, JsonFile, Lang, grouped, report
from .reading import read_options

app = Typer()


@app.command()
@grouped(read=read_options)
def convert(
    source: Annotated[Path, Argument(help="A file or a folder, in any format.")],
    dest: Annotated[Path, Argument(help="Ends in .spacy, .jsonl, .tsv, .conll or .pubtator.")],
    read: ReadOptions,
    lang: Lang = "en",
    name: Annotated[str | None, Option(help="The corpus's name [default: from SOURCE].")] = None,
) -> None:
    """Convert a corpus, declare its types, and count whatever is lost."""
    print(corpus.convert(source, dest, read, lang=lang, name=name).summary())


@app.command()
@grouped(read=read_options)
def inspect(
    corpora: Corpora,
    read: ReadOptions,
    json: JsonFile = None,
    html: HtmlFile = None,
    lang: Lang = "en",
) -> None:
    """Show what corpora annotate, and where they are at odds."""
    found = inspection.inspect(corpora, read=read, lang=lang)
    report(inspection_tables(found), found, json)
    if html:
        write_inspection_page(found, html)
