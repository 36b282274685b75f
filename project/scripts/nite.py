"""The experiment of Tang et al. 2017, and the ablation of its selection rule."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import srsly
import typer
from data import Dataset, get_dataset
from measure import measure, save_metrics, score
from runs import Lab, stamp

from spacy_partial_ner.data.corpus import ReadOptions
from spacy_partial_ner.data.documents import write_records
from spacy_partial_ner.data.formats.records import Mention, Record
from spacy_partial_ner.teaching.distilling import CACHE_FOLDER, distill, read_texts
from spacy_partial_ner.teaching.teachers import Teacher
from spacy_partial_ner.training.planning import TrainOptions

STEPS = {"sample": 200, "conll": 400, "biomed": 800}
BAG_SIZE, CORRUPTED_SHARE = 5, 0.2
app = typer.Typer()


def unlabelled_text(data: Dataset) -> list[Path]:
    """Text from outside the teacher's corpus. Any labels that these files have are not read."""
    if data.name != "biomed":
        return [
            data.assets / file for name, file in data.parts["train"].items() if name != data.teacher
        ]
    abstracts = srsly.read_json(data.assets / "ori_pqal.json").values()
    texts = (" ".join([a["QUESTION"], *a["CONTEXTS"], a["LONG_ANSWER"]]) for a in abstracts)
    pubmedqa = data.corpus("text", "PubMedQA").with_suffix(".jsonl")
    write_records(map(Record, texts), pubmedqa, Counter())
    return [
        pubmedqa,
        *(data.assets / data.parts[part]["BC5CDR"] for part in ("adapt", "adapt-dev")),
    ]


def student_options(
    lab: Lab, preset: str = "nite", steps: int = 0, **overrides: Any
) -> TrainOptions:
    options = lab.options(preset, steps or STEPS[lab.data.name], **overrides)
    own_batches = {k: v for k, v in options.overrides.items() if "batcher" not in k}
    return replace(options, balance=False, overrides=own_batches)


def student(
    lab: Lab,
    run: str,
    teachers: Sequence[Path],
    text: Sequence[Path],
    dev: Sequence[Path],
    options: TrainOptions | None = None,
) -> Path:
    options = options or student_options(lab)
    inputs = [options, [stamp(t) if t.is_dir() else t for t in teachers], text]

    def work(output: Path) -> Any:
        # One cache for all the students of a data set.
        shared = lab.data.run(CACHE_FOLDER)
        shared.mkdir(parents=True, exist_ok=True)
        output.mkdir(exist_ok=True)
        if not (output / CACHE_FOLDER).exists():
            (output / CACHE_FOLDER).symlink_to(Path("..", CACHE_FOLDER), target_is_directory=True)
        return distill(teachers, text, output, dev=dev, options=options)

    return lab.make(run, inputs, work)


def scores_of(data: Dataset, model: Path) -> dict[str, float]:
    found = score(measure(data, model, "local", [data.teacher])[data.teacher])
    return {**found, "dev_f": srsly.read_json(stamp(model))["result"]["ents_f"]}


def corrupt(record: Record, mentions: list[Mention], rng: random.Random) -> Record:
    """Each mention may be dropped, stretched over the next word, or moved to a random word."""
    words = [match.span() for match in re.finditer(r"\w+", record.text)]
    noisy = []
    for mention in mentions:
        fault = rng.choice(("drop", "stretch", "move")) if rng.random() < CORRUPTED_SHARE else None
        if fault == "stretch":
            mention = mention._replace(
                end=next((e for s, e in words if s >= mention.end), mention.end)
            )
        elif fault == "move":
            mention = Mention(*rng.choice(words), mention.label)
        if fault != "drop":
            noisy.append(mention._replace(confidence=None))
    return replace(record, mentions=noisy)


def corrupted_labels(data: Dataset, teacher: Path, text: Sequence[Path]) -> Path:
    records, rng = read_texts(text, ReadOptions()), random.Random(0)
    opinions = Teacher(teacher).consult(records, data.run(CACHE_FOLDER), ReadOptions())
    path = data.corpus("text", "corrupted").with_suffix(".jsonl")
    noisy = (corrupt(r, opinion.mentions, rng) for r, opinion in zip(records, opinions) if opinion)
    write_records(noisy, path, Counter())
    return path


@app.command()
def teach(dataset: str, vectors: str = "", gpu_id: int = -1) -> None:
    """Train the teacher on its corpus, and a student on the teacher's view of other text."""
    lab = Lab(data := get_dataset(dataset), vectors, gpu_id)
    teacher, dev = lab.single_task(data.teacher), [data.corpus("dev", data.teacher)]
    taught = student(lab, "nite-student", [teacher], unlabelled_text(data), dev)
    save_metrics(
        data, "nite", {"teacher": scores_of(data, teacher), "clean-none": scores_of(data, taught)}
    )


@app.command()
def ablate(dataset: str, vectors: str = "", gpu_id: int = -1) -> None:
    """Table 2, with each selection rule, on the teacher's output and on a corrupted copy."""
    lab = Lab(data := get_dataset(dataset), vectors, gpu_id)
    teacher, dev = lab.single_task(data.teacher), [data.corpus("dev", data.teacher)]
    text = unlabelled_text(data)
    runs = {
        "teacher": teacher,
        "alone": lab.train("nite-alone", lab.options("nite", STEPS[data.name]), [data.teacher]),
        "clean-none": student(lab, "nite-student", [teacher], text, dev),
    }
    for labels, source in (
        ("clean", teacher),
        ("corrupted", corrupted_labels(data, teacher, text)),
    ):
        for rule in ("none", "printed", "stratified"):
            if (name := f"{labels}-{rule}") not in runs:
                settings: dict[str, Any] = {
                    "components.unified_ner.selection": rule,
                    "components.unified_ner.bag_size": BAG_SIZE,
                }
                options = None if rule == "none" else student_options(lab, **settings)
                runs[name] = student(lab, f"nite-{name}", [source], text, dev, options)
    save_metrics(data, "nite-ablation", {name: scores_of(data, run) for name, run in runs.items()})


if __name__ == "__main__":
    app()
