"""`train`, and the options that every training command has."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from ..data.corpus import ReadOptions
from ..reports.tables import score_tables
from ..training import trainer
from ..training.planning import TrainOptions
from .options import GpuId, grouped, numbers, report
from .reading import read_options

app = Typer()
TAKES_OVERRIDES = {"allow_extra_args": True, "ignore_unknown_options": True}
# spaCy's overrides arrive among the corpora, so these are strings and not paths.
CorporaAndOverrides = Annotated[
    list[str],
    Argument(metavar="CORPUS... [--section.setting VALUE]...", help="Corpora in any format."),
]
Output = Annotated[Path, Option("--output", "-o", help="The folder that gets model-best.")]
Dev = Annotated[
    list[Path] | None, Option(metavar="CORPUS", help="Dev data; repeatable [default: held out].")
]
Text = Annotated[list[Path], Option(metavar="INPUT", help="Unlabelled text; repeatable.")]


def train_options(
    preset: Annotated[
        str | None, Option(help="paper, fast, transformer, multitask, nite, or a config file.")
    ] = None,
    vectors: Annotated[str | None, Option(help="A pipeline that has word vectors.")] = None,
    corpus_vectors: Annotated[
        bool, Option("--corpus-vectors", help="Also learn word vectors from the training text.")
    ] = False,
    encoder: Annotated[
        str | None, Option(help="The Hugging Face encoder of a transformer.")
    ] = None,
    lang: Annotated[str | None, Option(help="The language [default: en].")] = None,
    gpu_id: GpuId = -1,
    epochs: Annotated[float | None, Option(min=0, help="Passes over the data.")] = None,
    weight: Annotated[
        list[str] | None, Option(metavar="CORPUS=W", help="See a corpus W times an epoch.")
    ] = None,
    balance: Annotated[bool, Option("--balance", help="See small corpora more often.")] = False,
    ensemble: Annotated[
        list[str] | None,
        Option(metavar="MODEL", help="Average with this model of the same types; repeatable."),
    ] = None,
    tune_thresholds: Annotated[
        bool, Option("--tune-thresholds", help="Decode by thresholds chosen on the dev data.")
    ] = False,
) -> TrainOptions:
    return TrainOptions(
        preset=preset,
        vectors=vectors,
        corpus_vectors=corpus_vectors,
        encoder=encoder,
        lang=lang,
        gpu_id=gpu_id,
        epochs=epochs,
        weights=numbers("--weight", weight),
        balance=balance,
        ensemble=ensemble or (),
        tune_thresholds=tune_thresholds,
    )


@app.command(context_settings=TAKES_OVERRIDES)
@grouped(read=read_options, options=train_options)
def train(
    corpora: CorporaAndOverrides,
    output: Output,
    read: ReadOptions,
    options: TrainOptions,
    dev: Dev = None,
    source: Annotated[str | None, Option("--from", help="Fine-tune this pipeline.")] = None,
) -> None:
    """Train one tagger from corpora that each label only some types."""
    paths, options = take_overrides(corpora, options)
    scores = trainer.train(paths, output, dev=dev or (), source=source, read=read, options=options)
    finish(scores, output)


def finish(scores: dict[str, Any], output: Path) -> None:
    print(f"\nSaved {output / 'model-best'}. Its scores on the dev data:")
    report(score_tables(scores))


def take_overrides(arguments: list[str], options: TrainOptions) -> tuple[list[str], TrainOptions]:
    """Separate `--section.setting VALUE` from the other arguments."""
    rest, overrides, remaining = [], {}, iter(arguments)
    for argument in remaining:
        if not argument.startswith("--"):
            rest.append(argument)
            continue
        key, has_value, value = argument[2:].partition("=")
        if "." not in key:
            raise ValueError(f"No such option: --{key}")
        if not has_value and (value := next(remaining, "--")).startswith("--"):
            raise ValueError(f"--{key} needs a value")
        try:
            overrides[key] = json.loads(value)
        except ValueError:
            overrides[key] = value
    return rest, replace(options, overrides=overrides)
