"""Find where a text defines an abbreviation, after Schwartz and Hearst (2003)."""

from collections.abc import Iterator, Sequence
from itertools import compress, count
from typing import NamedTuple

from spacy.lang.en.stop_words import STOP_WORDS

_BRACKETS = {"(": ")", "（": "）", "[": "]"}
_STOPS = {";", ",", "；", "，"}
_MAX_SHORT_WORDS, _MAX_SHORT_LETTERS, _MAX_LONG_WORDS = 5, 10, 24
# These follow a name in tables and forms, as in `neuropathy (No)` and `methanol (mL)`.
_ANSWERS = {"NO", "YES", "AM", "PM", "NEG", "POS", "LOW", "HIGH", "MILD", "LEFT", "RIGHT"}
_UNITS = {"mL", "dL", "uL", "mM", "nM", "uM", "pM", "mV", "mEq", "mmHg", "IU", "mU", "kDa", "Gy"}
Place = tuple[int, int]


class Definition(NamedTuple):
    """The start and end of each form, counted in words."""

    long: Place
    short: Place


def abbreviations(words: Sequence[str]) -> Iterator[Definition]:
    """Each `long form (LF)` and `LF (long form)`. Punctuation marks count as words."""
    for opening in compress(count(), map(_BRACKETS.__contains__, words)):
        following = words[opening + 1 : opening + 1 + _MAX_LONG_WORDS]
        closers = {_BRACKETS[words[opening]], *_STOPS}
        if size := next((i for i, each in enumerate(following) if each in closers), 0):
            inside = opening + 1, opening + 1 + size
            if found := _long_form_first(words, inside) or _short_form_first(words, inside):
                yield found


def _long_form_first(words: Sequence[str], short: Place) -> Definition | None:
    """The long form begins at the nearest word from which the short one can be spelt."""
    short_words, opening = words[slice(*short)], short[0] - 1
    if len(short_words) <= _MAX_SHORT_WORDS and (letters := _letters(short_words)):
        reach = min(2 * len(letters) + 3, opening)
        for start in reversed(range(opening - reach, opening)):
            begins_alike = words[start].lower().startswith(letters[0])
            if begins_alike and _abbreviates(short_words, words[start:opening]):
                return Definition((start, opening), short)
    return None


def _short_form_first(words: Sequence[str], long: Place) -> Definition | None:
    """Most brackets after a word are asides, so this asks more than the usual order does."""
    long_words, opening = words[slice(*long)], long[0] - 1
    starts = [opening - 1]
    if opening >= 3 and words[opening - 2] == "-":
        starts.insert(0, opening - 3)
    for start in starts:
        short_words = words[max(start, 0) : opening]
        letters = _letters(short_words)
        if (
            sum(map(str.isupper, "".join(short_words))) >= 2
            and sum(map(str.isalnum, long_words)) <= len(letters) + 1
            and letters[-1] in long_words[-1].lower()
            and _abbreviates(short_words, long_words)
        ):
            return Definition(long, (start, opening))
    return None


def _abbreviates(short_words: Sequence[str], long_words: Sequence[str]) -> bool:
    short, letters = "".join(short_words), _letters(short_words)
    long = "".join(long_words).lower()
    if not 2 <= len(letters) <= _MAX_SHORT_LETTERS or letters.isdigit():
        return False
    if len(long) <= len(short) or long[0] != letters[0]:
        return False
    if short in _UNITS or not set(short).isdisjoint("=<>%("):
        return False
    if long.count("(") != long.count(")") or long.find(")") < long.find("("):
        return False
    initials = "".join(word[:1] for word in long_words).lower()
    is_common_word = short.lower() in STOP_WORDS and not short.isupper()
    if is_common_word or short.upper() in _ANSWERS or "/" in short:
        # `nitric oxide (NO)` and `ischemia/reperfusion (I/R)`, but not `glucose (g/L)`.
        return short.isupper() and _is_subsequence(letters, initials)
    if short.islower() and (letters.isalpha() or len(letters) > 4):
        # Lower case is usual for an aside, so only initials will do.
        return len(letters) > 2 and _is_subsequence(letters, initials)
    return _is_subsequence(letters, long)


def _letters(words: Sequence[str]) -> str:
    return "".join(filter(str.isalnum, "".join(words).lower()))


def _is_subsequence(letters: str, text: str) -> bool:
    rest = iter(text)
    return all(letter in rest for letter in letters)
