"""`evaluate`, `compare` and `tag`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from .. import evaluation, tagging
from ..corpus import ReadOptions
from ..pipelines import Decoding
from ..ray_engine import tag_with_ray
from ..reports.pages import write_comparison_page
from ..reports.tables import comparison_tables, score_tables
from .options import (
    Corpora,
    Encoding,
    Format,
    GpuId,
    HtmlFile,
    JsonFile,
    Model,
    Restrict,
    grouped,
    names,
    number,
    numbers,
    read_options,
    report,
)


class Engine(str, Enum):
    local = "local"
    ray = "ray"


def decoding_options(
    threshold: Annotated[
        list[str] | None,
        Option(metavar="[TYPE=]P", help="Keep spans likelier than P, in place of the best path."),
    ] = None,
    labels: Annotated[str | None, Option(metavar="A,B", help="Predict only these types.")] = None,
    gpu_id: GpuId = -1,
) -> Decoding:
    chosen = None if labels is None else names(labels)
    if threshold and len(threshold) == 1 and "=" not in threshold[0]:
        return Decoding(number("--threshold", threshold[0]), chosen, gpu_id)
    return Decoding(numbers("--threshold", threshold) or None, chosen, gpu_id)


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
    scores = evaluation.evaluate(nlp, corpora, read=read, restrict=restrict, curve=bool(plot))
    report(score_tables(scores), scores, json)
    if "calibration" in scores:
        print(f"Expected calibration error: {scores['calibration']['error']:.3f}")
    if plot:
        from ..reports.charts import save_confidence_chart

        save_confidence_chart(scores, plot)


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
    from .. import comparison

    found = comparison.compare(models, on, read=read, restrict=restrict)
    report((t for pair in found["corpora"].items() for t in comparison_tables(*pair)), found, json)
    if html:
        write_comparison_page(found, html)


@grouped(decoding=decoding_options)
def tag(
    model: Model,
    source: Annotated[
        Path, Argument(metavar="INPUT", help="Text (a document a line) or a corpus.")
    ],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help="A .jsonl, .spacy, .pubtator, .tsv or .html file; a folder for Ray.",
        ),
    ],
    decoding: Decoding,
    n_process: Annotated[int, Option(min=1, help="Processes, or Ray actors.")] = 1,
    engine: Engine = Engine.local,
    address: Annotated[
        str | None, Option(help="A Ray cluster [default: start a local Ray].")
    ] = None,
    format: Format = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Tag a collection of any size. Exits with 1 if a bad record had to be skipped."""
    read = ReadOptions(format, encoding=encoding)
    if engine is Engine.ray:
        summary = tag_with_ray(
            model,
            source,
            output,
            n_process=n_process,
            address=address,
            read=read,
            decoding=decoding,
        )
    elif address:
        raise ValueError("--address needs --engine ray")
    else:
        summary = tagging.tag(
            model, source, output, n_process=n_process, read=read, decoding=decoding
        )
    print(f"{output}: {summary.records:,} records, {summary.entities:,} entities")
    for note, count in {**summary.notes, "bad records skipped": summary.rejected}.items():
        if count:
            print(f"  {count:,} {note}")
    if summary.rejected:
        raise Exit(1)
