"""A pipeline that is ready to train: a new one from a config, or a trained one with new types."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from spacy.language import Language
from spacy.training.initialize import init_nlp
from thinc.api import Config

from ..pipeline.component import FACTORY_META
from ..pipeline.pipelines import our_component, retokenizes
from ..pipeline.subtypes import Subtypes
from .options import TrainOptions
from .plan import configure, fits_config

logger = logging.getLogger("spacy_partial_ner")
_FINE_TUNING_RATE = 0.4
# Each corpus's types.
Heads = Mapping[str, list[str]]


def initialised(config: Config, heads: Heads, options: TrainOptions) -> Language:
    types = sorted({label for labels in heads.values() for label in labels})
    subtypes = Subtypes(options.subtypes).children
    for name, component in config["components"].items():
        labels = {"unified_ner": types, "multitask_ner": dict(heads)}.get(component.get("factory"))
        # Labels that a config cannot hold are found in the data, which takes longer.
        if labels is not None and fits_config(labels):
            config["initialize"]["components"].setdefault(name, {"labels": labels})
        if subtypes and component.get("factory") == "unified_ner" and fits_config(subtypes):
            component["subtypes"] = subtypes
    nlp = init_nlp(config, use_gpu=options.gpu_id)
    _add_subtypes(nlp, options)
    return nlp


def continued(nlp: Language, config: Config, heads: Heads, options: TrainOptions) -> Language:
    pipe = our_component(nlp)
    if pipe is None:
        raise ValueError(
            "Only our own pipelines can be fine-tuned. `partial-ner extend` takes any."
        )
    if options.vectors or options.corpus_vectors:
        flag = "--vectors" if options.vectors else "--corpus-vectors"
        raise ValueError(f"A trained pipeline keeps its own vectors, so {flag} cannot be set")
    _add_subtypes(nlp, options)
    pipe.add_corpora(heads)
    if "corpora.train.retokenize" not in options.overrides:
        config["corpora"]["train"]["retokenize"] = retokenizes(nlp)
    config["training"]["frozen_components"] = [
        name
        for name, other in nlp.pipeline
        if other is not pipe and pipe.name not in getattr(other, "listening_components", ())
    ]
    config["training"]["score_weights"] = {
        **dict.fromkeys(nlp.config["training"]["score_weights"]),
        **FACTORY_META["default_score_weights"],
    }
    for section in ("paths", "system"):
        nlp.config[section].update({k: v for k, v in config[section].items() if v is not None})
    nlp.config.update(corpora=config["corpora"], training=config["training"])
    return nlp


def fine_tuning(start: Language, options: TrainOptions) -> TrainOptions:
    """`options` with a gentler learning rate than the preset's, unless they give their own."""
    schedule = configure(with_preset_for(start, options))["training"]["optimizer"]["learn_rate"]
    if not isinstance(schedule, dict) or "initial_rate" not in schedule:
        return options
    rate = schedule["initial_rate"] * _FINE_TUNING_RATE
    gentle = {"training.optimizer.learn_rate.initial_rate": rate}
    return replace(options, overrides={**gentle, **options.overrides})


def with_preset_for(nlp: Language, options: TrainOptions) -> TrainOptions:
    pipe = our_component(nlp)
    if options.preset is None and pipe and any("transformer" in n.name for n in pipe.model.walk()):
        return replace(options, preset="transformer")
    return options


def _add_subtypes(nlp: Language, options: TrainOptions) -> None:
    pipe = our_component(nlp)
    if options.subtypes and not hasattr(pipe, "subtypes"):
        raise ValueError("--subtypes needs a pipeline with unified_ner")
    if options.subtypes:
        added = Subtypes(options.subtypes).children
        pipe.subtypes = pipe.subtypes | {k: pipe.subtypes.get(k, []) + v for k, v in added.items()}
