"""Sources to declared corpora, with a count of whatever was lost on the way."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from ..files import InputError, PathLike, check_outputs
from .formats import of_output, write_records
from .formats.overlaps import settle
from .formats.records import Mention, Record
from .formats.tokens import fit_tokens
from .options import ReadOptions
from .relabelling import Relabelling, composed
from .sources import (
    Corpora,
    Source,
    check_keys,
    corpus_names,
    is_path,
    key_for,
    named,
    read_texts,
    records_of,
    setting_for,
)
from .stored import Shelf, StoredDocs

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc
    from spacy.vocab import Vocab

__all__ = [
    "Corpora",
    "Corpus",
    "ReadOptions",
    "blank",
    "check_keys",
    "check_matches",
    "convert",
    "corpus_names",
    "named",
    "read_annotated",
    "read_corpora",
    "read_texts",
    "setting_for",
]
logger = logging.getLogger("spacy_partial_ner")


@dataclass
class Corpus:
    """Documents that declare the types which they annotate.

    Attributes:
        name: The name by which it is weighted and scored.
        docs: The documents. Those of a corpus that was read are made anew each time.
        types: The types that any of them declares.
        notes: Counts of what was passed over or repaired in reading.
        source_types: The types as the source names them, before renaming and dropping.
    """

    name: str
    docs: Sequence["Doc"]
    types: frozenset[str]
    notes: Counter[str] = field(default_factory=Counter)
    source_types: frozenset[str] = frozenset()

    def count_mentions(self) -> Counter[str]:
        """The number of mentions of each type."""
        if hasattr(self.docs, "count_mentions"):
            return self.docs.count_mentions()
        return Counter(entity.label_ for doc in self.docs for entity in doc.ents)

    def lengths(self) -> Iterator[int]:
        """Each document's number of tokens."""
        return self.docs.lengths() if hasattr(self.docs, "lengths") else map(len, self.docs)

    def select(self, indices: Iterable[int]) -> Sequence["Doc"]:
        """The documents at `indices`. Those that are made on demand stay so."""
        if hasattr(self.docs, "select"):
            return self.docs.select(indices)
        return [self.docs[index] for index in indices]

    def summary(self) -> str:
        """A line of counts, and a line for each note."""
        counts, tokens = self.count_mentions(), sum(self.lengths())
        types = ", ".join(f"{name} {counts[name]:,}" for name in sorted({*self.types, *counts}))
        head = (
            f"{self.name}: {len(self.docs):,} documents, {tokens:,} tokens, "
            f"{counts.total():,} mentions; types: {types or 'none'}"
        )
        return "\n".join([head, *(f"  {n:,} {note}" for note, n in sorted(self.notes.items()))])


def convert(
    source: Source,
    dest: PathLike,
    options: ReadOptions | None = None,
    *,
    lang: str = "en",
    name: str | None = None,
) -> Corpus:
    """Read a corpus and write it in the format that `dest`'s name says.

    Args:
        source: A file or folder in any format, or Docs.
        dest: The file to write. It appears only when it is whole.
        options: How to read the source.
        lang: The language whose tokenizer splits raw text.
        name: The corpus's name, in place of the one that the source gives.

    Returns:
        The corpus, with a count of whatever was lost in its `notes`.

    Raises:
        InputError: The source cannot be read, or `dest` would harm it or cannot be written.
    """
    options = options or ReadOptions()
    of_output(Path(dest))
    check_outputs([dest], source)
    ((own_name, source),) = named([source]).items()
    name = name or own_name
    for option in ("types", "incomplete"):
        check_keys(f"--{option}", getattr(options, option), {name: source})
    corpus = _load(name, source, _Tokenising(lang), options, is_alone=True)
    check_matches(options, [corpus])
    write_records(corpus.docs.records(), Path(dest), corpus.notes, name, are_fitted=True)  # type: ignore[attr-defined]
    return corpus


def blank(lang: str) -> "Language":
    import spacy

    try:
        return spacy.blank(lang)
    except ImportError as error:
        raise ValueError(f"Cannot load the language {lang!r}: {error}") from None


def read_corpora(
    paths: Corpora,
    nlp: "Language",
    options: ReadOptions | None = None,
    *,
    only_filter: bool = False,
) -> list[Corpus]:
    """Read each source as one corpus. Docs that are lent are copied, and never changed.

    One list of `types` is declared by a lone corpus. Among several it only drops other types,
    since to declare a type that a corpus does not annotate would make its mentions negatives.

    Args:
        paths: The corpora, as `named` takes them.
        nlp: The pipeline whose tokenizer splits raw text, and whose vocab the Docs get.
        options: How to read them.
        only_filter: Never declare one list of `types`, even for a lone corpus.

    Raises:
        InputError: A source cannot be read, or holds no document.
    """
    sources, options = named(paths), options or ReadOptions()
    is_alone = len(sources) == 1 and not only_filter
    return [_load(*pair, _Tokenising(nlp), options, is_alone) for pair in sources.items()]


def read_annotated(
    paths: Corpora, nlp: "Language", read: ReadOptions | None, only_filter: bool = False
) -> list[Corpus]:
    """Corpora to train or score on: each is summarised in the log, and must declare a type."""
    sources = named(paths)
    corpora = read_corpora(sources, nlp, read, only_filter=only_filter)
    for source, corpus in zip(sources.values(), corpora):
        logger.info(corpus.summary())
        if not corpus.types:
            cause = "no mentions were found; if that is right, declare its --types"
            if corpus.source_types:
                cause = f"--types keeps none of its types: {', '.join(sorted(corpus.source_types))}"
            raise InputError(source if is_path(source) else corpus.name, cause)
    return corpora


def check_matches(
    read: ReadOptions | None, corpora: Iterable[Corpus], other_types: Iterable[str] = ()
) -> None:
    """Warn of each name in `--rename` or `--types` that nothing in a whole run has.

    Args:
        read: The run's options.
        corpora: All that were read with them, dev data included.
        other_types: The types, before renaming, of whatever else they apply to, such as teachers.

    Raises:
        ValueError: `--types` has a name that differs from a dropped type only by letter case.
    """
    read = read or ReadOptions()
    found = {*other_types, *(label for corpus in corpora for label in corpus.source_types)}
    rename = {composed(old): composed(new) for old, new in read.rename.items()}
    renamed = {rename.get(label, label) for label in found}
    lists = read.types.values() if isinstance(read.types, Mapping) else [read.types or ()]
    wanted = {composed(label) for types in lists for label in types}
    for option, names, known in (("--rename", set(rename), found), ("--types", wanted, renamed)):
        for name in sorted(names - known) if known else ():
            message = f"{option} {name} matches no type. The types are {', '.join(sorted(known))}."
            near = [other for other in known - names if other.casefold() == name.casefold()]
            message += f" Letter case matters: did you mean {min(near)}?" if near else ""
            if near and option == "--types":
                raise ValueError(message)
            logger.warning(message)


@dataclass
class _Tokenising:
    """A pipeline, or a language that is loaded only if it is needed, since spaCy loads slowly."""

    given: Any

    @cached_property
    def nlp(self) -> "Language":
        return blank(self.given) if isinstance(self.given, str) else self.given

    def vocab(self) -> "Vocab":
        return self.nlp.vocab

    def __call__(self, record: Record, notes: Counter[str]) -> None:
        is_raw = record.tokens is None
        if is_raw:
            from .documents import token_spans

            record.tokens = token_spans(self.nlp.tokenizer(record.text))
        if cutting := fit_tokens(record):
            notes["mentions that split a token"] += cutting
        record.is_tokenised_by_us = is_raw and not cutting


@dataclass
class _Declaration:
    """What holds for a whole corpus, and so is known only at its end."""

    # The types that the options declare, and those that records with no declaration hold.
    given: frozenset[str] | None
    found: frozenset[str] = frozenset()
    share: float | None = 1.0
    annotated_files: set[str] = field(default_factory=set)

    def __call__(self, record: Record) -> Record:
        if record.member not in self.annotated_files:
            record.types = frozenset()
            record.unknown = [Mention(0, len(record.text), "")] if record.text else []
        elif self.given is not None or record.types is None:
            record.types = self.found if self.given is None else self.given
        if self.share != 1:
            record.shares = dict.fromkeys(record.types, self.share)
        return record


def _load(
    name: str, source: Any, tokenising: _Tokenising, options: ReadOptions, is_alone: bool
) -> Corpus:
    types, declares = options.types, is_alone
    if isinstance(types, Mapping):
        types, declares = setting_for(types, source, name), True
    state, relabel = options.state(), Relabelling(options.rename, types)
    notes, declaration = state.notes, _Declaration(relabel.types if declares else None)
    if (key := key_for(options.incomplete, source, name)) is not None:
        declaration.share = options.incomplete[key]
    found, declared, sizes = set[str](), set[str](), Counter[str]()

    def prepared() -> Iterator[Record]:
        records = records_of(name, source, options, state)
        for record in tqdm(records, f"Reading {name}", unit=" documents", **_PROGRESS):
            relabel(record, notes)
            # Never from one document alone, and never from those that speak for themselves.
            if record.types is None:
                found.update(mention.label for mention in (*record.mentions, *record.unknown))
            declared.update(record.types or ())
            sizes[record.member] += 1
            if record.is_annotated:
                declaration.annotated_files.add(record.member)
            settle(record, notes)
            tokenising(record, notes)
            yield record

    shelf = Shelf(prepared())
    if not shelf:
        skipped = "".join(f"; {count} {note}" for note, count in notes.items())
        raise InputError(source if is_path(source) else name, f"no documents were found{skipped}")
    for member in sizes.keys() - declaration.annotated_files:
        place = f" ({member})" if member else ""
        notes[f"documents with no annotation, whose tokens are unknown{place}"] += sizes[member]
    declaration.found = frozenset(found - {""})
    declared = declared | declaration.found if declaration.given is None else {*declaration.given}
    docs = StoredDocs(name, shelf, declaration, tokenising.vocab, range(len(shelf)))
    source_types = frozenset(map(composed, filter(None, relabel.seen)))
    return Corpus(
        name, docs, frozenset(declared if declaration.annotated_files else ()), notes, source_types
    )


_PROGRESS: dict[str, Any] = {"disable": None, "leave": False, "delay": 2}
