"""The one interface that every kind of teacher has, and the registry of the kinds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import catalogue

from ..data.corpora import ReadOptions
from ..data.formats.records import Record
from ..spans import Mention

# A kind is a function from a source and `Settings` to a `Labeller`, or to None if the source is not
# of that kind. A package adds one under the entry point "spacy_partial_ner_teachers".
teacher_kinds = catalogue.create("spacy_partial_ner", "teachers", entry_points=True)


class Opinion(NamedTuple):
    """What one teacher says about one text. Offsets count characters.

    Attributes:
        types: The types that it looked for.
        mentions: Those that it found, which do not overlap.
        posterior: Every span that it finds likely, with the probability as its confidence.
        unknown: Stretches of which it says nothing.
        shares: For each type of which it finds only some mentions, the share; None if not known.
    """

    types: frozenset[str]
    mentions: list[Mention]
    posterior: list[Mention]
    unknown: list[Mention]
    shares: Mapping[str, float | None] = {}

    @classmethod
    def of(cls, types: Iterable[str], mentions: Iterable[Mention]) -> "Opinion":
        """The opinion of a teacher that gives labels and no probabilities."""
        found = list(mentions)
        return cls(frozenset(types), found, [m._replace(confidence=1.0) for m in found], [])

    @classmethod
    def in_record(cls, record: Record) -> "Opinion":
        """An annotated record's own view of its text."""
        labels = cls.of(record.types or (), record.mentions)
        return labels._replace(unknown=record.unknown, shares=record.shares)


Opinions = list[Opinion | None]


class Labeller(Protocol):
    """A teacher that is ready to be asked.

    Attributes:
        types: The types that it knows. It may be empty if they cannot be told in advance.
        fingerprint: JSON data that changes whenever its answers would. With None they are
            never cached.
    """

    types: frozenset[str]
    fingerprint: object

    def __call__(self, records: Sequence[Record]) -> Sequence[Opinion | None]:
        """An opinion of each record's text, or None where it has none."""


@dataclass(frozen=True)
class Settings:
    """What a kind of teacher may need in order to open its source.

    Attributes:
        read: How files are read.
        gpu_id: The GPU to use, or -1 for the CPU.
        context: Whether our own models read a document as a whole. None leaves them as they are.
    """

    read: ReadOptions = field(default_factory=ReadOptions)
    gpu_id: int = -1
    context: bool | None = True
