"""Exact-match scores that judge each document on its declared types only."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from spacy.scorer import PRFScore
from spacy.tokens import Span
from spacy.training import Example
from spacy.util import registry

from ..annotation import annotated_types, corpus_name, offsets_without_spaces

# Start and end in characters other than white space, and the type.
MentionKey = tuple[int, int, str]


class Judged(NamedTuple):
    gold: dict[MentionKey, Span]
    predicted: dict[MentionKey, Span]


def judge(example: Example) -> Judged:
    """The mentions that count: those of declared types, less guesses at unknown tokens."""
    reference, predicted = example.reference, example.predicted
    types = annotated_types(reference)

    def keyed(entities: Iterable[Span], offsets: np.ndarray) -> dict[MentionKey, Span]:
        return {
            (int(offsets[entity.start]), int(offsets[entity.end]), entity.label_): entity
            for entity in entities
            if types is None or entity.label_ in types
        }

    offsets = offsets_without_spaces(reference)
    gold, guesses = (
        keyed(reference.ents, offsets),
        keyed(predicted.ents, offsets_without_spaces(predicted)),
    )
    missing = reference.to_array("ENT_IOB") == 0
    if missing.any():
        unknown = np.repeat(missing, np.diff(offsets))
        guesses = {key: span for key, span in guesses.items() if not unknown[key[0] : key[1]].any()}
    return Judged(gold, guesses)


def score_entities(examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
    counts: dict[str, dict[str, PRFScore]] = defaultdict(lambda: defaultdict(PRFScore))
    for example in examples:
        gold, predicted = judge(example)
        for label in {key[2] for key in (*gold, *predicted)}:
            counts[corpus_name(example.reference)][label].score_set(
                {key for key in predicted if key[2] == label},
                {key for key in gold if key[2] == label},
            )
    by_type: dict[str, PRFScore] = defaultdict(PRFScore)
    for types in counts.values():
        for label, score in types.items():
            by_type[label] += score
    total = sum(by_type.values(), PRFScore())
    return {
        "ents_p": total.precision,
        "ents_r": total.recall,
        "ents_f": total.fscore,
        "ents_per_type": _as_dicts(by_type),
        "ents_per_corpus": _as_dicts(
            {name: sum(types.values(), PRFScore()) for name, types in counts.items()}
        ),
        "ents_per_corpus_type": {name: _as_dicts(types) for name, types in counts.items()},
    }


@registry.scorers("spacy_partial_ner.Scorer.v1")
def make_scorer() -> Callable[..., dict[str, Any]]:
    return score_entities


def _as_dicts(scores: dict[str, PRFScore]) -> dict[str, dict[str, float]]:
    return {name: scores[name].to_dict() for name in sorted(scores)}
