"""Scores at a range of thresholds from one pass over the data, and the best threshold a type."""

from collections.abc import Iterable, Mapping
from typing import Any

from spacy.language import Language
from spacy.scorer import PRFScore
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import minibatch

from ..crf.decoding import without_overlaps
from ..data.reader import make_example
from ..pipeline.loading import our_component, retokenizes
from ..pipeline.scoring import judge

THRESHOLDS = [round(0.05 * step, 2) for step in range(1, 20)]
# With fewer dev mentions than this, a type's own best threshold is mostly noise.
_MIN_MENTIONS = 100


class ThresholdSweep:
    def __init__(self) -> None:
        self.gold: list[str] = []
        self.guesses: list[tuple[str, float, bool]] = []

    def add(self, nlp: Language, references: Iterable[Doc]) -> None:
        pipe = our_component(nlp)
        examples = [make_example(nlp, reference, retokenizes(nlp)) for reference in references]
        upstream = nlp.pipe_names[: nlp.pipe_names.index(pipe.name)]
        for batch in minibatch(examples, size=nlp.batch_size):
            docs = [example.predicted for example in batch]
            for name in upstream:
                docs = list(map(nlp.get_pipe(name), docs))
            found = pipe.predict_with_spans(docs, THRESHOLDS[0])
            for example, doc, (_, spans) in zip(batch, docs, found):
                # The likeliest span wins an overlap, so raising the threshold only removes spans.
                kept = {span.start: span for span in without_overlaps(spans)}
                doc.set_ents([Span(doc, *span[:3]) for span in kept.values()], default="unmodified")
                gold, predicted = judge(Example(doc, example.reference))
                self.gold += [label for _, _, label in gold]
                self.guesses += [
                    (
                        key[2],
                        kept[span.start].confidence if span.start in kept else 1.0,
                        key in gold,
                    )
                    for key, span in predicted.items()
                ]

    def score(self, threshold: float, label: str | None = None) -> PRFScore:
        kept = [right for kind, p, right in self.guesses if p > threshold and label in (None, kind)]
        wanted = len(self.gold) if label is None else self.gold.count(label)
        return PRFScore(tp=sum(kept), fp=len(kept) - sum(kept), fn=wanted - sum(kept))

    def curve(self) -> list[dict[str, Any]]:
        return [{"threshold": value, **self.score(value).to_dict()} for value in THRESHOLDS]

    def best(self, labels: Iterable[str]) -> dict[str, float]:
        def tuned(label: str | None) -> float:
            return max(THRESHOLDS, key=lambda t: (self.score(t, label).fscore, -abs(t - 0.5)))

        shared = tuned(None)
        return {
            name: tuned(name) if self.gold.count(name) >= _MIN_MENTIONS else shared
            for name in labels
        }


def tune_thresholds(nlp: Language, references: Iterable[Doc]) -> Mapping[str, float]:
    """Set each type's threshold to the one with the best F1 on partly annotated dev docs."""
    sweep, pipe = ThresholdSweep(), our_component(nlp)
    sweep.add(nlp, references)
    pipe.threshold = sweep.best(pipe.labels)
    return pipe.threshold
