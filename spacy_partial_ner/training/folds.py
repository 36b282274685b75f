"""Cross-validation over documents, so that no model has seen what it is judged on."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..data.corpora import records_in
from ..data.corpus import Corpus
from ..data.texts import Texts, fingerprint
from .split import Split, without


def assign_folds(corpora: Sequence[Corpus], folds: int) -> list[list[int]]:
    """Each document's fold. Copies of a text share one, in whichever corpus they are."""
    fold_of: dict[int, int] = {}
    assigned = []
    for corpus in corpora:
        texts = [fingerprint(record.text) for record in records_in(corpus)]
        for text in random.Random(0).sample(texts, len(texts)):
            fold_of.setdefault(text, len(fold_of) % folds)
        assigned.append([fold_of[text] for text in texts])
    return assigned


def folds_of(split: Split) -> Iterator[Split]:
    """The split with each fold of its gold in turn as the dev data, and that text nowhere else."""
    gold = split.gold_in(split.training)
    others = [corpus for corpus in split.training if corpus.name not in split.gold]
    assigned = assign_folds(gold, split.folds)
    for fold in range(split.folds):
        dev, rest = list[Corpus](), list[Corpus]()
        for corpus, own in zip(gold, assigned):
            for part, is_held in ((dev, True), (rest, False)):
                if indices := [i for i, other in enumerate(own) if (other == fold) == is_held]:
                    part.append(replace(corpus, docs=corpus.select(indices)))
        held = Texts(record for corpus in dev for record in records_in(corpus))
        training = [without(held, corpus) for corpus in (*rest, *others)]
        text = [part for record in split.text for part in held.remainder(record)]
        yield replace(split, training=[c for c in training if c.docs], dev=dev, text=text)
