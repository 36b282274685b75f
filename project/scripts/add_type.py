"""Add one corpus's type to a model of the others, by `extend` and by fine-tuning spaCy's `ner`."""

import random
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import spacy
import typer
from derive import read
from paper import SEEDS, machine, ner_options, steps_of
from runs import budget, corpora_in, partial_ner, record, scores_of
from spacy.training import Example
from spacy.util import minibatch

from spacy_partial_ner import annotated_types

NEW_CORPUS = {"sample": "gene", "conll": "MISC", "biomed": "NCBI"}
EXTENDING_STEPS, NER_STEPS, FINE_TUNING_EPOCHS = 700, 600, 3


def types_in(corpus: Path) -> set[str]:
    return set(annotated_types(read(corpus)[0]) or ())


def with_dev(corpora: list[Path]) -> list[object]:
    return [*corpora, *(f"--dev={file.parents[1] / 'dev' / file.name}" for file in corpora)]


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


def main(dataset: str, vectors: str = "", gpu_id: int = -1) -> None:
    data, folder = Path("corpus", dataset), Path("training", dataset, "add-type")
    (full,) = (data / "adapt").iterdir()
    test, new = (
        data / "test" / f"{full.name}.spacy",
        data / "train" / f"{NEW_CORPUS[dataset]}.spacy",
    )
    old = [file for file in corpora_in([data / "train"]) if file != new]
    groups = [",".join(sorted(t)) for t in (types_in(test) - types_in(new), types_in(new))]
    settings = [f"@options/{dataset}/settings.args", *machine(vectors, gpu_id)]

    for seed in range(SEEDS.get(dataset, 1)):
        options = [*settings, "--preset=paper", f"--system.seed={seed}"]
        base, extended, together = (
            folder / f"{n}-{seed}" for n in ("base", "extended", "together")
        )
        partial_ner(
            "train", *with_dev(old), *options, *budget(steps_of(dataset) * 3 // 4), "-o", base
        )
        partial_ner("train", *with_dev([*old, new]), *options, "-o", together)
        options += ["--vectors=", *budget(EXTENDING_STEPS)]
        partial_ner("extend", base, *with_dev([new]), *options, "-o", extended)

    # spaCy's `ner` cannot learn from corpora of one type each, so it gets the full labels.
    partial_ner(
        *("train", full / "train.tsv", f"--dev={full / 'dev.tsv'}", f"--types={groups[0]}"),
        *(*settings, *ner_options(NER_STEPS, NER_STEPS // 3, vectors), "-o", folder / "ner-0"),
    )
    fine_tune(folder / "ner-0", new, folder / "tuned-0")

    for name in ("base", "extended", "together", "ner", "tuned"):
        scores = {}
        for types in groups:
            found = [scores_of(m, [test], f"--types={types}") for m in folder.glob(f"{name}-*")]
            f1 = [each["scores"][full.name]["f"] for each in found]
            scores[types] = {"f": mean(f1), "f_deviation": stdev(f1) if len(f1) > 1 else None}
        record(f"metrics/{dataset}/add-type/{name}.json", {"scores": scores}, gpu_id)


if __name__ == "__main__":
    typer.run(main)
