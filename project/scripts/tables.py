"""The register of the docs' tables, and those tables that belong to no study."""

from collections.abc import Callable, Mapping

import published
from figures import Figures, Rows, prf

TABLES: dict[str, Callable[[Figures], Rows]] = {}


def table(function: Callable[[Figures], Rows]) -> Callable[[Figures], Rows]:
    """The function's name is that of the block that it fills: `<!-- table2 -->`."""
    if function.__name__ in TABLES:
        raise ValueError(f"Two tables are named {function.__name__}")
    TABLES[function.__name__] = function
    return function


def theirs(title: str, scores: Mapping[str, float], corpora: list[str]) -> list[str]:
    return [title, *(str(scores.get(corpus, "")) for corpus in corpora)]


@table
def headline(figures: Figures) -> Rows:
    runs = {
        "best/context": "`unified_ner` at its best, on documents",
        "table2/unified-00": "`unified_ner` as in the paper, on sentences",
        "table2/unified-01": "The same network on the naive merge",
    }
    rows = figures.grid("F1", runs, lambda score: f"{100 * score['f']:.1f}")
    return [*rows, theirs("The paper's best", published.BEST, rows[0][1:])]


@table
def fast(figures: Figures) -> Rows:
    return figures.grid("P / R / F1", {"fast/test": "`--preset fast`"}, prf)
