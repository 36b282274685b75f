"""Choosing what to label, and finding wrong labels."""

from functools import partial

from figures import Figures, Rows, f1
from labelling import find_errors, simulate
from steps import Steps, Variables
from tables import table


def steps(v: Variables) -> Steps:
    news, folder, vectors = v.studies / "news", v.metrics / "loop", v.given["vectors"]
    yield partial(simulate, folder / "suggest.json", news, v.options / "labelling.args", vectors)
    corrected = v.studies / "corrected/test.spacy"
    yield partial(find_errors, folder / "review.json", news, corrected, vectors)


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
