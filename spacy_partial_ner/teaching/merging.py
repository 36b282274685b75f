"""Turn several teachers' opinions of a text into sentences that a student can train on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from spacy.tokens import Doc, Span

from ..annotation import declare
from ..crf.decoding import Entity
from ..data.formats.records import Mention
from ..data.splitting import piece_bounds
from ..pipeline.loss.taught import record_teaching
from .teachers import Opinion

_SENTENCE_TOKENS = 100


def teach(
    doc: Doc,
    opinions: Sequence[Opinion],
    corpus: str,
    notes: Counter[str],
    gold: Opinion | None = None,
) -> Iterator[Doc]:
    """`doc`'s sentences, declared for every type that an opinion covers. `gold` overrules."""
    unknown = np.zeros(len(doc), dtype=bool)
    if gold:
        opinions = [*(_overruled(opinion, gold) for opinion in opinions), gold]
    chosen = []
    for opinion in opinions:
        entities, unaligned = _in_tokens(doc, opinion.mentions)
        chosen.append({entity._replace(confidence=1.0) for entity in entities})
        if unaligned:
            notes["mentions that cut a token, made unknown"] += len(unaligned)
        for start, end, *_ in (*unaligned, *opinion.unknown):
            if span := doc.char_span(start, end, alignment_mode="expand"):
                unknown[span.start : span.end] = True
    agreed: list[Entity] = []
    alternatives: list[Entity] = []
    inside = np.zeros(len(doc), dtype=bool)
    for start, end, cluster in _clusters(set().union(*chosen)):
        inside[start + 1 : end] = True
        labels = {entity.label for entity in cluster}
        views = [own & cluster for own, opinion in zip(chosen, opinions) if labels & opinion.types]
        if all(view == cluster for view in views):
            agreed += cluster
            unknown[start:end] = False
        else:
            notes["conflicts between teachers, left to the student"] += 1
            unknown[start:end] = True
            alternatives += [*cluster, *(gap for view in views for gap in _gaps(view, start, end))]
    types = {label for opinion in opinions for label in opinion.types}
    groups = [_by_start(group) for group in (agreed, _posterior(doc, opinions), alternatives)]
    for start, end in piece_bounds(doc, _SENTENCE_TOKENS, inside, by_sentence=True):
        tokens = list(doc[start:end])
        piece = Doc(doc.vocab, [t.text for t in tokens], [bool(t.whitespace_) for t in tokens])
        piece.has_unknown_spaces = doc.has_unknown_spaces
        entities, posterior, options = (_within(group, start, end) for group in groups)
        missing = [piece[i : i + 1] for i in np.flatnonzero(unknown[start:end])]
        piece.set_ents([Span(piece, *entity[:3]) for entity in entities], missing=missing)
        record_teaching(piece, posterior, options)
        yield declare(piece, types, corpus)


def _overruled(opinion: Opinion, gold: Opinion) -> Opinion:
    """Less the types that gold covers, and less what overlaps a gold mention."""
    taken = {i for start, end, *_ in gold.mentions for i in range(start, end)}

    def stands(mention: Mention) -> bool:
        return mention.label not in gold.types and taken.isdisjoint(range(*mention[:2]))

    fallen = [m for m in opinion.mentions if m.label not in gold.types and not stands(m)]
    mentions, posterior = (list(filter(stands, group)) for group in opinion[1:3])
    return Opinion(opinion.types - gold.types, mentions, posterior, opinion.unknown + fallen)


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


def _posterior(doc: Doc, opinions: Sequence[Opinion]) -> list[Entity]:
    """The mean over the teachers that know a type, scaled so that no token has more than 1."""
    voters = Counter(label for opinion in opinions for label in opinion.types)
    mass: dict[tuple[int, int, str], float] = defaultdict(float)
    for opinion in opinions:
        for start, end, label, probability in _in_tokens(doc, opinion.posterior)[0]:
            mass[start, end, label] += probability / voters[label]
    cover = np.zeros(len(doc))
    for (start, end, _), probability in mass.items():
        cover[start:end] += probability
    return [
        Entity(*key, p / max(1.0, float(cover[key[0] : key[1]].max()))) for key, p in mass.items()
    ]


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
