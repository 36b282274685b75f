"""Write and read the declaration: which entity types a document is annotated for.

It is kept as labelled spans, because those survive DocBin, the augmenters and `Doc.from_docs`,
and `user_data` does not.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from spacy.tokens import Doc, Span, SpanGroup

DECLARATION = "annotated"


def declare(doc: Doc, types: Iterable[str], corpus: str | None = None) -> Doc:
    """Record that every mention of `types` in `doc` is labelled. Declare after retokenising."""
    if isinstance(types, str):
        raise TypeError(f"types must be a list of names, such as [{types!r}], not a string")
    names = set(types)
    if not all(isinstance(name, str) and name for name in names):
        raise ValueError(f"types must be non-empty strings, got {names}")
    spans = [Span(doc, 0, len(doc), label=name, kb_id=corpus or "") for name in sorted(names)]
    doc.spans[DECLARATION] = SpanGroup(doc, name=DECLARATION, spans=spans)
    return doc


def annotated_types(doc: Doc) -> frozenset[str] | None:
    """The types declared for the whole of `doc`, or None if it has no declaration."""
    if DECLARATION not in doc.spans:
        return None
    # A doc joined by Doc.from_docs has one declaration a part; only what they share holds for all.
    parts = defaultdict(set)
    for span in doc.spans[DECLARATION]:
        parts[span.start, span.end].add(span.label_)
    return frozenset(set.intersection(*parts.values())) if parts else frozenset()


def corpus_name(doc: Doc) -> str:
    """The corpus named in the declaration, or the empty string."""
    spans = doc.spans.get(DECLARATION)
    return spans[0].kb_id_ if spans else ""


def types_of(docs: Iterable[Doc]) -> set[str]:
    """Every type that `docs` declare or mention."""
    types: set[str] = set()
    for doc in docs:
        types.update(annotated_types(doc) or (), (ent.label_ for ent in doc.ents))
    return types


def solid_offsets(doc: Doc) -> np.ndarray:
    """[tokens + 1]: how many characters other than white space come before each token boundary.

    These agree between any two tokenisations of a text, however each one spaces it.
    """
    strings = doc.vocab.strings
    sizes = [len("".join(strings[key].split())) for key in doc.to_array("ORTH").tolist()]
    return np.cumsum([0, *sizes])


def register_confidence() -> None:
    # Not on import: every spacy.blank() imports this module, and the name may be the user's.
    if not Span.has_extension("confidence"):
        Span.set_extension("confidence", default=None)
