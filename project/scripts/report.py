"""Turn whatever metrics there are into Markdown tables and a chart, and put them in the docs."""

import re
from collections.abc import Callable
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import published
import srsly
import typer
from data import DATASETS, PROJECT
from matplotlib.figure import Figure
from runs import MODELS

from spacy_partial_ner.files import write_text

SIGNIFICANCE = 0.01
Rows = list[list[str]]


def load(name: str) -> dict[str, Any]:
    """A metrics file's content, for each real data set that has it."""
    paths = {key: DATASETS[key].metrics(f"{name}.json") for key in ("biomed", "conll")}
    return {key: srsly.read_json(path) for key, path in paths.items() if path.exists()}


def by_corpus(name: str) -> dict[str, Any]:
    return {corpus: value for found in load(name).values() for corpus, value in found.items()}


def points(score: dict[str, float], keys: str = "f") -> str:
    return " / ".join(f"{100 * score[key]:.1f}" for key in keys)


def table2() -> Rows:
    columns = by_corpus("table2")

    def cell(corpus: str, model: str) -> str:
        own = columns[corpus][model]
        best, second, *_ = sorted(MODELS, key=lambda name: -columns[corpus][name]["f"])
        text = points(own)
        if model == best:
            text = f"**{text}**" if own["p_value_against"][second] < SIGNIFICANCE else f"*{text}*"
        spread = "" if own["f_deviation"] is None else f" ± {100 * own['f_deviation']:.1f}"
        return f"{text}{spread} ({published.TABLE_2[model][corpus]})"

    return [
        ["F1 (paper)", *columns],
        *([m, *(cell(c, m) for c in columns)] for m in MODELS if columns),
    ]


def table2_details() -> Rows:
    columns = by_corpus("table2")

    def cell(own: dict[str, Any]) -> str:
        p_value = own["p_value_against"].get("unified-00")
        return points(own, "pr") + (
            "" if p_value is None else f", p = {p_value:.1g}" if p_value > 1e-4 else ", p < 0.0001"
        )

    return [
        ["P / R", *columns],
        *([m, *(cell(c[m]) for c in columns.values())] for m in MODELS if columns),
    ]


def table6() -> Rows:
    found = load("table6").get("biomed", {})
    rows = [
        [
            model,
            *(f"{points(scores[c])} ({paper})" for c, paper in published.TABLE_6[model].items()),
        ]
        for model, scores in found.items()
    ]
    return [["F1 (paper)", *published.TABLE_6["multitask"]], *rows]


def sweep() -> Rows:
    rows = [
        [
            corpus,
            f"{cell['gold_discount']:g}",
            f"{cell['partition_discount']:g}",
            points(score, "prf"),
        ]
        for cells in load("sweep").values()
        for cell in cells
        for corpus, score in cell["scores"].items()
    ]
    return [["Test set", "M", "M'", "P / R / F1"], *rows]


def spacy_ner() -> Rows:
    names = {"ner-naive": "`ner` on the naive merge", "ner-merged": "one `ner` a corpus, merged"}
    rows = [
        [title, corpus, points(score, "prf")]
        for run, title in names.items()
        for corpus, score in by_corpus(f"{run}.test").items()
    ]
    return [["Model", "Test set", "P / R / F1"], *rows]


def fast() -> Rows:
    rows = [[corpus, points(score, "prf")] for corpus, score in by_corpus("fast.test").items()]
    return [["Test set", "P / R / F1"], *rows]


def best() -> Rows:
    found = load("best").values()
    corpora = [corpus for runs in found for corpus in runs["unified-00"]]
    names = {
        "unified-01": ("The paper's", "Naive merge"),
        "unified-11": ("The paper's", "Unified-11"),
        "unified-00": ("The paper's", "Unified-00"),
        "thresholds": ("The paper's", "Unified-00, thresholds"),
        "corpus-vectors": ("With corpus vectors, 3 times the steps", "Unified-00"),
        "corpus-vectors-thresholds": (
            "With corpus vectors, 3 times the steps",
            "Unified-00, thresholds",
        ),
        "transformer": ("MiniLM", "Unified-00; on CoNLL, -11"),
        "best": ("MiniLM and the paper's", "Their ensemble, thresholds (**`best`**)"),
        "fast": ("`fast`", "Unified-11"),
        "student": ("`fast`", "Taught by MiniLM"),
    }
    scores = {run: {c: s for runs in found for c, s in runs.get(run, {}).items()} for run in names}
    rows = [
        [*titles, *(points(scores[run][c]) if c in scores[run] else "" for c in corpora)]
        for run, titles in names.items()
        if scores[run]
    ]
    theirs = (str(max(row[c] for row in published.TABLE_2.values())) for c in corpora)
    rows += [["The paper's best", "", *theirs]] if rows else []
    return [["Encoder", "Method", *corpora], *rows]


def nite() -> Rows:
    found = load("nite").get("biomed", {}) | load("nite-ablation").get("biomed", {})
    names = {
        "alone": "Student alone, on NCBI's gold labels",
        "teacher": "Teacher",
        **{
            f"{labels}-{rule}": f"{source}, {selection}"
            for labels, source in (("clean", "Teacher's output"), ("corrupted", "20% corrupted"))
            for rule, selection in (
                ("none", "no selection"),
                ("printed", "printed rule"),
                ("stratified", "our rule"),
            )
        },
    }
    rows = [
        [
            title,
            f"{100 * found[run]['dev_f']:.1f}",
            points(found[run], "prf"),
            str(published.NITE.get(run, "")),
        ]
        for run, title in names.items()
        if run in found
    ]
    return [["NCBI disease", "Dev F1", "Test P / R / F1", "Paper's F1"], *rows]


def merge() -> Rows:
    found = by_corpus("merge")
    models = next(iter(found.values()), ())
    rows = [[model, *(points(each[model], "prf") for each in found.values())] for model in models]
    return [["P / R / F1 on BC5CDR", *found], *rows]


def extend() -> Rows:
    def cell(seeds: list[dict[str, float]]) -> str:
        values = [100 * score["f"] for score in seeds]
        return f"{mean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")

    rows = [[name, *map(cell, groups)] for name, groups in by_corpus("extend").items()]
    return [["CoNLL test F1", "PER, LOC, ORG", "MISC"], *rows]


TABLES: list[Callable[[], Rows]] = [
    table2,
    table2_details,
    table6,
    sweep,
    spacy_ner,
    fast,
    best,
    nite,
    merge,
    extend,
]


def markdown(rows: Rows) -> str:
    header, *body = rows
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *body))


def plot_curves(path: Path) -> None:
    if not (results := list(load("curves").values())):
        return
    figure = Figure(figsize=(5 * len(results), 3.8), layout="constrained")
    for axes, result in zip(figure.subplots(1, len(results), squeeze=False)[0], results):
        for model, curve in result["curves"].items():
            sizes = list(map(int, curve))
            axes.plot(
                sizes, [100 * score["f"] for score in curve.values()], marker="o", label=model
            )
        scratch = result["from_scratch"]
        label = f"from scratch, {scratch['sentences']:,} sentences"
        axes.axhline(100 * scratch["f"], color="grey", linestyle=":", label=label)
        axes.set(
            title=result["corpus"],
            xscale="log",
            xlabel="Fully labelled sentences",
            ylabel="Test F1",
        )
        axes.set_xticks(sizes, sizes)
        axes.minorticks_off()
        axes.legend(fontsize="small")
    figure.savefig(path, dpi=110)


def main(docs: bool = False) -> None:
    tables = {table.__name__: markdown(rows) for table in TABLES if len(rows := table()) > 1}
    report = "\n".join(f"## {name}\n\n{text}" for name, text in tables.items())
    write_text(PROJECT / "metrics" / "report.md", report)
    plot_curves(
        PROJECT.parent / "docs" / "curves.png" if docs else PROJECT / "metrics" / "curves.png"
    )
    print(report)
    for page in (PROJECT.parent / "docs").glob("*.md") if docs else ():
        text = page.read_text("utf-8")
        for name, table in tables.items():
            block = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
            text = block.sub(f"\n{table}\n", text, count=1)
        write_text(page, text)


if __name__ == "__main__":
    typer.run(main)
