"""A span getter for spacy-transformers under which no token falls off the end of a window."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from spacy.tokens import Doc, Span
from spacy.util import registry


@registry.misc("spacy_partial_ner.ByteWindows.v1")
def create_span_getter(max_bytes: int = 500) -> Callable[[Iterable[Doc]], list[list[Span]]]:
    """Windows of at most `max_bytes` that overlap by a quarter.

    A wordpiece covers a byte or more, so the encoder's 512 are enough. A window of so many
    tokens gives no such bound: chemical names pass it, and what follows gets zero vectors.
    """
    return partial(_spans, max_bytes=max_bytes)


def _spans(docs: Iterable[Doc], max_bytes: int) -> list[list[Span]]:
    return [_windows(doc, max_bytes) for doc in docs]


def _windows(doc: Doc, max_bytes: int) -> list[Span]:
    offsets = np.cumsum([0, *(len(token.text.encode()) + 1 for token in doc)])
    spans, start, end = [], 0, 0
    while end < len(doc):
        reach = int(np.searchsorted(offsets, offsets[start] + max_bytes, side="right")) - 1
        if reach > end or start == end:
            end = max(reach, start + 1)
            spans.append(doc[start:end])
            start = end - (end - start) // 4
        else:
            start = end
    return spans
