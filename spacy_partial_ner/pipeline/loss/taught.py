"""How a reference doc stores what teachers said about it, beyond their agreed entities.

Two span groups carry it, so that it survives a DocBin like the declaration does.
"""

from collections.abc import Iterable, Sequence
from itertools import repeat

from spacy.tokens import Doc, Span, SpanGroup

from ...spans import Entity

# The groups for a `Supervision`'s posterior, whose presence marks a doc as taught, and disputes.
POSTERIOR, DISPUTES = "teacher_posterior", "teacher_alternatives"


def record_teaching(doc: Doc, posterior: Sequence[Entity], disputes: Iterable[Entity]) -> None:
    attrs = {"probabilities": [span.confidence for span in posterior]}
    spans = [Span(doc, *span[:3]) for span in posterior]
    doc.spans[POSTERIOR] = SpanGroup(doc, name=POSTERIOR, attrs=attrs, spans=spans)
    if options := [Span(doc, *span[:3]) for span in disputes]:
        doc.spans[DISPUTES] = options


def spans_in(doc: Doc, key: str) -> list[Entity]:
    """The spans of a group. They are certain, unless the group has their probabilities."""
    if key not in doc.spans:
        return []
    group = doc.spans[key]
    chances = group.attrs.get("probabilities", repeat(1.0))
    return [Entity(span.start, span.end, span.label_, p) for span, p in zip(group, chances)]
