"""Cut a document into pieces short enough to train on, never inside an entity."""

from collections.abc import Iterator

import numpy as np
from spacy.tokens import Doc, Span

from ..annotation import annotated_types, corpus_name, declare

_INSIDE_IOB = 1
_FULL_STOPS = frozenset(".!?。！？")


def piece_bounds(
    doc: Doc, max_length: int, inside: np.ndarray, *, by_sentence: bool = False
) -> Iterator[tuple[int, int]]:
    """Token ranges that cover `doc`: whole sentences where those fit in `max_length`, and one
    each if `by_sentence`. No piece starts at a token marked `inside`."""
    (free,) = np.nonzero(np.append(~inside, True))
    (starts,) = np.nonzero(np.append(_sentence_starts(doc) & ~inside, True))
    start = 0
    while start < len(doc):
        reach = start + max_length
        if by_sentence:
            reach = min(reach, starts[np.searchsorted(starts, start, side="right")])
        for cuts in (starts, free):
            low, high = np.searchsorted(cuts, [start, reach], side="right")
            if low < high:
                break
        # If no cut is in reach, one entity is longer than max_length: go to its end.
        end = int(cuts[max(low, high - 1)])
        yield start, end
        start = end


def sentences(doc: Doc, max_length: int = 100) -> Iterator[Span]:
    for start, end in piece_bounds(doc, max_length, _inside_entity(doc), by_sentence=True):
        yield doc[start:end]


def split(doc: Doc, max_length: int) -> Iterator[Doc]:
    """Pieces of a declared doc, each with its token annotation and the declaration."""
    if not max_length or len(doc) <= max_length:
        yield doc
        return
    types, corpus = annotated_types(doc), corpus_name(doc)
    head = list(doc._get_array_attrs())
    array = doc.to_array(head)
    for start, end in piece_bounds(doc, max_length, _inside_entity(doc)):
        piece = doc[start:end].as_doc(array_head=head, array=array)  # type: ignore[call-arg]
        piece.has_unknown_spaces = doc.has_unknown_spaces
        yield piece if types is None else declare(piece, types, corpus)


def _inside_entity(doc: Doc) -> np.ndarray:
    return doc.to_array("ENT_IOB") == _INSIDE_IOB


def _sentence_starts(doc: Doc) -> np.ndarray:
    starts = doc.to_array("SENT_START") == 1
    if not starts[1:].any():
        for before, token in zip(doc, doc[1:]):
            is_stop = before.text in _FULL_STOPS and before.whitespace_ and token.text[0].isupper()
            starts[token.i] = bool(is_stop) or "\n" in before.text
    return starts
