"""Settle a record's overlapping mentions, for the formats and models that hold only flat ones."""

import re
from collections import Counter, defaultdict

from ...spans import Mention
from .records import Record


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
