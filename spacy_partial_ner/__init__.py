"""One spaCy NER pipeline from corpora and models that each know only some entity types."""

from .annotation import annotated_types, declare

__all__ = ["annotated_types", "declare"]
