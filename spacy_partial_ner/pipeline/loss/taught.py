"""How a reference doc stores what teachers said about it.

Span groups carry it, so that it survives a DocBin like the declaration does.
"""

from collections.abc import Sequence
from itertools import pairwise, repeat

import numpy as np
from spacy.tokens import Doc, Span, SpanGroup

from ...spans import Entity

POSTERIOR, EVIDENCE = "teacher_posterior", "teacher_evidence"


def record_posterior(doc: Doc, posterior: Sequence[Entity]) -> None:
    attrs = {"probabilities": [span.confidence for span in posterior]}
    spans = [Span(doc, *span[:3]) for span in posterior]
    doc.spans[POSTERIOR] = SpanGroup(doc, name=POSTERIOR, attrs=attrs, spans=spans)


def record_evidence(doc: Doc, evidence: np.ndarray) -> None:
    """Each run of a sentence's tokens with the same row of `evidence` becomes one span."""
    is_new = (evidence[1:] != evidence[:-1]).any(1) | (doc.to_array("SENT_START")[1:] == 1)
    changes = np.flatnonzero(is_new) + 1
    edges = [0, *changes.tolist(), len(doc)]
    attrs = {"rows": [evidence[start].astype("<f4").tobytes() for start in edges[:-1]]}
    spans = [doc[start:end] for start, end in pairwise(edges)]
    doc.spans[EVIDENCE] = SpanGroup(doc, name=EVIDENCE, attrs=attrs, spans=spans)


def evidence_in(doc: Doc) -> np.ndarray | None:
    if not (group := doc.spans.get(EVIDENCE)):
        return None
    rows = [np.frombuffer(row, "<f4") for row in group.attrs["rows"]]
    evidence = np.zeros((len(doc), len(rows[0])), np.float32)
    for span, row in zip(group, rows):
        evidence[span.start : span.end] = row
    return evidence


def spans_in(doc: Doc, key: str) -> list[Entity]:
    """The spans of a group. They are certain, unless the group has their probabilities."""
    if key not in doc.spans:
        return []
    group = doc.spans[key]
    chances = group.attrs.get("probabilities", repeat(1.0))
    return [Entity(span.start, span.end, span.label_, p) for span, p in zip(group, chances)]
