"""Take a corpus in runs, or a sample of it, so that it need not be held whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
_TOKENS, _TOKENS_A_DOC_COSTS = 30_000, 5


def _cost(doc: Any) -> int:
    return len(doc) + _TOKENS_A_DOC_COSTS


def batches(
    items: Iterable[T], size_of: Callable[[T], int] = _cost, limit: int = _TOKENS
) -> Iterator[list[T]]:
    """A run ends as soon as its size reaches `limit`. By default the items are Docs."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= limit:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def evenly(count: int, limit: int) -> Sequence[int]:
    """At most `limit` of `count` indices, or all if it is 0."""
    return [i * count // limit for i in range(limit)] if 0 < limit < count else range(count)
