"""Turn what teachers say of a text into Docs that a student can train on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from spacy.tokens import Doc, Span

from ..annotation import GIVEN_SENTENCES, REJECTED, declare, set_sentences
from ..data.formats.records import Record
from ..data.pieces import piece_bounds
from ..pipeline.loss.taught import record_posterior
from ..sources.protocol import Opinion
from ..spans import Entity, Mention

SENTENCE_TOKENS = 100


class TaughtText:
    """A text with an opinion of it, and declared for that opinion's types.

    `gold` overrules the opinion, and `odds` multiplies the odds of every likely span against there
    being none.
    """

    def __init__(
        self,
        doc: Doc,
        opinion: Opinion,
        notes: Counter[str],
        gold: Record | None = None,
        odds: float = 1.0,
    ):
        self.doc = doc
        if gold:
            opinion = _overruled(opinion, Opinion.in_record(gold))
        self.shares = {label: opinion.shares.get(label, 1.0) for label in opinion.types}
        entities, self._unknown = labels_in_tokens(doc, opinion, notes)
        self._inside = np.zeros(len(doc), dtype=bool)
        for start, end, *_ in entities:
            self._inside[start + 1 : end] = True
        rejected = _in_tokens(doc, gold.rejected if gold else ())[0]
        groups = entities, _posterior(doc, opinion.posterior, odds), rejected
        self._groups = [_by_start(group) for group in groups]

    def sentences(self, corpus: str) -> Iterator[Doc]:
        """The pieces to train on."""
        bounds = piece_bounds(self.doc, SENTENCE_TOKENS, self._inside, by_sentence=True)
        return (self._piece(start, end, corpus) for start, end in bounds)

    def whole(self, corpus: str) -> Doc:
        """The text in one Doc, on which a model that reads documents as a whole can be scored."""
        doc = self._piece(0, len(self.doc), corpus)
        if self.doc.user_data.get(GIVEN_SENTENCES):
            set_sentences(doc, [sentence.start for sentence in self.doc.sents])
        return doc

    def _piece(self, start: int, end: int, corpus: str) -> Doc:
        piece = words_of(self.doc, start, end)
        entities, posterior, rejected = (_within(group, start, end) for group in self._groups)
        missing = [piece[i : i + 1] for i in np.flatnonzero(self._unknown[start:end])]
        piece.set_ents([Span(piece, *entity[:3]) for entity in entities], missing=missing)
        record_posterior(piece, posterior)
        if rejected:
            piece.spans[REJECTED] = [Span(piece, *entity[:3]) for entity in rejected]
        return declare(piece, self.shares, corpus, share=self.shares)


def words_of(doc: Doc, start: int, end: int) -> Doc:
    """Some of a doc's tokens, with no annotation."""
    tokens = list(doc[start:end])
    piece = Doc(doc.vocab, [t.text for t in tokens], [bool(t.whitespace_) for t in tokens])
    piece.has_unknown_spaces = doc.has_unknown_spaces
    return piece


def labels_in_tokens(
    doc: Doc, opinion: Opinion, notes: Counter[str]
) -> tuple[list[Entity], np.ndarray]:
    """An opinion's mentions in a doc's tokens, and which tokens it leaves unknown."""
    entities, unaligned = _in_tokens(doc, opinion.mentions)
    notes["mentions that cut a token, made unknown"] += len(unaligned)
    is_unknown = np.zeros(len(doc), dtype=bool)
    for start, end, *_ in (*unaligned, *opinion.unknown):
        if span := doc.char_span(start, end, alignment_mode="expand"):
            is_unknown[span.start : span.end] = True
    for start, end, *_ in entities:
        is_unknown[start:end] = False
    return entities, is_unknown


def _overruled(opinion: Opinion, gold: Opinion) -> Opinion:
    """The gold, and of the opinion what is of other types and overlaps no gold mention."""
    taken = {i for start, end, *_ in gold.mentions for i in range(start, end)}

    def stands(mention: Mention) -> bool:
        return mention.label not in gold.types and taken.isdisjoint(range(*mention[:2]))

    fallen = [m for m in opinion.mentions if m.label not in gold.types and not stands(m)]
    shares = {label: share for label, share in opinion.shares.items() if label not in gold.types}
    return Opinion(
        opinion.types | gold.types,
        [*gold.mentions, *filter(stands, opinion.mentions)],
        [*gold.posterior, *filter(stands, opinion.posterior)],
        [*gold.unknown, *opinion.unknown, *fallen],
        {**shares, **gold.shares},
    )


def _in_tokens(doc: Doc, mentions: Iterable[Mention]) -> tuple[list[Entity], list[Mention]]:
    entities, unaligned = [], []
    for mention in mentions:
        span = doc.char_span(mention.start, mention.end)
        solid = [token.i for token in span or () if not token.is_space]
        if solid:
            entities.append(Entity(solid[0], solid[-1] + 1, mention.label, mention.confidence or 0))
        else:
            unaligned.append(mention)
    return entities, unaligned


def _posterior(doc: Doc, likely: Iterable[Mention], odds: float) -> list[Entity]:
    """The likely spans in tokens, scaled so that no token has a probability above 1."""
    mass: dict[tuple[int, int, str], float] = defaultdict(float)
    for start, end, label, probability in _in_tokens(doc, likely)[0]:
        mass[start, end, label] += probability
    cover = np.zeros(len(doc))
    for (start, end, _), probability in mass.items():
        cover[start:end] += probability
    total = odds * cover + (1 - cover).clip(min=0)
    return [Entity(*key, odds * p / float(total[key[0] : key[1]].max())) for key, p in mass.items()]


def _by_start(entities: Iterable[Entity]) -> dict[int, list[Entity]]:
    found = defaultdict(list)
    for entity in sorted(set(entities)):
        found[entity.start].append(entity)
    return found


def _within(by_start: dict[int, list[Entity]], start: int, end: int) -> list[Entity]:
    return [
        entity._replace(start=entity.start - start, end=entity.end - start)
        for token in range(start, end)
        for entity in by_start.get(token, ())
        if entity.end <= end
    ]
