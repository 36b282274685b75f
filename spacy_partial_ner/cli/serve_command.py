"""`serve`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ..data.options import ReadOptions
from .decoding_options import decoding_options
from .options import Lang, grouped
from .read_options import source_options

if TYPE_CHECKING:
    from ..pipeline.pipelines import Decoding

app = Typer()


@app.command()
@grouped(decoding=decoding_options, read=source_options)
def serve(
    model: Annotated[
        str, Argument(help="A pipeline, names:[TYPE=]FILE, patterns:FILE or hf:NAME.")
    ],
    decoding: "Decoding",
    read: ReadOptions,
    host: Annotated[
        str, Option(help="Any address but loopback needs a token in PARTIAL_NER_SERVE_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 9090,
    max_bytes: Annotated[int, Option(min=1, help="Refuse a larger request.")] = 10_000_000,
    lang: Lang = "en",
) -> None:
    """Tag texts over HTTP, and pre-label tasks for Label Studio."""
    from ..serving import server

    server.serve(
        model, host=host, port=port, max_bytes=max_bytes, read=read, decoding=decoding, lang=lang
    )
