"""Find a corrected sentence in its corpus, and make the annotator's changes there."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import accumulate
from typing import Any

from ..data.formats.records import Record
from ..evaluation.sentences import solid_places, squeezed
from ..files import InputError
from ..pipeline.scoring import MentionKey
from ..spans import Mention


def origin_of(sentence: Record) -> dict[str, Any]:
    """What `review` noted of a sentence: its `corpus`, its `position`, and the labels `given`."""
    origin = sentence.fields.get("origin")
    return origin if isinstance(origin, dict) else {}


class CorpusEditor:
    """Changes records in place. A position counts the corpus's characters other than white space,
    so it holds however the corpus is tokenised or parted into documents."""

    def __init__(self, records: list[Record], rename: Mapping[str, str], types: Collection[str]):
        self.records, self.rename = records, rename
        parts = [squeezed(record.text) for record in records]
        self.starts = list(accumulate(map(len, parts), initial=0))
        self.letters = "".join(parts)
        self._places: dict[int, list[int]] = {}
        new = {old: rename.get(old, old) for old in types}
        sources = Counter(new.values())
        self._old_names = {name: old for old, name in new.items() if sources[name] == 1}

    def find(self, sentence: Record) -> int:
        """Where `review` found the sentence or, if it is not there now, its only occurrence."""
        letters, position = squeezed(sentence.text), origin_of(sentence).get("position")
        if not (isinstance(position, int) and self.letters.startswith(letters, position)):
            position = self.letters.find(letters)
            if position >= 0 and self.letters.find(letters, position + 1) >= 0:
                cause = "is in the corpus more than once, and has no `origin` that says where"
                raise InputError(sentence.where, f"{sentence.text[:50]!r} {cause}")
        if position < 0 or not letters or position + len(letters) > self._end_of_record(position):
            raise InputError(sentence.where, f"{sentence.text[:50]!r} is not in the corpus")
        return position

    def apply(self, position: int, sentence: Record) -> tuple[list[Mention], list[Mention]]:
        """Make the changes to the sentence at `position`; return the mentions removed and added."""
        index = bisect_right(self.starts, position) - 1
        record = self.records[index]
        if index not in self._places:
            self._places[index] = solid_places(record.text)
        places, own = self._places[index], solid_places(sentence.text)
        start = position - self.starts[index]
        present = {
            mention: key
            for mention in record.mentions
            if places[start] < mention.end and mention.start <= places[start + len(own) - 1]
            for key in _keys([mention], places, -start, self.rename)
        }
        wanted, shown = _keys(sentence.mentions, own), _shown(sentence, own, present.values())
        unknown = _keys(sentence.unknown, own)
        # Where the annotator said nothing, as beside a span that was only accepted, labels stay.
        gone = {k for k in shown - wanted if not _meets(k, unknown) or _meets(k, wanted - shown)}
        gone |= _keys(sentence.rejected, own)
        # A label that is in no mention was renamed for `review`, and is told by its place alone.
        renamed = {key[:2] for key in gone - set(present.values())}
        removed = [
            mention
            for mention, key in present.items()
            if key not in wanted and (key in gone or key[:2] in renamed)
        ]
        added = [
            Mention(places[start + a], places[start + b - 1] + 1, self._old_names.get(name, name))
            for a, b, name in sorted(wanted - shown - set(present.values()))
        ]
        if removed or added:
            kept = [mention for mention in record.mentions if mention not in removed]
            record.mentions = sorted([*kept, *added], key=lambda mention: mention[:2])
        return removed, added

    def _end_of_record(self, position: int) -> int:
        return self.starts[bisect_right(self.starts, position)]


def _keys(
    mentions: Iterable[Any], places: list[int], shift: int = 0, rename: Mapping[str, str] = {}
) -> set[MentionKey]:
    keys = (
        (bisect_left(places, start) + shift, bisect_left(places, end) + shift, label)
        for start, end, label, *_ in mentions
    )
    return {(start, end, rename.get(label, label)) for start, end, label in keys if start < end}


def _shown(sentence: Record, places: list[int], present: Iterable[MentionKey]) -> set[MentionKey]:
    """The labels that the annotator started from."""
    if "given" not in origin_of(sentence):
        types = sentence.types
        inside = (key for key in present if key[0] >= 0 and key[1] <= len(places))
        return {key for key in inside if types is None or key[2] in types}
    try:
        return _keys(origin_of(sentence)["given"], places)
    except (TypeError, ValueError):
        raise InputError(sentence.where, "its `origin` is not as review wrote it") from None


def _meets(key: MentionKey, others: Iterable[MentionKey]) -> bool:
    return any(key[0] < other[1] and other[0] < key[1] for other in others)
