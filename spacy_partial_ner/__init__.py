"""One spaCy NER pipeline from corpora and models that each know only some entity types."""

from .annotation import annotated_types, declare
from .pickles import serve_moved_modules

serve_moved_modules()

__all__ = ["annotated_types", "declare"]
