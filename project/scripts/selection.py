"""Teach students with each of NITE's rules for selecting sentences from bags."""

import random
import re
from pathlib import Path

import srsly
import typer
from paper import machine
from runs import partial_ner, record, scores_of

app = typer.Typer()
CORRUPTED_SHARE = 0.2
RULES = {
    rule: [f"--components.unified_ner.selection={rule}", "--components.unified_ner.bag_size=5"]
    for rule in ("printed", "stratified")
}


def corrupt(predictions: Path) -> None:
    """Drop some mentions of a tagged file, stretch some over the next word, and move others."""
    rng, texts = random.Random(0), list(srsly.read_jsonl(predictions))
    for text in texts:
        words = [match.span() for match in re.finditer(r"\w+", text["text"])]
        spans, text["spans"] = text["spans"], []
        for span in spans:
            start, end = span["start"], span["end"]
            fault = rng.random() < CORRUPTED_SHARE and rng.choice(("drop", "stretch", "move"))
            if fault == "stretch":
                end = next((stop for begin, stop in words if begin >= end), end)
            elif fault == "move":
                start, end = rng.choice(words)
            if fault != "drop":
                text["spans"].append({"start": start, "end": end, "label": span["label"]})
    srsly.write_jsonl(predictions, texts)


@app.command()
def ablate(dataset: str, vectors: str = "", gpu_id: int = -1) -> None:
    """The paper's student, on gold labels, on the teacher's, and on a corrupted copy of those."""
    data, models = Path("corpus", dataset), Path("training", dataset)
    teacher, corrupted = models / "nite-teacher", models / "nite-corrupted.jsonl"
    partial_ner("tag", teacher, data / "text", "-o", corrupted)
    corrupt(corrupted)
    runs: dict[str, list] = {"alone": ["train", data / "teacher" / "train.spacy"]}
    for labels, source in (("clean", teacher), ("corrupted", corrupted)):
        for rule, flags in {"none": [], **RULES}.items():
            runs[f"{labels}-{rule}"] = [
                "distill",
                "--teacher",
                source,
                "--text",
                data / "text",
                *flags,
            ]
    # The step `teach` trains this one.
    del runs["clean-none"]
    for name, command in runs.items():
        partial_ner(
            *(*command, "--preset=nite", "--dev", data / "teacher" / "dev.spacy"),
            *(f"@options/{dataset}/settings.args", f"@options/{dataset}/student.args"),
            *(*machine(vectors, gpu_id), "-o", models / f"nite-{name}"),
        )
        metrics = scores_of(models / f"nite-{name}", [data / "teacher" / "judged"])
        record(f"metrics/{dataset}/nite-ablation/{name}.json", metrics, gpu_id)


@app.command()
def study(dataset: str, domain: str, gpu_id: int = -1) -> None:
    """The default student, over text from the teacher's `home` domain or from a `new` one."""
    data, models = Path("corpus", f"studies-{dataset}"), Path("training", dataset, "teaching")
    for rule, flags in RULES.items():
        partial_ner(
            *("distill", "--teacher", models / "disease", "--text", data / f"{domain}-text.jsonl"),
            *(*flags, f"--gpu-id={gpu_id}", "-o", student := models / f"{domain}-{rule}"),
        )
        metrics = scores_of(student, [data / "diseases"])
        record(f"metrics/{dataset}/teaching/{student.name}.json", metrics, gpu_id)


if __name__ == "__main__":
    app()
