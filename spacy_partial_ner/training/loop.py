"""Run spaCy's training loop, with checkpoints that a kill cannot leave half written."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.schemas import ConfigSchemaTraining
from spacy.training import loop
from spacy.util import registry, resolve_dot_names
from thinc.api import fix_random_seed

from ..files import replacing


def fit(nlp: Language, on_best: Callable[[Language], None]) -> dict[str, Any]:
    """Train an initialised pipeline as its config says, and return the best dev scores.

    `on_best` is called with the pipeline whenever those improve. spaCy's own `train` deletes the
    earlier model before it starts, and `model-best` each time before it copies the next one.
    """
    config = nlp.config.interpolate()
    settings = registry.resolve(config["training"], schema=ConfigSchemaTraining)  # type: ignore[arg-type]
    if settings["seed"] is not None:
        fix_random_seed(settings["seed"])
    train, dev = resolve_dot_names(config, [settings["train_corpus"], settings["dev_corpus"]])
    dev_examples = list(dev(nlp))
    optimizer, frozen = settings["optimizer"], settings["frozen_components"]
    evaluate = loop.create_evaluation_callback(
        nlp, lambda _: dev_examples, settings["score_weights"]
    )
    steps = loop.train_while_improving(
        nlp,
        optimizer,
        loop.create_train_batches(nlp, train, settings["batcher"], settings["max_epochs"]),
        evaluate,
        exclude=frozen,
        **{key: settings[key] for key in _LOOP_SETTINGS},
    )
    before_to_disk = loop.create_before_to_disk_callback(settings["before_to_disk"])
    with nlp.select_pipes(disable=frozen):
        log, finish_log = settings["logger"](nlp, sys.stdout, sys.stderr)
    best: dict[str, Any] = {}

    def consider(info: dict[str, Any]) -> None:
        if not best or info["score"] >= best["score"]:
            best.update(info)
            loop.update_meta(settings, nlp, info)
            with nlp.use_params(optimizer.averages):
                on_best(before_to_disk(nlp))

    try:
        for _, info, evaluated in steps:
            # The model after one step is no reason to replace an earlier run's.
            if evaluated is not None and info["step"]:
                consider(info)
            log(None if evaluated is None else info)
        if evaluated is None or not best:
            with nlp.use_params(optimizer.averages):
                info["score"], info["other_scores"] = evaluate()
            consider(info)
            log(info)
    finally:
        finish_log()
    return best["other_scores"]


_LOOP_SETTINGS = (
    "dropout",
    "accumulate_gradient",
    "patience",
    "max_steps",
    "eval_frequency",
    "annotating_components",
    "before_update",
)


class Checkpoint:
    """Saves a pipeline to one folder again and again, leaving it loadable at every moment."""

    def __init__(self, path: Path):
        self.path = path
        self.is_saved = False

    def __call__(self, nlp: Language) -> None:
        if not self.is_saved:
            with replacing(self.path) as scratch:
                nlp.to_disk(scratch)
            self.is_saved = True
            return
        # Only weights and scores change from here on, and the vectors can be large.
        with tempfile.TemporaryDirectory(prefix=".checkpoint.", dir=self.path.parent) as folder:
            nlp.to_disk(folder, exclude=["vocab"])
            for file in filter(Path.is_file, list(Path(folder).rglob("*"))):
                os.replace(file, self.path / file.relative_to(folder))
