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
    """The default command and the simple way each have a run on abstracts and one on news."""

    def row(title: str, abstracts: tuple[str, str], news: str) -> list[str]:
        return [title, figures.cell(*abstracts, plain_f1), figures.cell(news, "CoNLL", plain_f1)]

    return [
        ["F1", "BC5CDR", "CoNLL"],
        row("**`train`, on a CPU**", ("defaults/with-text", "new-domain"), "defaults/parts"),
        row("One model a corpus, joined", ("merge/merged", "new-domain"), "spacy-ner/merged"),
        row("With a transformer, on a GPU", ("best/context", "BC5CDR"), "best/context"),
        theirs("The paper's best, on sentences", published.BEST, ["BC5CDR", "CoNLL"]),
    ]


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
        "1,000 marked mentions among 23,000 (CoNLL)": (
            "weak/1000",
            "weak/1000-as-o",
            "Taking it at its word",
        ),
        "30 abstracts with subtypes, 563 without (NCBI)": (
            "weak/subtypes",
            "weak/fine",
            "Our model of the 30",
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
