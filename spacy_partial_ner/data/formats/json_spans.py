"""The many ways in which JSON spells a mention."""

import json
import re
from collections.abc import Sequence
from typing import Any

from ...files import InputError
from .offsets import Claim, fit, whole_number
from .tokens import Tokens

_EDGE = r"(char|token|tok|word)?_?{}_?(offset|char|idx|index|pos|token|tok|word)?"
_START, _END = re.compile(_EDGE.format("(start|begin)")), re.compile(_EDGE.format("end"))
_LABELS = (
    "label",
    "labels",
    "type",
    "obj",
    "entity_type",
    "entity_group",
    "tag",
    "category",
    "entity",
)


def listed(value: Any, where: str) -> list:
    if value is not None and not isinstance(value, list):
        raise InputError(where, f"expected a list, got {json.dumps(value, default=str)[:40]}")
    return value or []


def is_span(value: Any) -> bool:
    """Whether a value looks like a mention, with offsets and a type."""
    if isinstance(value, list):
        return len(value) in (3, 4) and [type(part) for part in value].count(int) == 2
    keys = [str(key).lower() for key in value] if isinstance(value, dict) else []
    has_place = any(_START.fullmatch(key) or key in ("span", "offsets", "offset") for key in keys)
    return has_place and any(key in _LABELS for key in keys)


def claims_of(span: Any, where: str, names: Sequence[str] | None = None) -> list[Claim]:
    """A claim for each of a span's types, with its offsets as they stand."""
    span = _as_object(span, where)
    fragments = [(whole_number(a, where), whole_number(b, where)) for a, b in _fragments(span)]
    labels = next((span[key] for key in _LABELS if span.get(key) is not None), None)
    labels = labels if isinstance(labels, list) else [labels]
    if not labels or not all(type(label) in (str, int) for label in labels):
        raise InputError(where, "the mention at {}-{} has no type".format(*fragments[0]))
    if names:
        labels = [names[n] if type(n) is int and 0 <= n < len(names) else n for n in labels]
    stored = next(
        (span[k] for k in ("text", "mention", "surface") if isinstance(span.get(k), str)), None
    )
    confidence = span["confidence"] if isinstance(span.get("confidence"), float) else None
    concept = span["kb_id"] if isinstance(span.get("kb_id"), str) else ""
    answer = str(span.get("answer")).lower()
    labels = ["-"] if answer == "ignore" else labels
    return [
        Claim(fragments, str(label), stored, where, confidence, concept, answer == "reject")
        for label in labels
    ]


def counts_tokens(span: Any) -> bool:
    """Whether a span's only offsets are named as tokens'."""
    starts = [
        key
        for key in map(str.lower, span if isinstance(span, dict) else ())
        if _START.fullmatch(key)
    ]
    return bool(starts) and all(re.search("tok|word", key) for key in starts)


def in_characters(
    claims: list[Claim], text: str, tokens: Tokens, *, is_likely: bool, is_inclusive: bool
) -> list[Claim]:
    """Claims whose offsets may count tokens, with offsets that count characters.

    Args:
        is_likely: Whether they are taken to count tokens where both readings fit.
        is_inclusive: Whether, with no stored mention to tell, the end is the last token's number.
    """
    is_stored = any(claim.stored is not None for claim in claims)
    ends = [is_inclusive, not is_inclusive] if is_stored else [is_inclusive]
    readings = [_by_tokens(claims, tokens, inclusive) for inclusive in ends]
    by_tokens = next((found for found in readings if found and fit(text, found)), None)
    edges = {edge for token in tokens for edge in token}
    on_edges = all(a < b and {a, b} <= edges for claim in claims for a, b in claim.fragments)
    fits = fit(text, claims) and (is_stored or on_edges)
    if by_tokens and (is_likely or not fits):
        return by_tokens
    if is_likely and not fits:
        cause = f"the mentions' offsets do not fit these {len(tokens)} tokens"
        raise InputError(claims[0].where, f"{cause}; an end is the number of the token after it")
    return claims


def _by_tokens(claims: list[Claim], tokens: Tokens, is_inclusive: bool) -> list[Claim] | None:
    moved = []
    for claim in claims:
        ranges = [(first, stop + is_inclusive) for first, stop in claim.fragments]
        if not all(0 <= first < stop <= len(tokens) for first, stop in ranges):
            return None
        moved.append(
            claim._replace(fragments=[(tokens[a][0], tokens[b - 1][1]) for a, b in ranges])
        )
    return moved


def _as_object(span: Any, where: str) -> dict[str, Any]:
    if isinstance(span, list) and len(span) in (3, 4):
        is_type_first = isinstance(span[0], str) and type(span[2]) is int
        keys = ("label", "start", "end") if is_type_first else ("start", "end", "label")
        return dict(zip(keys, span))
    if not isinstance(span, dict):
        shown = json.dumps(span, default=str)[:60]
        raise InputError(where, f"a mention needs a start, an end and a type: {shown}")
    return {key.lower(): value for key, value in span.items()}


def _fragments(span: dict[str, Any]) -> list[tuple[Any, Any]]:
    place = span.get("span", span.get("offsets"))
    if isinstance(place, dict | list) and place:
        is_one = isinstance(place, dict) or not isinstance(place[0], dict | list)
        parts = [place] if is_one else place
        return [(p[0], p[1]) if isinstance(p, list) and len(p) == 2 else _edges(p) for p in parts]
    if "offset" in span and type(span.get("length")) is type(span["offset"]) is int:
        return [(span["offset"], span["offset"] + span["length"])]
    return [_edges(span)]


def _edges(span: Any) -> tuple[Any, Any]:
    keys = span if isinstance(span, dict) else {}
    # Offsets in characters come before those in tokens.
    ordered = sorted(keys, key=lambda key: bool(re.search("tok|word", key)))
    start, end = (
        next((span[k] for k in ordered if edge.fullmatch(k)), None) for edge in (_START, _END)
    )
    return start, end
