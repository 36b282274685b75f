"""Scores at a range of thresholds from one pass over the data, and the best decoding."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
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

logger = logging.getLogger("spacy_partial_ner")
THRESHOLDS = [round(0.05 * step, 2) for step in range(1, 20)]
# With fewer dev mentions than this, the best threshold is mostly noise.
MIN_MENTIONS = 100
# Context gains most on text unlike the dev data, so it stays unless it costs this much F1 there.
_CONTEXT_ALLOWANCE = 0.005
# An estimated share above this means that the model has learned the marked names by heart, as it
# does a list's. It then doubts the others too much, and gets the lower threshold.
_BY_HEART, _FOR_INCOMPLETE_DATA = 0.75, {False: 0.5, True: 0.3}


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

    def best(self, label: str | None = None) -> tuple[float, float]:
        """The best F1, and the threshold that gives it."""
        pairs = [(score.fscore, value) for score, value in zip(self.scores(label), THRESHOLDS)]
        return max(pairs, key=lambda pair: (pair[0], -abs(pair[1] - 0.5)))


def tune(
    nlp: Language, references: Sequence[Doc], thresholds: bool | None, context: bool | None
) -> bool:
    """Choose how a pipeline's `unified_ner` decodes, on partly annotated dev docs.

    None leaves a choice to the data, if there is enough. Returns whether anything was set.
    """
    pipe, complete = our_component(nlp), [doc for doc in references if not marked_shares(doc)]
    if thresholds is False and context is not None:
        is_changed, pipe.context = pipe.context != context, context
        return is_changed
    if (mentions := _count(complete)) < MIN_MENTIONS and len(complete) < len(references):
        _tune_on_incomplete(nlp, references, thresholds, context)
    elif mentions < MIN_MENTIONS and None in (thresholds, context):
        logger.info(
            f"The dev data has {mentions} mentions, and choosing thresholds and context takes "
            f"{MIN_MENTIONS}. --tune-thresholds and --context ask for them all the same."
        )
        return tune(nlp, references, bool(thresholds), pipe.context if context is None else context)
    else:
        choices = (False, True) if context is None else (context,)
        sweeps = {each: _swept(nlp, complete, each) for each in choices}
        pipe.context = max(
            choices, key=lambda each: sweeps[each].best()[0] + each * _CONTEXT_ALLOWANCE
        )
        sweep = sweeps[pipe.context]
        roots = sorted({pipe.hierarchy.lineage(label)[-1] for label in pipe.labels})
        if thresholds is not False:
            pipe.threshold = {
                k: sweep.best(k if sweep.gold[k] >= MIN_MENTIONS else None)[1] for k in roots
            }
    state = "on" if pipe.context else "off"
    logger.info(f"Context: {state}. Thresholds: {pipe.threshold or 'none'}")
    return True


def _tune_on_incomplete(
    nlp: Language, references: Sequence[Doc], thresholds: bool | None, context: bool | None
) -> None:
    """Such data favours a threshold that finds the marked mentions alone, so it chooses none."""
    pipe = our_component(nlp)
    is_by_heart = max(pipe.shares.values(), default=0) > _BY_HEART
    threshold, pipe.context = _FOR_INCOMPLETE_DATA[is_by_heart], context is not False
    if context is None and not is_by_heart and _count(references) >= MIN_MENTIONS:
        without, within = (_swept(nlp, references, each).scores() for each in (False, True))
        place = THRESHOLDS.index(threshold)
        pipe.context = within[place].fscore >= without[place].fscore
    if thresholds is not False:
        pipe.threshold = threshold


def _swept(nlp: Language, references: Sequence[Doc], context: bool) -> ThresholdSweep:
    sweep = ThresholdSweep()
    sweep.add(nlp, references, context)
    return sweep


def _count(docs: Iterable[Doc]) -> int:
    return sum(len(doc.ents) for doc in docs)
