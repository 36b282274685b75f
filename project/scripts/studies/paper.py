"""Huang et al. 2019: tables 2 and 6, the curves, the discounts, and spaCy's `ner`."""

from collections.abc import Mapping
from functools import partial
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import curves
import published
import spacy
from derive import read, write
from figures import Figures, Rows, Score, prf
from runs import budget, corpora_in, mean_of, record, results_of, scores_of
from spacy.tokens import Doc, Span
from spacy.util import filter_spans
from steps import Steps, Variables, scored
from tables import table

from spacy_partial_ner import api

SEEDS, SIGNIFICANCE = {"conll": 3}, 0.01
LONGER = 3
TABLE_2_RUNS = {f"table2/{model}": model for model in published.TABLE_2}


def unified(gold: float, partition: float) -> str:
    return (
        f"--preset=paper --components.unified_ner.gold_discount={float(gold)} "
        f"--components.unified_ner.partition_discount={float(partition)}"
    )


MODELS = {
    "multitask": "--preset=multitask",
    "unified-01": unified(0, 1),
    "unified-11": unified(1, 1),
    "unified-00": unified(0, 0),
}


def train(v: Variables, run: str, options: str, corpus: str = "") -> str:
    """Train with the data set's settings, on one of its corpora or by default on all."""
    alone = f"{v.data}/train/{corpus}.spacy --dev={v.data}/dev/{corpus}.spacy"
    corpora = alone if corpus else v.corpora
    return f"train {corpora} {v.settings} {options} {v.machine} -o {v.models}/{run}"


def steps_of(v: Variables) -> int:
    settings = (v.options / "settings.args").read_text("utf-8").split()
    return int(settings[settings.index("--training.max_steps") + 1])


def seed_folders(v: Variables) -> list[Path]:
    return [v.models, *(v.models / f"seed{seed}" for seed in range(1, SEEDS.get(v.dataset, 1)))]


def further_seeds(v: Variables, model: str) -> Steps:
    for seed, folder in enumerate(seed_folders(v)[1:], 1):
        yield train(v, f"{folder.name}/{model}", f"{MODELS[model]} --system.seed={seed}")


def steps(v: Variables) -> Steps:
    for model in ("unified-01", "unified-11"):
        yield train(v, model, MODELS[model])
    for model in MODELS:
        yield from further_seeds(v, model)
    models = [folder / model for folder in seed_folders(v) for model in MODELS]
    yield partial(compare, v.metrics / "table2", v.data / "test", *models, gpu_id=v.gpu_id)
    yield from local_evaluation(v)
    yield from curves.steps(v)
    yield from discounts(v)
    yield from longer(v)


def longer(v: Variables) -> Steps:
    """Unified-00 with more steps, and with the corpora's own vectors in place of PubMed's."""
    yield train(v, "longer", f"--preset=paper {budget(LONGER * steps_of(v))} --corpus-vectors")
    for name in ("test", "local"):
        yield scored(v, f"longer/{name}", v.models / "longer", f"{v.data}/{name} --restrict")


def local_evaluation(v: Variables) -> Steps:
    """A single-task model passes over its corpus as often as the others do."""
    power = 0.5 if "--balance" in (v.options / "settings.args").read_text("utf-8") else 1
    shares = {
        file.stem: sum(map(len, read(file))) ** power for file in corpora_in(v.data / "train")
    }
    for name, share in shares.items():
        length = budget(round(steps_of(v) * share / sum(shares.values())))
        yield train(v, f"single-{name}", f"--preset=paper {length}", name)
    local, folder = v.data / "local", v.metrics / "table6"
    singles = (v.models / f"single-{name}" for name in shares)
    yield partial(score_singles, folder / "single-task.json", local, *singles, gpu_id=v.gpu_id)
    yield partial(score_heads, folder / "multitask.json", local, v.models / "multitask", v.gpu_id)
    for model in ("unified-01", "unified-11", "unified-00"):
        yield scored(v, f"table6/{model}", v.models / model, f"{local} --restrict")


def discounts(v: Variables) -> Steps:
    """Every M <= M' on a grid. The corners are table 2's models."""
    values = sorted(set(map(float, v.given["grid"].split(","))))
    for gold, partition in combinations_with_replacement(values, 2):
        name = f"{gold:g}-{partition:g}"
        if {gold, partition} <= {0, 1}:
            model = f"unified-{gold:g}{partition:g}"
        else:
            model = f"unified-{name}"
            yield train(v, model, unified(gold, partition))
        yield scored(v, f"sweep/{name}", v.models / model, f"{v.data}/test --restrict")


def ner_options(v: Variables, steps: int, frequency: int) -> str:
    """spaCy's `ner`, which stops early once three evaluations in a row bring no gain."""
    has_vectors, frequency = "true" if v.given["vectors"] else "false", max(frequency, 1)
    return (
        "--preset=configs/spacy-ner.cfg "
        f"--components.ner.model.tok2vec.pretrained_vectors={has_vectors} "
        f"--training.max_steps={steps} --training.eval_frequency={frequency} "
        f"--training.patience={3 * frequency}"
    )


def train_ner(v: Variables) -> Steps:
    """What a spaCy user would do: `ner` on the naive merge, and a `ner` a corpus, merged."""
    names = [file.stem for file in corpora_in(v.data / "train")]
    for name in names:
        yield train(v, f"ner-{name}", ner_options(v, 100_000, steps_of(v) // 14), name)
    members, merged = (v.models / f"ner-{name}" for name in names), v.models / "ner-merged.spacy"
    yield partial(tag_together, merged, v.data / "test", *members)
    yield scored(v, "spacy-ner/merged", merged, f"{v.data}/test")
    yield train(v, "ner-naive", ner_options(v, 100_000, steps_of(v) // 7))
    yield scored(v, "spacy-ner/naive", v.models / "ner-naive", f"{v.data}/test")


def tag_together(output: Path, tests: Path, *models: Path) -> None:
    """Each `ner` gets the test sentences as ours do, and the longer mention wins an overlap."""
    pipelines = [spacy.load(model / "model-best") for model in models]
    docs = [doc for corpus in corpora_in(tests) for doc in read(corpus)]
    for doc in docs:
        found = [
            Span(doc, sentence.start + ent.start, sentence.start + ent.end, ent.label_)
            for sentence in (doc.sents if doc.has_annotation("SENT_START") else [doc[:]])
            for nlp in pipelines
            for ent in nlp(Doc(nlp.vocab, [token.text for token in sentence])).ents
        ]
        doc.ents = filter_spans(found)
    write(docs, output)


def compare(folder: Path, tests: Path, *models: Path, gpu_id: int) -> None:
    """`models` are the four of each seed in turn. A pair's p-value is the largest of its seeds'."""
    seeds = []
    for start in range(0, len(models), len(MODELS)):
        four = models[start : start + len(MODELS)]
        found = results_of("compare", *four, "--restrict", "--on", *corpora_in(tests))
        seeds.append(found["corpora"])
    for model in MODELS:
        scores = {name: over_seeds(model, [seed[name] for seed in seeds]) for name in seeds[0]}
        record(folder / f"{model}.json", {"scores": scores}, gpu_id)


def over_seeds(model: str, comparisons: list[dict[str, Any]]) -> dict[str, Any]:
    scores = [comparison["scores"][model] for comparison in comparisons]
    pairs = [pair for comparison in comparisons for pair in comparison["pairs"]]
    return {
        **mean_of(scores),
        "p_values": {
            other: max(p["p_value"] for p in pairs if {p["first"], p["second"]} == {model, other})
            for other in MODELS
            if other != model
        },
    }


def score_singles(output: Path, corpora: Path, *models: Path, gpu_id: int) -> None:
    scores: dict[str, Score] = {}
    for model, corpus in zip(models, corpora_in(corpora), strict=True):
        scores |= scores_of(model, corpus)["scores"]
    record(output, {"scores": scores}, gpu_id)


def score_heads(output: Path, corpora: Path, model: Path, gpu_id: int) -> None:
    nlp: Any = spacy.load(model / "model-best")
    scores: dict[str, Score] = {}
    for corpus in corpora_in(corpora):
        nlp.get_pipe("multitask_ner").head = corpus.stem
        scores |= api.evaluate(nlp, [corpus], restrict=True)["ents_per_corpus"]
    record(output, {"scores": scores}, gpu_id)


def beside(rows: Rows, paper: Mapping[str, Mapping[str, float]]) -> Rows:
    """Add the paper's figure to each cell that it has one for."""
    for row in rows[1:]:
        for column, corpus in enumerate(rows[0]):
            if row[column] and corpus in paper[row[0]]:
                row[column] += f" ({paper[row[0]][corpus]})"
    return rows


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
def trained_longer(figures: Figures) -> Rows:
    paper = published.TABLE_2["unified-00"] | published.TABLE_6["unified-00"]
    rows = [
        [corpus, figures.cell(run, corpus, prf), str(paper.get(corpus, ""))]
        for run in ("longer/test", "longer/local")
        for corpus in figures.corpora([run])
    ]
    return [["Test set", "P / R / F1", "The paper's F1"], *rows]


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
