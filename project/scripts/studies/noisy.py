"""Teachers that are wrong: a language model, rules, a knowledge base, and a crowd.

The folder `corpora` needs noisy/, which is NoiseBench with CoNLL's words put back, as columns:
llm.tsv, weak.tsv and distant.tsv label the same text, gold-200.tsv has 200 of its sentences with
true labels, and test.tsv is CleanCoNLL's. It also needs crowd/answers.jsonl, the answers of
Rodrigues et al.'s workers with an `annotator` field, and conll2003/ as in manifest.tsv.
"""

import random
import re
from functools import partial
from pathlib import Path

import srsly
from figures import Figures, Rows, prf
from runs import partial_ner
from steps import Steps, Variables, measured
from tables import table

from .few import ALL_GOLD


def steps(v: Variables) -> Steps:
    if v.dataset == "sample":
        gold, test = Path("sample/disease/dev.tsv"), Path("sample/test.tsv")
        teachers = [Path("sample/disease/train.tsv")] * 3
        crowd, news = Path("sample/disease/train.tsv"), test
    else:
        gold, test = v.local("noisy/gold-200.tsv"), v.local("noisy/test.tsv")
        teachers = [v.local(f"noisy/{name}.tsv") for name in ("llm", "weak", "distant")]
        crowd, news = v.local("crowd/answers.jsonl"), v.local("conll2003/eng.test.bio.conll")
    guesser = v.models / "noisy/random.jsonl"
    yield partial(guess, teachers[0], guesser)
    one, three = (" ".join(f"--teacher {each}" for each in teachers[:n]) for n in (1, 3))
    distill, judged = f"distill --text {teachers[0]}", f"--gold {gold} {ALL_GOLD}"
    runs = {
        "gold": f"train {gold} {ALL_GOLD}",
        "llm": f"{distill} {one}",
        "llm-gold": f"{distill} {one} {judged}",
        "three": f"{distill} {three}",
        "three-gold": f"{distill} {three} {judged}",
        "random-gold": f"{distill} {three} --teacher {guesser} {judged}",
    }
    for run, command in runs.items():
        yield from measured(v, f"noisy/{run}", f"{command} {v.machine}", test)
    yield from measured(v, "noisy/crowd", f"train {crowd} {v.machine}", news)


def guess(teacher: Path, output: Path) -> None:
    """As many mentions as the teacher has, of its types, on words that are drawn at random."""
    partial_ner("convert", teacher, output)
    rng, records = random.Random(0), list(srsly.read_jsonl(output))
    for each in records:
        words = [match.span() for match in re.finditer(r"\S+", each["text"])]
        places = sorted(rng.sample(words, min(len(each["spans"]), len(words))))
        labels = [span["label"] for span in each["spans"]]
        each["spans"] = [
            {"start": start, "end": end, "label": rng.choice(labels)} for start, end in places
        ]
    srsly.write_jsonl(output, records)


@table
def noisy(figures: Figures) -> Rows:
    runs = {
        "noisy/gold": "200 gold sentences alone",
        "noisy/llm": "GPT-3.5's labels, no gold",
        "noisy/llm-gold": "GPT-3.5's labels and the gold",
        "noisy/three": "Three wrong teachers, no gold",
        "noisy/three-gold": "Three wrong teachers and the gold",
        "noisy/random-gold": "… and a fourth that labels at random",
        "noisy/crowd": "47 crowd workers, no gold",
    }
    titles = {"noisy": "CleanCoNLL", "eng.test.bio": "CoNLL-2003"}
    return figures.grid("Test P / R / F1", runs, prf, titles)
