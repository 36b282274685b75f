"""Tags in IOB1, IOB2, IOBES or BILOU, read by one rule that fits them all."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from .records import Mention

UNTYPED = "Entity"
_TAG = re.compile(r"[O-]|([BIESLUM])(?:[-_](\S.*))?", re.IGNORECASE)
_SYNONYMS = {"L": "E", "U": "S", "M": "I"}


class Tag(NamedTuple):
    role: str  # B, I, E, S, O, or - for unknown
    label: str


@lru_cache(maxsize=4096)
def parse_tag(text: str) -> Tag | None:
    match = _TAG.fullmatch(text)
    if not match:
        return None
    role = (match[1] or match[0]).upper()
    return Tag(_SYNONYMS.get(role, role), match[2] or UNTYPED)


def decode(
    tokens: Sequence[tuple[int, int]], tags: Sequence[Tag], notes: Counter[str]
) -> tuple[list[Mention], list[Mention]]:
    """The mentions, and the unknown tokens. I and E continue an open mention of their type, and
    otherwise start one."""
    mentions: list[Mention] = []
    unknown, open_label = [], None
    marks_ends = any(role in "ES" for role, _ in tags)
    for (start, end), (role, label) in zip(tokens, tags):
        continues = role in "IE" and label == open_label
        if marks_ends and not continues and (open_label or role in "IE"):
            notes["broken IOBES or BILOU sequences, read as IOB"] += 1
        if continues:
            mentions[-1] = Mention(mentions[-1].start, end, label)
        elif role == "-":
            unknown.append(Mention(start, end, ""))
        elif role != "O":
            mentions.append(Mention(start, end, label))
        open_label = label if role in "BI" else None
    return mentions, unknown
