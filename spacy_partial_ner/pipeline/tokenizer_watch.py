"""Notice that a component has been sourced into a pipeline with another tokenizer."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

from spacy.tokens import Doc

from ..pickles import reduced

_PROBE, _TOKENS_A_DOC = "IL-6 isn't 3.5 mg/kg, e.g. in the U.S.", 200


@dataclass
class TokenizerWatch:
    """spaCy does not tell a sourced component of its new pipeline, so only the tokens can."""

    own: Callable[[str], Doc]
    docs_left: int = 200
    __reduce__ = reduced

    def probe(self) -> str:
        """Tokens that tell tokenizers apart, to be saved with the component."""
        return " ".join(token.text for token in self.own(_PROBE))

    def check_probe(self, name: str, saved: str) -> None:
        if saved != self.probe():
            _warn(name, f"its own gave the tokens {saved!r}")

    def check_docs(self, name: str, docs: Iterable[Doc]) -> None:
        """Look at the first docs that come from another pipeline."""
        for doc in islice(docs, self.docs_left):
            self.docs_left -= 1
            own = {token.text for token in self.own(doc[:_TOKENS_A_DOC].text)}
            strange = [token.text for token in doc[:_TOKENS_A_DOC] if token.text not in own]
            if strange and not doc.has_unknown_spaces:
                self.docs_left = 0
                _warn(name, f"its own would not give the token {strange[0]!r}")
                return


def _warn(name: str, evidence: str) -> None:
    warnings.warn(
        f"'{name}' is in a pipeline with another tokenizer, which changes its entities: "
        f"{evidence}. `partial-ner merge` joins pipelines and lets each keep its own.",
        stacklevel=3,
    )
