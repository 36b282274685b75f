"""How a reference doc holds what teachers said about it, beyond their agreed entities.

Two span groups carry it, so that it survives a DocBin like the declaration does.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from spacy.attrs import ENT_IOB, IS_SPACE, ORTH
from spacy.tokens import Doc, Span, SpanGroup
from spacy.training import Example

from ...annotation import annotated_types, marked_shares
from ...crf import tags
from ...spans import Entity

# Every span that the teachers find likely. Its presence marks a doc as taught.
POSTERIOR = "teacher_posterior"
# Where teachers conflict: each one's entities, and with no label each stretch it leaves as O.
DISPUTES = "teacher_alternatives"


def record_teaching(doc: Doc, posterior: Sequence[Entity], disputes: Iterable[Entity]) -> None:
    attrs = {"probabilities": [span.confidence for span in posterior]}
    spans = [Span(doc, *span[:3]) for span in posterior]
    doc.spans[POSTERIOR] = SpanGroup(doc, name=POSTERIOR, attrs=attrs, spans=spans)
    if options := [Span(doc, *span[:3]) for span in disputes]:
        doc.spans[DISPUTES] = options


def is_taught(example: Example) -> bool:
    return POSTERIOR in example.reference.spans


def teacher_marginals(example: Example, index: dict[str, int]) -> np.ndarray | None:
    """[words, tags] under the teachers' posterior; None if there are only labels to go by."""
    reference = example.reference
    if not is_taught(example) or not reference.to_array(ENT_IOB).all() or marked_shares(reference):
        return None
    group = reference.spans[POSTERIOR]
    probabilities = group.attrs["probabilities"]
    if all(probability == 1 for probability in probabilities) or not _has_same_tokens(example):
        return None
    # A parent's probability cannot be shared out among its subtypes.
    if not index.keys() >= (annotated_types(reference) or set()):
        return None
    marginals = np.zeros((len(reference), tags.count_tags(len(index))))
    for span, probability in zip(group, probabilities):
        own = tags.span_tags(index[span.label_], len(span))
        marginals[np.arange(span.start, span.end), own] += probability
    marginals[:, tags.OUTSIDE] = (1 - marginals.sum(1)).clip(min=0)
    return marginals[reference.to_array(IS_SPACE) == 0]


def _has_same_tokens(example: Example) -> bool:
    return np.array_equal(example.predicted.to_array(ORTH), example.reference.to_array(ORTH))
