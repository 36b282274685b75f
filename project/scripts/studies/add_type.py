"""Add a type to a model of ours, to spaCy's `ner` by fine-tuning, and to a stock pipeline."""

import random
import shlex
from functools import partial
from pathlib import Path
from typing import Any

import spacy
from derive import read
from figures import Figures, Rows
from runs import budget, corpora_in, mean_of, record, scores_of
from spacy.training import Example
from spacy.util import minibatch
from steps import Steps, Variables, measured
from tables import table

from spacy_partial_ner import annotated_types

from .paper import SEEDS, further_seeds, ner_options, seed_folders, steps_of

NEW_CORPUS = {"sample": "gene", "conll": "MISC", "biomed": "NCBI"}
EXTENDING_STEPS, NER_STEPS, FINE_TUNING_EPOCHS = 700, 600, 3


def steps(v: Variables) -> Steps:
    (full,) = (v.data / "adapt").iterdir()
    test = v.data / "test" / f"{full.name}.spacy"
    new = v.data / "train" / f"{NEW_CORPUS[v.dataset]}.spacy"
    old = [file for file in corpora_in(v.data / "train") if file != new]
    folder, settings = v.models / "add-type", f"{v.settings} {v.machine}"

    def scoring(name: str, *models: Path) -> partial:
        output = v.metrics / "add-type" / f"{name}.json"
        return partial(score_old_and_new, output, test, new, *models, gpu_id=v.gpu_id)

    # Each run's command and corpora, and the options that follow the data set's.
    runs = {
        "base": (f"train {with_dev(old)}", budget(steps_of(v) * 3 // 4)),
        "extended": (
            f"extend {folder}/base-SEED {with_dev([new])}",
            f"--vectors= {budget(EXTENDING_STEPS)}",
        ),
    }
    for name, (command, options) in runs.items():
        models = [folder / f"{name}-{seed}" for seed in range(SEEDS.get(v.dataset, 1))]
        for seed, model in enumerate(models):
            seeded = f"{command} {settings} --preset=paper --system.seed=SEED {options} -o {model}"
            yield seeded.replace("SEED", str(seed))
        yield scoring(name, *models)
    yield from further_seeds(v, "unified-00")
    yield scoring("together", *(each / "unified-00" for each in seed_folders(v)))

    # spaCy's `ner` cannot learn from corpora of one type each, so it gets the full labels.
    corpus = f"{full}/train.tsv --dev={full}/dev.tsv --types={old_and_new(test, new)[0]}"
    options = ner_options(v, NER_STEPS, NER_STEPS // 3)
    yield f"train {corpus} {settings} {options} -o {folder}/ner-0"
    yield scoring("ner", folder / "ner-0")
    yield partial(fine_tune, folder / "ner-0", new, folder / "tuned-0")
    yield scoring("tuned", folder / "tuned-0")


def extend_stock(v: Variables) -> Steps:
    """The stock pipeline's own entities in news are the standard for agreement."""
    stock, news = shlex.quote(v.given["stock"]), v.studies / "news"
    corpus = f"{v.studies}/disease/train.spacy --dev {v.studies}/disease/dev.spacy"
    test, agreement = v.studies / "diseases/home-test.spacy", v.models / "stock/agreement.spacy"
    yield f"tag {stock} {news}/test.conll -o {agreement}"
    for name, options in {
        "extended": "",
        "absorbed": f"--absorb --text {news}/train.conll --epochs 5",
    }.items():
        command = f"extend {stock} {corpus} {options} {v.gpu}"
        yield from measured(v, f"stock/{name}", command, f"{test} {agreement}")
    # No vectors, as that pipeline has none.
    yield from measured(v, "stock/alone", f"train {corpus} {v.gpu}", test)


def types_in(corpus: Path) -> set[str]:
    return set(annotated_types(read(corpus)[0]) or ())


def old_and_new(test: Path, new: Path) -> list[str]:
    return [",".join(sorted(types)) for types in (types_in(test) - types_in(new), types_in(new))]


def with_dev(corpora: list[Path]) -> str:
    dev = (f"--dev={file.parents[1] / 'dev' / file.name}" for file in corpora)
    return " ".join([*map(str, corpora), *dev])


def fine_tune(model: Path, corpus: Path, output: Path) -> None:
    """The usual recipe: add the label, resume training, and update on the new data."""
    nlp: Any = spacy.load(model / "model-best")
    examples = [Example(nlp.make_doc(doc.text), doc) for doc in read(corpus)]
    examples = [sentence for example in examples for sentence in example.split_sents()]
    for label in types_in(corpus):
        nlp.get_pipe("ner").add_label(label)
    optimizer, rng = nlp.resume_training(), random.Random(0)
    for _ in range(FINE_TUNING_EPOCHS):
        for batch in minibatch(rng.sample(examples, len(examples)), size=32):
            nlp.update(batch, drop=0.1, sgd=optimizer)
    nlp.to_disk(output)


def score_old_and_new(output: Path, test: Path, new: Path, *models: Path, gpu_id: int) -> None:
    scores = {}
    for types in old_and_new(test, new):
        found = [scores_of(model, test, f"--types={types}") for model in models]
        scores[types] = mean_of([each["scores"][test.stem] for each in found])
    record(output, {"scores": scores}, gpu_id)


@table
def extend(figures: Figures) -> Rows:
    runs = {
        "add-type/base": "Ours, on the old types' corpora",
        "add-type/extended": "… after `extend`",
        "add-type/together": "Ours, on all the corpora at once",
        "add-type/ner": "`ner`, on the old types' full labels",
        "add-type/tuned": "… after fine-tuning",
    }
    return figures.grid("Test F1", runs)


@table
def stock(figures: Figures) -> Rows:
    runs = {
        "stock/extended": "`extend`",
        "stock/absorbed": "`extend --absorb`",
        "stock/alone": "`train` on the diseases alone",
    }
    titles = {"agreement": "Agreement with the original", "home-test": "Disease, NCBI test"}
    return figures.grid("F1", runs, titles=titles)
