"""Read a document as a whole: a name's occurrences share their evidence, and an abbreviation
follows its long form. It works on span probabilities, in time linear in the document."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..spans import Entity
from .abbreviations import Place, abbreviations

# Spans below this are no evidence of anything.
FLOOR = 0.02
# The weight that an occurrence gives to all of its name, and an abbreviation to its long form.
_POOLED, _FOLLOWS = 0.75, 0.5
_LIKELY = 0.5
_MAX_NAME_WORDS = 12
# In shorter words letter case tells names apart: US and us, WAS and was.
_CASELESS_FROM = 5
Name = tuple[str, ...]
Chances = dict[Place, dict[str, float]]


def in_context(spans: Sequence[Entity], words: Sequence[str], taken: Iterable[int]) -> list[Entity]:
    """The probabilities of `spans`, and of other occurrences of their names, given the whole
    document. No span is put on a word in `taken`."""
    chances: Chances = defaultdict(dict)
    for start, end, label, probability in spans:
        chances[start, end][label] = probability
    keys = [word.lower() if len(word) >= _CASELESS_FROM else word for word in words]
    definitions = list(abbreviations(words))
    names = {
        tuple(keys[start:end])
        for start, end, _, probability in spans
        if probability > FLOOR and end - start <= _MAX_NAME_WORDS
    }
    names.update(tuple(keys[slice(*short)]) for _, short in definitions)
    for word in taken:
        keys[word] = ""
    occurrences = _occurrences(names, keys, _enclosures(chances))
    for places in occurrences.values():
        if len(places) > 1:
            _pool(chances, places)
    followed = set()
    for long, short in definitions:
        name = tuple(keys[slice(*short)])
        if name not in followed and all(keys[slice(*long)]):
            followed.add(name)
            meaning = _long_form_chances(chances, long)
            for place in occurrences.get(name, ()):
                chances[place] = _mixed(_retyped(chances[place], meaning), meaning, _FOLLOWS)
    return [Entity(*place, *pair) for place, own in chances.items() for pair in own.items()]


def _long_form_chances(chances: Chances, long: Place) -> dict[str, float]:
    """The chance, for each type, of a mention that ends where the long form does."""
    found: dict[str, float] = defaultdict(float)
    for start in range(max(long[0] - 3, 0), long[1]):
        for label, probability in chances.get((start, long[1]), {}).items():
            found[label] += probability
    scale = max(sum(found.values()), 1.0)
    return {label: probability / scale for label, probability in found.items()}


def _enclosures(chances: Chances) -> dict[int, Place]:
    """The likely entity that each word lies in."""
    likely = (place for place, own in chances.items() if sum(own.values()) > _LIKELY)
    return {word: place for place in likely for word in range(*place)}


def _occurrences(
    names: set[Name], keys: Sequence[str], enclosures: dict[int, Place]
) -> dict[Name, list[Place]]:
    """Where each name stands, except inside a likely entity that is longer."""
    sizes = defaultdict(set)
    for name in names:
        sizes[name[0]].add(len(name))
    found = defaultdict(list)
    for start in [start for start, key in enumerate(keys) if key in sizes]:
        for size in sizes[keys[start]]:
            name, end = tuple(keys[start : start + size]), start + size
            first, stop = enclosures.get(start, (start, end))
            is_in_longer = stop >= end and stop - first > size
            if len(name) == size and name in names and not is_in_longer:
                found[name].append((start, end))
    return found


def _pool(chances: Chances, places: list[Place]) -> None:
    """The cubic mean leans to the surest occurrences, yet one in a hundred does not carry all."""
    cubes: dict[str, float] = defaultdict(float)
    for place in places:
        for label, probability in chances[place].items():
            cubes[label] += probability**3
    pooled = {label: math.cbrt(total / len(places)) for label, total in cubes.items()}
    scale = max(sum(pooled.values()), 1.0)
    pooled = {label: value / scale for label, value in pooled.items()}
    for place in places:
        chances[place] = _mixed(chances[place], pooled, _POOLED)


def _retyped(own: dict[str, float], long: dict[str, float]) -> dict[str, float]:
    """As far as the long form is a mention, an abbreviation that is one has its type."""
    total, doubt = sum(own.values()), 1 - sum(long.values())
    return {label: doubt * own.get(label, 0) + total * long.get(label, 0) for label in own | long}


def _mixed(own: dict[str, float], other: dict[str, float], share: float) -> dict[str, float]:
    return {k: (1 - share) * own.get(k, 0) + share * other.get(k, 0) for k in own | other}
