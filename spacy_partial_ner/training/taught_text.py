"""Turn several teachers' opinions of a text into Docs that a student can train on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from spacy.tokens import Doc, Span

from ..annotation import GIVEN_SENTENCES, REJECTED, declare, set_sentences
from ..data.formats.records import Record
from ..data.pieces import piece_bounds
from ..pipeline.loss.taught import record_teaching
from ..sources.protocol import Opinion
from ..spans import Entity, Mention

_SENTENCE_TOKENS = 100


class TaughtText:
    """A text with what its teachers agree on, what they dispute, and what they find likely.

    It is declared for every type that an opinion covers. `gold` overrules the teachers, and
    `odds` multiplies the odds of every likely span against there being none.
    """

    def __init__(
        self,
        doc: Doc,
        opinions: Sequence[Opinion],
        notes: Counter[str],
        gold: Record | None = None,
        odds: float = 1.0,
    ):
        self.doc = doc
        if gold:
            truth = Opinion.in_record(gold)
            opinions = [*(_overruled(opinion, truth) for opinion in opinions), truth]
        self.shares = _shares(opinions)
        self._unknown = np.zeros(len(doc), dtype=bool)
        self._inside = np.zeros(len(doc), dtype=bool)
        chosen = [self._entities(opinion, notes) for opinion in opinions]
        agreed, disputes = self._reconcile(opinions, chosen, notes)
        rejected = _in_tokens(doc, gold.rejected if gold else ())[0]
        groups = (agreed, _posterior(doc, opinions, odds), disputes, rejected)
        self._groups = [_by_start(group) for group in groups]

    def sentences(self, corpus: str) -> Iterator[Doc]:
        """The pieces to train on."""
        bounds = piece_bounds(self.doc, _SENTENCE_TOKENS, self._inside, by_sentence=True)
        return (self._piece(start, end, corpus) for start, end in bounds)

    def whole(self, corpus: str) -> Doc:
        """The text in one Doc, on which a model that reads documents as a whole can be scored."""
        doc = self._piece(0, len(self.doc), corpus)
        if self.doc.user_data.get(GIVEN_SENTENCES):
            set_sentences(doc, [sentence.start for sentence in self.doc.sents])
        return doc

    def _entities(self, opinion: Opinion, notes: Counter[str]) -> set[Entity]:
        entities, unaligned = _in_tokens(self.doc, opinion.mentions)
        if unaligned:
            notes["mentions that cut a token, made unknown"] += len(unaligned)
        for start, end, *_ in (*unaligned, *opinion.unknown):
            if span := self.doc.char_span(start, end, alignment_mode="expand"):
                self._unknown[span.start : span.end] = True
        return {entity._replace(confidence=1.0) for entity in entities}

    def _reconcile(
        self, opinions: Sequence[Opinion], chosen: list[set[Entity]], notes: Counter[str]
    ) -> tuple[list[Entity], list[Entity]]:
        agreed: list[Entity] = []
        disputes: list[Entity] = []
        for start, end, cluster in _clusters(set().union(*chosen)):
            self._inside[start + 1 : end] = True
            labels = {entity.label for entity in cluster}
            views = [
                own & cluster
                for own, opinion in zip(chosen, opinions)
                # A teacher that misses mentions disputes none by its silence.
                if own & cluster
                or any(opinion.shares.get(label, 1) == 1 for label in labels & opinion.types)
            ]
            is_disputed = any(view != cluster for view in views)
            self._unknown[start:end] = is_disputed
            if is_disputed:
                notes["conflicts between teachers, left to the student"] += 1
                disputes += [*cluster, *(gap for view in views for gap in _gaps(view, start, end))]
            else:
                agreed += cluster
        return agreed, disputes

    def _piece(self, start: int, end: int, corpus: str) -> Doc:
        tokens = list(self.doc[start:end])
        piece = Doc(self.doc.vocab, [t.text for t in tokens], [bool(t.whitespace_) for t in tokens])
        piece.has_unknown_spaces = self.doc.has_unknown_spaces
        agreed, posterior, disputes, rejected = (_within(g, start, end) for g in self._groups)
        missing = [piece[i : i + 1] for i in np.flatnonzero(self._unknown[start:end])]
        piece.set_ents([Span(piece, *entity[:3]) for entity in agreed], missing=missing)
        record_teaching(piece, posterior, disputes)
        if rejected:
            piece.spans[REJECTED] = [Span(piece, *entity[:3]) for entity in rejected]
        return declare(piece, self.shares, corpus, share=self.shares)


def _overruled(opinion: Opinion, gold: Opinion) -> Opinion:
    """Less the types that gold covers, and less what overlaps a gold mention."""
    taken = {i for start, end, *_ in gold.mentions for i in range(start, end)}

    def stands(mention: Mention) -> bool:
        return mention.label not in gold.types and taken.isdisjoint(range(*mention[:2]))

    fallen = [m for m in opinion.mentions if m.label not in gold.types and not stands(m)]
    mentions, posterior = (list(filter(stands, group)) for group in opinion[1:3])
    types = opinion.types - gold.types
    return Opinion(types, mentions, posterior, opinion.unknown + fallen, opinion.shares)


def _shares(opinions: Sequence[Opinion]) -> dict[str, float | None]:
    """Teachers together find at least as many of a type's mentions as the best of them."""
    given = defaultdict(list)
    for opinion in opinions:
        for label in opinion.types:
            given[label].append(opinion.shares.get(label, 1.0))
    return {
        label: 1.0 if 1 in shares else None if None in shares else max(filter(None, shares))
        for label, shares in given.items()
    }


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


def _clusters(entities: set[Entity]) -> list[tuple[int, int, set[Entity]]]:
    clusters: list[tuple[int, int, set[Entity]]] = []
    for entity in sorted(entities):
        if clusters and entity.start < clusters[-1][1]:
            start, end, members = clusters[-1]
            clusters[-1] = start, max(end, entity.end), members | {entity}
        else:
            clusters.append((entity.start, entity.end, {entity}))
    return clusters


def _gaps(view: set[Entity], start: int, end: int) -> Iterator[Entity]:
    edges = [start, *(edge for entity in sorted(view) for edge in entity[:2]), end]
    return (Entity(a, b, "", 1.0) for a, b in zip(edges[::2], edges[1::2]) if a < b)


def _posterior(doc: Doc, opinions: Sequence[Opinion], odds: float) -> list[Entity]:
    """The mean over the teachers that know a type, scaled so that no token has more than 1."""
    voters = Counter(label for opinion in opinions for label in opinion.types)
    mass: dict[tuple[int, int, str], float] = defaultdict(float)
    for opinion in opinions:
        for start, end, label, probability in _in_tokens(doc, opinion.posterior)[0]:
            mass[start, end, label] += probability / voters[label]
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
