"""`distill` and `extend`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Context, Option, Typer

from ..data.corpus import ReadOptions, check_keys
from ..reports.tables import agreement_table
from ..teaching import distilling, extending
from ..teaching.teachers import Teacher
from ..training.planning import TrainOptions
from .options import Model, grouped, report
from .reading import read_options
from .training import (
    TAKES_OVERRIDES,
    CorporaAndOverrides,
    Dev,
    Output,
    Text,
    finish,
    take_overrides,
    train_options,
)

app = Typer()


@app.command(context_settings=TAKES_OVERRIDES)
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
    stray, options = take_overrides(context.args, options)
    if stray:
        raise ValueError(f"Unexpected argument {stray[0]!r}")
    teachers, read = _teachers(teacher, read, [*(gold or ()), *(dev or ())])
    scores = distilling.distill(
        teachers, text, output, gold=gold or (), dev=dev or (), read=read, options=options
    )
    finish(scores, output)


@app.command(context_settings=TAKES_OVERRIDES)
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
    (model, *paths), options = take_overrides([model, *corpora], options)
    scores = extending.extend(
        model, paths, output, text=text or (), dev=dev or (), read=read, options=options
    )
    finish(scores, output)
    report([agreement_table(scores["agreement"])])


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
