"""The register of the docs' tables, and those tables that belong to no study."""

from collections.abc import Callable, Mapping

import published
from figures import Figures, Rows, Score, prf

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
    rows = figures.grid("F1", runs, plain_f1)
    return [*rows, theirs("The paper's best", published.BEST, rows[0][1:])]


def beside_the_simple_way(figures: Figures, pairs: Mapping[str, tuple[str, str, str]]) -> Rows:
    """For each thing that a user may have: our run, the simple way's run, and that way's name."""

    def cells(run: str) -> str:
        return ", ".join(figures.cell(run, name, plain_f1) for name in figures.scores(run))

    rows = [
        [title, cells(ours), cells(simple), way]
        for title, (ours, simple, way) in pairs.items()
        if figures.scores(ours)
    ]
    return [["You have", "Our defaults", "The simple way", "Which is"], *rows]


def plain_f1(score: Score) -> str:
    return f"{100 * score['f']:.1f}"


FIRST_HOUR = {
    "50 labelled records": ("few/ours-50", "few/ner-50", "spaCy's `ner`"),
    "A short list and raw text": ("few/patterns-text", "few/patterns", "`entity_ruler`"),
    "All three": ("few/all-50", "few/ruler-50", "Our model of the records, then the ruler"),
}


@table
def first_hour(figures: Figures) -> Rows:
    return beside_the_simple_way(figures, FIRST_HOUR)


@table
def expected(figures: Figures) -> Rows:
    pairs = {f"{title} (drugs, food)": runs for title, runs in FIRST_HOUR.items()} | {
        "A long list and raw text (BC5CDR)": ("weak/names", "weak/list", "`entity_ruler`"),
        "200 sentences and a language model's labels (CoNLL)": (
            "noisy/llm-gold",
            "noisy/gold",
            "Our model of the sentences",
        ),
        "A corpus that lacks half of its names (CoNLL)": (
            "weak/half",
            "weak/half-as-o",
            "Taking it at its word",
        ),
        "Four corpora of one type each (CoNLL)": (
            "defaults/parts",
            "spacy-ner/merged",
            "One `ner` a corpus, merged",
        ),
    }
    return beside_the_simple_way(figures, pairs)


@table
def fast(figures: Figures) -> Rows:
    return figures.grid("P / R / F1", {"fast/test": "`--preset fast`"}, prf)
