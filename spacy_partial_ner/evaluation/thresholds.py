"""Scores at a range of thresholds from one pass over the data."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.scorer import PRFScore
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import minibatch

from ..annotation import corpus_name, marked_shares
from ..data.reader import make_example
from ..pipeline.chooser import by_family
from ..pipeline.pipelines import our_component, retokenizes
from ..pipeline.scoring import judge, marked_share
from ..spans import likeliest

THRESHOLDS = [round(0.05 * step, 2) for step in range(1, 20)]
# A name's mentions are right or wrong together, and many thresholds are tried, so two are too few.
_STANDARD_ERRORS = 3


class ThresholdSweep:
    """Types count as the root of their subtypes, since those share a threshold."""

    def __init__(self) -> None:
        self.gold: Counter[str] = Counter()
        # Each guess's type, probability and rightness, and its corpus if that is incomplete.
        self.guesses: list[tuple[str, float, bool, str | None]] = []
        self.shares: dict[str, float | None] = {}

    def add(self, nlp: Language, references: Iterable[Doc], context: bool | None = None) -> None:
        own = our_component(nlp)
        pipe, roots = own.with_settings(context=context), own.hierarchy.lineage
        upstream = nlp.pipe_names[: nlp.pipe_names.index(own.name)]
        for batch in minibatch(references, size=nlp.batch_size):
            docs = [make_example(nlp, reference, retokenizes(nlp)).predicted for reference in batch]
            for name in upstream:
                docs = list(map(nlp.get_pipe(name), docs))
            found = pipe.predict_with_spans(docs, THRESHOLDS[0] / (5 if pipe.subtypes else 1))
            # The likeliest span wins an overlap, so raising the threshold only removes spans.
            pipe.set_annotations(docs, [likeliest(by_family(s, pipe.hierarchy)) for _, s in found])
            for doc, reference in zip(docs, batch):
                gold, predicted = judge(Example(doc, reference))
                self.gold.update(roots(label)[-1] for _, _, label in gold)
                shares, corpus = marked_shares(reference), corpus_name(reference)
                for key, span in predicted.items():
                    source = corpus if key[2] in shares else None
                    self.shares[corpus] = shares.get(key[2], self.shares.get(corpus))
                    self.guesses.append(
                        (roots(key[2])[-1], span._.confidence or 1.0, key in gold, source)
                    )

    def scores(self, label: str | None = None) -> list[PRFScore]:
        """One for each of THRESHOLDS. False guesses in an incomplete corpus are estimated."""
        shares: dict[str | None, float] = {None: 1.0}
        for corpus in {guess[3] for guess in self.guesses if guess[3] is not None}:
            outcomes = [
                (p, right) for _, p, right, own in self.guesses if own == corpus and p > 0.5
            ]
            shares[corpus] = self.shares[corpus] or marked_share(outcomes)
        rows = [
            (p, right, shares[own]) for kind, p, right, own in self.guesses if label in (None, kind)
        ]
        chances, is_right, weights = np.array(rows).reshape(-1, 3).T
        kept, wanted = (
            chances > np.array(THRESHOLDS)[:, None],
            self.gold[label] if label else self.gold.total(),
        )
        return [
            PRFScore(tp=int(right), fp=max(made - right, 0), fn=wanted - int(right))
            for right, made in zip((kept @ is_right).tolist(), (kept @ weights).tolist())
        ]

    def curve(self) -> list[dict[str, Any]]:
        return [
            {"threshold": value, **score.to_dict()}
            for value, score in zip(THRESHOLDS, self.scores())
        ]

    def at(self, threshold: float, label: str | None = None) -> PRFScore:
        """The score at the nearest of THRESHOLDS."""
        return self.scores(label)[np.abs(np.array(THRESHOLDS) - threshold).argmin()]

    def best(self, usual: float, label: str | None = None) -> float:
        """The threshold that gains most for certain, and `usual` if none does.

        Guesses raise F1 if the share of them that is right is over half of the overall F1.
        """
        start, needed = self.at(usual, label), self.at(usual).fscore / 2

        def certain_gain(score: PRFScore) -> float:
            right, made = score.tp - start.tp, score.tp + score.fp - start.tp - start.fp
            error = math.sqrt(abs(made) * needed * (1 - needed))
            return right - needed * made - _STANDARD_ERRORS * error

        gains = dict(zip(THRESHOLDS, map(certain_gain, self.scores(label))))
        best = max(gains, key=gains.__getitem__)
        return best if gains[best] > 0 else usual
