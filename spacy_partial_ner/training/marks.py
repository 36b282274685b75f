"""How good each source is alone: measured on gold, or estimated from the sources' agreement."""

from collections.abc import Sequence
from typing import Any

from ..data.consensus import Tallies, scores_of, tallies
from ..sources.protocol import Opinion
from ..spans import Mention, overlapping
from .lessons import Lesson

# By name: "p", "r", "f" and "mentions", the same "per_type", and whether it "is_estimated".
Marks = dict[str, dict[str, Any]]


def measured(exam: Sequence[Lesson]) -> Marks:
    """Each source on the gold records that it answered, if it knows any of their types."""
    answers, truths = [], []
    for record, opinions in exam:
        types = record.types or frozenset()
        answers.append(
            {
                name: [m for m in o.mentions if m.label in types and _is_known(m, record.unknown)]
                for name, o in opinions.items()
                if o.types & types
            }
        )
        truths.append([mention._replace(confidence=None) for mention in record.mentions])
    return _marks(tallies(answers, truths), is_estimated=False)


def estimated(lessons: Sequence[Lesson], together: Sequence[Opinion]) -> Marks:
    """Each source that shares a type with another, against what they all say together."""
    known = {(name, label) for _, own in lessons for name, o in own.items() for label in o.types}
    shared = {(name, label) for name, label in known if sum(k == label for _, k in known) > 1}
    answers = [{name: o.mentions for name, o in opinions.items()} for _, opinions in lessons]
    found = tallies(answers, [opinion.posterior for opinion in together])
    kept = {name: {k: n for k, n in found[name].items() if (name, k) in shared} for name in found}
    return _marks({name: own for name, own in kept.items() if own}, is_estimated=True)


def _is_known(mention: Mention, unknown: Sequence[Mention]) -> bool:
    return not overlapping(unknown, mention)


def _marks(found: Tallies, is_estimated: bool) -> Marks:
    def mark(counts: Sequence[Any]) -> dict[str, Any]:
        return scores_of(counts) | {"mentions": round(sum(each[2] for each in counts))}

    return {
        name: mark(list(own.values()))
        | {"per_type": {k: mark([own[k]]) for k in sorted(own)}, "is_estimated": is_estimated}
        for name, own in found.items()
    }
