"""The plan of a run: its preset and options, resolved once into a config."""

import math
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import spacy
from spacy.language import DEFAULT_CONFIG, Language
from spacy.util import load_config_from_str, set_dot_to_object
from thinc.api import Config

from ..data.batcher import weight_key
from ..data.corpus import blank
from ..data.inputs import check_keys, key_for
from ..pipeline.pipelines import our_component, retokenizes
from ..pipeline.subtypes import Subtypes
from ..pipeline.tokenizer import has_segmenter
from .options import TrainOptions

_FILES = {
    "fast": "fast.cfg",
    "bilstm": "unified.cfg",
    "paper": "unified.cfg",
    "transformer": "transformer.cfg",
    "multitask": "multitask.cfg",
    "nite": "nite.cfg",
}
FAST_ENCODER = "spacy_partial_ner.CharCNNEncoder.v1"
_LEAST = {"max_steps": 0, "eval_frequency": 1, "patience": 0, "max_epochs": -1}


class Plan:
    """How a run trains. What the user has set stays, and the rest gives way to `prefer`.

    Attributes:
        options: The user's options, as they were given.
        config: spaCy's config. Its section `plan` has what is decided around spaCy's loop.
        subtypes: For each parent type, its subtypes.
        weights: How many times an epoch to see a corpus, by its name.
        recipe: The settings of the recipes that it follows now.
    """

    def __init__(
        self, options: TrainOptions, like: Language | None = None, lang: str | None = None
    ):
        """`like` is a trained model, whose encoder chooses the preset if the options do not."""
        self.options = options
        self.preset = str(options.preset or _preset_for(like))
        self.config = _configured(self.preset, options, options.lang or lang)
        self.subtypes = Subtypes(options.subtypes).children
        self.weights: dict[str, float] = {}
        self.recipe: dict[str, Any] = {}
        if like is not None and our_component(like):
            self.prefer("corpora.train.retokenize", retokenizes(like))

    def __getitem__(self, setting: str) -> Any:
        if setting in self.recipe and not self.is_given(f"plan.{setting}"):
            return self.recipe[setting]
        return self.config["plan"][setting]

    def follow(self, recipes: Iterable[str]) -> None:
        self.recipe = {k: v for name in recipes for k, v in self.config["plan"][name].items()}

    @property
    def can_practise(self) -> bool:
        """Whether a model can be trained on corpora in memory, and give probabilities."""
        reader = self.config["corpora"]["train"].get("@readers")
        return reader == "spacy_partial_ner.Corpus.v1" and bool(model_settings(self.config))

    @property
    def folds(self) -> int:
        """In how many parts little gold is cross-validated; 0 if models are not to be compared."""
        return self["folds"] if self["adapts"] and self.can_practise else 0

    @property
    def lang(self) -> str:
        return self.config["nlp"]["lang"]

    @property
    def keeps_tokens(self) -> bool:
        """Whether a file's own tokens are trained on, and not the tokenizer's."""
        return not self.config["corpora"]["train"].get("retokenize")

    @cached_property
    def reader(self) -> Language:
        """A blank pipeline with the tokenizer that training will use."""
        tokenizer = self.config.interpolate()["nlp"]["tokenizer"]
        nlp = spacy.blank(self.lang, config={"nlp": {"tokenizer": tokenizer}})
        # By this, training knows the Docs that it need not tokenise again.
        nlp.vocab.cfg["tokenizer"] = tokenizer
        return nlp

    def is_given(self, key: str) -> bool:
        """Whether the user has set a dotted `key` of the config, or anything below it."""
        return any(f"{own}.".startswith(f"{key}.") for own in self.options.overrides)

    def prefer(self, key: str, value: Any) -> None:
        if not self.is_given(key):
            set_dot_to_object(self.config, key, value)

    def weigh(self, corpora: Mapping[str, Any]) -> None:
        """Match the options' weights, which may be given by path, with the run's named corpora."""
        check_keys("`weights`", self.options.weights, corpora)
        keys = {name: key_for(self.options.weights, given, name) for name, given in corpora.items()}
        self.weights = {name: self.options.weights[key] for name, key in keys.items() if key}

    def fine_tune(self) -> None:
        """Lower the learning rate, for a model that knows most of what it is to learn."""
        if rate := self._rate_schedule.get("initial_rate"):
            key = "training.optimizer.learn_rate.initial_rate"
            self.prefer(key, rate * self["fine_tuning_rate"])

    def ending(self) -> dict[str, Any]:
        """The section `training`, for a few more steps at a lower learning rate."""
        training = self.config.interpolate()["training"]
        steps = min(self["ending_steps"], training["max_steps"] or math.inf)
        if rate := self._rate_schedule.get("initial_rate"):
            training["optimizer"]["learn_rate"] = rate * self["fine_tuning_rate"]
        return training | {"max_steps": steps, "max_epochs": 0}

    def fit_to(self, lengths: Mapping[str, list[int]], preferred: Mapping[str, float]) -> None:
        """Set the weights and the steps, given the lengths of each corpus's examples.

        The `preferred` weights give way to any that the user has set.
        """
        training, weights = self.config["training"], self._weights(lengths, preferred)
        if not self.is_given("training.max_steps"):
            evaluations = self["evaluations"]
            steps = self._steps(lengths, weights)
            training["max_steps"] = evaluations * math.ceil(steps / evaluations)
        if steps := training["max_steps"]:
            self.prefer("training.eval_frequency", math.ceil(steps / self["evaluations"]))
            if "total_steps" in self._rate_schedule:
                self.prefer("training.optimizer.learn_rate.total_steps", steps)
        self.prefer("training.patience", 0)
        if not (steps or training["patience"] or training["max_epochs"] > 0):
            raise ValueError(
                "Training would never end: set training.max_epochs or training.patience"
            )

    def summary(self) -> str:
        training = self.config["training"]
        rate = self._rate_schedule.get("initial_rate", "as configured")
        return (
            f"Plan: the preset {self.preset}, {training['max_steps']:,} steps, learning rate "
            f"{rate}, dropout {training['dropout']}, word vectors "
            f"{self.config['paths'].get('vectors') or 'none given'}"
        )

    @property
    def _rate_schedule(self) -> dict[str, Any]:
        schedule = self.config["training"]["optimizer"].get("learn_rate")
        return schedule if isinstance(schedule, dict) else {}

    def _weights(
        self, lengths: Mapping[str, list[int]], preferred: Mapping[str, float]
    ) -> dict[str, float]:
        sizes = {name: max(sum(own), 1) for name, own in lengths.items()}
        # The few examples of subtypes would otherwise be lost among those of their parent.
        is_balanced = self.options.balance or (self.subtypes and not self.weights)
        given = self.weights if self.weights or is_balanced else preferred
        weights = {name: given.get(name, 1.0) for name in sizes}
        if is_balanced:
            scale = sum(sizes.values()) / sum(size**0.5 for size in sizes.values())
            weights = {n: round(w * scale / sizes[n] ** 0.5, 3) for n, w in weights.items()}
        if not any(weights.values()) or not all(0 <= w < math.inf for w in weights.values()):
            raise ValueError(f"Weights are numbers from 0 up, and not all 0; got {weights}")
        if given or is_balanced:
            keyed = {weight_key(name): weight for name, weight in weights.items()}
            self.config["training"]["batcher"]["weights"] = keyed
        return weights

    def _steps(self, lengths: Mapping[str, list[int]], weights: Mapping[str, float]) -> float:
        batcher = self.config["training"]["batcher"]
        count: Any = len if batcher.get("sentences") else sum
        batch = batcher.get("sentences") or batcher.get("words", 1000)
        per_epoch = sum(count(own) * weights[name] for name, own in lengths.items()) / batch
        epochs = self.options.epochs or self.options.overrides.get("training.max_epochs", 0)
        if epochs > 0:
            return math.ceil(per_epoch) * epochs
        return min(max(per_epoch * self["epochs"], self["min_steps"]), self["max_steps"])


def model_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a config that describes the model of its `unified_ner`."""
    components = config["components"].values()
    ours = (each for each in components if each.get("factory") == "unified_ner")
    return next((each.get("model", {}) for each in ours), {})


def encoder_name(nlp: Language) -> str | None:
    return model_settings(nlp.config).get("tok2vec", {}).get("@architectures")


def has_transformer(pipe: Any) -> bool:
    return any("transformer" in node.name for node in pipe.model.walk())


def fits_config(value: Any) -> bool:
    """Whether users' text comes back from a config as it went in. There is no escape for `$`."""
    try:
        text = Config({"section": {"key": value}}).to_str(interpolate=False)
        return "$" not in text and Config().from_str(text)["section"]["key"] == value
    except Exception:
        return False


def _preset_for(model: Language | None) -> str:
    if not model or not (pipe := our_component(model)):
        return "fast"
    if has_transformer(pipe):
        return "transformer"
    return "fast" if encoder_name(model) == FAST_ENCODER else "bilstm"


def _configured(preset: str, options: TrainOptions, lang: str | None) -> Config:
    # Filled first, so that a setting which the file leaves at its default can be overridden.
    config = DEFAULT_CONFIG.merge(load_config_from_str(_shipped("plan.cfg")))
    config = config.merge(load_config_from_str(_preset_text(preset)))
    if preset == "bilstm":
        config["plan"]["adapts"] = True
        config["corpora"]["train"]["augmenter"] = {"@augmenters": "spacy_partial_ner.LetterCase.v1"}
    if options.encoder and "encoder" not in config["paths"]:
        raise ValueError('`encoder` needs `preset="transformer"`')
    if options.corpus_vectors:
        config["initialize"]["before_init"] = {"@callbacks": "spacy_partial_ner.CorpusVectors.v1"}
    flags = {"nlp.lang": lang, "paths.vectors": options.vectors, "paths.encoder": options.encoder}
    given = {key: str(value) for key, value in flags.items() if value}
    if odd := [value for value in given.values() if not fits_config(value)]:
        raise ValueError(
            f"A spaCy config cannot hold the $ in {odd[0]}. Give a link by another name."
        )
    overrides = given | dict(options.overrides)
    config = load_config_from_str(config.to_str(interpolate=False), overrides=overrides)
    training = config.interpolate()["training"]
    for key, least in _LEAST.items():
        if type(value := training[key]) is not int or value < least:
            raise ValueError(f"training.{key} is a whole number from {least} up, got {value!r}")
    if segmenter := _segmenter(config["nlp"]["lang"]):
        config["nlp"]["tokenizer"] = dict(segmenter)
    batcher, components = config["training"]["batcher"], config["components"].values()
    if batcher.get("sentences") and any(each.get("selection") == "printed" for each in components):
        # That rule wants random bags, and sorting would fill a batch with sentences of one length.
        batcher["buffer"] = batcher["sentences"]
    return config


@cache
def _segmenter(lang: str) -> dict[str, Any] | None:
    """The settings of a language's own way to split words, if it has one."""
    return nlp.config["nlp"]["tokenizer"] if has_segmenter(nlp := blank(lang)) else None


def _preset_text(preset: str) -> str:
    if preset in _FILES:
        text = _shipped(_FILES[preset])
    elif Path(preset).is_file():
        text = Path(preset).read_text("utf-8-sig")
    else:
        raise ValueError(f"The preset {preset!r} is neither a file nor one of {', '.join(_FILES)}")
    if "spacy-transformers." in text and not find_spec("spacy_transformers"):
        raise ValueError(f'The preset {preset!r} needs the extra: pip install ".[transformers]"')
    return text


def _shipped(name: str) -> str:
    return files("spacy_partial_ner.configs").joinpath(name).read_text("utf-8")
