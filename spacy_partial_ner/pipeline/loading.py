"""Load any spaCy pipeline, and find out how to feed it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language

from ..files import InputError
from .component import CRFComponent
from .unified import Threshold, UnifiedNER

Pipeline = str | Path | Language


@dataclass(frozen=True)
class Decoding:
    """Settings to change on a pipeline as it is loaded. None keeps what it was saved with."""

    threshold: Threshold = None
    labels: Sequence[str] | None = None
    gpu_id: int = -1

    def load(self, model: Pipeline) -> Language:
        nlp = load_pipeline(model, self.gpu_id)
        pipe = our_component(nlp)
        if self.threshold is not None:
            if not isinstance(pipe, UnifiedNER):
                raise ValueError("--threshold needs a pipeline with unified_ner")
            pipe.threshold = self.threshold
        if self.labels is not None:
            if pipe is None:
                raise ValueError("--labels needs a pipeline with unified_ner or multitask_ner")
            pipe.active_labels = self.labels
        return nlp


def load_pipeline(model: Pipeline, gpu_id: int = -1) -> Language:
    """A pipeline by folder or package name. A training folder stands for its `model-best`."""
    if isinstance(model, Language):
        return model
    if not is_pipeline(model):
        raise InputError(model, "this is neither a pipeline's folder nor an installed pipeline")
    use_gpu(gpu_id)
    return spacy.load(saved_path(model) or model)


def saved_path(model: Pipeline) -> Path | None:
    """The folder that a pipeline is loaded from, which no output may touch."""
    if isinstance(model, Language) or not Path(model).exists():
        return None
    best = Path(model, "model-best")
    return best if best.is_dir() else Path(model)


def is_pipeline(model: str | Path) -> bool:
    if Path(model).exists():
        return any(Path(model, folder, "meta.json").is_file() for folder in ("", "model-best"))
    return str(model).isidentifier() and spacy.util.is_package(str(model))


def use_gpu(gpu_id: int) -> None:
    if gpu_id >= 0:
        spacy.require_gpu(gpu_id)  # type: ignore[attr-defined]


def our_component(nlp: Language) -> Any:
    """The pipeline's unified_ner or multitask_ner, or None."""
    return next((pipe for _, pipe in nlp.pipeline if isinstance(pipe, CRFComponent)), None)


def retokenizes(nlp: Language) -> bool:
    """Whether a pipeline was trained on its own tokenizer's tokens, and not on the files'."""
    return nlp.config["corpora"].get("train", {}).get("retokenize") is True


def entity_types(nlp: Language) -> set[str]:
    """The types that a pipeline's components say they set in `doc.ents`."""
    return {
        label
        for name, pipe in nlp.pipeline
        if "doc.ents" in nlp.get_pipe_meta(name).assigns or getattr(pipe, "annotate_ents", False)
        for label in getattr(pipe, "active_labels", None) or getattr(pipe, "labels", ())
    }


@contextmanager
def restricted(nlp: Language, types: Iterable[str] | None) -> Iterator[None]:
    """Let our component, if there is one, predict only `types` for a while."""
    pipe = our_component(nlp)
    if pipe is None or types is None:
        yield
        return
    before = pipe.active_labels
    pipe.active_labels = sorted(set(types) & set(pipe.labels if before is None else before))
    try:
        yield
    finally:
        pipe.active_labels = before
