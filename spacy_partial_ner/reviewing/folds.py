"""Cross-validation over documents, so that no model has seen what it judges."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from spacy.language import Language

from ..data.corpus import Corpus
from ..pipeline.pipelines import load_pipeline
from ..training.folds import Places, assign_folds, with_fold_held
from ..training.plan import Plan
from ..training.run import train_on, training_in
from ..training.split import Split, complete_among, hold_out

logger = logging.getLogger("spacy_partial_ner")


def cross_validate(
    corpora: Sequence[Corpus], folds: int, new_plan: Callable[[], Plan]
) -> Iterator[tuple[Language, Places]]:
    """For each fold, a model of all the others, and the fold's documents in each corpus."""
    assigned = assign_folds(corpora, folds)
    if (filled := sum(map(any, assigned))) < folds:
        raise ValueError(
            f"{filled} different documents are too few for {folds} folds. "
            "Give a `model` that was trained on other text."
        )
    for number, judged in enumerate(assigned, 1):
        logger.info(f"Training the model for fold {number} of {folds}")
        plan, rest = new_plan(), with_fold_held(Split(list(corpora), []), corpora, judged).training
        with tempfile.TemporaryDirectory() as folder, training_in(Path(folder), plan.options):
            split = replace(hold_out(rest, [], plan), gold=complete_among(rest))
            train_on(plan, split, Path(folder))
            nlp = load_pipeline(folder, plan.options.gpu_id)
        yield nlp, judged
