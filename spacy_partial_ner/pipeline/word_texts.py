"""Tokens' texts, and the keys by which context compares them.

Decoding a string from the vocab and folding it take as long as the network does for a word, so
the results for recent words are remembered. They depend on nothing but the word.
"""

from collections.abc import Iterable

from spacy.attrs import ORTH, SPACY
from spacy.tokens import Doc

from ..folding import CASELESS_FROM, fold

# These bound the memory.
_MAX_WORDS, _MAX_CHARACTERS = 30_000, 40
_texts: dict[int, str] = {}
_keys: dict[str, str] = {}


def texts_of(doc: Doc) -> list[str]:
    ids, strings, known = doc.to_array(ORTH).tolist(), doc.vocab.strings, _texts.get
    return [known(each) or _remember(_texts, each, strings[each]) for each in ids]


def text_of(doc: Doc, texts: list[str] | None = None) -> str:
    """`doc.text`, without making a Token of each word. `texts` are the tokens', if at hand."""
    parts = [" "] * (2 * len(doc))
    parts[::2] = texts or texts_of(doc)
    for place in (doc.to_array(SPACY) == 0).nonzero()[0].tolist():
        parts[2 * place + 1] = ""
    return "".join(parts)


def keys_of(words: Iterable[str]) -> list[str]:
    """What each word has in common with its other spellings."""
    known = _keys.get
    return [known(word) or _new_key(word) for word in words]


def _new_key(word: str) -> str:
    cased = fold(word, keep_case=True)
    # Folding leaves nothing of an invisible character, and an empty key stands for no word.
    key = fold(word) if len(cased) >= CASELESS_FROM else cased or word
    return _remember(_keys, word, key) if len(word) <= _MAX_CHARACTERS else key


def _remember(memory: dict, key: object, text: str) -> str:
    if len(memory) >= _MAX_WORDS:
        memory.clear()
    if len(text) <= _MAX_CHARACTERS:
        memory[key] = text
    return text
