"""Exact-match scores that judge each document on its declared types only."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from spacy.scorer import PRFScore
from spacy.tokens import Span
from spacy.training import Example
from spacy.util import registry

from ..annotation import (
    Share,
    annotated_types,
    corpus_name,
    marked_shares,
    offsets_without_spaces,
    register_confidence,
)
from .subtypes import SUBTYPES, Subtypes

# Start and end in characters other than white space, and the type.
MentionKey = tuple[int, int, str]
# The most confident predictions, as a part of all, that are taken to be right.
_SURE_PART = 0.5


class Judged(NamedTuple):
    gold: dict[MentionKey, Span]
    predicted: dict[MentionKey, Span]


def judge(example: Example) -> Judged:
    """The mentions that count: those of declared types, less guesses at unknown tokens.

    A predicted subtype counts as the parent that the reference has in its place.
    """
    reference, predicted = example.reference, example.predicted
    types, subtypes = annotated_types(reference), Subtypes(predicted.user_data.get(SUBTYPES))
    offsets = offsets_without_spaces(reference).tolist()
    gold = {
        (offsets[entity.start], offsets[entity.end], entity.label_): entity
        for entity in reference.ents
        if types is None or entity.label_ in types
    }
    guesses, entities = {}, predicted.ents
    own = offsets_without_spaces(predicted).tolist() if entities else []
    for entity in entities:
        start, end = own[entity.start], own[entity.end]
        given = (label for label in subtypes.lineage(entity.label_) if (start, end, label) in gold)
        if label := next(given, None) or subtypes.among(entity.label_, types):
            guesses[start, end, label] = entity
    missing = reference.to_array("ENT_IOB") == 0
    if missing.any():
        unknown = np.repeat(missing, np.diff(offsets))
        guesses = {key: span for key, span in guesses.items() if not unknown[key[0] : key[1]].any()}
    return Judged(gold, guesses)


def score_entities(examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
    """Precision, recall and F1: overall, by type and by corpus.

    In an incomplete corpus an unmarked mention is no error. If a share c is marked, c of the right
    predictions are marked too, so precision is estimated as if only c of all had been made. The
    key `ents_incomplete` then has each such corpus's declared share.
    """
    register_confidence()
    counts: dict[str, dict[str, PRFScore]] = defaultdict(lambda: defaultdict(PRFScore))
    shares: dict[str, dict[str, Share]] = defaultdict(dict)
    outcomes: dict[str, list[tuple[float, bool]]] = defaultdict(list)
    for example in examples:
        gold, predicted = judge(example)
        corpus, partial = corpus_name(example.reference), marked_shares(example.reference)
        for label in {key[2] for key in (*gold, *predicted)}:
            counts[corpus][label].score_set(
                {key for key in predicted if key[2] == label},
                {key for key in gold if key[2] == label},
            )
        if partial:
            shares[corpus] |= partial
            doubtful = (pair for pair in predicted.items() if pair[0][2] in partial)
            outcomes[corpus] += [(span._.confidence or 0, key in gold) for key, span in doubtful]
    for corpus, own in shares.items():
        estimate = marked_share(outcomes[corpus])
        for label in own.keys() & counts[corpus].keys():
            score = counts[corpus][label]
            counts[corpus][label] = discounted(score, own[label] or estimate)
    by_type: dict[str, PRFScore] = defaultdict(PRFScore)
    for types in counts.values():
        for label, score in types.items():
            by_type[label] += score
    total = sum(by_type.values(), PRFScore())
    incomplete = {corpus: next(iter(own.values())) for corpus, own in shares.items()}
    return {
        "ents_p": total.precision,
        "ents_r": total.recall,
        "ents_f": total.fscore,
        "ents_per_type": _as_dicts(by_type),
        "ents_per_corpus": _as_dicts(
            {name: sum(types.values(), PRFScore()) for name, types in counts.items()}
        ),
        "ents_per_corpus_type": {name: _as_dicts(types) for name, types in counts.items()},
    } | ({"ents_incomplete": incomplete} if incomplete else {})


def marked_share(outcomes: Sequence[tuple[float, bool]]) -> float:
    """How many of the most confident predictions are marked (Elkan and Noto 2008)."""
    ranked = sorted(outcomes, key=lambda outcome: -outcome[0])
    sure = ranked[: round(len(ranked) * _SURE_PART)] if ranked and ranked[0][0] else ranked
    return (sum(is_marked for _, is_marked in sure) + 1) / (len(sure) + 1)


def discounted(score: PRFScore, share: float) -> PRFScore:
    """Counts on a corpus that marks `share` of its mentions, with the false ones estimated."""
    false = max(share * (score.tp + score.fp) - score.tp, 0)
    return PRFScore(tp=score.tp, fp=false, fn=score.fn)  # type: ignore[arg-type]


@registry.scorers("spacy_partial_ner.Scorer.v1")
def make_scorer() -> Callable[..., dict[str, Any]]:
    return score_entities


def _as_dicts(scores: dict[str, PRFScore]) -> dict[str, dict[str, float]]:
    return {name: scores[name].to_dict() for name in sorted(scores)}
