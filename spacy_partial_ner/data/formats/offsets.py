"""Place stand-off annotations in their text, whatever unit their offsets count."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...files import InputError
from .records import Mention, ReadState, Record

Fragments = list[tuple[int, int]]


class Claim(NamedTuple):
    """An annotation as a file states it. The label `-` marks a stretch as unknown."""

    fragments: Fragments
    label: str
    stored: str | None
    where: str
    confidence: float | None = None


def place(
    record: Record, text: str, claims: Sequence[Claim], state: ReadState, at: int = 0
) -> None:
    """Add `claims` about `text`, which starts at `at` in the record, as mentions."""
    for claim, fragments in zip(claims, _locate(text, claims, state)):
        label = claim.label.strip()
        if not label:
            raise InputError(claim.where, "the mention has no type")
        fragments = sorted(fragments)
        if label == "-":
            record.unknown += [Mention(at + start, at + end, "") for start, end in fragments]
        elif any(text[left[1] : right[0]].strip() for left, right in pairwise(fragments)):
            state.notes["discontinuous mentions made unknown"] += 1
            record.unknown += [Mention(at + start, at + end, label) for start, end in fragments]
        else:
            start, end = fragments[0][0], max(end for _, end in fragments)
            record.mentions.append(Mention(at + start, at + end, label, claim.confidence))


def whole_number(value: object, where: str) -> int:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    try:
        return int(str(value))
    except ValueError:
        raise InputError(where, f"the offset {value!r} is not a whole number") from None


def _locate(text: str, claims: Sequence[Claim], state: ReadState) -> list[Fragments]:
    """Offsets in code points. Another unit is taken only if the stored mentions prove it."""
    faults = [(claim, fault) for claim in claims if (fault := _fault(text, claim, claim.fragments))]
    if not faults:
        return [claim.fragments for claim in claims]
    if any(claim.stored is not None for claim in claims):
        for unit, index in _other_units(text):
            moved = [
                [(index.get(start, -1), index.get(end, -1)) for start, end in claim.fragments]
                for claim in claims
            ]
            if not any(_fault(text, *pair) for pair in zip(claims, moved)):
                state.notes[f"texts whose offsets count {unit}"] += 1
                return moved
    claim, fault = faults[0]
    raise InputError(claim.where, fault)


def _other_units(text: str) -> Iterator[tuple[str, dict[int, int]]]:
    units: list[tuple[str, int, Callable[[str], int]]] = [
        ("UTF-16 units", 0, lambda character: 1 + (character > "\uffff")),
        ("bytes", 0, lambda character: len(character.encode())),
        ("CRLF as one character", 0, lambda character: character != "\r"),
        ("a byte-order mark", 1, len),
    ]
    for name, first, size in units:
        offsets = accumulate(map(size, text), initial=first)
        yield name, {offset: index for index, offset in enumerate(offsets)}


def _fault(text: str, claim: Claim, fragments: Fragments) -> str | None:
    if not fragments:
        return "the mention has no offsets"
    for start, end in fragments:
        if not 0 <= start <= end <= len(text):
            return f"the offsets {start}-{end} are not a span in a text of {len(text)} characters"
    found = " ".join(text[start:end] for start, end in fragments)
    if claim.stored is not None and _plain(found) != _plain(claim.stored):
        return f"the offsets point at {found[:60]!r}, but the mention is {claim.stored[:60]!r}"
    return None


def _plain(text: str) -> str:
    # Tools respace stored mentions, and the NCBI corpus blanks their quotation marks.
    return "".join(text.replace('"', "").replace("\\n", "").split())
