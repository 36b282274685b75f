"""Cross-validation over documents, so that no model has seen what it judges."""

import logging
import random
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from spacy.language import Language

from ..data.corpora import Corpus
from ..data.pieces import split
from ..evaluation.seen import fingerprint
from ..pipeline.pipelines import load_pipeline
from ..training.options import TrainOptions
from ..training.trainer import hold_out, train_on

logger = logging.getLogger("spacy_partial_ner")
_PIECE_TOKENS = 100


def divisible(corpus: Corpus, folds: int) -> Corpus:
    """The corpus, in pieces if it has too few documents to give each fold one."""
    if len(corpus.docs) >= folds:
        return corpus
    pieces = [piece for doc in corpus.docs for piece in split(doc, _PIECE_TOKENS)]
    if len(pieces) > len(corpus.docs):
        logger.info(f"{corpus.name} has few documents, so its folds are made of their parts")
    return replace(corpus, docs=pieces)


def assign_folds(corpora: Sequence[Corpus], folds: int) -> list[list[int]]:
    """Each document's fold. Copies of a text share one, in whichever corpus they are."""
    fold_of: dict[bytes, int] = {}
    assigned = []
    for corpus in corpora:
        texts = [fingerprint(doc.text) for doc in corpus.docs]
        for text in random.Random(0).sample(texts, len(texts)):
            fold_of.setdefault(text, len(fold_of) % folds)
        assigned.append([fold_of[text] for text in texts])
    if len(fold_of) < folds:
        raise ValueError(
            f"{len(fold_of)} different documents are too few for {folds} folds. "
            "Give a --model that was trained on other text."
        )
    return assigned


def cross_validate(
    corpora: Sequence[Corpus], folds: int, options: TrainOptions
) -> Iterator[tuple[Language, list[list[int]]]]:
    """For each fold, a model of all the others, and the fold's documents in each corpus."""
    assigned = assign_folds(corpora, folds)
    for fold in range(folds):
        logger.info(f"Training the model for fold {fold + 1} of {folds}")
        rest = [
            replace(corpus, docs=corpus.select(indices))
            for corpus, own in zip(corpora, assigned)
            if (indices := [i for i, other in enumerate(own) if other != fold])
        ]
        with tempfile.TemporaryDirectory() as folder:
            train_on(*hold_out(rest), Path(folder), options)
            judged = [[i for i, other in enumerate(own) if other == fold] for own in assigned]
            yield load_pipeline(folder, options.gpu_id), judged
