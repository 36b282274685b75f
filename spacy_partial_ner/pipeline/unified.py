"""`unified_ner`: one CRF over every type, trained on partly annotated documents."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example, validate_examples, validate_get_examples
from spacy.vocab import Vocab
from thinc.api import Model

from ..annotation import DECLARATION, types_of
from ..crf import tags
from ..crf.decoding import Batch, Entity, find_entities, without_overlaps
from ..ml.models import Scores, resize_tagger
from . import windows
from .component import DEFAULT_CONFIG, FACTORY_META, CRFComponent, check_label
from .loss.objective import Objective
from .loss.selection import RULES

Threshold = float | dict[str, float] | None
# What a type gets when thresholds are given by type and it is left out.
_DEFAULT_THRESHOLD = 0.5


class UnifiedNER(CRFComponent):
    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str = "unified_ner",
        *,
        scorer: Callable | None = None,
        gold_discount: float = 0.0,
        partition_discount: float = 0.0,
        threshold: Threshold = None,
        active_labels: list[str] | None = None,
        bag_size: int = 1,
        selection: str = "stratified",
    ):
        if not 0 <= gold_discount <= partition_discount <= 1:
            raise ValueError(
                f"The discounts must satisfy 0 <= gold_discount <= partition_discount <= 1, got "
                f"{gold_discount} and {partition_discount}. They are weights, and a gold energy "
                "that outweighs the partition makes a loss with no minimum."
            )
        if bag_size < 1 or selection not in RULES:
            raise ValueError(
                f"bag_size must be 1 or more and selection one of {RULES}, "
                f"got {bag_size} and {selection!r}"
            )
        _check_threshold(threshold)
        super().__init__(
            vocab,
            model,
            name,
            scorer,
            gold_discount=gold_discount,
            partition_discount=partition_discount,
            threshold=threshold,
            active_labels=active_labels,
            bag_size=bag_size,
            selection=selection,
        )
        self.cfg["labels"] = []
        self._saw_declared: bool | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.cfg["labels"])

    @property
    def label_data(self) -> list[str]:
        return list(self.labels)

    @property
    def threshold(self) -> Threshold:
        """Keep spans likelier than this, one value or one a type; None for the best path."""
        return self.cfg["threshold"]

    @threshold.setter
    def threshold(self, value: Threshold) -> None:
        _check_threshold(value)
        if isinstance(value, Mapping) and self.labels:
            self._check_known("threshold", value)
        self.cfg["threshold"] = value

    def add_label(self, label: str) -> int:
        check_label(label)
        if label in self.labels:
            return 0
        self.cfg["labels"].append(label)
        self.vocab.strings.add(label)
        resize_tagger(self.model, tags.count_tags(len(self.labels)))
        return 1

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
    ) -> None:
        validate_get_examples(get_examples, "UnifiedNER.initialize")
        if labels is None:
            labels = sorted(types_of(example.reference for example in get_examples()))
        for label in labels:
            self.add_label(label)
        self._saw_declared = None
        self._initialize_model(get_examples, tags.count_tags(len(self.labels)))

    def decode(self, batch: Batch) -> list[list[Entity]]:
        labels, threshold = self.labels, self.threshold
        if threshold is None:
            return find_entities(batch, labels, self._active(labels), None)
        if isinstance(threshold, Mapping):
            self._check_known("threshold", threshold)
            floors = [threshold.get(label, _DEFAULT_THRESHOLD) for label in labels]
        else:
            floors = [threshold] * len(labels)
        found = find_entities(batch, labels, self._active(labels), floors)
        return [without_overlaps(entities) for entities in found]

    def predict_with_spans(
        self, docs: list[Doc], floor: float
    ) -> list[tuple[list[Entity], list[Entity]]]:
        """For each doc its entities, and all spans likelier than `floor`, overlaps included."""
        labels = self.labels
        likely = partial(
            find_entities, labels=labels, active=self._active(labels), floors=[floor] * len(labels)
        )
        best, candidates = self.decode_windows(docs, self.decode, likely)
        spans: list[list[Entity]] = [[] for _ in docs]
        for window, found in candidates:
            spans[window.doc_index] += [span for span in found if span.start >= window.core_start]
        return list(zip(windows.join_all(len(docs), best), spans))

    def get_loss(self, examples: Iterable[Example], scores: Scores) -> tuple[float, Any]:
        examples = list(examples)
        validate_examples(examples, "UnifiedNER.get_loss")
        self._check_declarations(examples)
        settings = ("gold_discount", "partition_discount", "bag_size", "selection")
        objective = Objective(self.labels, *(self.cfg[name] for name in settings))
        loss, *gradients = objective(examples, *self._to_torch(scores))
        return loss, self._from_torch(*gradients)

    def _check_declarations(self, examples: list[Example]) -> None:
        seen = {DECLARATION in example.reference.spans for example in examples if len(example)}
        is_first = self._saw_declared is None
        if len(seen if is_first else seen | {self._saw_declared}) > 1:
            raise ValueError(
                "Some training examples declare their annotated types and some do not. "
                "spacy.Corpus.v1 drops declarations when max_length or gold_preproc is set: "
                "read with spacy_partial_ner.Corpus.v1, or call declare() on every reference doc."
            )
        if seen:
            (self._saw_declared,) = seen
        if is_first and seen == {False}:
            warnings.warn(
                "No training example declares its annotated types, so all count as fully "
                "annotated. If they are not, call spacy_partial_ner.declare() on each reference "
                "doc, or read them with spacy_partial_ner.Corpus.v1.",
                stacklevel=2,
            )


@Language.factory(
    "unified_ner",
    default_config={
        **DEFAULT_CONFIG,
        "gold_discount": 0.0,
        "partition_discount": 0.0,
        "threshold": None,
        "bag_size": 1,
        "selection": "stratified",
    },
    **FACTORY_META,
)
def make_unified_ner(
    nlp: Language,
    name: str,
    model: Model,
    scorer: Callable | None,
    gold_discount: float,
    partition_discount: float,
    threshold: Threshold,
    active_labels: list[str] | None,
    bag_size: int,
    selection: str,
) -> UnifiedNER:
    return UnifiedNER(
        nlp.vocab,
        model,
        name,
        scorer=scorer,
        gold_discount=gold_discount,
        partition_discount=partition_discount,
        threshold=threshold,
        active_labels=active_labels,
        bag_size=bag_size,
        selection=selection,
    )


def _check_threshold(threshold: Threshold) -> None:
    values = threshold.values() if isinstance(threshold, Mapping) else [threshold]
    if threshold is not None and not all(value is not None and 0 < value <= 1 for value in values):
        raise ValueError(f"A threshold is a probability above 0 and at most 1, got {threshold}")
