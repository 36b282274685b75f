"""`train`, `distill` and `extend`."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from .. import training
from ..corpus import ReadOptions, check_keys
from ..planning import TrainOptions
from ..reports.tables import agreement_table, score_tables
from ..teaching import distilling, extending
from ..teaching.teachers import Teacher
from .options import GpuId, Model, grouped, numbers, read_options, report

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
    paths, options = _take_overrides(corpora, options)
    scores = training.train(paths, output, dev=dev or (), source=source, read=read, options=options)
    _finish(scores, output)


@grouped(read=read_options, options=train_options)
def distill(
    context: Context,
    teacher: Annotated[
        list[str], Option(help="A pipeline, a Hugging Face model, or a file of predictions.")
    ],
    text: Text,
    output: Output,
    read: ReadOptions,
    options: TrainOptions,
    gold: Annotated[
        list[Path] | None, Option(metavar="CORPUS", help="Gold data to mix in.")
    ] = None,
    dev: Dev = None,
) -> None:
    """Merge models into one student. `--rename TEACHER:OLD=NEW` applies to one teacher."""
    stray, options = _take_overrides(context.args, options)
    if stray:
        raise ValueError(f"Unexpected argument {stray[0]!r}")
    teachers, read = _teachers(teacher, read, [*(gold or ()), *(dev or ())])
    scores = distilling.distill(
        teachers, text, output, gold=gold or (), dev=dev or (), read=read, options=options
    )
    _finish(scores, output)


@grouped(read=read_options, options=train_options)
def extend(
    model: Model,
    corpora: CorporaAndOverrides,
    output: Output,
    read: ReadOptions,
    options: TrainOptions,
    text: Annotated[
        list[Path] | None, Option(metavar="INPUT", help="More text on which to keep the old types.")
    ] = None,
    dev: Dev = None,
) -> None:
    """Add the corpora's types to a model, and keep those that it has."""
    (model, *paths), options = _take_overrides([model, *corpora], options)
    scores = extending.extend(
        model, paths, output, text=text or (), dev=dev or (), read=read, options=options
    )
    _finish(scores, output)
    report([agreement_table(scores["agreement"])])


def _finish(scores: dict[str, Any], output: Path) -> None:
    print(f"\nSaved {output / 'model-best'}. Its scores on the dev data:")
    report(score_tables(scores))


def _take_overrides(arguments: list[str], options: TrainOptions) -> tuple[list[str], TrainOptions]:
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


def _teachers(
    sources: list[str], read: ReadOptions, corpora: list[Path]
) -> tuple[list[Teacher], ReadOptions]:
    """Share out --rename and --types. A teacher is named as it was typed, or by its last part."""
    shared = {old: new for old, new in read.rename.items() if ":" not in old}
    scoped = {tuple(key.rsplit(":", 1)): new for key, new in read.rename.items() if ":" in key}
    aliases = [{source, Path(source).name, Path(source).stem} for source in sources]
    if strays := {name for name, _ in scoped}.difference(*aliases):
        raise ValueError(
            f"--rename names {min(strays)!r}, but the teachers are {', '.join(sources)}"
        )
    teachers = []
    for source, own in zip(sources, aliases):
        types = read.types
        if isinstance(types, Mapping):
            types = next((value for name, value in types.items() if name in own), None)
        rename = shared | {old: new for (name, old), new in scoped.items() if name in own}
        teachers.append(Teacher(source, rename, types))
    if isinstance(read.types, Mapping):
        check_keys("--types", dict.fromkeys(set(read.types).difference(*aliases)), corpora)
    return teachers, replace(read, rename=shared)
