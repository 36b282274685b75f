"""The options that say how corpora are read."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..data.options import ReadOptions
from .options import names, number, pairs

Format = Annotated[
    str | None,
    Option(
        help="columns, webanno, pubtator, brat, bioc, jsonl, json, parquet, docbin, csv or text "
        "[default: told from the file]."
    ),
]
Encoding = Annotated[str, Option(help="The encoding of text files.")]
TextField = Annotated[
    str | None, Option(metavar="NAME", help="The column or JSON key that holds the text.")
]
IdField = Annotated[
    str | None, Option(metavar="NAME", help="The column or JSON key that holds the id.")
]
GroupSentences = Annotated[
    int | None,
    Option(min=1, metavar="N", help="Where no documents are marked, read N sentences as one."),
]


def read_options(
    format: Format = None,
    types: Annotated[
        list[str] | None,
        Option(metavar="[CORPUS=]A,B", help="Declare these types, and drop the others."),
    ] = None,
    rename: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Rename a type; repeatable.")
    ] = None,
    encoding: Encoding = "utf-8",
    token_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The tokens' column: a name, or a number from 1.")
    ] = None,
    tag_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The tags' column, in the same way.")
    ] = None,
    incomplete: Annotated[
        list[str] | None,
        Option(metavar="CORPUS[=SHARE]", help="This corpus marks only a share of its mentions."),
    ] = None,
    group_sentences: GroupSentences = None,
    text_field: TextField = None,
    id_field: IdField = None,
    tag_names: Annotated[
        str | None, Option(metavar="O,B-X,...", help="The names of tags that are class numbers.")
    ] = None,
    span_group: Annotated[
        str | None, Option(metavar="KEY", help="Take a DocBin's mentions from this span group.")
    ] = None,
    triggers: Annotated[
        bool, Option("--triggers", help="Read brat's event triggers as mentions.")
    ] = False,
) -> ReadOptions:
    chosen: Any = None
    if types and any("=" in value for value in types):
        chosen = {corpus: names(value) for corpus, value in pairs("--types", types).items()}
    elif types:
        chosen = names(",".join(types))
    return ReadOptions(
        format,
        chosen,
        pairs("--rename", rename),
        encoding,
        _column(token_column),
        _column(tag_column),
        _shares(incomplete or ()),
        group_sentences,
        text_field,
        id_field,
        None if tag_names is None else names(tag_names),
        span_group,
        triggers,
    )


def text_options(
    format: Format = None,
    encoding: Encoding = "utf-8",
    text_field: TextField = None,
    id_field: IdField = None,
    group_sentences: GroupSentences = None,
) -> ReadOptions:
    """For the commands that read no labels."""
    return ReadOptions(**locals())


def _column(value: str | None) -> int | str | None:
    return int(value) if value and value.isdecimal() else value


def _shares(values: Iterable[str]) -> dict[str, float | None]:
    shares: dict[str, float | None] = {}
    for value in values:
        corpus, _, share = value.rpartition("=")
        if corpus and not Path(value).exists():
            shares[corpus] = number("--incomplete", share)
        else:
            shares[value] = None
    return shares
