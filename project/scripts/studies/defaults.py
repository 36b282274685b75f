"""`train` with its defaults on much data: corpora of one type each, and text in capitals."""

from functools import partial
from pathlib import Path

import srsly
from figures import Figures, Rows, prf
from runs import corpora_in, partial_ner
from steps import Steps, Variables, measured
from tables import table


def steps(v: Variables) -> Steps:
    options, news = f"--epochs 7 {v.machine}", v.studies / "news"
    parts = " ".join(map(str, corpora_in(v.data / "train")))
    if v.dataset != "biomed":
        yield from measured(v, "defaults/parts", f"train {parts} {options}", v.data / "test")
    if v.dataset != "conll":
        yield from with_text(v)
    capitals = v.models / "defaults/capitals.jsonl"
    yield partial(in_capitals, news / "test.conll", capitals)
    train = f"train {news}/train.conll --dev {news}/dev.conll {options}"
    for run, flags in {"recased": "", "as-written": "--corpora.train.augmenter null"}.items():
        tests = f"{news}/test.conll {capitals}"
        yield from measured(v, f"defaults/{run}", f"{train} {flags}", tests)


def with_text(v: Variables) -> Steps:
    """The corpora, and unlabelled text of the kind that is to be tagged."""
    command = f"train {v.corpora} --text {v.studies}/new-text.jsonl --epochs 3 {v.machine}"
    yield from measured(v, "defaults/with-text", command, v.studies / "new-domain/test.spacy")


def in_capitals(source: Path, output: Path) -> None:
    partial_ner("convert", source, output)
    records = list(srsly.read_jsonl(output))
    for each in records:
        each["text"] = each["text"].upper()
        for part in (*each.get("tokens", ()), *each["spans"]):
            if "text" in part:
                part["text"] = part["text"].upper()
    srsly.write_jsonl(output, records)


@table
def parts(figures: Figures) -> Rows:
    return figures.grid(
        "P / R / F1", {"defaults/parts": "`train` on corpora of one type each"}, prf
    )


@table
def text(figures: Figures) -> Rows:
    runs = {"defaults/with-text": "`train` on five corpora, with `--text`"}
    return figures.grid("P / R / F1", runs, prf, {"new-domain": "BC5CDR, raw abstracts"})


@table
def capitals(figures: Figures) -> Rows:
    runs = {
        "defaults/as-written": "Trained on the text as it is",
        "defaults/recased": "A twentieth of it in capitals, the default",
    }
    return figures.grid("F1", runs, titles={"news": "Cased CoNLL", "capitals": "In capitals"})
