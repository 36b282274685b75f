"""Options that the corpora themselves suggest: `--incomplete`, `--rename` and `--subtypes`."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from typing import Any

from spacy.language import Language

from .corpus import Corpus
from .profiles import MAX_EXAMPLES, Profile, profiles_of

# Complete corpora leave some repeats unmarked too, since a name can have other senses.
_COMPLETE_SHARE, _MIN_REPEATED = 0.65, 20
_SAMPLE_TOKENS = 300_000
# Of one type's strings, another corpus marks over half if it has that type and a few in a hundred
# if it has not. A lesser subtype agrees less, since its corpus also marks words such as `promoter`.
_MIN_AGREEMENT, _MIN_SUBTYPE_AGREEMENT = 1 / 3, 0.1
_MIN_STRINGS, _MIN_SUBTYPE_SHARE = 5, 0.03


def marked_share(profile: Profile) -> float | None:
    """Given a mention, the share of its name's other occurrences that are marked too, on average.

    Where mentions go unmarked at random, this estimates the share that is marked.
    """
    repeated = [
        (count, (count - 1) / others)
        for name, count in profile.marked.items()
        if (others := count - 1 + profile.unmarked[name])
    ]
    total = sum(count for count, _ in repeated)
    if total < _MIN_REPEATED:
        return None
    return sum(count * share for count, share in repeated) / total


def incompleteness(profile: Profile) -> dict[str, Any] | None:
    """The evidence that a corpus marks only some of its mentions, unless that is declared."""
    share = marked_share(profile)
    looks_so = share is not None and share < _COMPLETE_SHARE
    if not looks_so or profile.is_declared_incomplete:
        return None
    names = sorted(profile.unmarked, key=lambda n: -min(profile.marked[n], profile.unmarked[n]))
    option = shlex.join(["--incomplete", profile.corpus.name])
    return {"share": share, "examples": names[:MAX_EXAMPLES], "option": option}


def sampled_profile(corpus: Corpus, nlp: Language) -> Profile:
    step = sum(corpus.lengths()) // _SAMPLE_TOKENS + 1
    (profile,) = profiles_of([replace(corpus, docs=corpus.docs[::step])], nlp)
    return profile


def similar_types(types: list[str]) -> list[list[str]]:
    """Groups of names that differ only in their spelling."""
    groups = defaultdict(list)
    for name in types:
        groups[re.sub(r"[\W_]", "", name.casefold()).removesuffix("s")].append(name)
    return [names for names in groups.values() if len(names) > 1]


def related_types(profiles: list[Profile], known: list[list[str]]) -> list[dict[str, Any]]:
    """Types of one corpus whose strings another mostly marks with one or several other types."""
    found = [each for pair in permutations(profiles, 2) for each in _related(*pair)]
    kept, seen = [], [set(names) for names in known]
    for relation in sorted(found, key=lambda r: (-len(r["others"]), -r["strings"])):
        names = {relation["type"], *relation["others"]}
        if not any(names <= other for other in seen):
            kept.append(relation)
            seen.append(names)
    return kept


def _related(first: Profile, second: Profile) -> Iterator[dict[str, Any]]:
    forth, back = _treatment(first, second), _treatment(second, first)
    for label in sorted(first.corpus.types - second.corpus.types):
        votes = forth[label]
        marked = votes.total() - votes["O"]
        returned = {other: back[other][label] / max(back[other].total(), 1) for other in votes}
        others = [
            other
            for other, count in votes.most_common()
            if other in second.corpus.types - first.corpus.types
            and count >= _MIN_SUBTYPE_SHARE * marked
            and returned[other] >= _MIN_SUBTYPE_AGREEMENT
        ]
        strings = sum(votes[other] for other in others)
        agreement = min(strings / votes.total(), returned[others[0]]) if others else 0
        if strings >= _MIN_STRINGS and agreement >= _MIN_AGREEMENT:
            options = [[word for other in others for word in ("--rename", f"{other}={label}")]]
            if len(others) > 1:
                options.insert(0, ["--subtypes", f"{label}={','.join(others)}"])
            yield {
                "corpora": [first.corpus.name, second.corpus.name],
                "type": label,
                "others": others,
                "strings": strings,
                "options": list(map(shlex.join, options)),
            }


def _treatment(first: Profile, second: Profile) -> dict[str, Counter[str]]:
    """For each of `first`'s types, how many of its strings get each label, or O, in `second`."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for phrase, labels in first.phrases.items():
        if theirs := Counter(second.phrases.get(phrase)) + Counter(O=second.occurring[phrase]):
            votes[labels.most_common(1)[0][0]][theirs.most_common(1)[0][0]] += 1
    return votes
