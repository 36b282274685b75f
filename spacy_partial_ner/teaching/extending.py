"""`extend`: add types to a model without its training data, by making it its own teacher."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.pipeline import EntityRecognizer
from spacy.tokens import Doc
from spacy.training import Example

from ..annotation import declare
from ..data.corpus import Corpus, ReadOptions
from ..data.documents import to_record, tokenize
from ..data.formats.records import Record
from ..evaluation.scores import predict
from ..files import PathLike
from ..pipeline.loading import entity_types, load_pipeline, our_component, retokenizes
from ..pipeline.multitask import MultitaskNER
from ..pipeline.scoring import score_entities
from ..pipeline.unified import UnifiedNER
from ..training.planning import TrainOptions
from ..training.trainer import hold_out, load_split, train_on
from .distilling import CACHE_FOLDER, TAUGHT, read_texts
from .merging import teach
from .teachers import Teacher, opinion_of

logger = logging.getLogger("spacy_partial_ner")
_FEW_MENTIONS = 20


def extend(
    model: PathLike,
    corpora: Sequence[PathLike],
    output: PathLike,
    *,
    text: Sequence[PathLike] = (),
    dev: Sequence[PathLike] = (),
    read: ReadOptions | None = None,
    options: TrainOptions | None = None,
) -> dict[str, Any]:
    """Returns the scores on dev data, and under "agreement" how far each old type still agrees
    with the original model on held-out text."""
    read, options = read or ReadOptions(), options or TrainOptions()
    nlp = load_pipeline(model, options.gpu_id)
    training, held_out = load_split(corpora, dev, str(nlp.lang), read)
    keep_tokens = our_component(nlp) is not None and not retokenizes(nlp)

    def taught(name: str, records: list[Record], golds: Sequence[Doc | None]) -> Corpus:
        corpus = Corpus(name, [], frozenset())
        opinions = Teacher(model).consult(records, Path(output, CACHE_FOLDER), read, options.gpu_id)
        for record, opinion, gold in zip(records, opinions, golds):
            doc, given = tokenize(nlp, record, keep_tokens), [opinion] if opinion else []
            corpus.docs += teach(
                doc, given, name, corpus.notes, None if gold is None else opinion_of(gold)
            )
        for note, count in corpus.notes.items():
            logger.info(f"{name}: {count:,} {note}")
        return corpus

    lessons, checks = (
        [taught(c.name, list(map(to_record, c.docs)), c.docs) for c in group]
        for group in (training, held_out)
    )
    references = [doc for corpus in held_out for doc in corpus.docs]
    unseen = list(references)
    if records := read_texts(text, read):
        (extra,), (extra_check,) = hold_out([taught(TAUGHT, records, [None] * len(records))])
        lessons.append(extra)
        checks.append(extra_check)
        unseen += extra_check.docs
    old_types = entity_types(nlp)
    before = [declare(example.predicted, old_types) for example in predict(nlp, unseen)]
    if not isinstance(our_component(nlp), UnifiedNER):
        _warn_of_rare_types(old_types, lessons)
        _replace_recognizer(nlp)
    overrides = {"corpora.train.retokenize": not keep_tokens, **options.overrides}
    train_on(lessons, checks, Path(output), replace(options, overrides=overrides), nlp)
    extended = load_pipeline(output)
    scores = score_entities(predict(extended, references))
    return {**scores, "agreement": score_entities(predict(extended, before))["ents_per_type"]}


def _warn_of_rare_types(types: set[str], lessons: Sequence[Corpus]) -> None:
    counts = sum((corpus.count_mentions() for corpus in lessons), Counter[str]())
    if rare := sorted(label for label in types if counts[label] < _FEW_MENTIONS):
        logger.warning(
            f"This model's types are learned again from the text, which has under {_FEW_MENTIONS} "
            f"mentions of {', '.join(rare)}. To keep them, add --text in which they occur."
        )


def _replace_recognizer(nlp: Language) -> None:
    """Put a unified_ner where the statistical recognizer was, and give it that one's encoder."""
    recognizers = [n for n, p in nlp.pipeline if isinstance(p, EntityRecognizer | MultitaskNER)]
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
    if isinstance(old, EntityRecognizer):
        encoder = encoder.layers[0]
    architecture = nlp.config.interpolate()["components"][name]["model"]["tok2vec"]
    config = {
        "model": {"@architectures": "spacy_partial_ner.CRFTagger.v1", "tok2vec": architecture}
    }
    new: Any = nlp.add_pipe("unified_ner", before=name, config=config)
    new.initialize(lambda: sample, nlp=nlp, labels=list(old.labels))
    new.model.get_ref("tok2vec").from_bytes(encoder.to_bytes())
    for recognizer in recognizers:
        nlp.remove_pipe(recognizer)
