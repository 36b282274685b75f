"""A chemical and a disease model: chained, merged, and distilled into one."""

from functools import partial
from pathlib import Path

import spacy
from figures import Figures, Rows, prf
from steps import Steps, Variables, measured, scored
from tables import table

from .nite import disease_model


def steps(v: Variables) -> Steps:
    chemical, disease = v.models / "merge/chemical", v.models / "teaching/disease"
    test = v.studies / "new-domain/test.spacy"
    corpus = f"{v.studies}/chemical/train.tsv --dev {v.studies}/chemical/dev.tsv"
    options = f"--corpora.dev.limit 2000 --epochs 5 {v.machine}"
    yield f"train {corpus} {options} -o {chemical}"
    yield from disease_model(v)
    for first, second in ((chemical, disease), (disease, chemical)):
        run = f"merge/{first.name}-first"
        yield partial(chain, first, second, v.models / run)
        yield scored(v, run, v.models / run, f"{test} {v.gpu}")
    yield from measured(v, "merge/merged", f"merge {chemical} {disease}", test)
    teach = f"distill --teacher {v.models}/merge/merged --text {v.studies}/new-text.jsonl {v.gpu}"
    yield from measured(v, "merge/student", teach, test)


def chain(first: Path, second: Path, output: Path) -> None:
    """Two taggers in one pipeline, where the first wins an overlap."""
    nlp = spacy.load(first / "model-best")
    nlp.add_pipe("unified_ner", name="second", source=spacy.load(second / "model-best"))
    nlp.to_disk(output)


@table
def merge(figures: Figures) -> Rows:
    runs = {
        "merge/chemical-first": "Chained, the chemical model first",
        "merge/disease-first": "Chained, the disease model first",
        "merge/merged": "`merge`",
        "merge/student": "`merge`, then `distill`",
    }
    return figures.grid("P / R / F1", runs, prf, {"new-domain": "BC5CDR, raw abstracts"})
