"""A tokenizer on which corpora that were tokenised differently, and raw text, all agree."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Any

from spacy.lang.ja import JapaneseTokenizer
from spacy.language import Language
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc
from spacy.util import registry

from ..annotation import GIVEN_SENTENCES, set_sentences_at

_EMOJI = "\U0001f000-\U0001faff"
# SudachiPy takes 49,149 bytes at a time, and a character has at most four. A piece ends after a
# line break or a full stop, or else after white space, if it can.
_PIECE = re.compile(r".{1,10000}(?:\Z|(?<=[\n。]))|.{1,10000}(?<=\s)|.{1,10000}", re.DOTALL)
# spaCy remembers how the first words that it meets are split, by default only 10,000 of them.
_CACHED_WORDS = 100_000


@registry.tokenizers("spacy_partial_ner.Tokenizer.v1")
def create_tokenizer() -> Callable[[Language], Any]:
    """Split at white space, and on both sides of every punctuation mark and symbol."""
    return _tokenizer


def has_segmenter(nlp: Language) -> bool:
    """Whether the language splits words in a way of its own, as Chinese does. It then keeps it."""
    return not isinstance(nlp.tokenizer, Tokenizer)


def training_tokenizer(nlp: Language) -> Any:
    return nlp.tokenizer if has_segmenter(nlp) else _tokenizer(nlp)


def tokenised(tokenizer: Any, text: str) -> Doc:
    """A text of any length as a Doc. The limit of `make_doc` is only for the parser's sake."""
    pieces = _PIECE.findall(text) if isinstance(tokenizer, JapaneseTokenizer) else []
    if len(pieces) < 2:
        return tokenizer(text)
    docs = [tokenizer(piece) for piece in pieces]
    return Doc.from_docs(docs, ensure_whitespace=False)


def as_input(nlp: Language, doc: Doc, retokenize: bool) -> Doc:
    """A doc's bare text as `nlp` reads it, with the file's sentences if it has them."""
    if doc.has_unknown_spaces and not retokenize:
        spaces = doc.to_array("SPACY").astype(bool).tolist()
        bare = Doc(nlp.vocab, words=[token.text for token in doc], spaces=spaces)
    else:
        bare = tokenised(nlp.tokenizer, doc.text)
    if doc.user_data.get(GIVEN_SENTENCES):
        set_sentences_at(bare, doc.to_array("IDX")[doc.to_array("SENT_START") == 1].tolist())
    return bare


def keep_linear(tokenizer: Any) -> Any:
    """Have a spaCy tokenizer of our own making keep a word whole if it holds a long run of
    punctuation. It would peel that off a mark at a time, in quadratic time."""
    if isinstance(tokenizer, Tokenizer) and tokenizer.token_match is None:
        tokenizer.token_match = re.compile(r".*?[\W_]{50}").match
    return tokenizer


def _tokenizer(nlp: Language) -> Tokenizer:
    beside_marks = re.compile(f"(?<=[{_marks()}])|(?=[{_marks()}])")
    settings: dict[str, Any] = {"rules": {}, "max_cache_size": _CACHED_WORDS}
    return Tokenizer(nlp.vocab, infix_finditer=beside_marks.finditer, **settings)


@cache
def _marks() -> str:
    # Not \W: that matches combining marks too, and would cut up words in many scripts.
    characters = map(chr, range(0x10000))
    return re.escape("".join(c for c in characters if unicodedata.category(c)[0] in "PS")) + _EMOJI
