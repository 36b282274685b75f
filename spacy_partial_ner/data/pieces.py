"""Cut a document into pieces short enough to train on, never inside an entity."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from spacy.attrs import HEAD, NORM, ORTH, SPACY
from spacy.tokens import Doc, DocBin, Span, SpanGroup
from spacy.training import Example
from spacy.vocab import Vocab

from ..annotation import (
    DECLARATION,
    GIVEN_SENTENCES,
    INCOMPLETE,
    annotated_types,
    corpus_name,
    declare,
    marked_shares,
)
from ..pipeline.loss.alignment import ALIGNED, supervision_of
from ..pipeline.loss.supervision import Bounds, Supervision, by_piece
from ..pipeline.windows import INSIDE, starts_sentence

_WORD_ATTRIBUTES: list = [ORTH, SPACY, NORM]
_ALL_ATTRIBUTES: list = [ORTH, SPACY, *DocBin().attrs[1:]]


def piece_bounds(
    doc: Doc, max_length: int, inside: np.ndarray, *, by_sentence: bool = False
) -> Iterator[tuple[int, int]]:
    """Token ranges that cover `doc`: whole sentences where those fit in `max_length`, and one
    each if `by_sentence`. No piece starts at a token marked `inside`."""
    (free,) = np.nonzero(np.append(~inside, True))
    (starts,) = np.nonzero(np.append(starts_sentence(doc) & ~inside, True))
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


@dataclass(slots=True)
class Piece:
    """A run of the model's tokens with their supervision, in a fraction of a Doc's memory."""

    words: np.ndarray  # [tokens, _WORD_ATTRIBUTES]
    last_offset: int
    supervision: Supervision

    def __len__(self) -> int:
        return len(self.words)

    def example(self, vocab: Vocab, *, stored: bool = False) -> Example:
        """For one step of training, with the supervision as it is. An example that may be changed
        or saved needs it `stored` in span groups."""
        predicted, reference = (_doc(vocab, _WORD_ATTRIBUTES, self.words) for _ in range(2))
        if stored:
            self.supervision.store(reference)
        else:
            self.supervision.annotate(reference)
            reference.user_data[ALIGNED] = self.supervision
        return Example(predicted, reference)


def pieces(example: Example, max_length: int) -> Iterator[Piece]:
    """An example aligned once, and then cut as `split` cuts."""
    doc, supervision = example.predicted, supervision_of(example)
    bounds = _bounds(doc, max_length, supervision.iob() == INSIDE)
    words = doc.to_array(_WORD_ATTRIBUTES)
    for (start, end), own in zip(bounds, supervision.cut(bounds)):
        if start < end:
            yield Piece(words[start:end], doc[end - 1].idx - doc[start].idx, own)


def split(doc: Doc, max_length: int) -> Iterator[Doc]:
    """Parts of a doc, each with its token annotation, its span groups and the declaration."""
    bounds = _bounds(doc, max_length, _inside_entity(doc))
    if len(bounds) <= 1:
        yield doc
        return
    # Span.as_doc reads the whole parent on every call, which is quadratic over all parts.
    array, types = doc.to_array(_ALL_ATTRIBUTES), annotated_types(doc)
    keys = doc.spans.keys() - {DECLARATION, INCOMPLETE}
    groups = {key: by_piece(_numbered(doc.spans[key]), bounds) for key in keys}
    for start, end in bounds:
        # A token whose head is in another part becomes a root.
        # Heads are unsigned distances, so a place before the part wraps round to a huge one.
        heads = array[start:end, _ALL_ATTRIBUTES.index(HEAD)]
        heads[heads + np.arange(len(heads), dtype=heads.dtype) >= len(heads)] = 0
        part = _doc(doc.vocab, _ALL_ATTRIBUTES, array[start:end])
        part.has_unknown_spaces = doc.has_unknown_spaces
        for key, spans in groups.items():
            part.spans[key] = _part_of_group(doc.spans[key], spans[start], part)
        if types is not None:
            declare(part, types, corpus_name(doc), share=marked_shares(doc))
        yield part


def _bounds(doc: Doc, max_length: int, inside: np.ndarray) -> Bounds:
    """The file's own sentences if it gave them, else runs of sentences of at most `max_length`."""
    by_sentence = GIVEN_SENTENCES in doc.user_data
    if max_length and (len(doc) > max_length or by_sentence):
        return list(piece_bounds(doc, max_length, inside, by_sentence=by_sentence))
    return [(0, len(doc))]


def _doc(vocab: Vocab, attributes: list, rows: np.ndarray) -> Doc:
    doc = Doc(vocab, words=rows[:, 0], spaces=rows[:, 1].tolist())  # type: ignore[arg-type]
    return doc.from_array(attributes[2:], rows[:, 2:])  # type: ignore[arg-type]


def _numbered(group: SpanGroup) -> list[tuple[int, int, str, int]]:
    """Each span with its place in the group."""
    return [(span.start, span.end, span.label_, number) for number, span in enumerate(group)]


def _part_of_group(group: SpanGroup, spans: list[tuple], part: Doc) -> SpanGroup:
    attrs = dict(group.attrs)
    for key, value in group.attrs.items():
        # Such a list has an entry for each span, as a teacher's probabilities do.
        if isinstance(value, list) and len(value) == len(group):
            attrs[key] = [value[number] for *_, number in spans]
    return SpanGroup(part, name=group.name, attrs=attrs, spans=[Span(part, *s[:3]) for s in spans])


def _inside_entity(doc: Doc) -> np.ndarray:
    return doc.to_array("ENT_IOB") == INSIDE
