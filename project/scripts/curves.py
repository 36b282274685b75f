"""Figure 4 of Huang et al.: fine-tune each model on a few fully labelled sentences."""

import random
import tempfile
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import typer
from data import get_dataset
from measure import run_on, save_metrics, score
from runs import MODELS, Lab, once, stamp, types_in
from spacy.language import Language
from spacy.vocab import Vocab

from spacy_partial_ner.data import docbins
from spacy_partial_ner.data.reader import read_docbin
from spacy_partial_ner.pipeline.loading import load_pipeline, our_component
from spacy_partial_ner.training.loop import fit
from spacy_partial_ner.training.trainer import fine_tuning, prepare

EPOCHS, BATCH_WORDS, MIN_STEPS, DEV_SENTENCES = 4, 250, 40, 200
SCRATCH_SENTENCES = 2000
# A new head starts from nothing, and in MIN_STEPS it does not get past predicting O.
MIN_STEPS_FOR_A_HEAD = 150


def fine_tune(lab: Lab, start: Language | None, size: int) -> dict[str, float]:
    """Test scores after training on `size` sentences. `start` is left as it was."""
    data = lab.data
    (name,) = data.parts["adapt"]
    source = data.corpus("adapt", name)
    docs = list(read_docbin(source, name, Vocab()))
    random.Random(0).shuffle(docs)
    fewest = MIN_STEPS_FOR_A_HEAD if start and start.has_pipe("multitask_ner") else MIN_STEPS
    steps = max(EPOCHS * sum(map(len, docs[:size])) // BATCH_WORDS, fewest)
    settings: dict[str, Any] = {"training.batcher.words": BATCH_WORDS, "corpora.dev.limit": 0}
    options = lab.options(steps=steps, **settings)
    before = start and our_component(start).to_bytes(exclude=["vocab"])
    with tempfile.TemporaryDirectory() as folder:
        dev = read_docbin(data.corpus("adapt-dev", name), name, Vocab(), DEV_SENTENCES)
        docbins.save(docs[:size], Path(folder, "train", source.name))
        docbins.save(dev, Path(folder, "dev", source.name))
        options = fine_tuning(start, replace(options, vectors=None)) if start else options
        nlp = prepare(Path(folder), {name: types_in(source)}, options, start)
        pipe, best = our_component(nlp), []
        fit(nlp, lambda _: best.append(pipe.to_bytes(exclude=["vocab"])))
    pipe.from_bytes(best[-1], exclude=["vocab"])
    scores = score(run_on(nlp, data.corpus("test", name)))
    if before:
        pipe.from_bytes(before, exclude=["vocab"])
    return scores


def main(dataset: str, sizes: str = "50,100,250,500", vectors: str = "", gpu_id: int = -1) -> None:
    lab = Lab(data := get_dataset(dataset), vectors, gpu_id)
    budget = [EPOCHS, BATCH_WORDS, MIN_STEPS, MIN_STEPS_FOR_A_HEAD, DEV_SENTENCES]
    settings = [lab.options(), lab.sources("adapt"), budget]
    curves: dict[str, dict] = {}
    for name in MODELS:
        model = lab.model(name)
        load = cache(partial(load_pipeline, model, gpu_id))
        curves[name] = {
            size: once(
                model.parent / f"adapted-{size}.json",
                [stamp(model), settings],
                lambda load=load, size=size: fine_tune(lab, load(), size),  # type: ignore[misc]
            )
            for size in map(int, sizes.split(","))
        }
    work = partial(fine_tune, lab, None, SCRATCH_SENTENCES)
    scratch = once(data.run("from-scratch") / "finished.json", settings, work)
    (corpus,) = data.parts["adapt"]
    reference = {"sentences": SCRATCH_SENTENCES, **scratch}
    save_metrics(data, "curves", {"corpus": corpus, "curves": curves, "from_scratch": reference})


if __name__ == "__main__":
    typer.run(main)
