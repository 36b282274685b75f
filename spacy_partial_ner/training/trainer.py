"""From corpora to `DIR/model-best`: hold out dev data, fill in a config, and train."""

import logging
import random
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training.initialize import init_nlp
from thinc.api import Config

from ..annotation import types_of
from ..data import docbins
from ..data.corpus import (
    Corpus,
    ReadOptions,
    blank,
    check_keys,
    corpus_names,
    read_annotated,
    setting_for,
)
from ..data.reader import find_docbins, read_docbin
from ..data.splitting import split
from ..evaluation.scores import predict
from ..evaluation.thresholds import tune_thresholds
from ..files import InputError, PathLike, replacing, write_text
from ..pipeline.component import FACTORY_META
from ..pipeline.loading import Pipeline, load_pipeline, our_component, retokenizes, use_gpu
from ..pipeline.multitask import MultitaskNER
from ..pipeline.scoring import score_entities
from ..pipeline.unified import UnifiedNER
from . import ensembles
from .loop import Checkpoint, fit
from .planning import TrainOptions, configure, plan

logger = logging.getLogger("spacy_partial_ner")

_DATA_FOLDER = "training-data"
_FINE_TUNING_RATE = 0.4
_DEV_SHARE, _MAX_DEV_DOCS, _MIN_DOCS_TO_HOLD_OUT = 0.1, 1000, 10


def train(
    corpora: Sequence[PathLike],
    output: PathLike,
    *,
    dev: Sequence[PathLike] = (),
    source: Pipeline | None = None,
    read: ReadOptions | None = None,
    options: TrainOptions | None = None,
) -> dict[str, Any]:
    """Train on corpora in any format, or fine-tune the pipeline `source`. Returns dev scores."""
    options = options or TrainOptions()
    check_keys("--weight", options.weights, corpora)
    lang = configure(options)["nlp"]["lang"]
    start = load_pipeline(source, options.gpu_id) if source else None
    training, held_out = load_split(corpora, dev, str(start.lang) if start else lang, read)
    paths = [Path(path) for path in corpora]
    weights = {n: setting_for(options.weights, p, n) for p, n in zip(paths, corpus_names(paths))}
    options = replace(options, weights={n: w for n, w in weights.items() if w is not None})
    if start is not None:
        options = fine_tuning(start, options)
    return train_on(training, held_out, Path(output), options, start)


def load_split(
    corpora: Sequence[PathLike], dev: Sequence[PathLike], lang: str, read: ReadOptions | None
) -> tuple[list[Corpus], list[Corpus]]:
    """The training corpora and the dev corpora, which are held out of them if none are given."""
    read = read or ReadOptions()
    check_keys("--types", read.types, corpora, dev)
    nlp = blank(lang)
    training = read_annotated(corpora, nlp, read)
    held_out = read_annotated(dev, nlp, read, only_filter=len(corpora) > 1)
    return (training, held_out) if held_out else hold_out(training)


def hold_out(corpora: Iterable[Corpus]) -> tuple[list[Corpus], list[Corpus]]:
    training, dev = [], []
    for corpus in corpora:
        docs = list(corpus.docs)
        if len(docs) < _MIN_DOCS_TO_HOLD_OUT:
            docs = [piece for doc in docs for piece in split(doc, 100)]
        random.Random(0).shuffle(docs)
        count = min(round(len(docs) * _DEV_SHARE), _MAX_DEV_DOCS)
        if len(docs) < _MIN_DOCS_TO_HOLD_OUT:
            logger.warning(f"{corpus.name} is too small to split: its scores are on training data")
            count = 0
        else:
            logger.info(f"{corpus.name}: {count:,} of {len(docs):,} documents held out as dev data")
        training.append(replace(corpus, docs=docs[count:]))
        dev.append(replace(corpus, docs=docs[:count] or docs))
    return training, dev


def train_on(
    training: Sequence[Corpus],
    dev: Sequence[Corpus],
    output: Path,
    options: TrainOptions,
    start: Language | None = None,
) -> dict[str, Any]:
    """Train a new pipeline, or go on with `start`. `output` is not touched before the first
    checkpoint; from then on it holds the model, the config, and the data that the config names."""
    if output.exists() and not output.is_dir():
        raise InputError(output, "the output must be a folder")
    if len({corpus.name for corpus in training}) < len(training):
        raise ValueError(f"Two corpora share a name: {[corpus.name for corpus in training]}")
    with tempfile.TemporaryDirectory() as scratch:
        for part, corpora in (("train", training), ("dev", dev)):
            for corpus in corpora:
                docbins.save(corpus.docs, Path(scratch, part, f"{corpus.name}.spacy"))
        heads = {corpus.name: sorted(types_of(corpus.docs)) for corpus in training}
        return train_folder(Path(scratch), heads, output, options, start)


def train_folder(
    folder: Path,
    heads: Mapping[str, list[str]],
    output: Path,
    options: TrainOptions,
    start: Language | None = None,
) -> dict[str, Any]:
    """Train on `folder`'s train/NAME.spacy and dev/NAME.spacy. `heads` has each NAME's types."""
    nlp = prepare(folder, heads, options, start)
    if options.tune_thresholds and not isinstance(our_component(nlp), UnifiedNER):
        raise ValueError("Only unified_ner has thresholds to tune")
    partners = ensembles.load_partners(nlp, options.ensemble)
    checkpoint = Checkpoint(output / "model-best")

    def save(nlp: Language) -> None:
        if not checkpoint.is_saved:
            with replacing(output / _DATA_FOLDER) as data:
                shutil.copytree(folder, data)
            nlp.config["paths"].update(_data_paths((output / _DATA_FOLDER).resolve()))
            write_text(output / "config.cfg", nlp.config.to_str(interpolate=False))
        checkpoint(nlp)

    scores = fit(nlp, save)
    if not partners and not options.tune_thresholds:
        return scores
    nlp = load_pipeline(checkpoint.path)
    references = _dev_docs(nlp, folder / "dev")
    if partners:
        ensembles.join(nlp, partners)
        # The files change together, so the folder is replaced as a whole.
        checkpoint = Checkpoint(checkpoint.path)
    if options.tune_thresholds:
        logger.info(f"Thresholds: {tune_thresholds(nlp, references)}")
    checkpoint(nlp)
    return score_entities(predict(nlp, references))


def _dev_docs(nlp: Language, dev: Path) -> list[Doc]:
    limit = nlp.config.interpolate()["corpora"].get("dev", {}).get("limit", 0)
    files = find_docbins(dev).items()
    return [doc for name, file in files for doc in read_docbin(file, name, nlp.vocab, limit)]


def prepare(
    folder: Path,
    heads: Mapping[str, list[str]],
    options: TrainOptions,
    start: Language | None = None,
) -> Language:
    """A pipeline that is ready for `fit`."""
    if start is not None:
        options = _with_preset_for(start, options)
    config = configure(options)
    config["paths"].update(_data_paths(folder))
    bins = {name: docbins.load(folder / "train" / f"{name}.spacy") for name in heads}
    plan(config, {name: list(map(len, docs.tokens)) for name, docs in bins.items()}, options)
    types = sorted({label for labels in heads.values() for label in labels})
    if start is not None:
        return _resume(start, config, heads, options)
    for name, component in config["components"].items():
        labels = {"unified_ner": types, "multitask_ner": heads}.get(component.get("factory"))
        if labels is not None:
            config["initialize"]["components"].setdefault(name, {"labels": labels})
    use_gpu(options.gpu_id)
    return init_nlp(config, use_gpu=options.gpu_id)


def _data_paths(folder: Path) -> dict[str, str]:
    return {part: str(folder / part) for part in ("train", "dev")}


def fine_tuning(start: Language, options: TrainOptions) -> TrainOptions:
    """`options` with a gentler learning rate than the preset's, unless they give their own."""
    schedule = configure(_with_preset_for(start, options))["training"]["optimizer"]["learn_rate"]
    if not isinstance(schedule, dict) or "initial_rate" not in schedule:
        return options
    rate = schedule["initial_rate"] * _FINE_TUNING_RATE
    gentle = {"training.optimizer.learn_rate.initial_rate": rate}
    return replace(options, overrides={**gentle, **options.overrides})


def _with_preset_for(nlp: Language, options: TrainOptions) -> TrainOptions:
    pipe = our_component(nlp)
    if options.preset is None and pipe and any("transformer" in n.name for n in pipe.model.walk()):
        return replace(options, preset="transformer")
    return options


def _resume(
    nlp: Language, config: Config, heads: Mapping[str, list[str]], options: TrainOptions
) -> Language:
    pipe = our_component(nlp)
    if pipe is None:
        raise ValueError(
            "Only our own pipelines can be fine-tuned. `partial-ner extend` takes any."
        )
    if options.vectors or options.corpus_vectors:
        flag = "--vectors" if options.vectors else "--corpus-vectors"
        raise ValueError(f"A trained pipeline keeps its own vectors, so {flag} cannot be set")
    for name, types in heads.items():
        if isinstance(pipe, MultitaskNER):
            pipe.add_head(name, types)
        else:
            for label in types:
                pipe.add_label(label)
    if isinstance(pipe, MultitaskNER):
        pipe.head = next(iter(heads)) if len(heads) == 1 else None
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
