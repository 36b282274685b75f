"""Share out `--rename`, `--types` and `--incomplete` among models, and check that they match."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..data.corpora import Corpora, Corpus, ReadOptions, check_matches, named
from ..data.inputs import key_for
from ..files import InputError
from .teachers import Teacher


def short_name(name: str) -> str:
    """A path's last part, or the training folder's for a `model-best`."""
    path = Path(name).absolute()
    return path.parent.name if path.name == "model-best" else path.name


def share_out(
    teachers: Sequence[Teacher], names: Sequence[str], read: ReadOptions, *corpora: Corpora
) -> tuple[list[Teacher], ReadOptions]:
    """The teachers with their settings from `read`, and what is left of `read` for corpora.

    A teacher is named as it was typed, or by its last part. One list of types is the teachers'
    alone, and a rename that names no teacher is for all of them and for corpora too.
    """
    aliases = [{name, Path(name).name, Path(name).stem, short_name(name)} for name in names]
    every = set().union(*aliases)
    for key in read.rename:
        if ":" in key and not any(key.startswith(f"{alias}:") for alias in every):
            unknown = key.rpartition(":")[0]
            raise ValueError(f"--rename names {unknown!r}, but the models are {', '.join(names)}")
    shared = {old: new for old, new in read.rename.items() if ":" not in old}
    sources = [pair for group in corpora for pair in named(group).items()]
    for key in every.intersection(read.incomplete):
        if any(key_for([key], source, name) for name, source in sources):
            raise ValueError(f"--incomplete {key} names both a teacher and a corpus: give its path")
    by_name = read.types if isinstance(read.types, Mapping) else None

    def settled(teacher: Teacher, own: set[str]) -> Teacher:
        rename = {
            key.removeprefix(f"{alias}:"): new
            for key, new in read.rename.items()
            for alias in own
            if key.startswith(f"{alias}:")
        }
        types = read.types if by_name is None else _entry(by_name, own, None)
        return Teacher(
            teacher.source,
            {**shared, **rename, **teacher.rename},
            teacher.types if types is None else types,
            _entry(read.incomplete, own, teacher.share),
        )

    def rest(settings: Mapping[str, Any]) -> dict[str, Any]:
        return {
            key: value
            for key, value in settings.items()
            if key not in every or any(key_for([key], source, name) for name, source in sources)
        }

    left = replace(
        read, rename=shared, types=rest(by_name or {}) or None, incomplete=rest(read.incomplete)
    )
    return [settled(*pair) for pair in zip(teachers, aliases)], left


def _entry(settings: Mapping[str, Any], aliases: set[str], default: Any) -> Any:
    return next((value for key, value in settings.items() if key in aliases), default)


def check_names(
    teachers: Sequence[Teacher],
    own_types: Sequence[Collection[str]],
    read: ReadOptions | None = None,
    corpora: Iterable[Corpus] = (),
) -> None:
    """Warn of each type that is renamed or chosen, and that nothing which it applies to has.

    Raises:
        ValueError: A teacher is left with no type, or a chosen one differs only by letter case.
    """
    read, pairs = read or ReadOptions(), list(zip(teachers, own_types))
    if not all(own_types):
        # One of them does not list its types, so any name may match.
        return
    # A rename that corpora have too is in order if it matches there.
    check_matches(read, corpora, {label for types in own_types for label in types})
    for old in sorted({old for teacher in teachers for old in teacher.rename} - set(read.rename)):
        known = {label for teacher, types in pairs if old in teacher.rename for label in types}
        check_matches(ReadOptions(rename={old: old}), [], known)
    for teacher, types in pairs:
        if not any(map(teacher.label_of, types)):
            renamed = ", ".join(sorted({teacher.rename.get(label, label) for label in types}))
            raise InputError(teacher.name, f"--types keeps none of its types, which are {renamed}")
    for wanted in sorted({label for teacher in teachers for label in teacher.types or ()}):
        askers = [pair for pair in pairs if wanted in (pair[0].types or ())]
        known = {teacher.rename.get(label, label) for teacher, types in askers for label in types}
        check_matches(ReadOptions(types=[wanted]), [], known)
