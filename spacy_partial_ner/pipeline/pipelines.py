"""Load any spaCy pipeline, change how it decodes, and find out how to feed it."""

import copy
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from thinc.api import Model

from ..files import InputError, listed
from ..ml.devices import use_gpu
from .chooser import Threshold
from .component import CRFComponent

Pipeline = str | Path | Language


@dataclass(frozen=True)
class Decoding:
    """How a pipeline is to decode. None keeps what it was saved with.

    Attributes:
        threshold: Keep spans likelier than this, one value or one for each type.
        labels: Give only these types. All still compete.
        gpu_id: The GPU on which to load a pipeline that is given by name, or -1.
        context: Whether to read each document as a whole.
    """

    threshold: Threshold = None
    labels: Sequence[str] | None = None
    gpu_id: int = -1
    context: bool | None = None

    def load(self, model: Pipeline) -> Language:
        """The pipeline with these settings. A loaded one is left as it is, and shares its weights.

        Raises:
            InputError: `model` is no pipeline, or is damaged.
            ValueError: It has no component that takes a setting, or lacks a type that is named.
        """
        nlp = load_pipeline(model, self.gpu_id)
        labels = None if self.labels is None else listed("labels", self.labels)
        settings = {"threshold": self.threshold, "active_labels": labels, "context": self.context}
        if all(value is None for value in settings.values()):
            return nlp
        if not any(hasattr(pipe, "with_settings") for _, pipe in nlp.pipeline):
            if self.threshold is None and labels is None and not self.context:
                return nlp
            raise ValueError("--threshold, --labels and --context need a pipeline with unified_ner")
        if unknown := sorted(set(labels or ()) - (known := known_types(nlp))):
            raise ValueError(f"--labels names {unknown}, but the types are {sorted(known)}")

        def changed(pipe: Any) -> Any:
            own = labels and [label for label in labels if label in _known_to(pipe)]
            return pipe.with_settings(**settings | {"active_labels": own})

        return _with_copies(nlp, changed)


def load_pipeline(model: Pipeline, gpu_id: int = -1) -> Language:
    """A pipeline by folder or package name. A training folder stands for its `model-best`."""
    if isinstance(model, Language):
        return model
    if not is_pipeline(model):
        raise InputError(model, "this is neither a pipeline's folder nor an installed pipeline")
    use_gpu(gpu_id)
    folder = saved_path(model)
    try:
        return spacy.load(folder or model)
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:
        cause = f"this cannot be loaded, and may be damaged: {type(error).__name__}: {error}"
        raise InputError(folder and _file_in_hand(error, folder) or model, cause) from error


def _file_in_hand(error: Exception, folder: Path) -> Path:
    """The part of a pipeline that was being read. spaCy's own errors do not name it."""
    paths = [folder]
    for frame, _ in traceback.walk_tb(error.__traceback__):
        held = frame.f_locals
        paths += [value for value in held.values() if isinstance(value, Path)]
        if frame.f_code is spacy.util.from_disk.__code__:
            paths.append(held["path"] / held["key"])
    return max(
        (path for path in paths[::-1] if path.is_relative_to(folder)), key=lambda p: len(p.parts)
    )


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


def our_component(nlp: Language) -> Any:
    """The pipeline's unified_ner or multitask_ner, or None."""
    return next((pipe for _, pipe in nlp.pipeline if isinstance(pipe, CRFComponent)), None)


def layers_of(nlp: Language) -> Iterator[tuple[str, Any]]:
    """Every thinc layer in a pipeline, with its component's name."""
    for name, pipe in nlp.components:
        if isinstance(model := getattr(pipe, "model", None), Model):
            yield from ((name, node) for node in model.walk())


def retokenizes(nlp: Language) -> bool:
    """Whether a pipeline was trained on its own tokenizer's tokens, and not on the files'."""
    return nlp.config["corpora"].get("train", {}).get("retokenize") is True


def entity_types(nlp: Language) -> set[str]:
    """The types that a pipeline's components say they set in `doc.ents`."""
    types: set[str] = set()
    for name, pipe in nlp.pipeline:
        if getattr(pipe, "replaces_entities", False):
            types.clear()
        if "doc.ents" in nlp.get_pipe_meta(name).assigns or getattr(pipe, "annotate_ents", False):
            active = getattr(pipe, "active_labels", None)
            types.update(getattr(pipe, "labels", ()) if active is None else active)
    return types


def known_types(nlp: Language) -> set[str]:
    """`entity_types`, with those that are turned off and the parents of subtypes."""
    ours = (_known_to(pipe) for _, pipe in nlp.pipeline if hasattr(pipe, "with_settings"))
    return entity_types(nlp).union(*ours)


@contextmanager
def restricted(nlp: Language, types: Iterable[str] | None) -> Iterator[Language]:
    """A pipeline in which only `types` compete: the paper's masking. `nlp` is left as it is."""

    def masked(pipe: Any) -> Any:
        other = pipe.with_settings()
        other.competing = frozenset(types or ())
        return other

    yield nlp if types is None else _with_copies(nlp, masked)


def _known_to(pipe: Any) -> set[str]:
    return getattr(pipe, "known_types", None) or set(pipe.labels)


def _with_copies(nlp: Language, change: Callable[[Any], Any]) -> Language:
    """A shallow copy, in which our components are what `change` makes of them."""
    other = copy.copy(nlp)
    other._disabled = set(nlp._disabled)
    other._components = [
        (name, change(pipe) if hasattr(pipe, "with_settings") else pipe)
        for name, pipe in nlp._components
    ]
    return other
