"""Compare any spaCy NER pipelines on the same corpora."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice
from os.path import commonpath
from pathlib import Path
from typing import Any

import numpy as np
from spacy.tokens import Doc

from ..annotation import offsets_without_spaces
from ..data.corpus import Corpus, ReadOptions
from ..data.splitting import piece_bounds
from ..files import PathLike
from ..pipeline.loading import Pipeline, load_pipeline, restricted
from ..pipeline.scoring import MentionKey, judge
from . import significance
from .scores import load_for_scoring, predict, warn_if_foreign

MAX_DISAGREEMENTS = 100
_SENTENCE_TOKENS = 120
Found = list[set[MentionKey]]


def compare(
    models: Sequence[PathLike] | Mapping[str, Pipeline],
    corpora: Sequence[PathLike],
    *,
    read: ReadOptions | None = None,
    restrict: bool = False,
) -> dict[str, Any]:
    """Scores with 95% intervals, McNemar tests for each pair, and sentences in dispute."""
    named = models if isinstance(models, Mapping) else dict(zip(_model_names(models), models))
    if len(named) < 2:
        raise ValueError("A comparison needs at least two different models")
    loaded: list[Corpus] = []
    gold: dict[str, Found] = {}
    found: dict[str, dict[str, Found]] = {}
    for name, model in named.items():
        nlp = load_pipeline(model)
        loaded = loaded or load_for_scoring(corpora, nlp, read)
        for corpus in loaded:
            warn_if_foreign(nlp, corpus)
            with restricted(nlp, corpus.types if restrict else None):
                judged = list(map(judge, predict(nlp, corpus.docs)))
            gold[corpus.name] = [set(each.gold) for each in judged]
            found.setdefault(corpus.name, {})[name] = [set(each.predicted) for each in judged]
    results = {c.name: _compare_on(c, gold[c.name], found[c.name]) for c in loaded}
    return {"models": list(named), "corpora": results}


def _model_names(models: Sequence[PathLike]) -> list[str]:
    paths = [Path(model) for model in models]
    paths = [path.absolute().parent if path.name == "model-best" else path for path in paths]
    if len({path.name for path in paths}) == len(paths):
        return [path.name for path in paths]
    shared = commonpath([path.absolute() for path in paths])
    return [path.absolute().relative_to(shared).as_posix() for path in paths]


def _compare_on(corpus: Corpus, gold: Found, found: dict[str, Found]) -> dict[str, Any]:
    counts = {name: significance.tally(mentions, gold) for name, mentions in found.items()}
    samples = dict(zip(found, significance.resampled_f1(np.stack(list(counts.values())))))
    scores: dict[str, dict[str, Any]] = {
        name: {
            **significance.prf(counts[name]),
            "f_interval": significance.interval(samples[name]),
            "per_type": {
                label: significance.prf(significance.tally(_of(mentions, label), _of(gold, label)))
                for label in sorted(corpus.types)
            },
        }
        for name, mentions in found.items()
    }
    pairs = [
        {
            "first": first,
            "second": second,
            "f_difference": scores[first]["f"] - scores[second]["f"],
            "f_difference_interval": significance.interval(samples[first] - samples[second]),
            **significance.mcnemar(found[first], found[second], gold),
        }
        for first, second in combinations(found, 2)
    ]
    disputed = [
        i for i, views in enumerate(zip(*found.values())) if any(v != views[0] for v in views)
    ]
    sentences = (
        sentence
        for i in disputed
        for sentence in _disputes(corpus.docs[i], gold[i], {n: m[i] for n, m in found.items()})
    )
    return {
        "scores": scores,
        "pairs": pairs,
        "documents": len(gold),
        "documents_in_dispute": len(disputed),
        "disagreements": list(islice(sentences, MAX_DISAGREEMENTS)),
    }


def _of(mentions: Found, label: str) -> Found:
    return [{key for key in keys if key[2] == label} for keys in mentions]


def _disputes(doc: Doc, gold: set[MentionKey], found: dict[str, set[MentionKey]]) -> Iterator[dict]:
    """The doc's sentences on which the models differ, with each one's mentions by character."""
    offsets = offsets_without_spaces(doc)
    inside = np.zeros(len(doc), dtype=bool)
    for start, end, _ in gold.union(*found.values()):
        inside[np.searchsorted(offsets, start, side="right") : np.searchsorted(offsets, end)] = True
    for first, stop in piece_bounds(doc, _SENTENCE_TOKENS, inside, by_sentence=True):
        text, low, high = doc[first:stop].text, offsets[first], offsets[stop]
        places = [index for index, character in enumerate(text) if not character.isspace()]
        gold_view, *views = (
            [
                [places[start - low], places[end - low - 1] + 1, label]
                for start, end, label in sorted(keys)
                if low <= start < end <= high
            ]
            for keys in (gold, *found.values())
        )
        if any(view != views[0] for view in views):
            yield {"text": text, "gold": gold_view, "predicted": dict(zip(found, views))}
