"""A record's tokens as spaCy has them: all of the text, but for one space after a token."""

from collections.abc import Iterable
from itertools import pairwise

from .records import Record

Tokens = list[tuple[int, int]]


def cut_at(text: str, edges: Iterable[int]) -> Tokens:
    tokens: Tokens = []
    for start, end in pairwise(sorted({0, len(text), *edges})):
        if tokens and tokens[-1][1] == start and text[start] == " ":
            start += 1
        if start < end:
            tokens.append((start, end))
    return tokens


def fit_tokens(record: Record) -> int:
    """Make the record's tokens cover its text and give way to its mentions.

    Returns:
        How many mentions split a token.
    """
    tokens, cutting = record.tokens or [], 0
    marked = [*record.mentions, *record.unknown, *record.rejected]
    if marked and tokens:
        starts, ends = map(set, zip(*tokens))
        cutting = sum(m.start not in starts or m.end not in ends for m in marked)
    if cutting or not record.spacing_is_lost:
        edges = (edge for span in (*tokens, *marked) for edge in span[:2])
        record.tokens, record.spacing_is_lost = cut_at(record.text, edges), False
    return cutting


def spaces_after(record: Record) -> list[bool]:
    """For each fitted token, whether a space follows it."""
    tokens = record.tokens or []
    following = [*(start for start, _ in tokens[1:]), len(record.text)]
    return [end < start for (_, end), start in zip(tokens, following)]
