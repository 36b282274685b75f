"""Cut a document into pieces short enough to train on, never inside an entity."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from spacy.attrs import HEAD, ORTH, SPACY
from spacy.tokens import Doc, Span, SpanGroup
from spacy.vocab import Vocab

from ..annotation import (
    DECLARATION,
    GIVEN_SENTENCES,
    INCOMPLETE,
    Share,
    annotated_types,
    corpus_name,
    declare,
    marked_shares,
)
from ..pipeline.windows import INSIDE, starts_sentence

# A doc's types, its corpus, and the shares of those types that it marks only in part.
Declaration = tuple[frozenset[str] | None, str, tuple[tuple[str, Share], ...]]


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
    """A run of a doc's tokens with their annotation, in a fraction of a Doc's memory."""

    attributes: Sequence[Any]
    rows: np.ndarray
    last_offset: int
    has_unknown_spaces: bool
    declaration: Declaration
    # Each span group's spans, and its attrs.
    groups: dict[str, tuple[list[tuple[int, int, str]], dict]] | None

    def __len__(self) -> int:
        return len(self.rows)

    def tokens(self, vocab: Vocab, attributes: int = 2) -> Doc:
        """A Doc with only the first few attributes, of which two are the words and their spaces."""
        doc = Doc(vocab, words=self.rows[:, 0], spaces=self.rows[:, 1].tolist())  # type: ignore[arg-type]
        doc.has_unknown_spaces = self.has_unknown_spaces
        if attributes > 2:
            doc.from_array(self.attributes[2:attributes], self.rows[:, 2:attributes])  # type: ignore[arg-type]
        return doc

    def doc(self, vocab: Vocab) -> Doc:
        doc, (types, corpus, shares) = self.tokens(vocab, len(self.attributes)), self.declaration
        for key, (spans, attrs) in (self.groups or {}).items():
            doc.spans[key] = SpanGroup(
                doc, name=key, attrs=attrs, spans=[Span(doc, *s) for s in spans]
            )
        return doc if types is None else declare(doc, types, corpus, share=dict(shares))


def split(doc: Doc, max_length: int) -> Iterator[Doc]:
    """Pieces of a doc, each with its token annotation, its span groups and the declaration."""
    if not max_length or len(doc) <= max_length and GIVEN_SENTENCES not in doc.user_data:
        return iter([doc])
    others = sorted(set(doc._get_array_attrs()) - {ORTH, SPACY})  # type: ignore[attr-defined]
    return (piece.doc(doc.vocab) for piece in pieces(doc, max_length, [ORTH, SPACY, *others]))


def pieces(doc: Doc, max_length: int, attributes: Sequence[Any]) -> Iterator[Piece]:
    """The file's own sentences if it gave them, else runs of sentences of at most `max_length`."""
    array, by_sentence = doc.to_array(attributes), GIVEN_SENTENCES in doc.user_data  # type: ignore[arg-type]
    declaration = _shared(
        (annotated_types(doc), corpus_name(doc), tuple(marked_shares(doc).items()))
    )
    bounds = [(0, len(doc))]
    if max_length and (len(doc) > max_length or by_sentence):
        bounds = list(piece_bounds(doc, max_length, _inside_entity(doc), by_sentence=by_sentence))
    for (start, end), groups in zip(bounds, _groups_by_piece(doc, bounds)):
        rows = array[start:end]
        if HEAD in attributes:
            heads = rows[:, attributes.index(HEAD)]
            heads[heads + np.arange(len(rows), dtype=heads.dtype) >= len(rows)] = 0
        last_offset = doc[end - 1].idx - doc[start].idx if end else 0
        yield Piece(
            attributes, rows, last_offset, doc.has_unknown_spaces, declaration, groups or None
        )


@lru_cache(maxsize=1024)
def _shared(declaration: Declaration) -> Declaration:
    """One object for the many pieces that declare the same."""
    return declaration


def _groups_by_piece(doc: Doc, bounds: list[tuple[int, int]]) -> list[dict]:
    """The spans that lie in each piece. A list in a group's attrs has an entry for each span."""
    found: list[dict] = [{} for _ in bounds]
    for key in doc.spans.keys() - {DECLARATION, INCOMPLETE}:
        group, members = doc.spans[key], [list[int]() for _ in bounds]
        spans = [(span.start, span.end, span.label_) for span in group]
        for number, (start, end, _) in enumerate(spans):
            index = max(bisect_left(bounds, (start + 1,)) - 1, 0)
            members[index] += [number] * (end <= bounds[index][1])
        lists = {
            k: v for k, v in group.attrs.items() if isinstance(v, list) and len(v) == len(spans)
        }
        for groups, (first, _), own in zip(found, bounds, members):
            moved = [(spans[n][0] - first, spans[n][1] - first, spans[n][2]) for n in own]
            groups[key] = moved, group.attrs | {k: [v[n] for n in own] for k, v in lists.items()}
    return found


def _inside_entity(doc: Doc) -> np.ndarray:
    return doc.to_array("ENT_IOB") == INSIDE
