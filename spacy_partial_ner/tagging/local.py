"""Tag a stream of records in constant memory, in one process or several."""

import logging
import multiprocessing
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Thread

import torch
from spacy.language import Language
from spacy.tokens import Doc
from tqdm import tqdm

from ..annotation import declare, register_confidence
from ..data import docbins, formats
from ..data.corpus import ReadOptions
from ..data.documents import read_records, to_doc, token_spans, tokenize, write_records
from ..data.formats.records import Mention, ReadState, Record
from ..files import InputError, PathLike, check_outputs
from ..pipeline.loading import Decoding, Pipeline, entity_types, retokenizes, saved_path
from ..reports.pages import write_entity_page

logger = logging.getLogger("spacy_partial_ner")
_CHUNK_CHARACTERS, _CHUNK_RECORDS = 200_000, 2_000
# The first words that a process meets stay in its vocab, for speed. Later ones are forgotten.
_KEPT_STRINGS = 100_000
Tagged = tuple[list[Record], list[InputError]]


@dataclass
class TagSummary:
    records: int = 0
    entities: int = 0
    rejected: int = 0
    notes: dict[str, int] = field(default_factory=dict)

    def add(self, tagged: Tagged) -> None:
        records, errors = tagged
        self.records += len(records)
        self.entities += sum(len(record.mentions) for record in records)
        for error in errors:
            self.reject(error)

    def reject(self, error: InputError) -> None:
        self.rejected += 1
        logger.warning(f"Skipped {error}")

    def require_records(self, source: Path) -> None:
        if self.rejected and not self.records:
            raise InputError(source, "no record could be tagged")


class Tagger:
    """A loaded pipeline that turns chunks of records into tagged ones."""

    def __init__(self, model: Pipeline, decoding: Decoding, with_tokens: bool = False):
        self.nlp = decoding.load(model)
        self.types = frozenset(entity_types(self.nlp)) or None
        self.with_tokens = with_tokens
        self.string_limit = len(self.nlp.vocab.strings) + _KEPT_STRINGS
        register_confidence()

    def __call__(self, records: list[Record]) -> Tagged:
        is_full = len(self.nlp.vocab.strings) > self.string_limit
        with self.nlp.memory_zone() if is_full else nullcontext():
            return self._tag_what_works(records)

    def _tag_what_works(self, records: list[Record]) -> Tagged:
        try:
            return self._tag(records), []
        except Exception as error:
            if len(records) == 1:
                (record,) = records
                cause = f"record {record.id} failed: {type(error).__name__}: {error}"
                return [], [InputError(record.where, cause)]
        middle = len(records) // 2
        first, second = map(self._tag_what_works, (records[:middle], records[middle:]))
        return first[0] + second[0], first[1] + second[1]

    def _tag(self, records: list[Record]) -> list[Record]:
        keep_tokens = not retokenizes(self.nlp)
        docs = self.nlp.pipe(tokenize(self.nlp, record, keep_tokens) for record in records)
        return [
            replace(
                record,
                mentions=[
                    Mention(e.start_char, e.end_char, e.label_, e._.confidence) for e in doc.ents
                ],
                unknown=[],
                tokens=token_spans(doc) if self.with_tokens else None,
                spacing_is_lost=record.spacing_is_lost and keep_tokens,
                types=self.types,
            )
            for record, doc in zip(records, docs, strict=True)
        ]


def tag(
    model: Pipeline,
    source: PathLike,
    output: PathLike,
    *,
    n_process: int = 1,
    read: ReadOptions | None = None,
    decoding: Decoding | None = None,
) -> TagSummary:
    """Tag `source` into `output`, which appears only when it is whole. Bad records are logged."""
    source, output = Path(source), Path(output)
    read, decoding = read or ReadOptions(), decoding or Decoding()
    kind = "html" if output.suffix.lower() in (".html", ".htm") else formats.of_output(output)
    check_outputs([output], source, saved_path(model))
    if n_process > 1 and decoding.gpu_id >= 0:
        raise ValueError("Use either several processes or a GPU, not both")
    tagger, summary = Tagger(model, decoding, kind in ("docbin", "columns")), TagSummary()
    state = replace(read.state(text_only=True), on_bad_record=summary.reject)

    def tagged() -> Iterator[Record]:
        work = chunks(read_records(source, read.format, state))
        results = map(tagger, work) if n_process == 1 else _in_processes(tagger, work, n_process)
        with tqdm(unit=" records", disable=None, leave=False) as progress:
            for result in results:
                summary.add(result)
                progress.update(len(result[0]))
                yield from result[0]
        summary.require_records(source)

    _write(tagged(), output, kind, state)
    summary.notes = dict(state.notes)
    return summary


def chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    chunk, size = [], 0
    for record in records:
        chunk.append(record)
        size += len(record.text)
        if size >= _CHUNK_CHARACTERS or len(chunk) == _CHUNK_RECORDS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _write(records: Iterator[Record], output: Path, kind: str, state: ReadState) -> None:
    if kind == "html":
        write_entity_page(records, output)
    elif kind == "docbin":
        # A vocab of their own, since the pipeline's forgets its words.
        plain = Language()
        docs = (_declared(to_doc(plain, record, state.notes), record) for record in records)
        docbins.save(docs, output)
    else:
        write_records(records, output, state.notes)


def _declared(doc: Doc, record: Record) -> Doc:
    return declare(doc, record.types) if record.types else doc


def _in_processes(tagger: Tagger, work: Iterable[list[Record]], n_process: int) -> Iterator[Tagged]:
    """Like `map`. Records cross between processes far more cheaply than nlp.pipe's Docs."""
    pending: deque[Future[Tagged]] = deque()
    with ProcessPoolExecutor(n_process, initializer=_start_worker, initargs=(tagger,)) as pool:
        for chunk in work:
            pending.append(pool.submit(_tag_in_worker, chunk))
            if len(pending) > 2 * n_process:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


_worker: Tagger


def _start_worker(tagger: Tagger) -> None:
    global _worker
    _worker = tagger
    torch.set_num_threads(1)
    Thread(target=_die_with_parent, daemon=True).start()


def _tag_in_worker(records: list[Record]) -> Tagged:
    return _worker(records)


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
