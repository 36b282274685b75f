"""`rule_ner`: name lists and patterns, kept beside a model so that what they match is found."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import srsly
from spacy.language import Language
from spacy.matcher import Matcher, PhraseMatcher
from spacy.strings import get_string_id  # type: ignore[attr-defined]
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc, Span, Token
from spacy.util import registry

from ..spans import Entity
from .subtypes import SUBTYPES, Subtypes
from .tokenizer import has_segmenter, keep_linear, word_pattern
from .windows import Words

# A shorter name matches only as it is written or with a capital first: `US` is not `us`.
_CASELESS_FROM = 5
# What stands for the type of a name that has none.
UNTYPED = "?"


class Match(NamedTuple):
    """A stretch of characters."""

    start: int
    end: int
    label: str
    is_pattern: bool


class RuleNER:
    active_labels: list[str] | None = None

    def __init__(self, nlp: Language, name: str = "rule_ner"):
        self.name, self.vocab = name, nlp.vocab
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
        for label, own in names.items():
            self.names[label] = list(dict.fromkeys([*self.names.get(label, ()), *own]))
        self.patterns = [*self.patterns, *(each for each in patterns if each not in self.patterns)]
        vars(self).pop("_matchers", None)
        return self

    def with_settings(self, active_labels: Iterable[str] | None = None, **others: Any) -> Self:
        other = copy(self)
        other.active_labels = self.active_labels if active_labels is None else list(active_labels)
        return other

    def __call__(self, doc: Doc) -> Doc:
        """A pattern overrules the model. A name does so only where it is longer."""
        subtypes, entities = Subtypes(doc.user_data.get(SUBTYPES)), list(doc.ents)
        owners = {token: entity for entity in entities for token in range(entity.start, entity.end)}
        added: list[Span] = []
        beaten: set[int] = set()
        for start, end, label, is_pattern in self.matches(doc):
            label = subtypes.among(label, self.active_labels) or UNTYPED
            span = doc.char_span(start, end, label)
            if label != UNTYPED and span and not any(map(_is_blocked, span)):
                rivals = [owners[token] for token in range(span.start, span.end) if token in owners]
                agrees = any(
                    (rival.start, rival.end) == (span.start, span.end)
                    and label in subtypes.lineage(rival.label_)
                    for rival in rivals
                )
                if not agrees and (is_pattern or all(len(rival) < len(span) for rival in rivals)):
                    added.append(span)
                    if rivals and Span.has_extension("confidence"):
                        span._.confidence = None
                    beaten.update(rival.start for rival in rivals)
        if added:
            blocked = [doc[t.i : t.i + 1] for t in doc if _is_blocked(t)]
            doc.set_ents([*(e for e in entities if e.start not in beaten), *added], blocked=blocked)
        return doc

    def matches(self, doc: Doc) -> list[Match]:
        """The longest matches that do not overlap. Words that two types claim are `UNTYPED`."""
        claims = defaultdict(set)
        for match in self._all_matches(doc):
            claims[match[:2]].add(match)
        taken, kept = bytearray(len(doc.text)), []
        for start, end in sorted(claims, key=lambda place: (place[0] - place[1], place)):
            if taken.find(1, start, end) < 0:
                taken[start:end] = b"\1" * (end - start)
                is_pattern = any(match.is_pattern for match in claims[start, end])
                labels = {m.label for m in claims[start, end] if m.is_pattern == is_pattern} - {
                    UNTYPED
                }
                kept.append(
                    Match(start, end, min(labels) if len(labels) == 1 else UNTYPED, is_pattern)
                )
        return sorted(kept)

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return srsly.json_dumps({"names": self.names, "patterns": self.patterns}).encode()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        self.names, self.patterns = {}, []
        return self.add(**srsly.json_loads(data))

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).write_bytes(self.to_bytes())

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self.from_bytes(Path(path).read_bytes())

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_matchers"}

    def _all_matches(self, doc: Doc) -> Iterator[Match]:
        text, (phrases, tokens, expressions) = doc.text, self._matchers
        if self.segmenter:
            places = [(token.idx, token.idx + len(token)) for token in doc if not token.is_space]
        else:
            places = [match.span() for match in word_pattern().finditer(text)]
        words, strings = (
            Doc(self.vocab, [text[slice(*place)] for place in places]),
            self.vocab.strings,
        )
        for matcher, is_pattern in phrases:
            for key, start, end in matcher(words):
                yield Match(places[start][0], places[end - 1][1], strings[key], is_pattern)
        if len(tokens):
            usual = Words(self.usual(text))
            found = [
                Entity(a, b, strings[key], 1) for key, a, b in tokens(usual.as_doc(0, usual.length))
            ]
            for span in (Span(usual.doc, *entity[:3]) for entity in usual.in_doc(found)):
                yield Match(span.start_char, span.end_char, span.label_, True)
        for label, expression in expressions:
            for hit in expression.finditer(text):
                if size := len(hit[0].strip()):
                    start = hit.end() - len(hit[0].lstrip())
                    yield Match(start, start + size, label, True)

    @cached_property
    def _matchers(self) -> tuple[list[tuple[PhraseMatcher, bool]], Matcher, list]:
        exact, caseless, stated = (
            PhraseMatcher(self.vocab, attr) for attr in ("ORTH", "LOWER", "ORTH")
        )
        for label, names in self.names.items():
            short = [name for name in names if len(name) < _CASELESS_FROM or name.isupper()]
            exact.add(label, self._keys({*short, *(name[:1].upper() + name[1:] for name in short)}))
            caseless.add(label, self._keys(name.lower() for name in set(names).difference(short)))
        tokens, expressions = Matcher(self.vocab), []
        for each in self.patterns:
            if "regex" in each:
                expressions.append((each["label"], re.compile(each["regex"])))
            elif isinstance(each["pattern"], str):
                stated.add(each["label"], self._keys([each["pattern"]]))
            else:
                tokens.add(each["label"], [each["pattern"]])
        return [(exact, False), (caseless, False), (stated, True)], tokens, expressions

    def _keys(self, names: Iterable[str]) -> list[Any]:
        """Names as the matchers' string ids. Docs would add every word of a list to the vocab."""
        return [list(map(get_string_id, self._words(name))) for name in names]

    def _words(self, name: str) -> Sequence[str]:
        if self.segmenter:
            return [token.text for token in self.segmenter(name) if not token.is_space]
        return word_pattern().findall(name)


def _is_blocked(token: Token) -> bool:
    return token.ent_iob_ == "B" and not token.ent_type


@Language.factory("rule_ner", assigns=["doc.ents", "token.ent_iob", "token.ent_type"])
def make_rule_ner(nlp: Language, name: str) -> RuleNER:
    return RuleNER(nlp, name)
