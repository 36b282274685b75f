"""What a set of corpora declare and contain, and where they are at odds."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from statistics import mean
from typing import Any

from spacy.language import Language
from spacy.matcher import PhraseMatcher
from spacy.tokens import Doc, Span

from ..annotation import annotated_types
from ..files import PathLike
from .corpus import Corpus, ReadOptions, blank, check_keys, read_corpora
from .documents import tokenize
from .formats.records import Record
from .splitting import sentences
from .tokenizer import training_tokenizer

MAX_EXAMPLES = 20
_LENGTH_RATIO = 1.5
_MIN_SHARED_TOKENS = 3
Phrase = tuple[str, ...]


@dataclass
class _Profile:
    """A corpus in the tokens that training would use."""

    corpus: Corpus
    docs: list[Doc] = field(default_factory=list)
    phrases: dict[Phrase, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    lengths: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    unaligned: list[str] = field(default_factory=list)
    sentences: set[str] = field(default_factory=set)
    # Any corpus's mention strings in this one's text, and how often each was left as O.
    occurring: Counter[Phrase] = field(default_factory=Counter)


def inspect(
    corpora: Sequence[PathLike], *, read: ReadOptions | None = None, lang: str = "en"
) -> dict[str, Any]:
    check_keys("--types", read and read.types, corpora)
    nlp = blank(lang)
    loaded = read_corpora(corpora, nlp, read)
    nlp.tokenizer = training_tokenizer(nlp)
    profiles = [_profile(nlp, corpus) for corpus in loaded]
    _find_occurrences(nlp, profiles)
    types = sorted({label for p in profiles for label in (*p.corpus.types, *p.lengths)})
    conflicts = sorted(_conflicts(profiles), key=lambda conflict: -conflict["occurrences"])
    return {
        "types": types,
        "corpora": {profile.corpus.name: _describe(profile) for profile in profiles},
        "similar_types": _similar_types(types),
        "conflict_count": len(conflicts),
        "conflicts": conflicts[:MAX_EXAMPLES],
        "length_differences": dict(_length_differences(profiles, types)),
        "shared_text": [
            {"corpora": [a.corpus.name, b.corpus.name], "sentences": len(shared)}
            for a, b in combinations(profiles, 2)
            if (shared := a.sentences & b.sentences)
        ],
        "overlap": [[_overlap(a, b) for b in profiles] for a in profiles],
    }


def _profile(nlp: Language, corpus: Corpus) -> _Profile:
    profile = _Profile(corpus)
    for reference in corpus.docs:
        doc = tokenize(nlp, Record(reference.text))
        spans = []
        for entity in reference.ents:
            span = doc.char_span(entity.start_char, entity.end_char, entity.label_)
            if span is None:
                around = doc.char_span(entity.start_char, entity.end_char, alignment_mode="expand")
                profile.unaligned.append(f"{entity.text} (in {around})")
            else:
                spans.append(span)
            phrase = _phrase(nlp.make_doc(entity.text) if span is None else span)
            profile.phrases[phrase][entity.label_] += 1
            profile.lengths[entity.label_].append(len(phrase))
        doc.set_ents(spans)
        profile.docs.append(doc)
        parts = (_phrase(sentence) for sentence in sentences(doc))
        profile.sentences.update("".join(p) for p in parts if len(p) >= _MIN_SHARED_TOKENS)
    return profile


def _phrase(tokens: Doc | Span) -> Phrase:
    return tuple(token.lower_ for token in tokens if not token.is_space)


def _find_occurrences(nlp: Language, profiles: list[_Profile]) -> None:
    matcher = PhraseMatcher(nlp.vocab, attr="LOWER")
    phrases = {phrase for profile in profiles for phrase in profile.phrases}
    matcher.add("mention", [Doc(nlp.vocab, words=list(phrase)) for phrase in phrases])
    for profile in profiles:
        for doc in profile.docs:
            for span in matcher(doc, as_spans=True):
                profile.occurring[_phrase(span)] += not any(token.ent_type for token in span)


def _describe(profile: _Profile) -> dict[str, Any]:
    corpus = profile.corpus
    declared = Counter(label for doc in corpus.docs for label in annotated_types(doc) or ())
    return {
        "documents": len(corpus.docs),
        "tokens": sum(map(len, corpus.docs)),
        "declared": dict(declared),
        "mentions": dict(corpus.count_mentions()),
        "unaligned": len(profile.unaligned),
        "unaligned_examples": list(dict.fromkeys(profile.unaligned))[:MAX_EXAMPLES],
        "notes": dict(corpus.notes),
    }


def _similar_types(types: list[str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name in types:
        groups[re.sub(r"[\W_]", "", name.casefold()).removesuffix("s")].append(name)
    return [names for names in groups.values() if len(names) > 1]


def _conflicts(profiles: list[_Profile]) -> Iterator[dict[str, Any]]:
    """Strings whose usual label differs. O counts where a corpus declares the others' type."""
    for phrase in sorted({phrase for profile in profiles for phrase in profile.phrases}):
        given = {label for profile in profiles for label in profile.phrases.get(phrase, ())}
        usual = {}
        for profile in profiles:
            counts = Counter(profile.phrases.get(phrase))
            if not counts and given & profile.corpus.types and profile.occurring[phrase]:
                counts["O"] = profile.occurring[phrase]
            if counts:
                usual[profile.corpus.name] = counts.most_common(1)[0]
        if len({label for label, _ in usual.values()}) > 1:
            yield {
                "text": " ".join(phrase),
                "labels": {name: label for name, (label, _) in usual.items()},
                "occurrences": min(count for _, count in usual.values()),
            }


def _length_differences(profiles: list[_Profile], types: list[str]) -> Iterator[tuple[str, dict]]:
    for label in types:
        means = {p.corpus.name: mean(p.lengths[label]) for p in profiles if label in p.lengths}
        if means and max(means.values()) >= _LENGTH_RATIO * min(means.values()):
            yield label, means


def _overlap(a: _Profile, b: _Profile) -> float:
    """Huang et al., section 5.1.1: |A' ∩ B'| / min(|A'|, |B'|), where A' is A's mention strings
    and those of B that occur in A's text."""
    a_prime = a.phrases.keys() | (b.phrases.keys() & a.occurring.keys())
    b_prime = b.phrases.keys() | (a.phrases.keys() & b.occurring.keys())
    return len(a_prime & b_prime) / max(min(len(a_prime), len(b_prime)), 1)
