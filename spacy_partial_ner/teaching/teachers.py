"""Three kinds of teacher behind one interface: pipelines, Hugging Face models, and files."""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch
from tqdm import tqdm

from ..crf.decoding import Entity
from ..data.corpus import ReadOptions, read_corpora
from ..data.documents import to_record, tokenize
from ..data.formats.records import Mention, Record
from ..files import InputError, PathLike, write_text
from ..pipeline.loading import entity_types, is_pipeline, load_pipeline, our_component, retokenizes
from ..pipeline.unified import UnifiedNER
from .huggingface import HuggingFaceTagger

logger = logging.getLogger("spacy_partial_ner")
_POSTERIOR_FLOOR = 0.01
_CHUNK_RECORDS = 500
_HUB_NAME = re.compile(r"hf:.+|[\w-][\w.-]*/[\w.-]+")


class Opinion(NamedTuple):
    """What one teacher says about one text. `posterior` has its likely spans, or its labels."""

    types: frozenset[str]
    mentions: list[Mention]
    posterior: list[Mention]
    unknown: list[Mention]


Opinions = list[Opinion | None]


@dataclass(frozen=True)
class Teacher:
    """A pipeline, a Hugging Face model (`hf:NAME`), or a file of predictions.

    Its types are renamed first. `types` then names those that it teaches.
    """

    source: PathLike
    rename: Mapping[str, str] = field(default_factory=dict)
    types: Collection[str] | None = None

    def consult(
        self, records: Sequence[Record], cache_folder: Path, read: ReadOptions, gpu_id: int = -1
    ) -> Opinions:
        """An opinion for each record, or None where a file has no such text."""
        source, path = str(self.source), Path(self.source)
        if is_pipeline(source):
            load = cache(lambda: load_pipeline(source, gpu_id))
            raw = _cached(lambda part: ask_pipeline(load(), part), source, records, cache_folder)
        elif (path / "config.json").exists() or not path.exists() and _HUB_NAME.fullmatch(source):
            tagger = cache(lambda: HuggingFaceTagger(source.removeprefix("hf:"), gpu_id))
            raw = _cached(lambda part: _ask_model(tagger(), part), source, records, cache_folder)
        elif path.exists():
            raw = _from_file(path, records, read)
        else:
            raise InputError(
                source, "no such teacher: it is no pipeline, file or Hugging Face name"
            )
        # A component that does not list its labels is taken to know the types that it gave.
        given = {m.label for opinion in raw if opinion for m in opinion.mentions}
        listed = {label for opinion in raw if opinion for label in opinion.types}
        return [opinion and self._relabel(opinion, given - listed) for opinion in raw]

    def _relabel(self, opinion: Opinion, unlisted: set[str]) -> Opinion:
        types = frozenset(self.rename.get(label, label) for label in opinion.types | unlisted)
        if self.types is not None:
            types &= frozenset(self.types)

        def kept(mentions: list[Mention]) -> list[Mention]:
            renamed = (m._replace(label=self.rename.get(m.label, m.label)) for m in mentions)
            return [mention for mention in renamed if mention.label in types]

        return Opinion(types, kept(opinion.mentions), kept(opinion.posterior), opinion.unknown)


def ask_pipeline(nlp: Language, records: Sequence[Record]) -> list[Opinion]:
    """Run the whole pipeline. If it ends in unified_ner, take that one's posterior too."""
    pipe, types = our_component(nlp), frozenset(entity_types(nlp))
    setters = [name for name in nlp.pipe_names if "doc.ents" in nlp.get_pipe_meta(name).assigns]
    docs = [tokenize(nlp, record, not retokenizes(nlp)) for record in records]
    if not (isinstance(pipe, UnifiedNER) and setters == [pipe.name]):
        return [_labels_only(types, to_record(doc).mentions) for doc in nlp.pipe(docs)]
    opinions = []
    for batch in minibatch(nlp.pipe(docs, disable=[pipe.name]), size=nlp.batch_size):
        for doc, (best, likely) in zip(batch, pipe.predict_with_spans(batch, _POSTERIOR_FLOOR)):
            fixed = _labels_only(
                types, [Mention(e.start_char, e.end_char, e.label_) for e in doc.ents]
            )
            mentions, posterior = (
                [*fixed.posterior, *(_by_character(doc, span) for span in spans)]
                for spans in (best, likely)
            )
            opinions.append(Opinion(types, mentions, posterior, []))
    return opinions


def opinion_of(doc: Doc) -> Opinion:
    """An annotated doc's own view of its text."""
    record = to_record(doc)
    return _labels_only(record.types or frozenset(), record.mentions)._replace(
        unknown=record.unknown
    )


def _labels_only(types: frozenset[str], mentions: list[Mention]) -> Opinion:
    return Opinion(types, mentions, [mention._replace(confidence=1.0) for mention in mentions], [])


def _by_character(doc: Doc, entity: Entity) -> Mention:
    span = doc[entity.start : entity.end]
    return Mention(span.start_char, span.end_char, entity.label, round(entity.confidence, 4))


def _ask_model(tagger: HuggingFaceTagger, records: Sequence[Record]) -> list[Opinion]:
    return [_labels_only(tagger.types, tagger(record.text)) for record in records]


def _from_file(path: Path, records: Sequence[Record], read: ReadOptions) -> Opinions:
    """Predictions are matched to records by their text, whatever its white space."""
    (corpus,) = read_corpora([path], Language(), replace(read, types=None, rename={}))
    logger.info(corpus.summary())
    by_text = {"".join(doc.text.split()): doc for doc in corpus.docs}
    docs = [by_text.get("".join(record.text.split())) for record in records]
    if all(doc is None for doc in docs):
        raise InputError(path, "none of its documents has the text of a document in --text")
    if absent := sum(doc is None for doc in docs):
        logger.warning(f"{path} has no predictions for {absent:,} of {len(docs):,} texts")
    return [None if doc is None else _moved(doc, record.text) for doc, record in zip(docs, records)]


def _moved(doc: Doc, text: str) -> Opinion:
    old, new = ([i for i, c in enumerate(each) if not c.isspace()] for each in (doc.text, text))
    place = dict(zip(old, new))
    types, *groups = opinion_of(doc)
    moved = [
        [m._replace(start=place[m.start], end=place[m.end - 1] + 1) for m in group]
        for group in groups
    ]
    return Opinion(types, *moved)


def _cached(
    ask: Callable[[Sequence[Record]], list[Opinion]],
    source: str,
    records: Sequence[Record],
    folder: Path,
) -> Opinions:
    """Ask in chunks, and keep each answer under a hash of the teacher and the text."""
    opinions: Opinions = []
    identity, reused = _identity(source), 0
    for start in tqdm(
        range(0, len(records), _CHUNK_RECORDS), desc=source, disable=None, leave=False
    ):
        part = records[start : start + _CHUNK_RECORDS]
        key = json.dumps([identity, [(record.text, record.tokens) for record in part]])
        path = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
        if path.exists():
            reused += len(part)
        else:
            write_text(path, json.dumps([[sorted(types), *rest] for types, *rest in ask(part)]))
        for types, *groups in json.loads(path.read_text("utf-8")):
            opinions.append(Opinion(frozenset(types), *([Mention(*m) for m in g] for g in groups)))
    logger.info(f"{source}: labelled {len(records):,} texts, {reused:,} of them from the cache")
    return opinions


def _identity(source: str) -> list:
    """Something that changes when the teacher does."""
    if not Path(source).exists():
        return [source, spacy.util.get_package_version(source)]
    root = Path(source).resolve()
    root = root / "model-best" if (root / "model-best").is_dir() else root
    files = sorted(filter(Path.is_file, root.rglob("*")))
    return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
