"""Training batches of sentences of like length, drawn from the corpora by weight."""

import random
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from spacy.training import Example
from spacy.util import minibatch, registry

from ..annotation import corpus_name
from ..batching import batches
from .pieces import Piece

_MAX_DRAWN = 20_000_000


@registry.batchers("spacy_partial_ner.SortedBatcher.v1")
def create_batcher(
    words: int = 1000,
    sentences: int | None = None,
    buffer: int = 2048,
    weights: dict[str, float] | None = None,
    count_characters: bool = True,
) -> Callable[[Iterable[Example]], Iterator[list[Example]]]:
    """Batches of about `words` tokens, or of `sentences` examples if that is set.

    Each run of `buffer` examples is sorted by length, so that the LSTMs see little padding.
    Characters count towards the length for the sake of an LSTM that runs over them.
    A corpus of weight w is seen w times an epoch on average. It batches `Piece`s too.
    """
    if any(not 0 <= weight < float("inf") for weight in (weights or {}).values()):
        raise ValueError(f"A corpus's weight must be a number from 0 up, got {weights}")
    cost = _padded_cost if count_characters else len
    return partial(
        _batches, words=words, sentences=sentences, buffer=buffer, weights=weights, cost=cost
    )


def _batches(
    examples: Iterable[Example],
    *,
    words: int,
    sentences: int | None,
    buffer: int,
    weights: dict[str, float] | None,
    cost: Callable[[Example], int],
) -> Iterator[list[Example]]:
    if weights:
        examples = _sample(examples, weights)
    for pool in minibatch(examples, size=buffer):
        pool.sort(key=cost)
        runs = list(minibatch(pool, size=sentences) if sentences else batches(pool, len, words))
        random.shuffle(runs)
        yield from runs


def weight_key(corpus: str) -> str:
    """A corpus's name as a config can hold it."""
    return re.sub(r"[^\w.-]", lambda match: f"%{ord(match[0]):x}", corpus)


def _sample(examples: Iterable[Example], weights: dict[str, float]) -> list[Example]:
    drawn: list[Example] = []
    for example in examples:
        if isinstance(example, Piece):
            name = example.supervision.declaration.corpus
        else:
            name = corpus_name(example.y)
        count = int(weights.get(name, weights.get(weight_key(name), 1)) + random.random())
        if len(drawn) + count > _MAX_DRAWN:
            raise ValueError(
                f"The weights {weights} would put over {_MAX_DRAWN:,} sentences in an epoch. "
                "Only their ratios matter: divide them all by the same number."
            )
        drawn += [example] * count
    random.shuffle(drawn)
    return drawn


def _padded_cost(example: Example) -> int:
    """Both characters and words are padded, and a word costs about five characters' time."""
    if isinstance(example, Piece):
        return example.last_offset + 5 * len(example)
    doc = example.predicted
    return doc[-1].idx + 5 * len(doc) if len(doc) else 0
