"""Another tool's predictions as a teacher: a file in any format, or annotated Docs."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from spacy.language import Language

from ..data.corpora import read_corpora
from ..data.documents import to_record
from ..data.formats.records import Record
from ..spans import Mention
from .opinions import Opinion, Opinions, Settings, teacher_kinds

logger = logging.getLogger("spacy_partial_ner")


@teacher_kinds.register("file")
def open_file(source: str, settings: Settings) -> "Predictions | None":
    return Predictions(source, settings) if os.path.exists(source) else None


class Predictions:
    """Predictions are matched to records by their text, whatever its white space."""

    fingerprint: object = None
    only_looks_up = True

    def __init__(self, source: Any, settings: Settings):
        read = replace(settings.read, types=None, rename={}, incomplete={})
        (corpus,) = read_corpora([source], Language(), read)
        logger.info(corpus.summary())
        self.types = corpus.types
        records = (to_record(doc) for doc in corpus.docs)
        self._by_text = {_solid(record.text): record for record in records if record.types}

    def __call__(self, records: Sequence[Record]) -> Opinions:
        found = [self._by_text.get(_solid(record.text)) for record in records]
        return [_moved(own, r.text) if own else None for own, r in zip(found, records)]


def _solid(text: str) -> str:
    return "".join(text.split())


def _moved(record: Record, text: str) -> Opinion:
    """The record's opinion, with its offsets in `text`, which is spaced in another way."""
    old, new = ([i for i, c in enumerate(each) if not c.isspace()] for each in (record.text, text))
    place = dict(zip(old, new))

    def moved(mentions: list[Mention]) -> list[Mention]:
        inner = [[place[i] for i in range(m.start, m.end) if i in place] for m in mentions]
        return [m._replace(start=at[0], end=at[-1] + 1) for m, at in zip(mentions, inner) if at]

    return Opinion.in_record(
        replace(record, mentions=moved(record.mentions), unknown=moved(record.unknown))
    )
