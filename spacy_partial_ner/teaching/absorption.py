"""Train one model on new corpora and on its own labels for the types that it had."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.training import Example

from ..data.corpora import Corpus, ReadOptions
from ..data.documents import to_record, tokenize
from ..data.formats.records import Record
from ..pipeline.merged_copies import copy_pipeline
from ..pipeline.merged_members import merged_component
from ..pipeline.pipelines import entity_types, our_component, retokenizes
from ..training.options import TrainOptions
from ..training.output import CACHE
from ..training.trainer import train_on
from .merger import entity_components, give_name
from .opinions import Settings
from .pipeline_teacher import PipelineTeacher
from .taught_corpus import in_documents, in_sentences, log_notes, split_taught
from .taught_text import TaughtText
from .teachers import Teacher

logger = logging.getLogger("spacy_partial_ner")
_FEW_MENTIONS = 20


def is_unified(nlp: Language) -> bool:
    """Whether it is one of our own models, which can go on training as it is."""
    return hasattr(our_component(nlp), "predict_with_spans") and not merged_component(nlp)


def absorb_types(
    original: Language,
    old: Teacher,
    corpora: tuple[Sequence[Corpus], Sequence[Corpus]],
    records: Sequence[Record],
    output: Path,
    options: TrainOptions,
) -> list[Corpus]:
    """Train a copy of `original`, taught by `old`, on the training and dev `corpora` and on
    `records`. Returns those of the records that were held out, as corpora."""
    labeller = PipelineTeacher(original, Settings(ReadOptions(), context=None))
    if old.source is not original:
        labeller.remember_files_of(original)
    nlp = _trainable_copy(original, old)
    keep_tokens = our_component(original) is not None and not retokenizes(original)

    def taught(texts: Sequence[Record], notes: Counter[str], is_gold: bool) -> list[TaughtText]:
        opinions = old.ask(labeller, texts, output / CACHE)
        return [
            TaughtText(tokenize(nlp, text, keep_tokens), [opinion] if opinion else [], notes, gold)
            for text, opinion, gold in zip(texts, opinions, texts if is_gold else repeat(None))
        ]

    training: list[Corpus] = []
    dev: list[Corpus] = []
    for made, group, arrange in zip((training, dev), corpora, (in_sentences, in_documents)):
        for corpus in group:
            texts = taught([to_record(doc) for doc in corpus.docs], notes := Counter[str](), True)
            taught_corpus = arrange(corpus.name, texts)
            # In the corpus's own class, which may carry the rules that labelled it.
            made.append(replace(corpus, docs=taught_corpus.docs, types=taught_corpus.types))
            log_notes(corpus.name, notes)
    unseen = []
    if records:
        extra, held_out = split_taught(taught(records, notes := Counter[str](), False), notes)
        training.append(extra)
        unseen.append(held_out)
    if not is_unified(original):
        _warn_of_rare_types(set(filter(old.label_of, labeller.types)), training)
    overrides = {"corpora.train.retokenize": not keep_tokens, **options.overrides}
    options = replace(options, overrides=overrides)

    def finish(trained: Language) -> Language:
        pipe, wanted = our_component(trained), set().union(*(c.types for c in training))
        if old.types is not None or pipe.active_labels is not None:
            pipe.active_labels = sorted(set(pipe.hierarchy.finest(wanted)) & set(pipe.labels))
        return trained

    train_on(training, [*dev, *unseen], output, options, nlp, finish=finish)
    return unseen


def _trainable_copy(original: Language, old: Teacher) -> Language:
    if is_unified(original):
        return copy_pipeline(original)
    unwanted = []
    if merged_component(original):
        unwanted = [n for n in entity_components(original) if n not in _recognizers(original)]
        unwanted = [
            n for n in unwanted if not hasattr(original.get_pipe(n), "listening_components")
        ]
    nlp, kept = copy_pipeline(original, unwanted), set(filter(old.label_of, entity_types(original)))
    _replace_recognizer(nlp, kept)
    if fixed := sorted(entity_types(nlp) - kept):
        raise ValueError(f"--absorb cannot drop {', '.join(fixed)}, which rules in the model give")
    give_name(nlp, f"{original.meta['name']}_extended", f"Extended from {Teacher(original).name}.")
    return nlp


def _recognizers(nlp: Language) -> list[str]:
    """The statistical components that set doc.ents."""
    setters = entity_components(nlp)
    return [
        name
        for name, pipe in nlp.pipeline
        if name in setters and hasattr(pipe, "model") and pipe.model.has_ref("tok2vec")
    ]


def _warn_of_rare_types(types: set[str], taught: Sequence[Corpus]) -> None:
    counts = sum((corpus.count_mentions() for corpus in taught), Counter[str]())
    if rare := sorted(label for label in types if counts[label] < _FEW_MENTIONS):
        logger.warning(
            f"This model's types are learned again from the text, which has under {_FEW_MENTIONS} "
            f"mentions of {', '.join(rare)}. To keep them, add --text in which they occur."
        )


def _replace_recognizer(nlp: Language, kept: set[str]) -> None:
    """Put a unified_ner where the statistical recognizer was, and give it that one's encoder."""
    recognizers = _recognizers(nlp)
    sample = [Example(nlp.make_doc("word"), nlp.make_doc("word"))]
    if not recognizers:
        fresh: Any = nlp.add_pipe("unified_ner")
        fresh.initialize(lambda: sample, nlp=nlp)
        return
    name = recognizers[0]
    old: Any = nlp.get_pipe(name)
    for upstream, pipe in nlp.pipeline:
        # The other listeners need their encoder as it is.
        if name in getattr(pipe, "listening_components", ()):
            nlp.replace_listeners(upstream, name, ["model.tok2vec"])
    encoder = old.model.get_ref("tok2vec")
    if hasattr(old, "moves"):
        # spaCy's ner adds layers of its own to the encoder that its config names.
        encoder = encoder.layers[0]
    architecture = nlp.config.interpolate()["components"][name]["model"]["tok2vec"]
    config = {
        "model": {"@architectures": "spacy_partial_ner.CRFTagger.v1", "tok2vec": architecture}
    }
    new: Any = nlp.add_pipe("unified_ner", before=name, config=config)
    new.initialize(lambda: sample, nlp=nlp, labels=sorted(kept & set(old.labels)))
    new.model.get_ref("tok2vec").from_bytes(encoder.to_bytes())
    for recognizer in recognizers:
        nlp.remove_pipe(recognizer)
