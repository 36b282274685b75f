"""`rule_ner`: name lists and patterns, kept beside a model so that what they match is found."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import regex
import srsly
from spacy.language import Language
from spacy.matcher import PhraseMatcher
from spacy.strings import get_string_id  # type: ignore[attr-defined]
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc, Span
from spacy.util import registry

from ..annotation import blocked_tokens, forget_confidence, is_predicted
from ..spans import Mention, longest, overlapping
from .abbreviations import Place, abbreviations
from .chooser import Threshold, check_threshold
from .name_index import Concept
from .patterns import TokenPatterns, find_all
from .subtypes import SUBTYPES, Subtypes
from .tokenizer import has_segmenter, keep_linear, word_pattern

# A shorter name matches only as it is written or with a capital first: `US` is not `us`.
_CASELESS_FROM = 5
# What stands for the type of a name that has none.
UNTYPED = "?"


class Matchers(NamedTuple):
    exact_names: PhraseMatcher
    caseless_names: PhraseMatcher
    phrases: PhraseMatcher
    tokens: TokenPatterns
    expressions: list[tuple[str, regex.Pattern]]


class RuleNER:
    # Defaults on the class, since pickles from earlier releases lack these.
    abbreviations = False
    active_labels: list[str] | None = None
    competing: frozenset[str] | None = None
    threshold: Threshold = None
    concepts: Sequence[Concept] = ()

    def __init__(self, nlp: Language, name: str = "rule_ner", abbreviations: bool = False):
        self.name, self.vocab, self.abbreviations = name, nlp.vocab, abbreviations
        self.segmenter = nlp.tokenizer if has_segmenter(nlp) else None
        # Token patterns are written for spaCy's usual tokens, whichever the pipeline has.
        self.usual: Tokenizer = self.segmenter or keep_linear(
            registry.tokenizers.get("spacy.Tokenizer.v1")()(nlp)
        )
        self.names: dict[str, list[str]] = {}
        self.patterns: list[dict[str, Any]] = []

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted({*self.names, *(each["label"] for each in self.patterns)} - {UNTYPED}))

    def add(self, names: Mapping[str, Iterable[str]], patterns: Iterable[dict[str, Any]]) -> Self:
        """Add names by type, and `entity_ruler` patterns or ones with a `regex` over the text."""
        # Nothing is changed in place, since copies from `with_settings` share it.
        self.names = dict(self.names)
        for label, own in names.items():
            self.names[label] = list(dict.fromkeys([*self.names.get(label, ()), *own]))
        unique = {json.dumps(each, sort_keys=True): each for each in [*self.patterns, *patterns]}
        self.patterns = list(unique.values())
        vars(self).pop("_matchers", None)
        return self

    def add_concepts(self, concepts: Sequence[Concept]) -> Self:
        """Add the entries of a list. Those that have ids are kept in `concepts`."""
        names = defaultdict(list)
        for concept in concepts:
            names[concept.label or UNTYPED] += concept.names
        self.concepts = [*self.concepts, *(concept for concept in concepts if concept.ids)]
        return self.add(names, ())

    def keep(self, types: Collection[str]) -> Self:
        """Delete the names and patterns of every other type. Names with no type stay."""
        names = {label: own for label, own in self.names.items() if label in {*types, UNTYPED}}
        patterns = [each for each in self.patterns if each["label"] in types]
        if self.active_labels is not None:
            self.active_labels = [label for label in self.active_labels if label in types]
        self.names, self.patterns = {}, []
        return self.add(names, patterns)

    def with_settings(
        self,
        threshold: Threshold = None,
        active_labels: Iterable[str] | None = None,
        context: bool | None = None,
    ) -> Self:
        """A copy with the settings that are not None changed. A match counts as certain, so only a
        threshold of 1 drops it, and `context` has nothing to revise."""
        check_threshold(threshold)
        other = copy(self)
        if threshold is not None:
            other.threshold = threshold
        if active_labels is not None:
            other.active_labels = list(active_labels)
        return other

    def __call__(self, doc: Doc) -> Doc:
        """Add the matches to `doc.ents`. Upstream entities and blocked tokens stay as they are."""
        subtypes = Subtypes(doc.user_data.get(SUBTYPES))
        entities = [(entity.start, entity.end, entity) for entity in doc.ents]
        blocked = blocked_tokens(doc)
        mentions, by_pattern = self._find(doc)
        added, beaten = [], []
        for start, end, own_label, *_ in mentions:
            label = self._given_as(own_label, subtypes)
            span = doc.char_span(start, end, label) if label else None
            if span and blocked.isdisjoint(range(span.start, span.end)):
                rivals = [entity for *_, entity in overlapping(entities, (span.start, span.end))]
                is_pattern = (start, end) in by_pattern
                if all(_overrules(span, is_pattern, rival, subtypes) for rival in rivals):
                    added.append(span)
                    beaten += rivals
        for span in added:
            forget_confidence(span)
        if added:
            doc.set_ents([], outside=list(set(beaten)), default="unmodified")
            unset = "unmodified" if doc.has_annotation("ENT_IOB") else "outside"
            doc.set_ents(added, default=unset)
        return doc

    def matches(self, doc: Doc) -> list[Mention]:
        """The longest matches that do not overlap, in the order of the text. They need not begin
        and end at `doc`'s tokens. Words of no one type are `UNTYPED`."""
        return self._find(doc)[0]

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        settings = {"active_labels": self.active_labels, "threshold": self.threshold}
        return srsly.json_dumps(
            {"names": self.names, "patterns": self.patterns} | settings
        ).encode()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        saved = srsly.json_loads(data)
        self.active_labels, self.threshold = saved.get("active_labels"), saved.get("threshold")
        self.names, self.patterns = {}, []
        return self.add(saved["names"], saved["patterns"])

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).write_bytes(self.to_bytes())

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self.from_bytes(Path(path).read_bytes())

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_matchers"}

    def _given_as(self, label: str, subtypes: Subtypes) -> str | None:
        """The type that a match is given as, or None if the settings drop it."""
        threshold = self.threshold
        if isinstance(threshold, Mapping):
            threshold = threshold.get(subtypes.among(label, threshold) or "")
        if label == UNTYPED or threshold == 1 or not subtypes.among(label, self.competing):
            return None
        return subtypes.among(label, self.active_labels)

    def _find(self, doc: Doc) -> tuple[list[Mention], Collection[Place]]:
        """The matches, and the places that a pattern claims."""
        text, matchers = doc.text, self._matchers
        if self.segmenter:
            places = [(token.idx, token.idx + len(token)) for token in doc if not token.is_space]
        else:
            places = [match.span() for match in word_pattern().finditer(text)]
        texts = [text[start:end] for start, end in places]
        words = Doc(self.vocab, texts)

        def found_by(matcher: PhraseMatcher) -> Iterator[Mention]:
            for key, start, end in matcher(words):
                yield Mention(places[start][0], places[end - 1][1], self.vocab.strings[key])

        by_name = _claims([*found_by(matchers.exact_names), *found_by(matchers.caseless_names)])
        by_pattern = _claims([*found_by(matchers.phrases), *self._pattern_matches(text)])
        mentions = longest(
            Mention(*place, labels.pop() if len(labels) == 1 else UNTYPED)
            for place, labels in (by_name | by_pattern).items()
        )
        if self.abbreviations:
            mentions = _with_abbreviations(mentions, texts, places)
        return mentions, by_pattern.keys()

    def _pattern_matches(self, text: str) -> Iterator[Mention]:
        if self._matchers.tokens.patterns:
            tokens = [token for token in self.usual(text) if not token.is_space]
            spaces = [bool(token.whitespace_) for token in tokens]
            words = Doc(self.vocab, [token.text for token in tokens], spaces)
            for word, token in zip(words, tokens):
                word.norm_ = token.norm_
            for start, end, label in self._matchers.tokens(words):
                last = tokens[end - 1]
                yield Mention(tokens[start].idx, last.idx + len(last), label)
        for label, expression in self._matchers.expressions:
            for hit in find_all(expression, text):
                if size := len(hit[0].strip()):
                    start = hit.end() - len(hit[0].lstrip())
                    yield Mention(start, start + size, label)

    @cached_property
    def _matchers(self) -> Matchers:
        exact, caseless = PhraseMatcher(self.vocab), PhraseMatcher(self.vocab, "LOWER")
        for label, names in self.names.items():
            cased = {name for name in names if len(name) < _CASELESS_FROM or name.isupper()}
            capitalised = {name[:1].upper() + name[1:] for name in cased}
            exact.add(label, self._keys(cased | capitalised))
            caseless.add(label, self._keys(name.lower() for name in set(names) - cased))
        phrases, tokens, expressions = PhraseMatcher(self.vocab), TokenPatterns(self.vocab), []
        for each in self.patterns:
            if "regex" in each:
                expressions.append((each["label"], regex.compile(each["regex"])))
            elif isinstance(each["pattern"], str):
                phrases.add(each["label"], self._keys([each["pattern"]]))
            else:
                tokens.add(each["label"], each["pattern"])
        return Matchers(exact, caseless, phrases, tokens, expressions)

    def _keys(self, names: Iterable[str]) -> list[Any]:
        """Names as the matchers' string ids. Docs would add every word of a list to the vocab."""
        return [list(map(get_string_id, self._words(name))) for name in names]

    def _words(self, name: str) -> Sequence[str]:
        if self.segmenter:
            return [token.text for token in self.segmenter(name) if not token.is_space]
        return word_pattern().findall(name)


def _claims(mentions: Iterable[Mention]) -> dict[Place, set[str]]:
    """The types that claim each place."""
    claims: dict[Place, set[str]] = defaultdict(set)
    for mention in mentions:
        claims[mention.start, mention.end] |= {mention.label} - {UNTYPED}
    return claims


def _overrules(match: Span, is_pattern: bool, rival: Span, subtypes: Subtypes) -> bool:
    """A pattern overrules our model where they differ. A name does so only where it is longer."""
    same_place = (rival.start, rival.end) == (match.start, match.end)
    agrees = same_place and match.label_ in subtypes.lineage(rival.label_)
    return is_predicted(rival) and not agrees and (is_pattern or len(match) > len(rival))


def _with_abbreviations(
    mentions: list[Mention], words: list[str], places: list[Place]
) -> list[Mention]:
    """Lists seldom hold abbreviations. One that the text defines is what its long form is."""
    meanings: dict[tuple[str, ...], str] = {}
    for long, short in abbreviations(words):
        covers = [overlapping(mentions, place) for place in places[slice(*long)]]
        if covers[-1]:
            is_whole = all(cover and cover[0].label != UNTYPED for cover in covers)
            label = covers[-1][0].label if is_whole else UNTYPED
            meanings.setdefault(tuple(words[slice(*short)]), label)
    typed = [mention for mention in mentions if mention.label != UNTYPED]
    found = [
        Mention(places[start][0], places[start + size - 1][1], meanings[name])
        for size in set(map(len, meanings))
        for start in range(len(words) - size + 1)
        if (name := tuple(words[start : start + size])) in meanings
    ]
    return longest([*(each for each in found if not overlapping(typed, each)), *mentions])


@Language.factory(
    "rule_ner",
    default_config={"abbreviations": False},
    assigns=["doc.ents", "token.ent_iob", "token.ent_type"],
)
def make_rule_ner(nlp: Language, name: str, abbreviations: bool = False) -> RuleNER:
    """With `abbreviations`, one that the text defines gets the type of its long form."""
    return RuleNER(nlp, name, abbreviations)
