"""Two jobs that NITE and the partial CRF do together: merge models, and add a type."""

import random
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

import typer
from data import DATASETS, Dataset
from measure import measure, run_on, save_metrics, score, tune_on_dev
from nite import student
from runs import Lab, once, stamp
from spacy.language import Language
from spacy.util import minibatch

from spacy_partial_ner.data.corpus import ReadOptions
from spacy_partial_ner.data.reader import make_example, read_docbin
from spacy_partial_ner.pipeline.loading import load_pipeline, our_component
from spacy_partial_ner.teaching.extending import extend
from spacy_partial_ner.training.loop import Checkpoint
from spacy_partial_ner.training.planning import TrainOptions
from spacy_partial_ner.training.trainer import train

OLD_TYPES, NEW_TYPE = ["PER", "LOC", "ORG"], "MISC"
EXTENDING_STEPS, FINE_TUNING_EPOCHS = 700, 3
STUDENT = "The student"
app = typer.Typer()


@app.command()
def merge(vectors: str = "", gpu_id: int = -1) -> None:
    """A chemical and a disease teacher over BC5CDR's text, against the two in one pipeline."""
    lab = Lab(data := DATASETS["biomed"], vectors, gpu_id)
    teachers = {name: lab.single_task(name) for name in ("BC4CHEMD", "NCBI")}
    text = [*lab.sources("adapt"), *lab.sources("adapt-dev")]
    options = TrainOptions(vectors=vectors or None, gpu_id=gpu_id)
    merged = student(lab, "merged", list(teachers.values()), text, (), options)

    def compare() -> dict[str, Any]:
        loaded = {name: load_pipeline(path) for name, path in {**teachers, STUDENT: merged}.items()}
        found = {"No gold data": _chained_and_merged(data, loaded)}
        for name, nlp in loaded.items():
            tune_on_dev(data, nlp, list(teachers) if name == STUDENT else [name])
        return found | {"Thresholds tuned on gold dev data": _chained_and_merged(data, loaded)}

    inputs = [stamp(model) for model in (merged, *teachers.values())]
    scores = once(merged.parent / "compared.json", inputs, compare)
    save_metrics(data, "merge", scores)


def _chained_and_merged(data: Dataset, loaded: dict[str, Language]) -> dict[str, Any]:
    test, found = data.corpus("test", "BC5CDR"), {}
    for first, second in permutations(name for name in loaded if name != STUDENT):
        loaded[first].add_pipe("unified_ner", name="second", source=loaded[second])
        found[f"{first}, then {second}"] = score(run_on(loaded[first], test))
        loaded[first].remove_pipe("second")
        # Sourcing renamed the component, which its own pipeline still holds.
        our_component(loaded[second]).name = "unified_ner"
    return found | {STUDENT: score(run_on(loaded[STUDENT], test))}


@app.command()
def add_type(vectors: str = "", gpu_id: int = -1) -> None:
    """CoNLL's MISC part added to a model of the other three, by `extend` and by fine-tuning."""
    lab = Lab(data := DATASETS["conll"], vectors, gpu_id)
    part = data.corpus("train", NEW_TYPE)
    bases, extended = zip(*(_base_and_extended(lab, seed) for seed in data.seeds))
    # spaCy's `ner` cannot learn from three one-type parts, so it gets all of their labels.
    full = (
        data.assets / data.parts["adapt"]["CoNLL"],
        data.assets / data.parts["adapt-dev"]["CoNLL"],
    )
    ner_options, read = lab.ner_options(600, 200), ReadOptions(types=OLD_TYPES)
    ner = lab.make(
        "ner-three-types",
        [full, ner_options],
        lambda output: train(full[:1], output, dev=full[1:], read=read, options=ner_options),
    )
    tuned = lab.make(
        "ner-fine-tuned", [stamp(ner)], lambda output: _fine_tune(load_pipeline(ner), part, output)
    )
    runs = {
        "base": bases,
        "extended": extended,
        "all four": [lab.model("unified-00", seed) for seed in data.seeds],
        "ner": [ner],
        "ner fine-tuned": [tuned],
    }
    scores = {}
    for name, models in runs.items():
        outcomes = [measure(data, model, "test")["CoNLL"] for model in models]
        scores[name] = [[score(o, types) for o in outcomes] for types in (OLD_TYPES, [NEW_TYPE])]
    save_metrics(data, "extend", scores)


def _base_and_extended(lab: Lab, seed: int) -> tuple[Path, Path]:
    data, suffix = lab.data, f"-seed{seed}" if seed else ""
    part, dev = data.corpus("train", NEW_TYPE), data.corpus("dev", NEW_TYPE)
    base_options = lab.options(steps=data.steps * 3 // 4, seed=seed)
    base = lab.train(f"three-types{suffix}", base_options, OLD_TYPES)
    options = replace(lab.options(steps=EXTENDING_STEPS, seed=seed), vectors=None)
    return base, lab.make(
        f"extended{suffix}",
        [stamp(base), options],
        lambda output: extend(base, [part], output, dev=[dev], options=options),
    )


def _fine_tune(nlp: Language, corpus: Path, output: Path) -> None:
    """The usual recipe: add the label, resume training, and update on the new data."""
    examples = [
        make_example(nlp, doc, False) for doc in read_docbin(corpus, corpus.stem, nlp.vocab)
    ]
    nlp.get_pipe("ner").add_label(NEW_TYPE)  # type: ignore[attr-defined]
    optimizer, rng = nlp.resume_training(), random.Random(0)
    for _ in range(FINE_TUNING_EPOCHS):
        for batch in minibatch(rng.sample(examples, len(examples)), size=32):
            nlp.update(batch, drop=0.1, sgd=optimizer)
    Checkpoint(output / "model-best")(nlp)


if __name__ == "__main__":
    app()
