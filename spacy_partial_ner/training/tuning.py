"""Choose how a trained `unified_ner` decodes: its thresholds, and whether it uses context."""

import logging
from collections.abc import Sequence

from spacy.language import Language
from spacy.tokens import Doc

from ..annotation import marked_shares
from ..evaluation.thresholds import THRESHOLDS, ThresholdSweep
from ..pipeline.pipelines import our_component
from ..pipeline.unified import UnifiedNER
from .options import TrainOptions
from .plan import Plan

logger = logging.getLogger("spacy_partial_ner")


def check_tunable(nlp: Language, options: TrainOptions) -> None:
    if options.tune_thresholds and not isinstance(our_component(nlp), UnifiedNER):
        raise ValueError("Only unified_ner has thresholds to tune")
    if options.context and not our_component(nlp):
        raise ValueError("`context` needs a pipeline with unified_ner or multitask_ner")


def tune(nlp: Language, references: Sequence[Doc], plan: Plan) -> None:
    """What the plan leaves open, the dev docs decide if there are enough of them."""
    pipe, thresholds, context = our_component(nlp), plan.tunes_thresholds, plan.context
    if pipe and context is not None:
        pipe.context = context
    if not isinstance(pipe, UnifiedNER):
        return
    if plan.threshold is not None:
        pipe.threshold = plan.threshold
    complete = [doc for doc in references if not marked_shares(doc)]
    has_enough = _count(complete) >= plan["tuning_mentions"]
    may_choose = plan["adapts"] and (has_enough or len(complete) < len(references))
    sets_thresholds = may_choose if thresholds is None else thresholds
    sets_context = may_choose and context is None
    if not (sets_thresholds or sets_context):
        if plan["adapts"] and None in (thresholds, context):
            logger.info(
                f"The dev data has {_count(complete)} mentions, and choosing thresholds and "
                f"context takes {plan['tuning_mentions']}. See `tune_thresholds` and `context`."
            )
        return
    if has_enough or len(complete) == len(references):
        choices = (False, True) if sets_context else (pipe.context,)
        sweeps = {each: _swept(nlp, complete, each) for each in choices}
        bonus = plan["context_allowance"]
        pipe.context = max(choices, key=lambda each: sweeps[each].best()[0] + each * bonus)
        if sets_thresholds:
            pipe.threshold = _best_thresholds(pipe, sweeps[pipe.context], plan)
    else:
        # Such data favours a threshold that finds the marked mentions alone, so it chooses none.
        is_by_heart = max(pipe.shares.values(), default=0) > plan["by_heart_share"]
        threshold = plan["by_heart_threshold" if is_by_heart else "incomplete_threshold"]
        if sets_context:
            can_tell = not is_by_heart and _count(references) >= plan["tuning_mentions"]
            pipe.context = not can_tell or _gains_by_context(nlp, references, threshold)
        if sets_thresholds:
            pipe.threshold = threshold
    logger.info(
        f"Context: {'on' if pipe.context else 'off'}. Thresholds: {pipe.threshold or 'none'}"
    )


def _best_thresholds(pipe: UnifiedNER, sweep: ThresholdSweep, plan: Plan) -> dict[str, float]:
    """A type with few mentions gets the threshold that is best for all."""
    roots = sorted({pipe.hierarchy.lineage(label)[-1] for label in pipe.labels})
    has_own = {root: sweep.gold[root] >= plan["tuning_mentions"] for root in roots}
    return {root: sweep.best(root if has_own[root] else None)[1] for root in roots}


def _gains_by_context(nlp: Language, references: Sequence[Doc], threshold: float) -> bool:
    place = min(range(len(THRESHOLDS)), key=lambda index: abs(THRESHOLDS[index] - threshold))
    without, within = (_swept(nlp, references, each).scores()[place] for each in (False, True))
    return within.fscore >= without.fscore


def _swept(nlp: Language, references: Sequence[Doc], context: bool) -> ThresholdSweep:
    sweep = ThresholdSweep()
    sweep.add(nlp, references, context)
    return sweep


def _count(docs: Sequence[Doc]) -> int:
    return sum(len(doc.ents) for doc in docs)
