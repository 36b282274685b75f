"""The comparison of Huang et al. 2019. Each command skips the runs that have finished."""

from itertools import combinations_with_replacement, permutations
from statistics import mean, stdev

import typer
from data import get_dataset
from measure import Outcomes, as_sets, measure, publish, save_metrics, score
from runs import MODELS, Lab

from spacy_partial_ner.crf.decoding import Entity
from spacy_partial_ner.evaluation.significance import mcnemar
from spacy_partial_ner.pipeline.multitask import vote

app = typer.Typer()


@app.command()
def table2(dataset: str, vectors: str = "", gpu_id: int = -1) -> None:
    """Global evaluation over the seeds. A pair's p-value is the largest of its seeds'."""
    lab = Lab(data := get_dataset(dataset), vectors, gpu_id)
    found = {m: [measure(data, lab.model(m, seed), "test") for seed in data.seeds] for m in MODELS}
    table: dict[str, dict] = {}
    for corpus in data.parts["test"]:
        table[corpus] = {}
        for model, runs in found.items():
            scores = [score(run[corpus]) for run in runs]
            table[corpus][model] = {
                **{key: mean(each[key] for each in scores) for key in "prf"},
                "f_deviation": stdev(each["f"] for each in scores) if len(scores) > 1 else None,
                "p_value_against": {},
            }
        for first, second in permutations(MODELS, 2):
            tests = (
                mcnemar(
                    *map(
                        as_sets, (a[corpus]["predicted"], b[corpus]["predicted"], a[corpus]["gold"])
                    )
                )
                for a, b in zip(found[first], found[second])
            )
            table[corpus][first]["p_value_against"][second] = max(test["p_value"] for test in tests)
    save_metrics(data, "table2", table)


@app.command()
def table6(dataset: str, vectors: str = "", gpu_id: int = -1) -> None:
    """Local evaluation, with a single-task model for each corpus."""
    lab = Lab(data := get_dataset(dataset), vectors, gpu_id)
    found: dict[str, Outcomes] = {"single-task": {}}
    for corpus in data.parts["train"]:
        found["single-task"] |= measure(data, lab.single_task(corpus), "local", [corpus])
    found |= {model: measure(data, lab.model(model), "local") for model in MODELS}
    table = {model: {name: score(o) for name, o in each.items()} for model, each in found.items()}
    save_metrics(data, "table6", table)


@app.command()
def sweep(dataset: str, grid: str = "0,0.4,1", vectors: str = "", gpu_id: int = -1) -> None:
    """Every M <= M' on a grid."""
    lab = Lab(data := get_dataset(dataset), vectors, gpu_id)
    cells = []
    for pair in combinations_with_replacement(sorted(set(map(float, grid.split(",")))), 2):
        joint = "" if set(pair) <= {0, 1} else "-"
        model = lab.model("unified-" + joint.join(f"{value:g}" for value in pair))
        scores = {name: score(outcome) for name, outcome in measure(data, model, "test").items()}
        cells.append({"gold_discount": pair[0], "partition_discount": pair[1], "scores": scores})
    save_metrics(data, "sweep", cells)


@app.command()
def spacy_ner(dataset: str, vectors: str = "", gpu_id: int = -1) -> None:
    """What a spaCy user would do: `ner` on the naive merge, and a `ner` a corpus, merged."""
    lab = Lab(data := get_dataset(dataset), vectors, gpu_id)
    measure(data, lab.spacy_ner("ner-naive"), "test")
    each = [measure(data, lab.spacy_ner(f"ner-{n}", [n]), "test") for n in data.parts["train"]]
    merged: Outcomes = {}
    for corpus in data.parts["test"]:
        documents = zip(*(outcomes[corpus]["predicted"] for outcomes in each))
        # `ner` gives no confidence, so in the vote the longer mention's type wins.
        votes = [
            vote(
                Entity(start, end, label, end - start)
                for keys in views
                for start, end, label in keys
            )
            for views in documents
        ]
        predicted = [[entity[:3] for entity in entities] for entities in votes]
        merged[corpus] = {"gold": each[0][corpus]["gold"], "predicted": predicted}
    publish(data, "ner-merged", "test", merged)


if __name__ == "__main__":
    app()
