"""The options that say how corpora are read."""

from typing import Annotated, Any

from typer import Option

from ..data.corpus import ReadOptions
from .options import names, pairs

Format = Annotated[
    str | None, Option(help="columns, pubtator, brat, bioc, jsonl, json, docbin or text.")
]
Encoding = Annotated[str, Option(help="The encoding of text files.")]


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
    token_column: Annotated[int | None, Option(min=1, help="The token's column, from 1.")] = None,
    tag_column: Annotated[
        int | None, Option(min=1, help="The tag's column [default: the last].")
    ] = None,
) -> ReadOptions:
    chosen: Any = None
    if types and any("=" in value for value in types):
        chosen = {corpus: names(value) for corpus, value in pairs("--types", types).items()}
    elif types:
        chosen = names(",".join(types))
    return ReadOptions(
        format, chosen, pairs("--rename", rename), encoding, token_column, tag_column
    )
