"""Name lists and patterns label raw text, as a corpus that marks only some of its mentions."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc, Span

from ..annotation import declare
from ..data.corpora import Corpus, ReadOptions
from ..data.documents import tokenize
from ..data.formats.records import Record
from ..data.names import read_names, read_patterns
from ..pipeline.context import abbreviations
from ..pipeline.rules import UNTYPED, RuleNER
from ..pipeline.windows import Words
from ..spans import Entity, likeliest
from .options import TrainOptions

logger = logging.getLogger("spacy_partial_ner")
RULES = "rules"
_NAMES_SHOWN = 8


@dataclass
class RuledCorpus(Corpus):
    """A corpus with the rules that labelled it, which the trained pipeline keeps."""

    rules: RuleNER | None = None


def labelled_by_rules(
    records: Sequence[Record], nlp: Language, options: TrainOptions, read: ReadOptions | None = None
) -> list[Corpus]:
    """The corpus that the options' names and patterns make of some text; none if there are none."""
    if not (options.names or options.patterns):
        return []
    if not records:
        raise ValueError("--names and --patterns label raw text: give some as --text")
    read = read or ReadOptions()
    rules = _read_rules(nlp, options, read)
    if not rules.labels:
        raise ValueError("No name has a type: write --names TYPE=FILE, or give a table of both")
    found: dict[str, Counter[str]] = defaultdict(Counter)
    share = read.incomplete.get(RULES)
    docs = [_labelled(tokenize(nlp, record, False), rules, found) for record in records]
    for label in (*rules.labels, *found.keys() & {UNTYPED}):
        names = ", ".join(f"{name} ({n:,})" for name, n in found[label].most_common(_NAMES_SHOWN))
        title = "Names of no one type, left unknown" if label == UNTYPED else label
        say = logger.info if names else logger.warning
        say(f"{title}: {found[label].total():,} matches in the text{names and ': '}{names}")
    if not any(found[label] for label in rules.labels):
        raise ValueError("No name or pattern matches the text, so there is nothing to learn from")
    types = frozenset(label for label in rules.labels if found[label])
    docs = [declare(doc, types, RULES, share=share) for doc in docs]
    return [RuledCorpus(RULES, docs, types, rules=rules)]


def keep_rules(nlp: Language, corpora: Sequence[Corpus]) -> bool:
    """Put the rules that labelled any of `corpora` after the model. False if there are none."""
    found = [rules for corpus in corpora if (rules := getattr(corpus, "rules", None))]
    for rules in found:
        own = nlp.get_pipe("rule_ner") if nlp.has_pipe("rule_ner") else nlp.add_pipe("rule_ner")
        own.add({k: v for k, v in rules.names.items() if k != UNTYPED}, rules.patterns)  # type: ignore[attr-defined]
    return bool(found)


def _read_rules(nlp: Language, options: TrainOptions, read: ReadOptions) -> RuleNER:
    rules = RuleNER(nlp)
    for label, path in options.name_lists():
        for own, names in read_names(Path(path), label, read.encoding).items():
            rules.add({read.rename.get(own, own) or UNTYPED: names}, ())
    for path in options.patterns:
        patterns = read_patterns(Path(path), read.encoding)
        rules.add({}, [p | {"label": read.rename.get(p["label"], p["label"])} for p in patterns])
    return rules


def _labelled(doc: Doc, rules: RuleNER, found: dict[str, Counter[str]]) -> Doc:
    mentions: list[Span] = []
    unknown: set[int] = set()
    for start, end, label, _ in rules.matches(doc):
        span = doc.char_span(start, end, label, alignment_mode="expand")
        if span:
            found[label][" ".join(span.text.split())] += 1
            if label != UNTYPED and (span.start_char, span.end_char) == (start, end):
                mentions.append(span)
            else:
                unknown.update(range(span.start, span.end))
    doc.set_ents(mentions, missing=[doc[token : token + 1] for token in sorted(unknown)])
    _mark_abbreviations(doc)
    return doc


def _mark_abbreviations(doc: Doc) -> None:
    """Lists seldom hold abbreviations. One that the text defines is what its long form is."""
    words = Words(doc)
    meanings: dict[tuple[str, ...], str] = {}
    for long, short in abbreviations(words.texts):
        ((start, end, *_),) = words.in_doc([Entity(*long, "", 1.0)])
        if doc[end - 1].ent_iob_ != "O":
            is_whole = all(token.ent_type for token in doc[start:end])
            meanings.setdefault(
                tuple(words.texts[slice(*short)]), doc[end - 1].ent_type_ * is_whole
            )
    found = [
        Entity(start, start + size, meanings[name], size)
        for size in set(map(len, meanings))
        for start in range(words.length - size + 1)
        if (name := tuple(words.texts[start : start + size])) in meanings
    ]
    spans = [Span(doc, *entity[:3]) for entity in words.in_doc(likeliest(found))]
    free = [span for span in spans if not any(token.ent_type for token in span)]
    typed, untyped = ([span for span in free if bool(span.label) == side] for side in (True, False))
    doc.set_ents(typed, missing=untyped, default="unmodified")
