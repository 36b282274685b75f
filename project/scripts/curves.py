"""Figure 4 of Huang et al.: fine-tune each model on a few fully labelled sentences."""

import random
import tempfile
from pathlib import Path
from typing import Any

import typer
from paper import MODELS
from runs import budget, partial_ner, record, scores_of

EPOCHS, BATCH_WORDS, MIN_STEPS, DEV_SENTENCES = 4, 250, 40, 200
SCRATCH_SENTENCES = 2000
# A new head starts from nothing, and in MIN_STEPS it does not get past predicting O.
MIN_STEPS_FOR_A_HEAD = 150


def sentences_in(path: Path) -> list[str]:
    blocks = path.read_text("utf-8").strip().split("\n\n")
    return [block for block in blocks if not block.lower().startswith("-docstart-")]


def fine_tune(dataset: str, size: int, min_steps: int, *options: str) -> dict[str, Any]:
    """Test scores after training on `size` sentences of the corpus in adapt/."""
    (source,) = Path("corpus", dataset, "adapt").iterdir()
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
            f"@options/{dataset}/settings.args",
            *budget(max(EPOCHS * words // BATCH_WORDS, min_steps)),
            *("--preset=paper", f"--training.batcher.words={BATCH_WORDS}", "--corpora.dev.limit=0"),
            *(*options, "--output", model := Path(scratch, "model")),
        )
        return scores_of(model, [f"corpus/{dataset}/test/{source.name}.spacy"], "--restrict")


def main(dataset: str, sizes: str = "50,100,250,500", vectors: str = "", gpu_id: int = -1) -> None:
    device = f"--gpu-id={gpu_id}"
    for model in MODELS:
        min_steps = MIN_STEPS_FOR_A_HEAD if model == "multitask" else MIN_STEPS
        curves: dict[str, dict] = {}
        for size in map(int, sizes.split(",")):
            found = fine_tune(
                dataset, size, min_steps, f"--from=training/{dataset}/{model}", device
            )
            for corpus, score in found["scores"].items():
                curves.setdefault(corpus, {"curve": {}})["curve"][size] = score["f"]
        record(f"metrics/{dataset}/curves/{model}.json", {"scores": curves}, gpu_id)
    found = fine_tune(dataset, SCRATCH_SENTENCES, MIN_STEPS, f"--vectors={vectors}", device)
    found["sentences"] = SCRATCH_SENTENCES
    record(f"metrics/{dataset}/curves/scratch.json", found, gpu_id)


if __name__ == "__main__":
    typer.run(main)
