"""Join sentences into the document that they are from."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from .records import Mention, Record


def joined(sentences: Sequence[Record], notes: Counter[str]) -> Record:
    """One record with the sentences' starts. It has the first one's id, and their shared fields."""
    first = sentences[0]
    # Text that is written without spaces gets none between its sentences.
    is_solid = all(len(s.tokens or ()) > 1 and " " not in s.text for s in sentences[:1])
    gap = "" if is_solid and not first.text.isascii() else " "
    has_tokens = all(sentence.tokens is not None for sentence in sentences)
    fields = {k: v for k, v in first.fields.items() if all(s.fields.get(k) == v for s in sentences)}
    if lost := sum(len(sentence.fields) - len(fields) for sentence in sentences):
        notes["fields of single sentences dropped from their document"] += lost
    starts, tokens, at = [], list[tuple[int, int]](), 0
    for sentence in sentences:
        starts.append(at)
        tokens += [(start + at, end + at) for start, end in sentence.tokens or ()]
        at += len(sentence.text) + len(gap)

    def moved(kind: str) -> list[Mention]:
        return [
            Mention(start + at, end + at, *rest)
            for sentence, at in zip(sentences, starts)
            for start, end, *rest in getattr(sentence, kind)
        ]

    return replace(
        first,
        text=gap.join(sentence.text for sentence in sentences),
        mentions=moved("mentions"),
        unknown=moved("unknown"),
        rejected=moved("rejected"),
        tokens=tokens if has_tokens else None,
        spacing_is_lost=bool(gap) and all(sentence.spacing_is_lost for sentence in sentences),
        sentence_starts=starts,
        fields=fields,
        is_annotated=any(sentence.is_annotated for sentence in sentences),
    )


def grouped(records: Iterable[Record], size: int | None, notes: Counter[str]) -> Iterator[Record]:
    """Runs of `size` neighbouring sentences as documents. Whole documents stay as they are."""
    if not size or size == 1:
        yield from records
        return
    run: list[Record] = []

    def finished() -> Iterator[Record]:
        if run:
            notes[f"documents that are runs of up to {size} sentences (--group-sentences)"] += 1
            yield joined(run, notes)
            run.clear()

    for record in records:
        is_whole = record.sentence_starts or record.title_end is not None or "\n" in record.text
        if is_whole or len(run) == size or run and _kind(record) != _kind(run[0]):
            yield from finished()
        if is_whole:
            yield record
        else:
            run.append(record)
    yield from finished()


def _kind(record: Record) -> tuple:
    return record.member, record.types, record.shares
