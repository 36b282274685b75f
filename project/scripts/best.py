"""The strongest recipe for each data set, and the ablation of its method and its encoder.

docs/results.md says how the recipes were chosen.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer
from data import get_dataset
from measure import TUNING_DOCS, Outcomes, measure, run_on, save_metrics, score, tune_on_dev
from nite import student, student_options
from runs import Lab, discounts, once, stamp
from spacy.language import Language

from spacy_partial_ner.pipeline.loading import load_pipeline, our_component
from spacy_partial_ner.training import ensembles
from spacy_partial_ner.training.loop import Checkpoint

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CONLL_TRANSFORMER_STEPS, STUDENT_STEPS = 2000, 1400
app = typer.Typer()


def transformer(lab: Lab) -> Path:
    settings: dict[str, Any] = {"training.optimizer.learn_rate.initial_rate": 0.00025}
    if lab.data.name == "conll":
        steps = CONLL_TRANSFORMER_STEPS
        settings |= discounts(1, 1)
    else:
        steps = lab.data.steps
        # One pass over the data needs little dropout, and attention is faster without it.
        encoder = {"attention_probs_dropout_prob": 0.0}
        settings["components.unified_ner.model.tok2vec.transformer_config"] = encoder
        settings["corpora.dev.limit"] = 200
    options = lab.options("transformer", steps, **settings, **{"training.eval_frequency": steps})
    return lab.train("transformer", replace(options, encoder=ENCODER, vectors=None))


def bilstm(lab: Lab) -> Path:
    if lab.data.name == "conll":
        return lab.model("unified-11")
    steps = 3 * lab.data.steps
    settings: dict[str, Any] = {
        "corpora.dev.limit": TUNING_DOCS,
        "training.eval_frequency": steps // 2,
    }
    options = lab.options(steps=steps, **settings)
    return lab.train("corpus-vectors", replace(options, corpus_vectors=True, tune_thresholds=True))


def best_model(lab: Lab) -> Path:
    """What `train --ensemble --tune-thresholds` ends with, from members that are also scored."""
    first, second = bilstm(lab), transformer(lab)

    def work(output: Path) -> None:
        nlp = load_pipeline(first, lab.gpu_id)
        ensembles.join(nlp, ensembles.load_partners(nlp, [second]))
        by_thresholds(lab, nlp)
        Checkpoint(output / "model-best")(nlp)

    return lab.make("best", [stamp(first), stamp(second)], work)


def decoded_otherwise(lab: Lab, model: Path, change: Callable[[Lab, Language], None]) -> Outcomes:
    def work() -> Outcomes:
        change(lab, nlp := load_pipeline(model))
        return {corpus.stem: run_on(nlp, corpus) for corpus in lab.data.corpora("test")}

    marker = model.parent / f"{change.__name__}.json"
    return once(marker, [stamp(model), lab.sources("test")], work)


def by_thresholds(lab: Lab, nlp: Language) -> None:
    tune_on_dev(lab.data, nlp, lab.data.parts["dev"])


def by_viterbi(lab: Lab, nlp: Language) -> None:
    our_component(nlp).threshold = None


@app.command()
def train(dataset: str, vectors: str = "", gpu_id: int = -1) -> None:
    """Train the best recipe, and evaluate it globally."""
    lab = Lab(get_dataset(dataset), vectors, gpu_id)
    measure(lab.data, best_model(lab), "test")


@app.command()
def ablate(dataset: str, vectors: str = "", gpu_id: int = -1) -> None:
    """The methods on one encoder, then the encoders under one method."""
    lab = Lab(data := get_dataset(dataset), vectors, gpu_id)
    runs = {name: lab.model(name) for name in ("unified-01", "unified-00", "unified-11")}
    found = {"thresholds": decoded_otherwise(lab, runs["unified-00"], by_thresholds)}
    runs |= {"transformer": transformer(lab), "best": best_model(lab)}
    if dataset == "conll":
        options = student_options(lab, "fast", STUDENT_STEPS, **discounts(0, 0))
        text, dev = lab.sources("train"), data.corpora("dev")
        runs["fast"] = lab.model("fast")
        runs["student"] = student(lab, "student", [runs["transformer"]], text, dev, options)
    else:
        found["corpus-vectors"] = decoded_otherwise(lab, bilstm(lab), by_viterbi)
        runs["corpus-vectors-thresholds"] = bilstm(lab)
    found |= {name: measure(data, model, "test") for name, model in runs.items()}
    scores = {name: {c: score(o) for c, o in each.items()} for name, each in found.items()}
    save_metrics(data, "best", scores)


if __name__ == "__main__":
    app()
