"""Measure teachers on gold, and weigh what they say of other text by how they err."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from spacy.tokens import Doc

from ..annotation import declare
from ..crf import tags
from ..data.corpus import Corpus
from ..data.documents import tokenize
from ..pipeline.loss.taught import record_evidence
from ..sources.protocol import Opinion
from ..spans import overlapping
from ..training.lessons import Lesson
from ..training.plan import Plan
from ..training.split import TAUGHT
from ..training.taught_text import in_sentences, labels_in_tokens
from .error_tables import SILENT, error_table

logger = logging.getLogger("spacy_partial_ner")
Array = np.ndarray
# A teacher's type is a gold type by another name if this many of its mentions, and this share of
# them, lie on mentions of that type.
_SAME_MENTIONS, _SAME_SHARE = 3, 0.4


def other_names(exam: Sequence[Lesson], distinct: Collection[str]) -> dict[str, dict[str, str]]:
    """For each teacher, the gold type that each of its own turns out to be, if not `distinct`."""
    found: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    gold_types = {label for record, _ in exam for label in record.types or ()}
    for record, opinions in exam:
        for name, opinion in opinions.items():
            foreign = opinion.types - gold_types - set(distinct)
            for mention in (m for m in opinion.mentions if m.label in foreign):
                under = overlapping(record.mentions, mention)
                found[name, mention.label][under[0].label if under else ""] += 1
    names: dict[str, dict[str, str]] = defaultdict(dict)
    for (name, own), counts in found.items():
        label = max(gold_types, key=lambda label: (counts[label], label))
        if counts[label] >= max(_SAME_MENTIONS, _SAME_SHARE * counts.total()):
            names[name][own] = label
            logger.info(
                f"{name}: {counts[label]} of its {counts.total()} {own} in the gold data lie on "
                f"a {label}, so the two are taken as one type"
            )
    return names


def evidence_corpus(plan: Plan, lessons: Sequence[Lesson], exam: Sequence[Lesson]) -> Corpus:
    """The lessons' texts, with the log probability of what was said under each true tag.

    `exam` has gold records.
    """
    types = sorted({label for _, given in lessons for o in given.values() for label in o.types})
    docs = [tokenize(plan.reader, record, plan.keeps_tokens) for record, _ in lessons]
    said = [
        {name: _said(doc, opinion, types) for name, opinion in opinions.items()}
        for doc, (_, opinions) in zip(docs, lessons)
    ]
    tables = _tables(plan, lessons, said, exam, types)
    taught = []
    for doc, own in ((doc, own) for doc, own in zip(docs, said) if own and len(doc)):
        evidence = np.sum([tables[name][row] for name, row in own.items()], axis=0)
        record_evidence(in_sentences(doc), evidence - evidence.max(1, keepdims=True))
        doc.set_ents([], default="missing")
        taught.append(declare(doc, types, TAUGHT))
    return Corpus(TAUGHT, taught, frozenset(types))


def _tables(
    plan: Plan,
    lessons: Sequence[Lesson],
    said: Sequence[dict[str, Array]],
    exam: Sequence[Lesson],
    types: list[str],
) -> dict[str, Array]:
    size = tags.count_tags(len(types))
    usage, known = defaultdict[str, Array](lambda: np.zeros(size)), defaultdict[str, set](set)
    for own, (_, opinions) in zip(said, lessons):
        for name, row in own.items():
            usage[name] += np.bincount(row[row != SILENT], minlength=size)
            known[name] |= opinions[name].types
    counts = defaultdict[str, Array](lambda: np.zeros((size, size)))
    for record, opinions in exam:
        doc = tokenize(plan.reader, record, plan.keeps_tokens)
        truth = _said(doc, Opinion.in_record(record), types)
        for name, opinion in opinions.items():
            row = _said(doc, opinion, types)
            # The gold cannot say whether a mention of a type that it does not label is right.
            can_judge = _tags_of(record.types or (), types)[row]
            judged = (truth != SILENT) & (row != SILENT) & can_judge
            np.add.at(counts[name], (truth[judged], row[judged]), 1)
    return {n: error_table(counts[n], usage[n], _tags_of(known[n], types)) for n in usage}


def _tags_of(chosen: Collection[str], types: list[str]) -> Array:
    """[tags]: whether each is O or of a chosen type."""
    indices = [index for index, label in enumerate(types) if label in chosen]
    return np.isin(np.arange(tags.count_tags(len(types))), tags.of_types(indices))


def _said(doc: Doc, opinion: Opinion, types: list[str]) -> Array:
    """Each token's tag. One who finds only some mentions says nothing of the other tokens."""
    entities, is_unknown = labels_in_tokens(doc, opinion, Counter())
    is_partial = all(opinion.shares.get(label, 1) != 1 for label in opinion.types)
    row = np.where(is_unknown | is_partial, SILENT, tags.OUTSIDE)
    for start, end, label, _ in entities:
        if label in types:
            row[start:end] = tags.span_tags(types.index(label), end - start)
    return row
