"""Cross-validation over documents, so that no model has seen what it is judged on."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..data.corpus import Corpus, records_in
from ..data.texts import Texts, fingerprint
from .split import Split, without

# For each corpus, the places of some of its documents.
Places = list[list[int]]


def assign_folds(corpora: Sequence[Corpus], folds: int) -> list[Places]:
    """Each fold's documents. Copies of a text share a fold, in whichever corpus they are."""
    fold_of: dict[int, int] = {}
    assigned: list[Places] = [[[] for _ in corpora] for _ in range(folds)]
    for number, corpus in enumerate(corpora):
        texts = [fingerprint(record.text) for record in corpus.records()]
        for text in random.Random(0).sample(texts, len(texts)):
            fold_of.setdefault(text, len(fold_of) % folds)
        for place, text in enumerate(texts):
            assigned[fold_of[text]][number].append(place)
    return assigned


def with_fold_held(split: Split, corpora: Sequence[Corpus], fold: Places) -> Split:
    """The split with a fold of some of its corpora as the dev data, and that text nowhere else."""
    dev, rest = list[Corpus](), list[Corpus]()
    for corpus, places in zip(corpora, fold):
        others = sorted(set(range(len(corpus.docs))) - set(places))
        dev += [corpus.select(places)] if places else []
        rest.append(corpus.select(others))
    rest += [corpus for corpus in split.training if all(corpus is not c for c in corpora)]
    held = Texts(records_in(dev))
    training = [without(held, corpus) for corpus in rest]
    text = [part for record in split.text for part in held.remainder(record)]
    return replace(split, training=[c for c in training if c.docs], dev=dev, text=text)


def folds_of(split: Split) -> Iterator[Split]:
    gold = split.gold_in(split.training)
    return (with_fold_held(split, gold, fold) for fold in assign_folds(gold, split.folds))
