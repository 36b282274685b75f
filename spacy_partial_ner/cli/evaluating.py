"""`evaluate` and `compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ..data.corpus import ReadOptions
from ..evaluation import scores as scoring
from ..pipeline.loading import Decoding
from ..reports.pages import write_comparison_page
from ..reports.tables import comparison_tables, score_tables
from .decoding import decoding_options
from .options import (
    Corpora,
    HtmlFile,
    JsonFile,
    Model,
    Restrict,
    grouped,
    report,
)
from .reading import read_options

app = Typer()


@app.command()
@grouped(read=read_options, decoding=decoding_options)
def evaluate(
    model: Model,
    corpora: Corpora,
    read: ReadOptions,
    decoding: Decoding,
    json: JsonFile = None,
    plot: Annotated[
        Path | None, Option(help="Plot precision against recall, and calibration (.png, .svg).")
    ] = None,
    restrict: Restrict = False,
) -> None:
    """Score a pipeline, on each corpus's declared types only."""
    nlp = decoding.load(model)
    scores = scoring.evaluate(nlp, corpora, read=read, restrict=restrict, curve=bool(plot))
    report(score_tables(scores), scores, json)
    if "calibration" in scores:
        print(f"Expected calibration error: {scores['calibration']['error']:.3f}")
    if plot:
        from ..reports.charts import save_confidence_chart

        save_confidence_chart(scores, plot)


@app.command()
@grouped(read=read_options)
def compare(
    models: Annotated[list[str], Argument(metavar="MODEL MODEL...", help="Any NER pipelines.")],
    on: Annotated[list[Path], Option(metavar="CORPUS...", help="The corpora to score on.")],
    read: ReadOptions,
    json: JsonFile = None,
    html: HtmlFile = None,
    restrict: Restrict = False,
) -> None:
    """Compare pipelines, with significance tests and the sentences in dispute."""
    # scipy takes a second to import, which the other commands need not pay.
    from ..evaluation import comparison

    found = comparison.compare(models, on, read=read, restrict=restrict)
    report((t for pair in found["corpora"].items() for t in comparison_tables(*pair)), found, json)
    if html:
        write_comparison_page(found, html)
