"""A teacher as the user names it: where it comes from, and which types it teaches."""

import logging
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.util import minibatch
from tqdm import tqdm

from ..data.corpora import ReadOptions
from ..data.formats.records import Record
from ..files import InputError, listed
from ..spans import Mention
from . import cache
from .file_teacher import Predictions, open_file
from .huggingface import open_model
from .opinions import Labeller, Opinion, Opinions, Settings, teacher_kinds
from .pipeline_teacher import PipelineTeacher, open_pipeline

logger = logging.getLogger("spacy_partial_ner")
_CHUNK_RECORDS = 500
# Any path that exists can be taken for a file of predictions, so that kind is tried last.
_BUILT_IN = (open_pipeline, open_model, open_file)
# Gives the answers for each chunk of records, in order.
Asker = Callable[[list[list[Record]]], Iterable[Sequence[Opinion | None]]]


@dataclass(frozen=True)
class Teacher:
    """Something that labels text for a student.

    Args:
        source: A pipeline (loaded, a folder or a package), a Hugging Face model (`hf:NAME`),
            predictions (a file or Docs), a `Labeller`, or a name that a registered kind takes.
        rename: New names for its types.
        types: The types that it teaches, by their new names. By default, all.
        share: The share of the mentions that it finds, if it misses many, as rules do. None has
            training estimate it.

    Raises:
        TypeError: `types` is one string, or `rename` is no mapping.
    """

    source: Any
    rename: Mapping[str, str] = field(default_factory=dict)
    types: Collection[str] | None = None
    share: float | None = 1.0

    def __post_init__(self) -> None:
        # These are the settings that a corpus has, and so they are checked in the same way.
        ReadOptions(types=self.types, rename=self.rename, incomplete={self.name: self.share})

    @property
    def name(self) -> str:
        """What messages call it."""
        if isinstance(self.source, str | os.PathLike):
            return os.fspath(self.source)
        if isinstance(self.source, Language):
            return f"{self.source.lang}_{self.source.meta['name']}"
        return type(self.source).__name__ if callable(self.source) else "predictions"

    def open(self, settings: Settings) -> Labeller:
        """Load the source.

        Raises:
            InputError: No kind of teacher takes it, or it cannot be loaded.
        """
        if isinstance(self.source, Language):
            return PipelineTeacher(self.source, settings)
        if not isinstance(self.source, str | os.PathLike):
            return self.source if callable(self.source) else Predictions(self.source, settings)
        added = [kind for kind in teacher_kinds.get_all().values() if kind not in _BUILT_IN]
        for kind in (*added, *_BUILT_IN):
            if (labeller := kind(self.name, settings)) is not None:
                return labeller
        raise InputError(self.name, "no such teacher: it is no pipeline, file or Hugging Face name")

    def consult(
        self, records: Sequence[Record], cache_folder: Path, read: ReadOptions, gpu_id: int = -1
    ) -> Opinions:
        """Load the source and ask it.

        Args:
            records: The texts.
            cache_folder: Where its answers are kept, and looked for.
            read: How a file of predictions is read.
            gpu_id: The GPU to use, or -1 for the CPU.

        Returns:
            An opinion for each record, or None where it has none.

        Raises:
            InputError: The source cannot be loaded, or has an opinion of no record.
        """
        return self.ask(self.open(Settings(read, gpu_id)), records, cache_folder)

    def ask(
        self,
        labeller: Labeller,
        records: Sequence[Record],
        cache_folder: Path,
        asker: Asker | None = None,
    ) -> Opinions:
        """As `consult`, of the source once it is open. `asker` may do the labelling elsewhere."""
        raw = _answers(self.name, labeller, records, cache_folder, asker)
        if absent := raw.count(None):
            if absent == len(raw):
                cause = "none of its documents has the text of a document in --text"
                raise InputError(self.name, cause)
            logger.warning(f"{self.name} has no predictions for {absent:,} of {len(raw):,} texts")
        # A component that does not list its labels is taken to know the types that it gave.
        given = {m.label for opinion in raw if opinion for m in opinion.mentions}
        known = {label for opinion in raw if opinion for label in opinion.types}
        return [opinion and self._relabel(opinion, given - known) for opinion in raw]

    def label_of(self, own: str) -> str | None:
        """The name under which it teaches one of its own types, or None if it does not."""
        label = self.rename.get(own, own)
        return label if self.types is None or label in self.types else None

    def _relabel(self, opinion: Opinion, unlisted: set[str]) -> Opinion:
        names = {own: new for own in opinion.types | unlisted if (new := self.label_of(own))}

        def kept(mentions: list[Mention]) -> list[Mention]:
            return [m._replace(label=names[m.label]) for m in mentions if m.label in names]

        shares = {names[own]: share for own, share in opinion.shares.items() if own in names}
        if self.share != 1:
            shares = dict.fromkeys(names.values(), self.share)
        types = frozenset(names.values())
        return Opinion(
            types, kept(opinion.mentions), kept(opinion.posterior), opinion.unknown, shares
        )


def as_teachers(name: str, sources: Iterable[Any]) -> list[Teacher]:
    if isinstance(sources, Language | Teacher):
        raise TypeError(f"{name} must be a list, even if there is only one")
    return [each if isinstance(each, Teacher) else Teacher(each) for each in listed(name, sources)]


def _answers(
    name: str, labeller: Labeller, records: Sequence[Record], folder: Path, asker: Asker | None
) -> Opinions:
    """Ask in chunks, and keep each answer under a hash of the teacher and the text."""
    chunks, key = list(minibatch(records, size=_CHUNK_RECORDS)), labeller.fingerprint
    places = [None if key is None else cache.place_of(folder, key, chunk) for chunk in chunks]
    answers: list[Any] = [place and cache.load(place) for place in places]
    missing = [number for number, answer in enumerate(answers) if answer is None]
    asked = [chunks[number] for number in missing]
    fresh = asker(asked) if asker and asked else map(labeller, asked)
    progress = tqdm(missing, desc=name, disable=None, leave=False)
    for number, answer in zip(progress, fresh, strict=True):
        answers[number] = _checked(name, chunks[number], answer)
        if place := places[number]:
            cache.store(place, answers[number])
    if records:
        reused = len(records) - sum(map(len, asked))
        logger.info(f"{name}: labelled {len(records):,} texts, {reused:,} of them from the cache")
    return [opinion for answer in answers for opinion in answer]


def _checked(name: str, records: list[Record], answer: Iterable[Opinion | None]) -> Opinions:
    opinions = list(answer)
    if len(opinions) != len(records):
        raise InputError(name, f"it gave {len(opinions)} answers for {len(records)} texts")
    for record, opinion in zip(records, opinions):
        end = 0
        for mention in sorted(opinion.mentions, key=lambda m: m.start) if opinion else ():
            if not end <= mention.start < mention.end <= len(record.text):
                cause = f"{mention[:3]} overlaps another mention, or is not in the text"
                raise InputError(name, f"in {record.where}, {cause}")
            end = mention.end
    return opinions
