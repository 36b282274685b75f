"""What `unified_ner` and `multitask_ner` share: prediction, annotation and saving."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import srsly
import torch
from spacy.attrs import ENT_IOB, IS_SPACE
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer, PyTorchShim, torch2xp, xp2torch
from torch import Tensor

from ..annotation import register_confidence
from ..crf.decoding import Batch, Entity
from ..ml.models import Scores
from ..ml.shim import shim_of, update_in_place
from . import windows

FORMAT_VERSION = 1
_GROUP_TOKENS = 4096
_MISSING, _INSIDE, _OUTSIDE, _BEGIN = range(4)  # spaCy's ENT_IOB; a blocked token is a bare B

DEFAULT_CONFIG = {
    "model": {
        "@architectures": "spacy_partial_ner.CRFTagger.v1",
        "tok2vec": {"@architectures": "spacy_partial_ner.CharBiLSTMEncoder.v1"},
    },
    "scorer": {"@scorers": "spacy_partial_ner.Scorer.v1"},
    "active_labels": None,
}
FACTORY_META: dict[str, Any] = {
    "assigns": ["doc.ents", "token.ent_iob", "token.ent_type"],
    "default_score_weights": {"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
}


class CRFComponent(TrainablePipe):
    def __init__(
        self, vocab: Vocab, model: Model, name: str, scorer: Callable | None, **settings: Any
    ):
        self.vocab = vocab
        self.model = model
        self.name = name
        self.scorer = scorer
        self.cfg = {"format_version": FORMAT_VERSION, "configured": deepcopy(settings), **settings}
        register_confidence()

    @property
    def active_labels(self) -> list[str] | None:
        """The types that may be predicted; None for all."""
        return self.cfg["active_labels"]

    @active_labels.setter
    def active_labels(self, labels: Iterable[str] | None) -> None:
        if isinstance(labels, str):
            raise TypeError(f"active_labels must be a list, such as [{labels!r}], not a string")
        chosen = None if labels is None else list(labels)
        if self.labels:
            self._check_known("active_labels", chosen or ())
        self.cfg["active_labels"] = chosen

    def decode(self, batch: Batch) -> list[list[Entity]]:
        raise NotImplementedError

    def predict(self, docs: Iterable[Doc]) -> list[list[Entity]]:
        docs = list(docs)
        (found,) = self.decode_windows(docs, self.decode)
        return windows.join_all(len(docs), found)

    def decode_windows(
        self, docs: list[Doc], *decoders: Callable[[Batch], list[list[Entity]]]
    ) -> list[windows.Found]:
        """What each decoder finds in the core of each window, from one pass of the network."""
        cuts = windows.cut(docs)
        results: list[dict[windows.Window, list[Entity]]] = [{} for _ in decoders]
        for group, batch in self._batches(docs, cuts):
            for decode, found in zip(decoders, results):
                found.update(zip(group, decode(batch)))
        return [[(cut, windows.in_core(cut, found[cut])) for cut in cuts] for found in results]

    def set_annotations(self, docs: Iterable[Doc], scores: list[list[Entity]]) -> None:
        register_confidence()
        for doc, entities in zip(docs, scores):
            spans = [Span(doc, start, end, label) for start, end, label, _ in entities]
            if doc.has_annotation("ENT_IOB"):
                doc.set_ents(spans, default="unmodified")
                iob = doc.to_array(ENT_IOB)
                iob[iob == _MISSING] = _OUTSIDE
                doc.from_array([ENT_IOB], iob[:, None])  # type: ignore[arg-type]
            else:
                doc.set_ents(spans)
            for span, entity in zip(spans, entities):
                span._.confidence = entity.confidence

    def finish_update(self, sgd: Optimizer) -> None:
        # A transformer encoder comes in a shim that is not ours.
        for node in self.model.walk():
            for shim in node.shims:
                if isinstance(shim, PyTorchShim):
                    update_in_place(shim, sgd)
        super().finish_update(sgd)

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> "CRFComponent":
        saved = srsly.msgpack_loads(bytes_data)
        if "cfg" in saved:
            self._check_version(srsly.json_loads(saved["cfg"]))
        return super().from_bytes(bytes_data, exclude=exclude)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> "CRFComponent":
        if "cfg" not in exclude:
            self._check_version(srsly.read_json(Path(path) / "cfg"))
        configured = self.cfg["configured"]
        super().from_disk(path, exclude=exclude)
        # A setting changed on the component is saved with it, unless the config has changed since,
        # as it has under spacy.load(config=...).
        before = self.cfg["configured"]
        for key, value in configured.items():
            if _rounded(value) != _rounded(before.get(key)):
                self.cfg[key] = value
        self.cfg["configured"] = configured
        return self

    def _batches(
        self, docs: list[Doc], cuts: list[windows.Window]
    ) -> Iterator[tuple[list[windows.Window], Batch]]:
        if not cuts:
            return
        columns = [doc.to_array([IS_SPACE, ENT_IOB]) for doc in docs]
        # A listener has its input for whole docs only.
        listens = any("listener" in node.name for node in self.model.walk())
        if listens:
            whole, transitions = self._to_torch(self.model.predict(docs))
            by_doc = whole.split([len(doc) for doc in docs])
        features: dict[int, np.ndarray] = {}
        for group in windows.similar_lengths(cuts, _GROUP_TOKENS):
            if listens:
                emissions = torch.cat([by_doc[w.doc_index][w.start : w.end] for w in group])
            else:
                parts = [windows.window_doc(docs[w.doc_index], w, features) for w in group]
                emissions, transitions = self._to_torch(self.model.predict(parts))
            is_space, iob = np.concatenate([columns[w.doc_index][w.start : w.end] for w in group]).T
            arrays = (
                [w.end - w.start for w in group],
                is_space > 0,
                (iob == _BEGIN) | (iob == _INSIDE),
            )
            masks = (torch.as_tensor(array, device=emissions.device) for array in arrays)
            yield group, Batch(emissions, transitions, *masks)

    def _initialize_model(self, get_examples: Callable[[], Iterable[Example]], n_tags: int) -> None:
        filled = (example.predicted for example in get_examples() if len(example.predicted))
        docs = list(islice(filled, 10)) or [Doc(self.vocab, words=["word"])]
        scores = (self.model.ops.alloc2f(0, n_tags), self.model.ops.alloc2f(n_tags, n_tags))
        self.model.initialize(X=docs, Y=scores)

    def _active(self, labels: Sequence[str]) -> list[bool]:
        chosen = self.active_labels
        self._check_known("active_labels", chosen or ())
        return [chosen is None or label in chosen for label in labels]

    def _to_torch(self, scores: Scores) -> tuple[Tensor, Tensor]:
        device = shim_of(self.model.get_ref("head")).device
        return xp2torch(scores[0], device=device), xp2torch(scores[1], device=device)

    @staticmethod
    def _from_torch(d_emissions: Tensor, d_transitions: Tensor) -> Any:
        return torch2xp(d_emissions.float()), torch2xp(d_transitions.float())

    def _check_known(self, setting: str, labels: Iterable[str]) -> None:
        if unknown := sorted(set(labels) - set(self.labels)):
            raise ValueError(f"{setting} names {unknown}, but the types are {list(self.labels)}")

    def _check_version(self, cfg: Any) -> None:
        version = cfg.get("format_version", FORMAT_VERSION)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"'{self.name}' was saved in format version {version}, which is newer than this "
                f"release reads ({FORMAT_VERSION}). Upgrade spacy-partial-ner."
            )


def _rounded(setting: Any) -> Any:
    # srsly's JSON does not give back every float exactly.
    return json.loads(json.dumps(setting), parse_float=lambda text: round(float(text), 9))


def check_label(label: str) -> None:
    if not isinstance(label, str) or not label:
        raise ValueError(f"A label must be a non-empty string, got {label!r}")
