"""Tokenise a text of any length."""

import re

from spacy.language import Language
from spacy.tokens import Doc

# SudachiPy takes 49,149 bytes at a time, and a character has at most four. A piece ends after a
# line break or a full stop, or else after white space, if it can.
_PIECE = re.compile(r".{1,10000}(?:\Z|(?<=[\n。]))|.{1,10000}(?<=\s)|.{1,10000}", re.DOTALL)


def tokenised(nlp: Language, text: str) -> Doc:
    """The text as a Doc. Not by `make_doc`, whose limit on length is for the parser's sake."""
    pieces = _PIECE.findall(text) if nlp.lang == "ja" else []
    if len(pieces) < 2:
        return nlp.tokenizer(text)
    docs = [nlp.tokenizer(piece) for piece in pieces]
    return Doc.from_docs(docs, ensure_whitespace=False, exclude=["user_data"])
