"""A source from outside the package: `capitals:` finds words in capitals."""

import re

from spacy_partial_ner import api


class Capitals:
    types, fingerprint = frozenset({"Gene"}), "capitals 1"

    def __call__(self, records):
        for record in records:
            matches = re.finditer(r"\b[A-Z][A-Z0-9]+\b", record.text)
            yield api.Opinion.of(self.types, [api.Mention(*m.span(), "Gene") for m in matches])


def open_source(name, settings):
    return Capitals() if name == "capitals:" else None
