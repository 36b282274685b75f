"""`multitask_ner`: a shared encoder with one CRF for each corpus (Huang et al., section 5.3).

The heads' tag sets lie end to end, so a head is a slice of the emissions and a block of the
transitions.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example, validate_examples, validate_get_examples
from spacy.vocab import Vocab
from thinc.api import Model, to_numpy

from ..annotation import corpus_name, types_of
from ..crf import tags
from ..crf.lattice import Lattice
from ..ml.models import Scores, resize_tagger
from ..spans import Entity
from . import windows
from .chooser import Chooser, Prediction
from .component import DEFAULT_CONFIG, FACTORY_META, Batch, CRFComponent, check_label
from .loss.objective import Objective
from .loss.supervision import Supervisor


class MultitaskNER(CRFComponent):
    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str = "multitask_ner",
        *,
        scorer: Callable | None = None,
        head: str | None = None,
        active_labels: list[str] | None = None,
        context: bool = False,
    ):
        settings = {"head": head, "active_labels": active_labels, "context": context}
        super().__init__(vocab, model, name, scorer, **settings)
        # Pairs, because the order is the layout and JSON objects need not keep theirs.
        self.cfg["heads"] = []

    @property
    def label_data(self) -> dict[str, list[str]]:
        """Each head's types, by the name of its corpus."""
        return {name: list(labels) for name, labels in self.cfg["heads"]}

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(set(chain(*self.label_data.values()))))

    @property
    def head(self) -> str | None:
        """The head that predicts; None for the vote of all."""
        return self.cfg["head"]

    @head.setter
    def head(self, name: str | None) -> None:
        if name is not None:
            self._check_head(name)
        self.cfg["head"] = name

    def add_head(self, name: str, labels: Iterable[str]) -> int:
        """Add a CRF for the corpus `name`, or add types to its CRF. Returns 0 if nothing is new."""
        heads, before = self.label_data, self._slices()
        labels = list(labels)
        for label in labels:
            check_label(label)
            self.vocab.strings.add(label)
        grown = list(dict.fromkeys([*heads.get(name, []), *labels]))
        if heads.get(name) == grown:
            return 0
        self.cfg["heads"] = [list(pair) for pair in {**heads, name: grown}.items()]
        after = self._slices()
        places = [
            after[head].start + tag
            for head, old in before.items()
            for tag in range(old.stop - old.start)
        ]
        resize_tagger(
            self.model, self._count_tags(), places, None if name in before else after[name].start
        )
        return 1

    def add_label(self, label: str) -> int:
        """Add a type to the chosen `head`."""
        if self.head is None:
            raise ValueError(f"A type belongs to a head: call add_head(corpus, [{label!r}])")
        return self.add_head(self.head, [label])

    def add_corpora(self, types: Mapping[str, Iterable[str]]) -> None:
        """Add a head for each corpus on which it is to be fine-tuned. A lone one then predicts."""
        for name, own in types.items():
            self.add_head(name, own)
        self.head = next(iter(types)) if len(types) == 1 else None

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: dict[str, list[str]] | None = None,
    ) -> None:
        validate_get_examples(get_examples, "MultitaskNER.initialize")
        if labels is None:
            found: dict[str, set[str]] = defaultdict(set)
            for example in get_examples():
                found[corpus_name(example.reference)] |= types_of([example.reference])
            labels = {name: sorted(found[name]) for name in sorted(found)}
        for name, types in labels.items():
            self.add_head(name, types)
        self._initialize_model(get_examples, nlp)

    def predict(self, docs: Iterable[Doc]) -> list[Prediction]:
        """Each doc's entities, without changing it."""
        self._check_known("active_labels", self.active_labels or ())
        if self.head is not None:
            self._check_head(self.head)
        settings = self.active_labels, self.hierarchy, self.context
        return self._choose(docs, Chooser(self.labels, None, *settings, None))

    def get_loss(self, examples: Iterable[Example], scores: Scores) -> tuple[float, Any]:
        """The summed loss of each example under its corpus's head, and the gradients."""
        examples = list(examples)
        validate_examples(examples, "MultitaskNER.get_loss")
        emissions, transitions = map(to_numpy, scores)
        d_emissions, d_transitions = np.zeros_like(emissions), np.zeros_like(transitions)
        names = [corpus_name(example.reference) for example in examples]
        lengths = list(map(len, examples))
        if sum(lengths) > len(emissions):
            lengths = [windows.Words(example.predicted).length for example in examples]
        heads, slices, total = self.label_data, self._slices(), 0.0
        for name in dict.fromkeys(names):
            self._check_head(name)
            chosen, own = [other == name for other in names], slices[name]
            tokens = np.repeat(chosen, lengths)
            result = Objective(Supervisor(heads[name]))(
                list(compress(examples, chosen)), emissions[tokens, own], transitions[own, own]
            )
            if any(counts.any() for counts in result.mentions.values()):
                raise ValueError(f"{name} is incomplete: give its share, or use unified_ner")
            loss, d_emissions[tokens, own], d_transitions[own, own], _ = result
            total += loss
        return total, self._gradients(d_emissions, d_transitions)

    def _taggings(self, batch: Batch) -> "Heads":
        heads, slices = self.label_data, self._slices()
        names = heads if self.head is None else [self.head]
        return Heads([self._lattice(batch, heads[name], slices[name]) for name in names])

    def _slices(self) -> dict[str, slice]:
        slices, start = {}, 0
        for name, labels in self.cfg["heads"]:
            slices[name] = slice(start, start := start + tags.count_tags(len(labels)))
        return slices

    def _count_tags(self) -> int:
        return sum(tags.count_tags(len(labels)) for _, labels in self.cfg["heads"])

    def _check_head(self, name: str) -> None:
        if name not in self.label_data:
            raise ValueError(
                f"There is no head for the corpus {name!r}, only {list(self.label_data)}. "
                "Name each doc's corpus with declare(), and add a new one with add_head()."
            )


@dataclass
class Heads:
    """Several heads' taggings of the same windows."""

    lattices: list[Lattice]

    def best(self) -> list[list[Entity]]:
        return [vote(chain(*own)) for own in zip(*(each.best() for each in self.lattices))]

    def likely(self, floor: float) -> list[list[Entity]]:
        """A span that several heads find has the highest of their probabilities."""
        views = zip(*(each.likely(floor) for each in self.lattices))
        return [list({span[:3]: span for span in sorted(chain(*own))}.values()) for own in views]


def vote(entities: Iterable[Entity]) -> list[Entity]:
    """Merge several taggers' entities: an entity beats O, and overlaps grow to the outermost
    boundary. The paper leaves the type open; here it is that of the most confident entity."""
    merged: list[Entity] = []
    for entity in sorted(entities):
        if merged and entity.start < merged[-1].end:
            last = merged.pop()
            winner = max(last, entity, key=lambda candidate: candidate.confidence)
            entity = winner._replace(start=last.start, end=max(last.end, entity.end))
        merged.append(entity)
    return merged


@Language.factory("multitask_ner", default_config={**DEFAULT_CONFIG, "head": None}, **FACTORY_META)
def make_multitask_ner(
    nlp: Language,
    name: str,
    model: Model,
    scorer: Callable | None,
    head: str | None,
    active_labels: list[str] | None,
    context: bool = False,
) -> MultitaskNER:
    return MultitaskNER(
        nlp.vocab,
        model,
        name,
        scorer=scorer,
        head=head,
        active_labels=active_labels,
        context=context,
    ).belongs_to(nlp)
