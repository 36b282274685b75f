"""Cross-validation over documents, so that no model has seen what it judges."""

import logging
import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from spacy.language import Language

from ..data.corpora import records_in
from ..data.corpus import Corpus
from ..data.texts import Texts, fingerprint
from ..pipeline.pipelines import load_pipeline
from ..training.plan import Plan
from ..training.run import train_on, training_in
from ..training.split import hold_out, without

logger = logging.getLogger("spacy_partial_ner")


def assign_folds(corpora: Sequence[Corpus], folds: int) -> list[list[int]]:
    """Each document's fold. Copies of a text share one, in whichever corpus they are."""
    fold_of: dict[int, int] = {}
    assigned = []
    for corpus in corpora:
        texts = [fingerprint(record.text) for record in records_in(corpus)]
        for text in random.Random(0).sample(texts, len(texts)):
            fold_of.setdefault(text, len(fold_of) % folds)
        assigned.append([fold_of[text] for text in texts])
    if len(fold_of) < folds:
        raise ValueError(
            f"{len(fold_of)} different documents are too few for {folds} folds. "
            "Give a `model` that was trained on other text."
        )
    return assigned


def cross_validate(
    corpora: Sequence[Corpus], folds: int, new_plan: Callable[[], Plan]
) -> Iterator[tuple[Language, list[list[int]]]]:
    """For each fold, a model of all the others, and the fold's documents in each corpus."""
    assigned = assign_folds(corpora, folds)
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
            train_on(plan, hold_out(rest, [], plan), Path(folder))
            nlp = load_pipeline(folder, plan.options.gpu_id)
        yield nlp, judged
