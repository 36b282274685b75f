"""Taught texts as corpora to train on, and whole documents held out to score on."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..data.corpora import Corpus, check_keys, setting_for
from ..training.options import TrainOptions
from ..training.trainer import hold_out
from .taught_text import TaughtText

logger = logging.getLogger("spacy_partial_ner")
TAUGHT = "taught"
_HELD_OUT_SHARE, _MAX_HELD_OUT, _MIN_TEXTS = 0.1, 1000, 10


def in_sentences(name: str, texts: Sequence[TaughtText]) -> Corpus:
    return Corpus(name, [doc for text in texts for doc in text.sentences(name)], _types(texts))


def in_documents(name: str, texts: Sequence[TaughtText]) -> Corpus:
    return Corpus(name, [text.whole(name) for text in texts], _types(texts))


def held_out_texts(count: int) -> set[int]:
    """Which of `count` texts are not trained on: none, if they are too few."""
    size = min(round(count * _HELD_OUT_SHARE), _MAX_HELD_OUT) if count >= _MIN_TEXTS else 0
    return set(random.Random(0).sample(range(count), size))


def split_taught(texts: Sequence[TaughtText], notes: Counter[str]) -> tuple[Corpus, Corpus]:
    """The corpus to train on, and the one that is held out."""
    log_notes(TAUGHT, notes)
    held = held_out_texts(len(texts))
    training = in_sentences(TAUGHT, [text for i, text in enumerate(texts) if i not in held])
    if not held:
        (training,), (dev,) = hold_out([training])
        return training, dev
    logger.info(f"{TAUGHT}: {len(held):,} of {len(texts):,} documents held out")
    return training, in_documents(TAUGHT, [texts[i] for i in sorted(held)])


def with_weights(options: TrainOptions, corpora: Mapping[str, Any]) -> TrainOptions:
    """`options` with its weights keyed by corpus name, however they were given."""
    check_keys("--weight", options.weights, corpora)
    weights = {name: setting_for(options.weights, each, name) for name, each in corpora.items()}
    return replace(options, weights={name: w for name, w in weights.items() if w is not None})


def log_notes(name: str, notes: Counter[str]) -> None:
    for note, count in sorted(notes.items()):
        logger.info(f"{name}: {count:,} {note}")


def _types(texts: Iterable[TaughtText]) -> frozenset[str]:
    return frozenset(label for text in texts for label in text.shares)
