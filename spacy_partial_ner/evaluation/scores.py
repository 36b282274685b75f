"""Score a pipeline on corpora, each by the types that it declares."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from ..annotation import register_confidence
from ..data.corpus import Corpus, ReadOptions, check_keys, read_annotated
from ..data.reader import make_example
from ..files import PathLike
from ..pipeline.loading import (
    Pipeline,
    entity_types,
    load_pipeline,
    our_component,
    restricted,
    retokenizes,
)
from ..pipeline.scoring import judge, score_entities
from ..pipeline.unified import UnifiedNER
from .thresholds import ThresholdSweep

logger = logging.getLogger("spacy_partial_ner")
_CALIBRATION_BINS = 10


def evaluate(
    model: Pipeline,
    corpora: Sequence[PathLike],
    *,
    read: ReadOptions | None = None,
    restrict: bool = False,
    curve: bool = False,
) -> dict[str, Any]:
    """Scores overall, by type and by corpus, with calibration where entities have a confidence.

    `restrict` turns off the types that a corpus lacks before decoding; otherwise they compete
    and are then ignored. `curve` adds precision and recall at a range of thresholds.
    """
    nlp = load_pipeline(model)
    if curve and not isinstance(our_component(nlp), UnifiedNER):
        raise ValueError("Precision against recall needs a pipeline with unified_ner")
    examples, sweep = [], ThresholdSweep()
    for corpus in load_for_scoring(corpora, nlp, read):
        warn_if_foreign(nlp, corpus)
        with restricted(nlp, corpus.types if restrict else None):
            examples += predict(nlp, corpus.docs)
            if curve:
                sweep.add(nlp, corpus.docs)
    scores = score_entities(examples)
    if found := calibration(examples):
        scores["calibration"] = found
    if curve:
        scores["curve"] = sweep.curve()
    return scores


def load_for_scoring(
    paths: Sequence[PathLike], nlp: Language, read: ReadOptions | None
) -> list[Corpus]:
    check_keys("--types", read and read.types, paths)
    return read_annotated(paths, nlp, read)


def warn_if_foreign(nlp: Language, corpus: Corpus) -> None:
    known = entity_types(nlp)
    if known and (foreign := sorted(corpus.types - known)):
        logger.warning(
            f"{corpus.name} has {', '.join(foreign)}, but the model tags only "
            f"{', '.join(sorted(known))}. --rename matches names, and --types leaves types out."
        )


def predict(nlp: Language, references: Iterable[Doc]) -> list[Example]:
    """Run the whole pipeline, on the tokens that it was trained for."""
    examples = [make_example(nlp, reference, retokenizes(nlp)) for reference in references]
    tagged = nlp.pipe(example.predicted for example in examples)
    return [Example(doc, example.reference) for doc, example in zip(tagged, examples)]


def calibration(examples: Iterable[Example]) -> dict[str, Any] | None:
    """The expected calibration error of the predicted entities, over ten equal bins."""
    register_confidence()
    outcomes = [
        (span._.confidence, key in gold)
        for gold, predicted in map(judge, examples)
        for key, span in predicted.items()
        if span._.confidence is not None
    ]
    if not outcomes:
        return None
    confidence, is_right = np.array(outcomes).T
    index = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    bins = [
        {
            "confidence": float(confidence[index == i].mean()),
            "precision": float(is_right[index == i].mean()),
            "entities": int((index == i).sum()),
        }
        for i in np.unique(index)
    ]
    error = sum(abs(b["confidence"] - b["precision"]) * b["entities"] for b in bins) / len(outcomes)
    return {"error": error, "bins": bins}
