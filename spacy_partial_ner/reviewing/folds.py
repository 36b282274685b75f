"""Cross-validation over documents, so that no model has seen what it judges."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from spacy.language import Language

from ..data.corpora import records_in
from ..data.corpus import Corpus
from ..data.texts import Texts
from ..pipeline.pipelines import load_pipeline
from ..training.folds import assign_folds
from ..training.plan import Plan
from ..training.run import train_on, training_in
from ..training.split import complete_among, hold_out, without

logger = logging.getLogger("spacy_partial_ner")


def cross_validate(
    corpora: Sequence[Corpus], folds: int, new_plan: Callable[[], Plan]
) -> Iterator[tuple[Language, list[list[int]]]]:
    """For each fold, a model of all the others, and the fold's documents in each corpus."""
    assigned = assign_folds(corpora, folds)
    if (filled := len(set().union(*assigned))) < folds:
        raise ValueError(
            f"{filled} different documents are too few for {folds} folds. "
            "Give a `model` that was trained on other text."
        )
    for fold in range(folds):
        logger.info(f"Training the model for fold {fold + 1} of {folds}")
        judged = [[i for i, other in enumerate(own) if other == fold] for own in assigned]
        parts = [replace(corpus, docs=corpus.select(own)) for corpus, own in zip(corpora, judged)]
        held, plan = Texts(record for part in parts for record in records_in(part)), new_plan()
        rest = [
            without(held, replace(corpus, docs=corpus.select(indices)))
            for corpus, own in zip(corpora, assigned)
            if (indices := [i for i, other in enumerate(own) if other != fold])
        ]
        with tempfile.TemporaryDirectory() as folder, training_in(Path(folder), plan.options):
            split = replace(hold_out(rest, [], plan), gold=complete_among(rest))
            train_on(plan, split, Path(folder))
            nlp = load_pipeline(folder, plan.options.gpu_id)
        yield nlp, judged
