"""Incomplete corpora, name lists and subtypes. No run sees fully labelled dev data."""

from functools import partial
from pathlib import Path
from typing import Any

import spacy
from derive import DRAWS
from figures import Figures, Rows, Score, prf
from runs import mean_of, record, scores_of
from steps import Steps, Variables, measured, scored
from tables import table


def steps(v: Variables) -> Steps:
    data, models = v.studies, v.models / "weak"
    news, abstracts = data / "news/test.conll", data / "new-domain/test.spacy"
    thinned = f"{data}/random-30/train.spacy --dev {data}/random-30/dev.spacy"
    typed, untyped = f"--names {data}/names.tsv", f"--names {data}/untyped-names.txt"
    text = f"--text {data}/new-text.jsonl"
    corpora = f"{data}/chemical/train.tsv {data}/disease/train.spacy --balance --epochs 5"
    runs = {
        "30": (f"{thinned} --incomplete random-30", news),
        "30-as-o": (f"{thinned} --incomplete random-30=1", news),
        "half": (f"{data}/half-the-names.spacy --incomplete half-the-names", news),
        "half-as-o": (f"{data}/half-the-names.spacy --incomplete half-the-names=1", news),
        "1000": (f"{data}/1000-mentions.spacy --incomplete 1000-mentions=0.043", news),
        "1000-as-o": (f"{data}/1000-mentions.spacy --incomplete 1000-mentions=1", news),
        "list-as-o": (f"{models}/matches.jsonl", abstracts),
        "names": (f"{typed} {text}", abstracts),
        "both-lists": (f"{typed} {untyped} {text}", abstracts),
        "lists-and-corpora": (f"{corpora} {typed} {untyped} {text}", abstracts),
    }
    yield partial(ruler, data / "names.tsv", models / "list")
    yield scored(v, "weak/list", models / "list", f"{abstracts} {v.gpu}")
    yield f"tag {models}/list {data}/new-text.jsonl -o {models}/matches.jsonl"
    for run, (sources, test) in runs.items():
        yield from measured(v, f"weak/{run}", f"train {sources} {v.machine}", test)
    yield from with_subtypes(v)


def with_subtypes(v: Variables) -> Steps:
    coarse = f"DRAW/coarse.spacy @{v.options}/subtypes.args"
    for run, others in {"fine": "--plan.folds=1", "subtypes": coarse}.items():
        models = [v.models / f"weak/{run}-{draw}" for draw in range(DRAWS)]
        for draw, model in enumerate(models):
            command = f"train DRAW/fine.spacy {others} {v.machine} -o {model}"
            yield command.replace("DRAW", f"{v.studies}/draw-{draw}")
        output, test = v.metrics / f"weak/{run}.json", v.studies / "subtypes/test.spacy"
        yield partial(score_draws, output, test, *models, gpu_id=v.gpu_id)


def score_draws(output: Path, test: Path, *models: Path, gpu_id: int) -> None:
    found = [scores_of(model, test)["scores"]["subtypes"] for model in models]
    record(output, {"scores": {"subtypes": mean_of(found)}}, gpu_id)


def ruler(names: Path, output: Path) -> None:
    """A pipeline that only matches a table of types and names, whatever their letter case."""
    nlp = spacy.blank("en")
    pipe: Any = nlp.add_pipe("entity_ruler", config={"phrase_matcher_attr": "LOWER"})
    rows = (line.split("\t") for line in names.read_text("utf-8").splitlines())
    pipe.add_patterns([{"label": label, "pattern": name} for label, name in rows])
    output.parent.mkdir(parents=True, exist_ok=True)
    nlp.to_disk(output)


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
    return figures.grid("F1", runs, titles={"subtypes": "NCBI test, four subtypes"})
