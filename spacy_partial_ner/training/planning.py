"""Fill in a preset's config for some data: its paths, weights, and number of steps."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from spacy.language import DEFAULT_CONFIG
from spacy.util import load_config_from_str
from thinc.api import Config

from ..data.corpus import blank
from ..data.tokenizer import has_segmenter
from ..files import PathLike

# Each preset's config, and the epochs that it gets unless told otherwise.
PRESETS = {
    "paper": ("unified.cfg", 10),
    "fast": ("fast.cfg", 15),
    "transformer": ("transformer.cfg", 5),
    "multitask": ("multitask.cfg", 10),
    "nite": ("nite.cfg", 10),
}
_MIN_STEPS, _MAX_STEPS, _EVALUATIONS = 200, 20_000, 10
_CORPUS_VECTORS = {"@callbacks": "spacy_partial_ner.CorpusVectors.v1", "width": 100, "epochs": 5}


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """How to train. `preset` is a name or a config file, and `overrides` are spaCy's."""

    preset: str | None = None
    vectors: str | None = None
    corpus_vectors: bool = False
    encoder: str | None = None
    lang: str | None = None
    gpu_id: int = -1
    epochs: float | None = None
    weights: Mapping[str, float] = field(default_factory=dict)
    balance: bool = False
    ensemble: Sequence[PathLike] = ()
    tune_thresholds: bool = False
    overrides: Mapping[str, Any] = field(default_factory=dict)


def configure(options: TrainOptions) -> Config:
    preset = options.preset or "paper"
    if preset in PRESETS:
        text = files("spacy_partial_ner.configs").joinpath(PRESETS[preset][0]).read_text("utf-8")
    elif Path(preset).is_file():
        text = Path(preset).read_text("utf-8")
    else:
        raise ValueError(f"The preset {preset!r} is neither a file nor one of {', '.join(PRESETS)}")
    if "spacy-transformers." in text and not find_spec("spacy_transformers"):
        raise ValueError(f'The preset {preset!r} needs the extra: pip install ".[transformers]"')
    # Filled first, so that a setting which the file leaves at its default can be overridden.
    filled = DEFAULT_CONFIG.merge(load_config_from_str(text))
    if options.encoder and "encoder" not in filled["paths"]:
        raise ValueError("--encoder needs --preset transformer")
    if options.corpus_vectors:
        filled["initialize"]["before_init"] = dict(_CORPUS_VECTORS)
    flags = {
        "nlp.lang": options.lang,
        "paths.vectors": options.vectors,
        "paths.encoder": options.encoder,
    }
    overrides = {key: value for key, value in flags.items() if value} | dict(options.overrides)
    config = load_config_from_str(filled.to_str(interpolate=False), overrides=overrides)
    own = blank(config["nlp"]["lang"])
    if has_segmenter(own):
        config["nlp"]["tokenizer"] = own.config["nlp"]["tokenizer"]
    batcher = config["training"]["batcher"]
    if batcher.get("sentences") and any(
        c.get("selection") == "printed" for c in config["components"].values()
    ):
        # That rule wants random bags, and sorting would fill a batch with sentences of one length.
        batcher["buffer"] = batcher["sentences"]
    return config


def plan(config: Config, lengths: Mapping[str, list[int]], options: TrainOptions) -> None:
    """Fit the number of steps, over which the learning rate falls to 0, to the data."""
    settings, overrides = config["training"], options.overrides
    batcher = settings["batcher"]
    sizes = {name: max(sum(docs), 1) for name, docs in lengths.items()}
    weights = {name: options.weights.get(name, 1.0) for name in sizes}
    if options.balance:
        scale = sum(sizes.values()) / sum(size**0.5 for size in sizes.values())
        weights = {n: round(w * scale / sizes[n] ** 0.5, 3) for n, w in weights.items()}
    if not any(weights.values()) or not all(0 <= w < math.inf for w in weights.values()):
        raise ValueError(f"Weights are numbers from 0 up, and not all 0; got {weights}")
    if options.weights or options.balance:
        batcher["weights"] = weights
    if "training.max_steps" not in overrides:
        if batcher.get("sentences"):
            per_epoch = sum(len(lengths[n]) * weights[n] for n in sizes) / batcher["sentences"]
        else:
            per_epoch = sum(sizes[n] * weights[n] for n in sizes) / batcher.get("words", 1000)
        epochs = options.epochs or max(overrides.get("training.max_epochs", 0), 0)
        if epochs:
            steps = math.ceil(per_epoch) * epochs
        else:
            steps = per_epoch * PRESETS.get(options.preset or "", PRESETS["paper"])[1]
            steps = min(max(steps, _MIN_STEPS), _MAX_STEPS)
        settings["max_steps"] = _EVALUATIONS * math.ceil(steps / _EVALUATIONS)
    schedule = settings["optimizer"].get("learn_rate")
    is_free = "training.optimizer.learn_rate.total_steps" not in overrides and settings["max_steps"]
    if is_free and isinstance(schedule, dict) and "total_steps" in schedule:
        schedule["total_steps"] = settings["max_steps"]
    if "training.eval_frequency" not in overrides and settings["max_steps"]:
        settings["eval_frequency"] = math.ceil(settings["max_steps"] / _EVALUATIONS)
    if "training.patience" not in overrides:
        settings["patience"] = 0
