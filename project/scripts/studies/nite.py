"""Tang et al.'s experiment, and teaching with the defaults at home and in a new domain."""

import random
import re
from functools import partial
from pathlib import Path

import published
import srsly
from figures import Figures, Rows, prf
from runs import partial_ner
from steps import Steps, Variables, measured, scored
from tables import table

CORRUPTED_SHARE = 0.2
RULES = {
    rule: f"--components.unified_ner.selection={rule} --components.unified_ner.bag_size=5"
    for rule in ("printed", "stratified")
}


def steps(v: Variables) -> Steps:
    """The paper's student, on gold labels, on the teacher's, and on a corrupted copy of those."""
    teacher, corrupted = v.models / "nite-teacher", v.models / "nite-corrupted.jsonl"
    yield partial(tag_badly, teacher, v.data / "text", corrupted)
    runs = {"alone": f"train {v.data}/teacher/train.spacy"}
    for labels, source in (("clean", teacher), ("corrupted", corrupted)):
        for rule, flags in {"none": "", **RULES}.items():
            runs[f"{labels}-{rule}"] = f"distill --teacher {source} --text {v.data}/text {flags}"
    # The project's step `teach` trains this one.
    del runs["clean-none"]
    options = f"--dev {v.data}/teacher/dev.spacy {v.settings} @{v.options}/student.args {v.machine}"
    for name, command in runs.items():
        student = v.models / f"nite-{name}"
        yield f"{command} --preset nite {options} -o {student}"
        yield scored(v, f"nite-ablation/{name}", student, f"{v.data}/teacher/judged")


def disease_model(v: Variables) -> Steps:
    corpus = f"{v.studies}/disease/train.spacy --dev {v.studies}/disease/dev.spacy"
    command = f"train {corpus} --preset fast {v.machine}"
    yield from measured(v, "teaching/disease", command, v.studies / "diseases")


def domains(v: Variables) -> Steps:
    yield from disease_model(v)
    teach = f"distill --teacher {v.models}/teaching/disease --text {v.studies}"
    runs = {
        "home": f"{teach}/home-text.jsonl {v.gpu}",
        "new": f"{teach}/new-text.jsonl {v.gpu}",
        "scratch": f"{teach}/new-text.jsonl --from-scratch --preset fast {v.machine}",
    }
    for name, command in runs.items():
        yield from measured(v, f"teaching/{name}", command, v.studies / "diseases")
    for domain in ("home", "new"):
        for rule, flags in RULES.items():
            run = f"teaching/{domain}-{rule}"
            yield f"{teach}/{domain}-text.jsonl {flags} {v.gpu} -o {v.models}/{run}"
            yield scored(v, run, v.models / run, f"{v.studies}/diseases")


def tag_badly(teacher: Path, source: Path, predictions: Path) -> None:
    """Drop some mentions of the teacher's, stretch some over the next word, and move others."""
    partial_ner("tag", teacher, source, "-o", predictions)
    rng, texts = random.Random(0), list(srsly.read_jsonl(predictions))
    for text in texts:
        words = [match.span() for match in re.finditer(r"\w+", text["text"])]
        spans, text["spans"] = text["spans"], []
        for span in spans:
            start, end = span["start"], span["end"]
            fault = rng.random() < CORRUPTED_SHARE and rng.choice(("drop", "stretch", "move"))
            if fault == "stretch":
                end = next((stop for begin, stop in words if begin >= end), end)
            elif fault == "move":
                start, end = rng.choice(words)
            if fault != "drop":
                text["spans"].append({"start": start, "end": end, "label": span["label"]})
    srsly.write_jsonl(predictions, texts)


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
