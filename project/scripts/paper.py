"""The parts of Huang et al. 2019 that train or score many models at once."""

from itertools import combinations_with_replacement
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import spacy
import typer
from runs import budget, corpora_in, partial_ner, record, results_of, scores_of
from spacy.tokens import DocBin

from spacy_partial_ner import api

app = typer.Typer()
SEEDS = {"conll": 3}
MODELS = ("multitask", "unified-01", "unified-11", "unified-00")


def unified(gold: float, partition: float) -> list[str]:
    return [
        "--preset=paper",
        f"--components.unified_ner.gold_discount={float(gold)}",
        f"--components.unified_ner.partition_discount={float(partition)}",
    ]


def train(dataset: str, run: str, *options: object, corpus: str = "") -> Path:
    """Train with the data set's settings, on one of its corpora or by default on all."""
    alone = [f"corpus/{dataset}/train/{corpus}.spacy", f"--dev=corpus/{dataset}/dev/{corpus}.spacy"]
    corpora = alone if corpus else [f"@options/{dataset}/corpora.args"]
    output = Path("training", dataset, run)
    partial_ner("train", *corpora, f"@options/{dataset}/settings.args", *options, "-o", output)
    return output


def machine(vectors: str, gpu_id: int) -> list[str]:
    return [f"--vectors={vectors}", f"--gpu-id={gpu_id}"]


def steps_of(dataset: str) -> int:
    settings = Path("options", dataset, "settings.args").read_text("utf-8").split()
    return int(settings[settings.index("--training.max_steps") + 1])


def ner_options(steps: int, frequency: int, vectors: str) -> list[str]:
    """spaCy's `ner`, which stops early once three evaluations in a row bring no gain."""
    return [
        "--preset=configs/spacy-ner.cfg",
        f"--components.ner.model.tok2vec.pretrained_vectors={str(bool(vectors)).lower()}",
        f"--training.max_steps={steps}",
        f"--training.eval_frequency={frequency}",
        f"--training.patience={3 * frequency}",
    ]


@app.command()
def table2(dataset: str, vectors: str = "", gpu_id: int = -1) -> None:
    """Global evaluation over the seeds. A pair's p-value is the largest of its seeds'."""
    runs = [[Path("training", dataset, model) for model in MODELS]]
    recipes = [["--preset=multitask"], unified(0, 1), unified(1, 1), unified(0, 0)]
    for seed in range(1, SEEDS.get(dataset, 1)):
        options = [f"--system.seed={seed}", *machine(vectors, gpu_id)]
        runs += [[train(dataset, f"seed{seed}/{m}", *r, *options) for m, r in zip(MODELS, recipes)]]
    tests = corpora_in([f"corpus/{dataset}/test"])
    seeds = [results_of("compare", *run, "--restrict", "--on", *tests)["corpora"] for run in runs]
    for model in MODELS:
        scores = {name: over_seeds(model, [seed[name] for seed in seeds]) for name in seeds[0]}
        record(f"metrics/{dataset}/table2/{model}.json", {"scores": scores}, gpu_id)


def over_seeds(model: str, comparisons: list[dict[str, Any]]) -> dict[str, Any]:
    scores = [comparison["scores"][model] for comparison in comparisons]
    pairs = [pair for comparison in comparisons for pair in comparison["pairs"]]
    return {
        **{key: mean(score[key] for score in scores) for key in "prf"},
        "f_deviation": stdev(score["f"] for score in scores) if len(scores) > 1 else None,
        "p_values": {
            other: max(p["p_value"] for p in pairs if {p["first"], p["second"]} == {model, other})
            for other in MODELS
            if other != model
        },
    }


@app.command()
def table6(dataset: str, vectors: str = "", gpu_id: int = -1) -> None:
    """Local evaluation. A single-task model passes over its corpus as often as the others do."""
    corpora = corpora_in([f"corpus/{dataset}/local"])
    power = 0.5 if "--balance" in Path(f"options/{dataset}/settings.args").read_text() else 1
    shares = {
        file.stem: sum(map(len, DocBin().from_disk(file).tokens)) ** power
        for file in corpora_in([f"corpus/{dataset}/train"])
    }
    scores: dict[str, dict] = {"single-task": {}, "multitask": {}}
    multitask: Any = spacy.load(f"training/{dataset}/multitask/model-best")
    for corpus in corpora:
        name = corpus.stem
        steps = round(steps_of(dataset) * shares[name] / sum(shares.values()))
        options = ["--preset=paper", *budget(steps), *machine(vectors, gpu_id)]
        single = train(dataset, f"single-{name}", *options, corpus=name)
        scores["single-task"] |= scores_of(single, [corpus])["scores"]
        multitask.get_pipe("multitask_ner").head = name
        scores["multitask"] |= api.evaluate(multitask, [corpus], restrict=True)["ents_per_corpus"]
    for model in MODELS[1:]:
        scores[model] = scores_of(f"training/{dataset}/{model}", corpora, "--restrict")["scores"]
    for model, found in scores.items():
        record(f"metrics/{dataset}/table6/{model}.json", {"scores": found}, gpu_id)


@app.command()
def sweep(dataset: str, grid: str = "0,0.4,1", vectors: str = "", gpu_id: int = -1) -> None:
    """Every M <= M' on a grid. The corners are table 2's models."""
    values = sorted(set(map(float, grid.split(","))))
    for gold, partition in combinations_with_replacement(values, 2):
        name = f"{gold:g}-{partition:g}"
        if {gold, partition} <= {0, 1}:
            model = Path("training", dataset, f"unified-{gold:g}{partition:g}")
        else:
            options = [*unified(gold, partition), *machine(vectors, gpu_id)]
            model = train(dataset, f"unified-{name}", *options)
        metrics = scores_of(model, [f"corpus/{dataset}/test"], "--restrict")
        record(f"metrics/{dataset}/sweep/{name}.json", metrics, gpu_id)


@app.command()
def spacy_ner(dataset: str, vectors: str = "", gpu_id: int = -1) -> None:
    """What a spaCy user would do: `ner` on the naive merge, and a `ner` a corpus, merged."""

    def ner(name: str, frequency: int, corpus: str = "") -> Path:
        options = ner_options(100_000, max(frequency, 1), vectors)
        return train(dataset, f"ner-{name}", *options, *machine(vectors, gpu_id), corpus=corpus)

    steps, merged = steps_of(dataset), Path("training", dataset, "ner-merged")
    names = [file.stem for file in corpora_in([f"corpus/{dataset}/train"])]
    partial_ner("merge", *(ner(name, steps // 14, name) for name in names), "-o", merged)
    for name, model in (("naive", ner("naive", steps // 7)), ("merged", merged)):
        metrics = scores_of(model, [f"corpus/{dataset}/test"])
        record(f"metrics/{dataset}/spacy-ner/{name}.json", metrics, gpu_id)


if __name__ == "__main__":
    app()
