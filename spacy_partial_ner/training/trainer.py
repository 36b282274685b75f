"""From corpora to `DIR/model-best`: hold out dev data, fill in a config, train, and tune."""

import logging
import random
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spacy.language import Language

from ..data.corpora import (
    Corpora,
    Corpus,
    ReadOptions,
    blank,
    check_keys,
    check_matches,
    named,
    read_annotated,
    read_texts,
    setting_for,
)
from ..data.pieces import split
from ..files import PathLike
from ..pipeline.merged_copies import copy_pipeline
from ..pipeline.pipelines import Pipeline, load_pipeline, saved_path
from . import checks
from .loop import own_state
from .options import TrainOptions
from .output import MODEL, claimed, save_run
from .plan import reading_pipeline
from .run import Run
from .start import fine_tuning
from .weak import RULES, labelled_by_rules

logger = logging.getLogger("spacy_partial_ner")
_DEV_SHARE, _MAX_DEV_DOCS, _MAX_DEV_TOKENS, _MIN_DOCS_TO_HOLD_OUT = 0.1, 1000, 100_000, 10


def train(
    corpora: Corpora,
    output: PathLike,
    *,
    dev: Corpora = (),
    text: Corpora = (),
    source: Pipeline | None = None,
    read: ReadOptions | None = None,
    options: TrainOptions | None = None,
) -> dict[str, Any]:
    """Train one tagger on corpora that each label only some types, or only some mentions.

    Args:
        corpora: Files or folders in any format, or Docs; a mapping names them. There may be none
            if the options have names or patterns.
        output: The folder that gets `model-best`, `config.cfg` and `training-data`.
        dev: The data that chooses the model. By default a tenth of each corpus is held out.
        text: Unlabelled text, for the options' names and patterns to label.
        source: One of our pipelines, to fine-tune. A loaded one is left as it is.
        read: How to read the corpora.
        options: How to train.

    Returns:
        The saved model's scores on the dev data.

    Raises:
        InputError: An input cannot be read, or the output would harm one or is in use.
        ValueError: The options do not fit one another or the data.
    """
    read, options = read or ReadOptions(), options or TrainOptions()
    corpora, dev, text = named(corpora), named(dev), named(text)
    has_rules = bool(options.names or options.patterns)
    if not corpora and not has_rules:
        raise ValueError("Give a corpus to train on, or --names or --patterns with --text")
    if text and not has_rules:
        raise ValueError("--text needs --names or --patterns to label it. `distill` takes models.")
    check_keys("--weight", options.weights, corpora, {RULES: ()} if has_rules else ())
    inputs = corpora, dev, text, source and saved_path(source), options.inputs()
    with claimed(output, *inputs), own_state():
        start = None if source is None else load_pipeline(source, options.gpu_id)
        nlp = reading_pipeline(options) if start is None else blank(str(start.lang))
        ruled = labelled_by_rules(read_texts(text, read), nlp, options, read)
        training, held_out = load_split(corpora, dev, nlp, read, ruled)
        weights = {
            c.name: setting_for(options.weights, corpora.get(c.name, ()), c.name) for c in training
        }
        options = replace(options, weights={n: w for n, w in weights.items() if w is not None})
        if start is not None:
            checks.check_fine_tuning(start, training)
            start, options = (
                copy_pipeline(start) if start is source else start,
                fine_tuning(start, options),
            )
        return train_on(training, held_out, Path(output), options, start)


def load_split(
    corpora: Corpora,
    dev: Corpora,
    lang: str | Language,
    read: ReadOptions | None,
    ruled: Sequence[Corpus] = (),
) -> tuple[list[Corpus], list[Corpus]]:
    """The training corpora and the dev corpora, which are held out of them if none are given.

    `lang` tokenises raw text, and `ruled` are further training corpora, labelled by rules.
    """
    corpora, dev, read = named(corpora), named(dev), read or ReadOptions()
    check_keys("--types", read.types, corpora, dev)
    check_keys("--incomplete", read.incomplete, corpora, dev, ruled)
    nlp = blank(lang) if isinstance(lang, str) else lang
    training = [*read_annotated(corpora, nlp, read, only_filter=bool(ruled)), *ruled]
    held_out = read_annotated(dev, nlp, read, only_filter=len(training) > 1)
    check_matches(read, [*training, *held_out])
    return (training, held_out) if held_out else hold_out(training)


def hold_out(corpora: Iterable[Corpus]) -> tuple[list[Corpus], list[Corpus]]:
    training, dev = [], []
    for corpus in corpora:
        if len(corpus.docs) < _MIN_DOCS_TO_HOLD_OUT:
            corpus = replace(
                corpus, docs=[piece for doc in corpus.docs for piece in split(doc, 100)]
            )
        order, tokens = list(range(len(corpus.docs))), max(sum(corpus.lengths()), 1)
        random.Random(0).shuffle(order)
        count = min(
            max(round(len(order) * min(_DEV_SHARE, _MAX_DEV_TOKENS / tokens)), 1), _MAX_DEV_DOCS
        )
        if len(order) < _MIN_DOCS_TO_HOLD_OUT:
            logger.warning(f"{corpus.name} is too small to split: its scores are on training data")
            count = 0
        else:
            logger.info(
                f"{corpus.name}: {count:,} of {len(order):,} documents held out as dev data"
            )
        training.append(replace(corpus, docs=corpus.select(order[count:])))
        dev.append(replace(corpus, docs=corpus.select(order[:count] or order)))
    return training, dev


def train_on(
    training: Sequence[Corpus],
    dev: Sequence[Corpus],
    output: Path,
    options: TrainOptions,
    start: Language | None = None,
    *,
    finish: Callable[[Language], Language] | None = None,
) -> dict[str, Any]:
    """Train a new pipeline, or go on with `start`, and save what `finish` makes of it.

    A `model-best` that is there already stays until the run has ended. Where there is none, the
    best model so far is kept there from the first evaluation on.
    """
    if len({corpus.name for corpus in training}) < len(training):
        raise ValueError(f"Two corpora share a name: {[corpus.name for corpus in training]}")
    with claimed(output, options.inputs()), own_state(), tempfile.TemporaryDirectory() as scratch:
        run = Run(training, dev, output, Path(scratch), options, start)
        nlp, scores = run.complete(run.fit(finish is None and not (output / MODEL).exists()))
        save_run(finish(nlp) if finish else nlp, output, run.config, run.data)
        run.checkpoint.remove()
    return scores
