"""Have rules and teachers label a run's text, which makes further corpora of it."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from spacy.tokens import Doc

from ..data.corpora import read_corpora, records_in
from ..data.corpus import Corpus
from ..data.documents import tokenize
from ..data.formats.records import Record
from ..data.options import ReadOptions
from ..pipeline.rules import UNTYPED
from ..sources.protocol import Opinion, Settings, Source
from ..sources.rule_source import RuleSource
from ..sources.teacher import Teacher
from .output import CACHE
from .plan import Plan
from .split import Split
from .taught_text import TaughtText

logger = logging.getLogger("spacy_partial_ner")
RULES, TAUGHT = "rules", "taught"
_NAMES_SHOWN = 8


class Rules:
    """All of a run's names and patterns, renamed and filtered. The trained pipeline keeps them."""

    def __init__(self, plan: Plan, read: ReadOptions):
        self.plan, self.share = plan, read.incomplete.get(RULES)
        self.source = RuleSource(plan.lang)
        # The types as the files name them.
        self.own_types: set[str] = set()
        options = plan.options
        if options.has_rules:
            given = RuleSource(plan.lang).read(
                options.name_lists(), options.patterns, Settings(read)
            )
            types = read.types.get(RULES) if isinstance(read.types, Mapping) else read.types
            self.add(Teacher(given, read.rename, types), given)

    def __bool__(self) -> bool:
        return bool(self.own_types)

    def add(self, teacher: Teacher, source: RuleSource) -> None:
        self.own_types |= source.types
        # A name of a type that is dropped is just a word, but one of no type stays unknown.
        source.add_to(
            self.source.rules, lambda own: own if own == UNTYPED else teacher.label_of(own)
        )
        if teacher.share != 1:
            self.share = teacher.share

    def label(self, split: Split, with_dev: bool) -> None:
        """Add what they match in the split's text to its corpora, as an incomplete one."""
        if not self:
            return
        if not split.text:
            raise ValueError("`names` and `patterns` label raw text: give some as `text`")
        opinions = self.source(split.text)
        types = self._matched_types(split.text, opinions)
        split.training.append(self._corpus(split.text, opinions, types))
        if with_dev and split.unseen:
            split.dev.append(self._corpus(split.unseen, self.source(split.unseen), types))

    def _corpus(
        self, texts: Sequence[Record], opinions: Sequence[Opinion], types: frozenset[str]
    ) -> Corpus:
        records = [
            replace(
                record,
                mentions=[m._replace(confidence=None) for m in said.mentions if m.label in types],
                unknown=said.unknown,
                types=types,
                shares=dict.fromkeys(types, self.share),
                is_annotated=True,
            )
            for record, said in zip(texts, opinions)
        ]
        return read_corpora({RULES: records}, self.plan.reader)[0]

    def _matched_types(
        self, texts: Sequence[Record], opinions: Sequence[Opinion]
    ) -> frozenset[str]:
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for record, opinion in zip(texts, opinions):
            for start, end, label, *_ in (*opinion.mentions, *opinion.unknown):
                found[label][" ".join(record.text[start:end].split())] += 1
        for label in sorted(self.source.types | found.keys()):
            names = ", ".join(
                f"{name} ({n:,})" for name, n in found[label].most_common(_NAMES_SHOWN)
            )
            title = label or "Names of no one type, left unknown"
            logger.info(
                f"{title}: {found[label].total():,} matches in the text{names and ': '}{names}"
            )
        if not (types := frozenset(label for label in self.source.types if found[label])):
            raise ValueError(
                "No name or pattern matches the text, so there is nothing to learn from"
            )
        return types


def taught_corpus(
    plan: Plan,
    records: Sequence[Record],
    opinions: Sequence[Sequence[Opinion]],
    is_dev: bool,
    odds: float = 1.0,
) -> Corpus:
    """What teachers say of unlabelled text. A text of which none has an opinion is left out."""
    notes = Counter({"texts that no teacher labelled, skipped": opinions.count([])})
    texts = [
        TaughtText(tokenize(plan.reader, record, plan.keeps_tokens), given, notes, odds=odds)
        for record, given in zip(records, opinions)
        if given
    ]
    return _as_corpus(TAUGHT, texts, notes, is_dev)


def teach_old_types(plan: Plan, split: Split, old: Teacher, source: Source, output: Path) -> None:
    """Have a model that goes on training label all of the split's text with its old types."""

    def opinions_of(records: Sequence[Record]) -> list[list[Opinion]]:
        return [
            [opinion] if opinion else [] for opinion in old.ask(source, records, output / CACHE)
        ]

    def filled_in(corpus: Corpus, is_dev: bool) -> Corpus:
        records, notes = list(records_in(corpus)), Counter[str]()
        texts = [
            TaughtText(tokenize(plan.reader, record, plan.keeps_tokens), given, notes, record)
            for record, given in zip(records, opinions_of(records))
        ]
        return _as_corpus(corpus.name, texts, notes, is_dev)

    for corpora, records in ((split.training, split.text), (split.dev, split.unseen)):
        is_dev = corpora is split.dev
        corpora[:] = [filled_in(corpus, is_dev) for corpus in corpora]
        if records:
            corpora.append(taught_corpus(plan, records, opinions_of(records), is_dev))


def _as_corpus(name: str, texts: Iterable[TaughtText], notes: Counter[str], is_dev: bool) -> Corpus:
    """Dev data stays in whole documents, on which a model that reads them as a whole is scored."""
    docs, types = list[Doc](), set[str]()
    for text in texts:
        docs += [text.whole(name)] if is_dev else text.sentences(name)
        types.update(text.shares)
    for note, count in sorted((+notes).items()):
        logger.info(f"{name}: {count:,} {note}")
    return Corpus(name, docs, frozenset(types))
