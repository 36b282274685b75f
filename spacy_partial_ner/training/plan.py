"""Fill in a preset's config for some data: its weights, and its number of steps."""

import logging
import math
from collections.abc import Mapping
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from spacy.language import DEFAULT_CONFIG, Language
from spacy.util import load_config_from_str, registry
from thinc.api import Config

from ..data.batcher import weight_key
from ..data.corpora import blank
from ..pipeline.tokenizer import has_segmenter
from .options import TrainOptions

logger = logging.getLogger("spacy_partial_ner")


class Preset(NamedTuple):
    file: str
    epochs: int
    # Whether dev data chooses the thresholds and context. The papers' models stay as published.
    is_tuned: bool


PRESETS = {
    None: Preset("unified.cfg", 10, True),
    "paper": Preset("unified.cfg", 10, False),
    "fast": Preset("fast.cfg", 15, True),
    "transformer": Preset("transformer.cfg", 5, True),
    "multitask": Preset("multitask.cfg", 10, False),
    "nite": Preset("nite.cfg", 10, False),
}
_MIN_STEPS, _MAX_STEPS, _EVALUATIONS = 200, 20_000, 10
_LEAST = {"max_steps": 0, "eval_frequency": 1, "patience": 0, "max_epochs": -1}


def preset_of(options: TrainOptions) -> Preset:
    """A config file is taken at its word, as the paper's is."""
    return PRESETS.get(options.preset or None, PRESETS["paper"])


def configure(options: TrainOptions) -> Config:
    preset = options.preset or None
    if preset in PRESETS:
        text = files("spacy_partial_ner.configs").joinpath(PRESETS[preset].file).read_text("utf-8")
    elif Path(str(preset)).is_file():
        text = Path(str(preset)).read_text("utf-8-sig")
    else:
        names = ", ".join(filter(None, PRESETS))
        raise ValueError(f"The preset {preset!r} is neither a file nor one of {names}")
    if "spacy-transformers." in text and not find_spec("spacy_transformers"):
        raise ValueError(f'The preset {preset!r} needs the extra: pip install ".[transformers]"')
    # Filled first, so that a setting which the file leaves at its default can be overridden.
    filled = DEFAULT_CONFIG.merge(load_config_from_str(text))
    if options.encoder and "encoder" not in filled["paths"]:
        raise ValueError("--encoder needs --preset transformer")
    if options.corpus_vectors:
        filled["initialize"]["before_init"] = {"@callbacks": "spacy_partial_ner.CorpusVectors.v1"}
    flags = {
        "nlp.lang": options.lang,
        "paths.vectors": options.vectors,
        "paths.encoder": options.encoder,
    }
    given = {key: str(value) for key, value in flags.items() if value}
    if odd := [value for value in given.values() if not fits_config(value)]:
        raise ValueError(
            f"A spaCy config cannot hold the $ in {odd[0]}. Give a link by another name."
        )
    config = load_config_from_str(
        filled.to_str(interpolate=False), overrides=given | dict(options.overrides)
    )
    for key, least in _LEAST.items():
        value = config.interpolate()["training"][key]
        if type(value) is not int or value < least:
            raise ValueError(f"--training.{key} is a whole number from {least} up, got {value!r}")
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


def reading_pipeline(options: TrainOptions) -> Language:
    """A blank pipeline with the tokenizer that training will use."""
    settings = configure(options).interpolate()["nlp"]
    nlp = blank(settings["lang"])
    if not has_segmenter(nlp):
        nlp.tokenizer = registry.resolve({"it": settings["tokenizer"]})["it"](nlp)
    # By this, training knows the Docs that it need not tokenise again.
    nlp.vocab.cfg["tokenizer"] = settings["tokenizer"]
    return nlp


def fits_config(value: Any) -> bool:
    """Whether users' text comes back from a config as it went in. There is no escape for `$`."""
    try:
        text = Config({"section": {"key": value}}).to_str(interpolate=False)
        return "$" not in text and Config().from_str(text)["section"]["key"] == value
    except Exception:
        return False


def plan(config: Config, lengths: Mapping[str, list[int]], options: TrainOptions) -> None:
    """Fit the number of steps, over which the learning rate falls to 0, to the data."""
    settings, overrides = config["training"], options.overrides
    batcher = settings["batcher"]
    sizes = {name: max(sum(docs), 1) for name, docs in lengths.items()}
    weights = {name: options.weights.get(name, 1.0) for name in sizes}
    # The few examples of subtypes would otherwise be lost among those of their parent.
    balance = options.balance or bool(options.subtypes) and not options.weights
    if balance:
        scale = sum(sizes.values()) / sum(size**0.5 for size in sizes.values())
        weights = {n: round(w * scale / sizes[n] ** 0.5, 3) for n, w in weights.items()}
    if not any(weights.values()) or not all(0 <= w < math.inf for w in weights.values()):
        raise ValueError(f"Weights are numbers from 0 up, and not all 0; got {weights}")
    if options.weights or balance:
        batcher["weights"] = {weight_key(name): weight for name, weight in weights.items()}
    if "training.max_steps" not in overrides:
        if batcher.get("sentences"):
            per_epoch = sum(len(lengths[n]) * weights[n] for n in sizes) / batcher["sentences"]
        else:
            per_epoch = sum(sizes[n] * weights[n] for n in sizes) / batcher.get("words", 1000)
        epochs = options.epochs or max(overrides.get("training.max_epochs", 0), 0)
        if epochs:
            steps = math.ceil(per_epoch) * epochs
        else:
            steps = min(max(per_epoch * preset_of(options).epochs, _MIN_STEPS), _MAX_STEPS)
        settings["max_steps"] = _EVALUATIONS * math.ceil(steps / _EVALUATIONS)
    schedule = settings["optimizer"].get("learn_rate")
    is_free = "training.optimizer.learn_rate.total_steps" not in overrides and settings["max_steps"]
    if is_free and isinstance(schedule, dict) and "total_steps" in schedule:
        schedule["total_steps"] = settings["max_steps"]
    if "training.eval_frequency" not in overrides and settings["max_steps"]:
        settings["eval_frequency"] = math.ceil(settings["max_steps"] / _EVALUATIONS)
    if "training.patience" not in overrides:
        settings["patience"] = 0
    if not (settings["max_steps"] or settings["patience"] or settings["max_epochs"] > 0):
        raise ValueError(
            "Training would never end: set --training.max_epochs or --training.patience"
        )
