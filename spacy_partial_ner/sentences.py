"""Where sentences start. It is told from the text alone, so all tokenisations agree on it.

A cut inside a name loses the name, and a missed cut costs little. So in doubt there is none.
"""

import re

# A stop with its closing quotes and white space, or a blank line. A single line break is only
# white space, since text may be wrapped anywhere.
# Both begin with one set of characters, which `re` finds far sooner than either of two patterns.
_STOPS, _CLOSERS = ".!?。！？।۔؟", "\"')\\]”’»」』）"
_BREAK = re.compile(rf"[{_STOPS}\n](?:(?<!\n)[{_STOPS}]*[{_CLOSERS}]*|(?<=\n)[^\S\n]*\n)\s*")
_FIRST_LETTER = re.compile(r"""["'(\[“‘«¿¡]?([^\W\d_])""")
_LAST_WORD = re.compile(r"\b([^\W\d_]+) ?\Z")
_LONGEST_ABBREVIATION = 8
_ABBREVIATIONS = re.compile("al|cf|vs|etc|approx|mrs?|dr|st|mt|corp|bros|prof|capt|sept", re.I)


def sentence_starts(text: str) -> list[int]:
    """The offset of each sentence but the first."""
    first, stop = len(text) - len(text.lstrip()), len(text.rstrip())
    breaks = (found for found in _BREAK.finditer(text, first) if found.end() < stop)
    return [found.end() for found in breaks if _ends_sentence(text, found)]


def _ends_sentence(text: str, found: re.Match) -> bool:
    mark = found[0]
    # Scripts with stops of their own have no capitals, and may put no space after a stop.
    if mark[0] not in ".!?" or mark.count("\n") > 1:
        return True
    letter = _FIRST_LETTER.match(text, found.end())
    if not mark[-1].isspace() or not letter or letter[1].islower():
        return False
    word = _LAST_WORD.search(text, max(found.start() - _LONGEST_ABBREVIATION, 0), found.start())
    return not (mark.rstrip() == "." and word and _is_abbreviation(word[1]))


def _is_abbreviation(word: str) -> bool:
    """Whether a name may run on after the word's full stop, as it does after `St.` or `J.`."""
    is_short = len(word) == 1 or (len(word) <= 3 and word.istitle())
    return is_short or bool(_ABBREVIATIONS.fullmatch(word))
