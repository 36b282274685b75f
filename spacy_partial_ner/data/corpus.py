"""Files to a declared corpus: rename, filter, settle overlaps, and count what was lost."""

import gc
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from os.path import commonpath
from pathlib import Path
from typing import TypeVar

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from ..annotation import declare
from ..files import InputError, PathLike
from . import formats
from .documents import read_records, to_doc, write_docs
from .formats.records import Mention, ReadState, Record

logger = logging.getLogger("spacy_partial_ner")
T = TypeVar("T")
_SPLIT_NAME = re.compile(r"train(ing)?|dev(el)?|val(id(ation)?)?|test[ab]?", re.IGNORECASE)


@dataclass(frozen=True)
class ReadOptions:
    """How corpora are read. `types` is one list, or a list for each corpus by name or path."""

    format: str | None = None
    types: Collection[str] | Mapping[str, Collection[str]] | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    encoding: str = "utf-8"
    token_column: int | None = None
    tag_column: int | None = None

    def state(self, text_only: bool = False) -> ReadState:
        return ReadState(self.encoding, self.token_column, self.tag_column, text_only)


@dataclass
class Corpus:
    name: str
    docs: list[Doc]
    types: frozenset[str]
    notes: Counter[str] = field(default_factory=Counter)

    def count_mentions(self) -> Counter[str]:
        return Counter(entity.label_ for doc in self.docs for entity in doc.ents)

    def summary(self) -> str:
        counts, tokens = self.count_mentions(), sum(map(len, self.docs))
        types = ", ".join(f"{name} {counts[name]:,}" for name in sorted({*self.types, *counts}))
        head = (
            f"{self.name}: {len(self.docs):,} documents, {tokens:,} tokens, "
            f"{counts.total():,} mentions; types: {types or 'none'}"
        )
        return "\n".join([head, *(f"  {n:,} {note}" for note, n in sorted(self.notes.items()))])


def convert(
    source: PathLike,
    dest: PathLike,
    options: ReadOptions | None = None,
    *,
    lang: str = "en",
    name: str | None = None,
) -> Corpus:
    """Read a corpus and write it in the format that `dest`'s name says."""
    formats.of_output(Path(dest))
    path, options = Path(source), options or ReadOptions()
    check_keys("--types", options.types, [path])
    corpus = _load(path, name or corpus_names([path])[0], blank(lang), options, is_alone=True)
    write_docs(corpus.docs, Path(dest), corpus.notes)
    return corpus


def blank(lang: str) -> Language:
    try:
        return spacy.blank(lang)
    except ImportError as error:
        raise ValueError(f"Cannot load the language {lang!r}: {error}") from None


def read_corpora(
    paths: Iterable[PathLike],
    nlp: Language,
    options: ReadOptions | None = None,
    *,
    only_filter: bool = False,
) -> list[Corpus]:
    """Read each path as one corpus.

    One list of `types` is declared by a lone corpus. Among several it only drops other types,
    since to declare a type that a corpus does not annotate would make its mentions negatives.
    """
    files, options = [Path(path) for path in paths], options or ReadOptions()
    is_alone = len(files) == 1 and not only_filter
    return [_load(*pair, nlp, options, is_alone) for pair in zip(files, corpus_names(files))]


def corpus_names(paths: Sequence[Path]) -> list[str]:
    """The file's stem, or the folder's name for `ncbi/train.tsv`; the path where those clash."""
    paths = [path.resolve() for path in paths]
    if len(set(paths)) < len(paths):
        raise InputError(Counter(paths).most_common(1)[0][0], "this corpus is given twice")
    stems = [path.name if path.is_dir() else path.stem for path in paths]
    names = [p.parent.name if _SPLIT_NAME.fullmatch(s) else s for p, s in zip(paths, stems)]
    clashing = [path for path, name in zip(paths, names) if names.count(name) > 1]
    return [
        "-".join(path.relative_to(commonpath(clashing)).parts) if path in clashing else name
        for path, name in zip(paths, names)
    ]


def setting_for(settings: Mapping[str, T], path: Path, name: str) -> T | None:
    """A corpus's entry in settings that are keyed by corpus name or by path."""
    keys = (
        key for key in settings if key in (name, path.name) or Path(key).resolve() == path.resolve()
    )
    return next((settings[key] for key in keys), None)


def check_keys(option: str, settings: object, *groups: Sequence[PathLike]) -> None:
    """Refuse a per-corpus setting that names no corpus."""
    named = [pair for g in groups for pair in zip(map(Path, g), corpus_names([*map(Path, g)]))]
    for key in settings if isinstance(settings, Mapping) else ():
        if not any(setting_for({key: True}, path, name) for path, name in named):
            known = ", ".join(dict.fromkeys(name for _, name in named))
            raise ValueError(f"{option} names the corpus {key!r}, but the corpora are {known}")


def read_annotated(
    paths: Sequence[PathLike], nlp: Language, read: ReadOptions | None, only_filter: bool = False
) -> list[Corpus]:
    """Corpora to train or score on: each is summarised in the log, and must declare a type."""
    corpora = read_corpora(paths, nlp, read, only_filter=only_filter)
    for path, corpus in zip(paths, corpora):
        logger.info(corpus.summary())
        if not corpus.types:
            raise InputError(path, "no mentions were found; if that is right, declare its --types")
    return corpora


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading makes millions of objects that all stay alive, and the collector would go through
    them again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def _load(path: Path, name: str, nlp: Language, options: ReadOptions, is_alone: bool) -> Corpus:
    types, declares = options.types, is_alone
    if isinstance(types, Mapping):
        types, declares = setting_for(types, path, name), True
    state = options.state()
    notes = state.notes
    records = [
        _relabel(record, options.rename, types, notes)
        for record in read_records(path, options.format, state)
    ]
    if not records:
        skipped = "".join(f"; {count} {note}" for note, count in notes.items())
        raise InputError(path, f"no documents were found{skipped}")
    # Never from one document alone, and never from those that speak for themselves.
    undeclared = [record for record in records if record.types is None]
    found = frozenset(m.label for r in undeclared for m in (*r.mentions, *r.unknown) if m.label)
    docs, declared = [], set[str]()
    for record in records:
        own = found if record.types is None else record.types
        own = frozenset(types) if declares and types is not None else own
        declared |= own
        docs.append(declare(to_doc(nlp, _settle(record, notes), notes), own, name))
    return Corpus(name, docs, frozenset(declared), notes)


def _relabel(
    record: Record, rename: Mapping[str, str], types: Collection[str] | None, notes: Counter[str]
) -> Record:
    def is_kept(label: str) -> bool:
        return types is None or not label or label in types

    mentions, unknown = (
        [mention._replace(label=rename.get(mention.label, mention.label)) for mention in group]
        for group in (record.mentions, record.unknown)
    )
    notes.update(f"mentions of type {m.label} dropped" for m in mentions if not is_kept(m.label))
    record.mentions = [mention for mention in mentions if is_kept(mention.label)]
    record.unknown = [stretch for stretch in unknown if is_kept(stretch.label)]
    if record.types is not None:
        record.types = frozenset(filter(is_kept, (rename.get(old, old) for old in record.types)))
    return record


def _settle(record: Record, notes: Counter[str]) -> Record:
    """Mentions that do not overlap, longest first. What is left of the others is unknown."""
    by_place = defaultdict(list)
    for mention in record.mentions:
        trimmed = _trim(record.text, mention)
        if trimmed.start == trimmed.end:
            notes["empty mentions dropped"] += 1
            continue
        if trimmed != mention:
            notes["mentions trimmed of white space"] += 1
        by_place[trimmed[:2]].append(trimmed)
    taken, unknown, kept = bytearray(len(record.text)), list(record.unknown), []
    for (start, end), rivals in sorted(by_place.items(), key=lambda p: (p[0][0] - p[0][1], p[0])):
        labels = {mention.label for mention in rivals}
        if len(rivals) > len(labels):
            notes["repeated mentions dropped"] += len(rivals) - len(labels)
        if taken.find(1, start, end) >= 0:
            notes["mentions lost to a longer one that overlaps"] += len(labels)
            unknown.append(rivals[0])
        elif len(labels) > 1:
            notes["mentions of one span with different types, made unknown"] += len(labels)
            unknown.append(rivals[0])
        else:
            taken[start:end] = b"\1" * (end - start)
            kept.append(rivals[0])
    for start, end, *_ in unknown:
        taken[start:end] = taken[start:end].replace(b"\0", b"\2")
    runs = (_trim(record.text, Mention(*run.span(), "")) for run in re.finditer(b"\2+", taken))
    return replace(record, mentions=sorted(kept), unknown=[r for r in runs if r.start < r.end])


def _trim(text: str, mention: Mention) -> Mention:
    inner = text[mention.start : mention.end]
    start = mention.end - len(inner.lstrip())
    return mention._replace(start=start, end=start + len(inner.strip()))
