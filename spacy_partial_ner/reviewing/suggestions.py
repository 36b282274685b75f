"""`suggest`: choose the sentences of a pool that are most worth labelling."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from tqdm import tqdm

from ..data.corpora import Corpora, ReadOptions, named
from ..data.documents import tokenize
from ..data.formats.records import Record
from ..data.inputs import chunks, is_path, records_of
from ..data.texts import Texts, name_key, squeezed
from ..evaluation.seen import training_texts
from ..evaluation.sentences import Sentences
from ..files import PathLike, check_outputs, listed
from ..pipeline.likelihood import Likely, at_level, likely_spans, subtypes_of
from ..pipeline.pipelines import (
    Decoding,
    Pipeline,
    entity_types,
    known_types,
    retokenizes,
    saved_path,
)
from .doubts import labels_of
from .shortlist import Candidate, choose
from .tasks import check_name, write_tasks

logger = logging.getLogger("spacy_partial_ner")
TOKENS = 5_000
_FLOOR = 0.01
# The first words met stay in the vocab, for speed. Later ones are forgotten after their batch.
_KEPT_STRINGS = 30_000


def suggest(
    model: Pipeline,
    source: "PathLike | Corpora",
    output: PathLike | None = None,
    *,
    tokens: int = TOKENS,
    types: Collection[str] | None = None,
    exclude: Corpora = (),
    read: ReadOptions | None = None,
    decoding: Decoding | None = None,
) -> dict[str, Any]:
    """Choose the sentences on which the model expects the most errors a token.

    No name counts twice, and no two chosen sentences are nearly the same. Memory does not grow
    with the pool.

    Args:
        model: A pipeline with `unified_ner` or spaCy's `ner`, or its folder or package name.
        source: The pool: a path, a list of paths, Docs or strings. Labels in it are not read.
        output: A `.jsonl` file for Prodigy, or a `.json` file for Label Studio.
        tokens: The budget, in the model's tokens.
        types: Choose for these types, and label only them.
        exclude: Corpora whose sentences are labelled already. The data in the model's training
            folder is always left out.
        read: How to read the pool.
        decoding: Thresholds, context or a GPU to use in place of the model's own.

    Returns:
        The chosen `sentences`, the most useful first, each with its `text`, predicted `spans` and
        `score`; their number of `tokens`; and counts for the `pool`.

    Raises:
        InputError: The model or the pool cannot be read, or the output cannot be written.
        ValueError: The model lacks one of the `types`, or no sentence can be chosen.
    """
    pool, exclude = named([source] if is_path(source) else source), named(exclude)  # type: ignore[list-item, arg-type]
    if output:
        check_name(Path(output))
    check_outputs([output], pool, exclude, saved_path(model))
    if tokens < 1:
        raise ValueError(f"`tokens` must be at least 1, got {tokens}")
    nlp, read = (decoding or Decoding()).load(model), read or ReadOptions()
    chosen_types = _types(nlp, types)
    labelled = training_texts(model)
    labelled.add(_texts(exclude, ReadOptions(encoding=read.encoding)))
    counts = Counter[str]()
    chosen = choose(_candidates(nlp, _texts(pool, read), chosen_types, labelled, counts), tokens)
    if not chosen:
        raise ValueError(
            f"None of the {counts['sentences']:,} sentences is both new and within {tokens:,} "
            f"tokens; {counts['labelled']:,} are labelled already"
        )
    if not any(worth for _, worth in chosen):
        logger.warning("The model shows no doubt about any sentence, so the choice is arbitrary")
    if output:
        write_tasks((_scored(candidate.record, worth) for candidate, worth in chosen), Path(output))
    return {
        "sentences": [_summary(candidate.record, worth) for candidate, worth in chosen],
        "tokens": sum(candidate.tokens for candidate, _ in chosen),
        "pool": {key: counts[key] for key in ("sentences", "tokens", "labelled")},
    }


def _types(nlp: Language, types: Collection[str] | None) -> frozenset[str]:
    known = known_types(nlp)
    if not known:
        raise ValueError("The pipeline has no component that finds entities")
    chosen = frozenset(entity_types(nlp) if types is None else listed("types", types))
    if not chosen or chosen - known:
        raise ValueError(
            f"`types` names {sorted(chosen - known)}, but the types are {sorted(known)}"
        )
    return chosen


def _texts(sources: Corpora, read: ReadOptions) -> Iterator[Record]:
    for name, source in named(sources).items():
        state = read.state(text_only=True)
        yield from (r for r in records_of(name, source, read, state) if r.text.strip())
        for note, count in state.notes.items():
            logger.info(f"{name}: {count:,} {note}")


def _doc(nlp: Language, record: Record) -> Doc:
    doc = tokenize(nlp, record, keep_tokens=not retokenizes(nlp))
    if record.spacing_is_lost:
        # A sentence of a column file stays one, although it was tokenised again.
        doc.has_unknown_spaces = True
    return doc


def _candidates(
    nlp: Language,
    records: Iterable[Record],
    types: frozenset[str],
    labelled: Texts,
    counts: Counter[str],
) -> Iterator[Candidate]:
    def of_batch(batch: list[Record]) -> list[Candidate]:
        tagged = likely_spans(nlp, [_doc(nlp, record) for record in batch], _FLOOR)
        return [c for r, pair in zip(batch, tagged) for c in _of_document(r, *pair, types)]

    limit = len(nlp.vocab.strings) + _KEPT_STRINGS
    with tqdm(desc="Judging", unit=" tokens", unit_scale=True, disable=None, leave=False) as bar:
        for batch in chunks(records):
            with nlp.memory_zone() if len(nlp.vocab.strings) > limit else nullcontext():
                found = of_batch(batch)
            for candidate in found:
                is_labelled = bool(labelled) and candidate.record.text in labelled
                counts.update(sentences=1, tokens=candidate.tokens, labelled=int(is_labelled))
                if not is_labelled:
                    yield candidate
            bar.update(counts["tokens"] - bar.n)


def _of_document(
    record: Record, doc: Doc, likely: Likely, types: frozenset[str]
) -> Iterator[Candidate]:
    entities, letters = labels_of(doc), squeezed(record.text)
    sentences = Sentences(doc, entities)
    subtypes = subtypes_of(doc)
    likely = at_level(likely, subtypes, types)
    possible = sentences.share_out(likely)
    predicted = sentences.share_out(at_level(dict.fromkeys(entities, 1.0), subtypes, types))
    # Prodigy's hashes and answer are of the whole document, and would merge its sentences.
    fields = {k: v for k, v in record.fields.items() if k != "answer" and not k.startswith("_")}
    for number, sentence in enumerate(sentences.all, 1):
        errors: dict[tuple[int, int], float] = defaultdict(float)
        for key in possible[sentence]:
            errors[key[:2]] += min(likely[key], 1 - likely[key])
        doubts = {name_key(letters[start:end]): sum_ for (start, end), sum_ in errors.items()}
        spans = sentence.token_spans()
        part = Record(
            sentence.text,
            id=record.id if len(sentences.all) == 1 else f"{record.id}.{number}",
            mentions=[sentence.mention(key, likely[key]) for key in predicted[sentence]],
            tokens=spans,
            types=types,
            fields=fields,
        )
        yield Candidate(part, len(spans), doubts)


def _scored(record: Record, worth: float) -> Record:
    meta = record.fields.get("meta", {})
    meta = meta if isinstance(meta, dict) else {"meta": meta}
    return replace(record, fields={**record.fields, "meta": {"score": round(worth, 4), **meta}})


def _summary(record: Record, worth: float) -> dict[str, Any]:
    spans = [
        {"start": start, "end": end, "label": label, "confidence": confidence}
        for start, end, label, confidence, *_ in record.mentions
    ]
    return {"id": record.id, "text": record.text, "spans": spans, "score": worth}
