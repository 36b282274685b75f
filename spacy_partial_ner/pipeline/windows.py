"""Cut long documents into overlapping windows, and join the entities found in them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from spacy.tokens import Doc

from ..crf.decoding import Entity

CORE_TOKENS = 512
MARGIN_TOKENS = 64
# What an encoder may read of a token, besides what follows from its text.
_FEATURES: list[int | str] = ["ORTH", "SPACY", "NORM", "TAG", "POS", "LEMMA", "MORPH"]


class Window(NamedTuple):
    """Tokens [start, end) of a doc, answerable for those in [core_start, core_end)."""

    doc_index: int
    start: int
    end: int
    core_start: int
    core_end: int


Found = list[tuple[Window, list[Entity]]]


def cut(docs: Sequence[Doc]) -> list[Window]:
    windows = []
    for index, doc in enumerate(docs):
        length = len(doc)
        for core in range(0, length, CORE_TOKENS):
            start, core_end = max(core - MARGIN_TOKENS, 0), min(core + CORE_TOKENS, length)
            windows.append(
                Window(index, start, min(core_end + MARGIN_TOKENS, length), core, core_end)
            )
    return windows


def similar_lengths(windows: Sequence[Window], max_tokens: int) -> Iterator[list[Window]]:
    """Groups that hold at most `max_tokens` once padded."""
    group: list[Window] = []
    for window in sorted(windows, key=lambda window: window.end - window.start):
        if group and (len(group) + 1) * (window.end - window.start) > max_tokens:
            yield group
            group = []
        group.append(window)
    if group:
        yield group


def window_doc(doc: Doc, window: Window, features: dict[int, np.ndarray]) -> Doc:
    """The window as a Doc of its own. `features` keeps each long doc's array between calls."""
    if window.end - window.start == len(doc):
        return doc
    # Span.as_doc reads the whole parent on every call, which is quadratic over all windows.
    if window.doc_index not in features:
        features[window.doc_index] = doc.to_array(_FEATURES)
    rows = features[window.doc_index][window.start : window.end]
    part = Doc(doc.vocab, words=rows[:, 0], spaces=rows[:, 1].tolist())  # type: ignore[arg-type]
    return part.from_array(_FEATURES, rows)  # type: ignore[arg-type]


def in_core(window: Window, entities: Iterable[Entity]) -> list[Entity]:
    """The entities that reach into the window's core, counted from the start of the doc."""
    if window.start:
        shift = window.start
        entities = (Entity(e.start + shift, e.end + shift, *e[2:]) for e in entities)
    return [e for e in entities if e.start < window.core_end and e.end > window.core_start]


def join_all(n_docs: int, found: Found) -> list[list[Entity]]:
    entities: list[list[Entity]] = [[] for _ in range(n_docs)]
    for window, following in found:
        join(entities[window.doc_index], following)
    return entities


def join(kept: list[Entity], following: list[Entity]) -> None:
    """Extend `kept` by the next window's entities.

    An entity on the seam is seen from both sides. Each window is trusted for the end that lies
    in its core, so even an entity longer than the margin comes out whole.
    """
    if kept and following and following[0].start < kept[-1].end:
        left, right = kept.pop(), following[0]
        if left.label == right.label and left.start < right.end:
            seam = Entity(left.start, right.end, left.label, min(left.confidence, right.confidence))
        else:
            seam = max(left, right, key=lambda entity: entity.confidence)
        following = [seam, *following[1:]]
    for entity in following:
        if not kept or entity.start >= kept[-1].end:
            kept.append(entity)
