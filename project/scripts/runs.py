"""Train a named run once. A run that finished with the same inputs is not trained again."""

import hashlib
import json
import logging
import resource
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import srsly
import torch
from data import PROJECT, Dataset
from spacy.vocab import Vocab
from thinc.api import NumpyOps, set_current_ops

from spacy_partial_ner import annotated_types
from spacy_partial_ner.data import docbins
from spacy_partial_ner.data.reader import read_docbin
from spacy_partial_ner.files import write_text
from spacy_partial_ner.training.planning import TrainOptions, configure
from spacy_partial_ner.training.trainer import train_folder

EVALUATIONS = 4
MODELS = ("multitask", "unified-01", "unified-11", "unified-00")


def once(marker: Path, inputs: Any, work: Callable[[], Any]) -> Any:
    """What `work` returns, from `marker` if it was last done with these inputs."""
    fingerprint = hashlib.sha256(json.dumps(inputs, default=_describe).encode()).hexdigest()
    if marker.exists() and (saved := srsly.read_json(marker))["inputs"] == fingerprint:
        return saved["result"]
    marker.unlink(missing_ok=True)
    started = time.perf_counter()
    result = work()
    cost = {
        "seconds": round(time.perf_counter() - started),
        "threads": torch.get_num_threads(),
        "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }
    write_text(marker, json.dumps({"inputs": fingerprint, **cost, "result": result}))
    return result


def _describe(value: Any) -> Any:
    if isinstance(value, Path):
        return hashlib.sha256(value.read_bytes()).hexdigest()
    if isinstance(value, TrainOptions):
        config = configure(value).to_str(interpolate=False)
        return [config, value.weights, value.balance, value.tune_thresholds]
    raise TypeError(f"Cannot fingerprint {value!r}")


@contextmanager
def gathered(parts: dict[str, list[Path]]) -> Iterator[tuple[Path, dict[str, list[str]]]]:
    """A folder of converted corpora as training wants it, and each training corpus's types."""
    with tempfile.TemporaryDirectory() as folder:
        for part, files in parts.items():
            Path(folder, part).mkdir()
            for file in files:
                shutil.copy(file, Path(folder, part))
        yield Path(folder), {file.stem: types_in(file) for file in parts["train"]}


def types_in(corpus: Path) -> list[str]:
    return sorted(annotated_types(next(read_docbin(corpus, corpus.stem, Vocab()))) or ())


@dataclass(frozen=True)
class Lab:
    """A data set, with the vectors and the device that all its runs share."""

    data: Dataset
    vectors: str = ""
    gpu_id: int = -1

    def __post_init__(self) -> None:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("spacy_partial_ner").setLevel(logging.INFO)

    def options(
        self, preset: str = "paper", steps: int = 0, seed: int = 0, **overrides: Any
    ) -> TrainOptions:
        frequency = max((steps or self.data.steps) // EVALUATIONS, 1)
        budget = {
            "training.max_steps": frequency * EVALUATIONS,
            "training.eval_frequency": frequency,
        }
        return TrainOptions(
            preset=preset,
            vectors=self.vectors or None,
            gpu_id=self.gpu_id,
            balance=self.data.balance,
            overrides={**self.data.overrides, **budget, "system.seed": seed, **overrides},
        )

    def train(self, run: str, options: TrainOptions, corpora: Sequence[str] = ()) -> Path:
        """Train on the named corpora, by default all, and return the model's folder."""
        names = corpora or list(self.data.parts["train"])
        parts = {
            part: [self.data.corpus(part, name) for name in names] for part in ("train", "dev")
        }

        def work(output: Path) -> Any:
            with gathered(parts) as (folder, heads):
                return train_folder(folder, heads, output, options)

        return self.make(run, [options, self.sources("train"), self.sources("dev"), names], work)

    def single_task(self, corpus: str) -> Path:
        """A model of one corpus, which makes as many passes over it as the joint models do."""
        power = 0.5 if self.data.balance else 1
        shares = {
            file.stem: sum(map(len, docbins.load(file).tokens)) ** power
            for file in self.data.corpora("train")
        }
        steps = round(self.data.steps * shares[corpus] / sum(shares.values()))
        # NITE's teacher is just such a model.
        run = "nite-teacher" if corpus == self.data.teacher else f"single-{corpus}"
        return self.train(run, self.options(steps=steps), [corpus])

    def spacy_ner(self, run: str, corpora: Sequence[str] = ()) -> Path:
        """spaCy's `ner`, trained until three evaluations in a row bring no gain."""
        frequency = self.data.steps // (14 if corpora else 7)
        return self.train(run, self.ner_options(100_000, frequency), corpora)

    def ner_options(self, steps: int, frequency: int) -> TrainOptions:
        if self.gpu_id < 0:
            # thinc's own BLIS is several times slower than numpy on some processors.
            set_current_ops(NumpyOps(use_blis=False))
        settings: dict[str, Any] = {
            "training.eval_frequency": frequency,
            "training.patience": 3 * frequency,
            "components.ner.model.tok2vec.pretrained_vectors": bool(self.vectors),
        }
        return self.options(str(PROJECT / "configs" / "spacy-ner.cfg"), steps, **settings)

    def sources(self, part: str) -> list[Path]:
        return [self.data.assets / file for file in self.data.parts[part].values()]

    def make(self, run: str, inputs: Any, work: Callable[[Path], Any]) -> Path:
        output = self.data.run(run)
        print(f"== {self.data.name}/{run}", flush=True)
        once(output / "finished.json", inputs, lambda: work(output))
        return output / "model-best"

    def model(self, name: str, seed: int = 0) -> Path:
        """`multitask`, `fast`, or the discounts, as in `unified-01` and `unified-0.4-1`."""
        if name == "multitask":
            options = self.options("multitask", seed=seed)
        elif name == "fast":
            options = self.options("fast", seed=seed)
        else:
            digits = name.removeprefix("unified-")
            gold, partition = map(float, digits.split("-") if "-" in digits else digits)
            options = self.options(seed=seed, **discounts(gold, partition))
        return self.train(f"{name}-seed{seed}" if seed else name, options)


def discounts(gold: float, partition: float) -> dict[str, Any]:
    return {
        "components.unified_ner.gold_discount": float(gold),
        "components.unified_ner.partition_discount": float(partition),
    }


def stamp(model: Path) -> Path:
    """A file that changes whenever `model` is trained again."""
    return model.parent / "finished.json"
