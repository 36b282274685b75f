"""Each table of the docs. A function's name is that of its block: `<!-- table2 -->`."""

from collections.abc import Callable, Mapping
from functools import partial

import published
from figures import Figures, Rows, Score, f1, prf

TABLES: dict[str, Callable[[Figures], Rows]] = {}
SIGNIFICANCE = 0.01
TABLE_2_RUNS = {f"table2/{model}": model for model in published.TABLE_2}


def table(function: Callable[[Figures], Rows]) -> Callable[[Figures], Rows]:
    TABLES[function.__name__] = function
    return function


def theirs(title: str, scores: Mapping[str, float], corpora: list[str]) -> list[str]:
    return [title, *(str(scores.get(corpus, "")) for corpus in corpora)]


def beside(rows: Rows, paper: Mapping[str, Mapping[str, float]]) -> Rows:
    """Add the paper's figure to each cell that it has one for."""
    for row in rows[1:]:
        for column, corpus in enumerate(rows[0]):
            if row[column] and corpus in paper[row[0]]:
                row[column] += f" ({paper[row[0]][corpus]})"
    return rows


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
def table2(figures: Figures) -> Rows:
    rows = figures.grid("F1 (paper)", TABLE_2_RUNS)
    for column, corpus in enumerate(rows[0][1:], 1):
        scores = {row[0]: figures.scores(f"table2/{row[0]}")[corpus] for row in rows[1:]}
        best, second, *_ = sorted(scores, key=lambda model: -scores[model]["f"])
        stars = "**" if scores[best]["p_values"][second] < SIGNIFICANCE else "*"
        row = next(row for row in rows if row[0] == best)
        row[column] = f"{stars}{row[column]}{stars}"
    return beside(rows, published.TABLE_2)


@table
def table2_details(figures: Figures) -> Rows:
    def show(score: Score) -> str:
        text = f"{100 * score['p']:.1f} / {100 * score['r']:.1f}"
        if (p_value := score["p_values"].get("unified-00")) is None:
            return text
        return f"{text}, p = {p_value:.1g}" if p_value > 1e-4 else f"{text}, p < 0.0001"

    return figures.grid("P / R", TABLE_2_RUNS, show)


@table
def table6(figures: Figures) -> Rows:
    rows = figures.grid("F1 (paper)", {f"table6/{model}": model for model in published.TABLE_6})
    return beside(rows, published.TABLE_6)


@table
def sweep(figures: Figures) -> Rows:
    runs = {run: run.removeprefix("sweep/").replace("-", ", ") for run in figures.runs("sweep")}
    return figures.grid("P / R / F1 by M, M'", runs, prf)


@table
def spacy_ner(figures: Figures) -> Rows:
    runs = {
        "spacy-ner/naive": "`ner` on the naive merge",
        "spacy-ner/merged": "One `ner` a corpus, merged",
    }
    return figures.grid("P / R / F1", runs, prf)


@table
def fast(figures: Figures) -> Rows:
    return figures.grid("P / R / F1", {"fast/test": "`--preset fast`"}, prf)


@table
def context(figures: Figures) -> Rows:
    def show(score: Score) -> str:
        error = score.get("calibration_error")
        return prf(score) + ("" if error is None else f" ({error:.3f})")

    runs = {
        "context/viterbi": "The best path (Viterbi)",
        "context/threshold": "`--threshold 0.3`",
        "context/context": "`--context`",
        "context/both": "`--context --threshold 0.3`",
    }
    titles = {"BC5CDR": "BC5CDR, raw abstracts"}
    return figures.grid("P / R / F1 (calibration error)", runs, show, titles)


@table
def best(figures: Figures) -> Rows:
    runs = {"best/context": "With context", "best/no-context": "Without context"}
    titles = {
        "BC5CDR": "BC5CDR, raw abstracts",
        "BioNLP13CG": "BioNLP13CG, runs of 10 sentences",
        "BioNLP11ID": "BioNLP11ID, runs of 30 sentences",
        "CoNLL": "CoNLL, documents",
    }
    paper = theirs("The paper's best, on sentences", published.BEST, figures.corpora(runs))
    return [*figures.grid("F1", runs, titles=titles), paper]


@table
def ablation(figures: Figures) -> Rows:
    runs = {
        "unified-00/test": "Unified-00, as in the paper",
        "ablation/thresholds": "The same, with tuned thresholds",
        "ablation/bilstm": "The ensemble's BiLSTM alone",
        "ablation/transformer": "The ensemble's transformer alone",
        "ablation/ensemble": "The ensemble",
        "ablation/student": "A `fast` student of the transformer",
    }
    return figures.grid("F1 on sentences", runs)


@table
def nite(figures: Figures) -> Rows:
    runs = {
        "nite-ablation/alone": "Student alone, on gold labels",
        "nite/teacher": "Teacher",
        "nite/clean-none": "Teacher's output, no selection",
        "nite-ablation/clean-printed": "Teacher's output, printed rule",
        "nite-ablation/clean-stratified": "Teacher's output, our rule",
        "nite-ablation/corrupted-none": "20% corrupted, no selection",
        "nite-ablation/corrupted-printed": "20% corrupted, printed rule",
        "nite-ablation/corrupted-stratified": "20% corrupted, our rule",
    }
    # This table is of NCBI. On CoNLL the same steps teach PER, which the paper has no figure for.
    figures.folders = figures.folders[:1]
    rows = [
        [title, figures.cell(run, "on-dev"), test, str(published.NITE.get(run, ""))]
        for run, title in runs.items()
        if (test := figures.cell(run, "on-test", prf))
    ]
    return [["NCBI disease", "Dev F1", "Test P / R / F1", "Paper's F1"], *rows]


@table
def teaching(figures: Figures) -> Rows:
    runs = {
        "teaching/disease": "The teacher",
        "teaching/home": "Student over NCBI's training text",
        "teaching/home-printed": "… with the printed selection rule",
        "teaching/home-stratified": "… with our selection rule",
        "teaching/new": "Student over BC5CDR's train and devel text",
        "teaching/new-printed": "… with the printed selection rule",
        "teaching/new-stratified": "… with our selection rule",
        "teaching/scratch": "… with `--from-scratch`",
    }
    titles = {"home-dev": "NCBI dev", "home-test": "NCBI test", "new-test": "BC5CDR test"}
    return figures.grid("F1 on diseases", runs, titles=titles)


@table
def merge(figures: Figures) -> Rows:
    runs = {
        "merge/chemical-first": "Chained, the chemical model first",
        "merge/disease-first": "Chained, the disease model first",
        "merge/merged": "`merge`",
        "merge/student": "`merge`, then `distill`",
    }
    return figures.grid("P / R / F1", runs, prf, {"new-domain": "BC5CDR, raw abstracts"})


@table
def extend(figures: Figures) -> Rows:
    runs = {
        "add-type/base": "Ours, on the old types' corpora",
        "add-type/extended": "… after `extend`",
        "add-type/together": "Ours, on all the corpora at once",
        "add-type/ner": "`ner`, on the old types' full labels",
        "add-type/tuned": "… after fine-tuning",
    }
    return figures.grid("Test F1", runs)


@table
def stock(figures: Figures) -> Rows:
    runs = {
        "stock/extended": "`extend`",
        "stock/absorbed": "`extend --absorb`",
        "stock/alone": "`train` on the diseases alone",
    }
    titles = {"agreement": "Agreement with the original", "home-test": "Disease, NCBI test"}
    return figures.grid("F1", runs, titles=titles)


@table
def incomplete(figures: Figures) -> Rows:
    cell = partial(figures.cell, corpus="news")

    def share(score: Score) -> str:
        return ", ".join(f"{value:.3f}" for value in score.get("shares", {}).values())

    rows = [
        [title, cell(f"{run}-as-o"), cell(run, show=prf), cell(run, show=share)]
        for run, title in {
            "weak/30": "A random 30% of the mentions; share learned",
            "weak/half": "Half of the names, with noise; share learned",
            "weak/1000": "1,000 mentions; share given",
        }.items()
    ]
    header = ["Marked in training", "F1, unmarked is O", "P / R / F1, `--incomplete`", "Share"]
    return [header, *(row for row in rows if any(row[1:]))]


@table
def names(figures: Figures) -> Rows:
    runs = {
        "weak/list": "The typed list alone, matched by `entity_ruler`",
        "weak/list-as-o": "Trained on those matches, with the rest as O",
        "weak/names": "`--names` with the typed list",
        "weak/both-lists": "`--names` with both lists",
        "weak/lists-and-corpora": "Both lists, BC4CHEMD and NCBI",
    }
    return figures.grid("P / R / F1", runs, prf, {"new-domain": "BC5CDR, raw abstracts"})


@table
def subtypes(figures: Figures) -> Rows:
    runs = {
        "weak/fine": "30 abstracts with subtypes",
        "weak/subtypes": "And 563 that say only Disease, with `--subtypes`",
    }
    return figures.grid("P / R / F1", runs, prf, {"subtypes": "NCBI test, four subtypes"})


@table
def suggest(figures: Figures) -> Rows:
    def mean_f1(scores: tuple[float, ...]) -> str:
        return f1({"f": sum(scores) / len(scores)})

    rows = []
    for file in figures.files("loop/suggest")[-1:]:
        rows = [["Dev F1 by labelled tokens", *(f"{tokens:,}" for tokens in file["budgets"])]]
        for name, seeds in file["f1"].items():
            rows.append([name, *(mean_f1(scores) + figures.mark(file) for scores in zip(*seeds))])
    return rows


@table
def review(figures: Figures) -> Rows:
    rows = []
    for file in figures.files("loop/review")[-1:]:
        corner = f"{file['wrong']:,} wrong sentences of {file['sentences']:,}"
        rows = [[corner, "Average precision", "Wrong among the first 100"]]
        for name, found in file["rankings"].items():
            precision = f"{found['average_precision']:.3f}{figures.mark(file)}"
            rows.append([name, precision, str(found["in_first_100"])])
    return rows
