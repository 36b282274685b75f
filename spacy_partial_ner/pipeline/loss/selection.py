"""Multiple-instance selection: which of a batch's taught sentences to learn from."""

import random
from collections import defaultdict
from collections.abc import Sequence

from spacy.util import minibatch

_MOST_MENTIONS = 3


def printed(likelihoods: Sequence[float], bag_size: int) -> list[int]:
    """Tang et al., equation 2: of each random bag, the sentence with the likeliest best path."""
    order = random.sample(range(len(likelihoods)), len(likelihoods))
    return [max(bag, key=lambda i: likelihoods[i]) for bag in minibatch(order, size=bag_size)]


def stratified(
    losses: Sequence[float], mentions: Sequence[int], lengths: Sequence[int], bag_size: int
) -> list[int]:
    """Of each bag, all but the sentence whose labels the student believes least.

    A bag holds sentences with the same number of mentions and a similar length. So every kind
    of sentence is kept at the same rate, and being short or empty is no advantage.
    """
    strata = defaultdict(list)
    for index in sorted(range(len(losses)), key=lambda i: (lengths[i], random.random())):
        strata[min(mentions[index], _MOST_MENTIONS)].append(index)
    kept = []
    for stratum in strata.values():
        for bag in minibatch(stratum, size=bag_size):
            if random.random() < len(bag) / bag_size:
                bag.remove(max(bag, key=lambda i: losses[i]))
            kept += bag
    return kept
