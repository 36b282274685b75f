"""The first hour: a few labelled records, a short list of patterns, and raw text.

The folder `corpora` needs few/drugs and few/food, each with train.jsonl, test.jsonl and
patterns.jsonl: the Reddit comments of the tutorials ner_drugs and ner_food_ingredients in
explosion/projects, shuffled and split.
"""

import random
import shlex
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import spacy
import srsly
from figures import Figures, Rows, Score
from runs import mean_of, partial_ner, record, scores_of
from steps import Steps, Variables
from tables import table

from .paper import ner_options

SIZES, DRAWS, NER_STEPS = [20, 50, 150], 3, 400
# This leaves out the cross-validation, which takes three times as long as the model itself.
ALL_GOLD = "--plan.folds=1"
RULES = "--patterns PATTERNS --text TEXT"


def steps(v: Variables) -> Steps:
    if v.dataset == "sample":
        folders, sizes, draws = [Path("corpus/few-sample")], SIZES[1:2], 1
        yield partial(stand_in, folders[0])
    else:
        folders, sizes, draws = [v.local("few/drugs"), v.local("few/food")], SIZES, DRAWS

    def row(run: str, command: str, size: int = 0, **settings: Any) -> partial:
        output, command = v.metrics / f"few/{run}.json", f"{command} {v.machine}"
        settings |= {"size": size, "draws": draws if size else 1, "gpu_id": v.gpu_id}
        return partial(over_draws, output, command, *folders, **settings)

    ner = f"{ner_options(v, NER_STEPS, NER_STEPS)} --plan.min_documents_to_split=1000000"
    for size in sizes:
        yield row(f"ner-{size}", f"GOLD {ner}", size)
        yield row(f"ours-{size}", f"GOLD {ALL_GOLD}", size)
    yield row("bilstm-50", f"GOLD {ALL_GOLD} --preset bilstm", 50)
    yield partial(patterns_alone, v.metrics / "few/patterns.json", *folders)
    yield row("patterns-text", RULES)
    yield row("ruler-50", f"GOLD {ALL_GOLD}", 50, with_ruler=True)
    yield row("text-50", f"GOLD {ALL_GOLD} --text TEXT", 50)
    yield row("all-50", f"GOLD {ALL_GOLD} {RULES}", 50)


def stand_in(folder: Path) -> None:
    for part, source in (("train", "documents/train.jsonl"), ("test", "documents/dev.jsonl")):
        partial_ner("convert", Path("sample", source), folder / f"{part}.jsonl")
    patterns = [{"label": "Chemical", "pattern": name} for name in ("aspirin", "metformin")]
    srsly.write_jsonl(folder / "patterns.jsonl", patterns)


def over_draws(
    output: Path,
    command: str,
    *folders: Path,
    size: int,
    draws: int,
    gpu_id: int,
    with_ruler: bool = False,
) -> None:
    """In `train`'s arguments, GOLD is a draw of the training records, and TEXT all their text."""
    scores = {}
    for folder in folders:
        records, found = list(srsly.read_jsonl(folder / "train.jsonl")), []
        for draw in range(draws):
            with tempfile.TemporaryDirectory() as scratch:
                gold, text, model = (Path(scratch, n) for n in ("gold.jsonl", "text.jsonl", "out"))
                srsly.write_jsonl(
                    gold, random.Random(draw).sample(records, min(size, len(records)))
                )
                srsly.write_jsonl(text, ({"text": each["text"]} for each in records))
                paths = {"GOLD": gold, "TEXT": text, "PATTERNS": folder / "patterns.jsonl"}
                partial_ner("train", *(paths.get(w, w) for w in shlex.split(command)), "-o", model)
                if with_ruler:
                    add_ruler(spacy.load(model / "model-best"), folder, model / "model-best")
                found.append(on_test(model, folder))
        scores[folder.name] = mean_of(found)
    record(output, {"scores": scores}, gpu_id)


def patterns_alone(output: Path, *folders: Path) -> None:
    scores = {}
    for folder in folders:
        with tempfile.TemporaryDirectory() as scratch:
            add_ruler(spacy.blank("en"), folder, Path(scratch))
            scores[folder.name] = on_test(scratch, folder)
    record(output, {"scores": scores})


def on_test(model: object, folder: Path) -> Score:
    (score,) = scores_of(model, folder / "test.jsonl")["scores"].values()
    return score


def add_ruler(nlp: Any, folder: Path, output: Path) -> None:
    nlp.add_pipe("entity_ruler").add_patterns(list(srsly.read_jsonl(folder / "patterns.jsonl")))
    nlp.to_disk(output)


@table
def few(figures: Figures) -> Rows:
    runs = {}
    for size in SIZES:
        runs[f"few/ner-{size}"] = f"{size} records: spaCy's `ner`"
        runs[f"few/ours-{size}"] = f"{size} records: **`train`**"
    runs |= {
        "few/bilstm-50": "50 records: `train --preset bilstm`",
        "few/text-50": "50 records and text: **`train`**",
        "few/patterns": "Patterns and text: `entity_ruler`",
        "few/patterns-text": "Patterns and text: **`train`**",
        "few/ruler-50": "50 records, patterns and text: our model of the records, then the ruler",
        "few/all-50": "50 records, patterns and text: **`train`**",
    }
    return figures.grid("Test F1", runs, titles={"drugs": "Drugs", "food": "Ingredients"})
