"""Where sentences start. It is told from the text alone, so all tokenisations agree on it."""

import re

_CLOSERS = "\"')\\]”’»」』）"
# Scripts with stops of their own have no capitals, and may put no space after a stop.
_END = re.compile(
    rf"[。！？।۔؟]+[{_CLOSERS}]*\s*(?=\S)|[.!?][{_CLOSERS}]*\s+(?=[\"(“‘]?([^\W\d_]))"
)
_LAST_WORD = re.compile(r"([^\W\d_]+)\s*\Z")
_ABBREVIATIONS = frozenset(["al", "cf", "vs", "etc", "approx", "Corp", "Prof", "Capt", "Sept"])
_WORD_REACH = 12


def sentence_starts(text: str) -> list[int]:
    """The offset of each sentence but the first."""
    return [end.end() for end in _END.finditer(text) if _ends_sentence(text, end)]


def _ends_sentence(text: str, end: re.Match) -> bool:
    next_letter = end[1]
    if next_letter and next_letter.islower():
        return False
    if text[end.start()] != ".":
        return True
    word = _LAST_WORD.search(text, max(end.start() - _WORD_REACH, 0), end.start())
    return not (word and _is_abbreviation(word[1]))


def _is_abbreviation(word: str) -> bool:
    """Whether a name may run on after the word's full stop, as it does after `St.` or `J.`."""
    return len(word) == 1 or (len(word) <= 3 and word.istitle()) or word in _ABBREVIATIONS
