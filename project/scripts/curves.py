"""Figure 4 of Huang et al.: fine-tune each model on a few fully labelled sentences."""

import random
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from published import TABLE_2
from runs import budget, partial_ner, record, scores_of
from steps import Steps, Variables

EPOCHS, BATCH_WORDS, MIN_STEPS, DEV_SENTENCES = 4, 250, 40, 200
SCRATCH_SENTENCES = 2000
# A new head starts from nothing, and in MIN_STEPS it does not get past predicting O.
MIN_STEPS_FOR_A_HEAD = 150


def steps(v: Variables) -> Steps:
    folder, given = v.metrics / "curves", (v.data, v.settings, v.gpu_id)
    for model in TABLE_2:
        yield partial(curve, folder / f"{model}.json", v.models / model, v.given["sizes"], *given)
    yield partial(from_scratch, folder / "scratch.json", v.given["vectors"], *given)


def curve(output: Path, model: Path, sizes: str, data: Path, settings: str, gpu_id: int) -> None:
    min_steps = MIN_STEPS_FOR_A_HEAD if model.name == "multitask" else MIN_STEPS
    curves: dict[str, dict] = {}
    for size in map(int, sizes.split(",")):
        found = fine_tune(data, settings, size, min_steps, f"--from={model}", f"--gpu-id={gpu_id}")
        for corpus, score in found["scores"].items():
            curves.setdefault(corpus, {"curve": {}})["curve"][size] = score["f"]
    record(output, {"scores": curves}, gpu_id)


def from_scratch(output: Path, vectors: str, data: Path, settings: str, gpu_id: int) -> None:
    machine = f"--vectors={vectors}", f"--gpu-id={gpu_id}"
    found = fine_tune(data, settings, SCRATCH_SENTENCES, MIN_STEPS, *machine)
    record(output, found | {"sentences": SCRATCH_SENTENCES}, gpu_id)


def sentences_in(path: Path) -> list[str]:
    blocks = path.read_text("utf-8").strip().split("\n\n")
    return [block for block in blocks if not block.lower().startswith("-docstart-")]


def fine_tune(
    data: Path, settings: str, size: int, min_steps: int, *options: str
) -> dict[str, Any]:
    """Test scores after training on `size` sentences of the corpus in adapt/."""
    (source,) = (data / "adapt").iterdir()
    train, dev = (sentences_in(source / name) for name in ("train.tsv", "dev.tsv"))
    random.Random(0).shuffle(train)
    count = min(DEV_SENTENCES, len(dev))
    parts = {"train": train[:size], "dev": [dev[i * len(dev) // count] for i in range(count)]}
    words = sum(len(sentence.splitlines()) for sentence in parts["train"])
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, source.name)).mkdir()
        for part, sentences in parts.items():
            (folder / f"{part}.tsv").write_text("\n\n".join(sentences) + "\n", "utf-8")
        partial_ner(
            *("train", folder / "train.tsv", "--dev", folder / "dev.tsv"),
            settings,
            *budget(max(EPOCHS * words // BATCH_WORDS, min_steps)).split(),
            *("--preset=paper", f"--training.batcher.words={BATCH_WORDS}", "--corpora.dev.limit=0"),
            *(*options, "--output", model := Path(scratch, "model")),
        )
        return scores_of(model, data / "test" / f"{source.name}.spacy", "--restrict")
