"""Rename and filter a record's types, and settle its overlapping mentions."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from .formats.records import Mention, Record


def composed(label: str) -> str:
    """A type's name is the same whether its accents are composed or not."""
    return unicodedata.normalize("NFC", label)


class Relabelling:
    """Renames types and drops those that are not wanted. `seen` has the names that it met."""

    def __init__(self, rename: Mapping[str, str], types: Collection[str] | None):
        self.rename = {composed(old): composed(new) for old, new in rename.items()}
        self.types = None if types is None else frozenset(map(composed, types))
        self.seen: dict[str, str | None] = {"": ""}

    def __call__(self, record: Record, notes: Counter[str]) -> None:
        for mention in record.mentions:
            if self._new(mention.label) is None:
                notes[f"mentions of type {self._renamed(mention.label)} dropped"] += 1
        record.mentions = self._kept(record.mentions)
        record.unknown, record.rejected = self._kept(record.unknown), self._kept(record.rejected)
        if record.types is not None:
            record.types = frozenset(filter(None, map(self._new, record.types)))
        record.shares = {new: s for old, s in record.shares.items() if (new := self._new(old))}

    def _kept(self, mentions: list[Mention]) -> list[Mention]:
        return [
            mention if new == mention.label else mention._replace(label=new)
            for mention in mentions
            if (new := self._new(mention.label)) is not None
        ]

    def _renamed(self, label: str) -> str:
        return self.rename.get(composed(label), composed(label))

    def _new(self, label: str) -> str | None:
        if label not in self.seen:
            new = self._renamed(label)
            self.seen[label] = new if self.types is None or new in self.types else None
        return self.seen[label]


def settle(record: Record, notes: Counter[str]) -> None:
    """Keep mentions that do not overlap, longest first. What is left of the others is unknown."""
    text = record.text
    if not record.unknown and not record.rejected and _are_settled(text, record.mentions):
        return
    by_place = defaultdict(list)
    for mention in record.mentions:
        trimmed = _trim(text, mention)
        if trimmed.start == trimmed.end:
            notes["empty mentions dropped"] += 1
            continue
        if trimmed != mention:
            notes["mentions trimmed of white space"] += 1
        by_place[trimmed[:2]].append(trimmed)
    taken, unknown, kept = bytearray(len(text)), list(record.unknown), []
    for (start, end), rivals in sorted(by_place.items(), key=lambda p: (p[0][0] - p[0][1], p[0])):
        labels = {mention.label for mention in rivals}
        if len(rivals) > len(labels):
            notes["repeated mentions dropped"] += len(rivals) - len(labels)
        if taken.find(1, start, end) >= 0:
            notes["mentions lost to a longer one that overlaps"] += len(labels)
            unknown.append(rivals[0])
        elif len(labels) > 1:
            notes["mentions of one span with different types, made unknown"] += len(labels)
            unknown.append(rivals[0])
        else:
            taken[start:end] = b"\1" * (end - start)
            kept.append(rivals[0])
    for start, end, *_ in unknown:
        taken[start:end] = taken[start:end].replace(b"\0", b"\2")
    runs = (_trim(text, Mention(*run.span(), "")) for run in re.finditer(b"\2+", taken))
    record.mentions, record.unknown = sorted(kept), [run for run in runs if run.start < run.end]
    rejected = {_trim(text, Mention(*span[:3])) for span in record.rejected}
    rejected -= {Mention(*mention[:3]) for mention in kept}
    record.rejected = sorted(span for span in rejected if span.start < span.end)


def _are_settled(text: str, mentions: list[Mention]) -> bool:
    reached = 0
    for start, end, *_ in mentions:
        if not reached <= start < end or text[start].isspace() or text[end - 1].isspace():
            return False
        reached = end
    return True


def _trim(text: str, mention: Mention) -> Mention:
    inner = text[mention.start : mention.end]
    start = mention.end - len(inner.lstrip())
    return mention._replace(start=start, end=start + len(inner.strip()))
