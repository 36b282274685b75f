"""Choose, from a stream of sentences, those that would teach a model most within a budget."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..data.formats.records import Record

# Sentences are near-duplicates if they have this share of their words in common (Jaccard).
SIMILARITY = 0.7
# A shortlist of this many budgets is kept, and is chosen anew when it has grown to twice that.
_SHORTLIST = 3
_MIN_SHORTLIST_TOKENS = 5_000


class Candidate(NamedTuple):
    record: Record
    tokens: int
    # The errors that the model expects to make on each name.
    doubts: dict[str, float]


Choice = tuple[Candidate, float]


def choose(candidates: Iterable[Candidate], budget: int) -> list[Choice]:
    """The best sentences that fit in `budget` tokens, best first, each with its errors a token.

    Memory grows with the budget, and not with the number of candidates.
    """
    limit = max(_SHORTLIST * budget, _MIN_SHORTLIST_TOKENS)
    shortlist, size = [], 0
    for candidate in candidates:
        if candidate.tokens <= budget:
            shortlist.append(candidate)
            size += candidate.tokens
        if size > 2 * limit:
            shortlist = [kept for kept, _ in _greedy(shortlist, limit)]
            size = sum(kept.tokens for kept in shortlist)
    return _greedy(shortlist, budget)


def _greedy(candidates: list[Candidate], budget: int) -> list[Choice]:
    """Take the sentence with the most expected errors a token, counting no name twice."""
    covered, chosen = set[str](), []
    words = [words_of(candidate.record.text) for candidate in candidates]
    taken = _Neighbours(Counter(word for each in words for word in each))

    def worth(candidate: Candidate) -> float:
        new = (errors for name, errors in candidate.doubts.items() if name not in covered)
        return sum(new) / candidate.tokens

    # A sentence's worth only falls, so it is worked out again only when it comes to the top.
    heap = [(-worth(candidate), index) for index, candidate in enumerate(candidates)]
    heapq.heapify(heap)
    while heap and budget:
        stale, index = heapq.heappop(heap)
        candidate = candidates[index]
        if candidate.tokens > budget:
            continue
        if (now := worth(candidate)) < -stale:
            heapq.heappush(heap, (-now, index))
        elif taken.add_if_new(words[index]):
            chosen.append((candidate, now))
            covered.update(candidate.doubts)
            budget -= candidate.tokens
    return chosen


def words_of(text: str) -> frozenset[str]:
    """Letter case, numbers and punctuation make no difference. With no spaces, characters count."""
    plain = re.sub(r"\d+", "0", text.casefold())
    return frozenset(re.findall(r"[\u0e00-\u0eff\u3040-\u9fff]|\w+", plain) or [""])


class _Neighbours:
    """Sets of words. Two that are similar must share one of their rarest, so only those are
    indexed (prefix filtering)."""

    def __init__(self, frequency: Counter[str]):
        self.frequency = frequency
        self.by_word: dict[str, list[frozenset[str]]] = defaultdict(list)

    def add_if_new(self, words: frozenset[str]) -> bool:
        count = len(words) - math.floor(SIMILARITY * len(words)) + 1
        rarest = sorted(words, key=lambda word: (self.frequency[word], word))[:count]
        near = (other for word in rarest for other in self.by_word[word])
        if any(len(words & other) >= SIMILARITY * len(words | other) for other in near):
            return False
        for word in rarest:
            self.by_word[word].append(words)
        return True
