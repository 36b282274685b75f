"""What Prodigy's answers mean, and its several passes over one text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from ...spans import Mention
from .offsets import Claim, place
from .records import ReadState, Record

ANSWERS = ("accept", "reject", "ignore")


def answer_of(item: dict[str, Any]) -> str | None:
    answer = str(item.get("answer")).strip().lower()
    return answer if answer in ANSWERS else None


def is_yes_or_no(item: dict[str, Any]) -> bool:
    """Whether the annotator was shown spans and could only accept or reject them."""
    spans = item.get("spans")
    is_suggested = isinstance(spans, list) and len(spans) == 1 and isinstance(spans[0], dict)
    is_scored = is_suggested and "score" in spans[0] and "tokens" not in item  # type: ignore[index]
    return bool(answer_of(item)) and item.get("_view_id", is_scored and "ner") in ("ner", "spans")


def annotate(record: Record, item: dict[str, Any], claims: list[Claim], state: ReadState) -> bool:
    """Place the claims as the record's answer has them. Returns whether the record counts."""
    answer, is_binary = answer_of(item), is_yes_or_no(item)
    if answer == "reject" and is_binary and len(claims) == 1:
        claims = [claims[0]._replace(is_rejected=True)]
    elif answer in ("reject", "ignore"):
        state.notes[f"records answered {answer!r}, skipped"] += 1
        return False
    place(record, record.text, claims, state)
    if record.types is None:
        record.unknown += [span._replace(label="") for span in record.rejected]
    if is_binary:
        state.notes["yes/no answers, which leave the other tokens unknown"] += 1
        record.unknown = [Mention(0, len(record.text), "")]
    return True


def merged_passes(records: Iterable[Record], notes: Counter[str]) -> Iterator[Record]:
    """Records with one `_input_hash` and text as one. They are held until all have been read."""
    held: dict[tuple[str, str], Record] = {}
    for record in records:
        if "_input_hash" not in record.fields or record.types is not None:
            yield record
            continue
        first = held.setdefault((str(record.fields["_input_hash"]), record.text), record)
        if first is not record:
            notes["further passes over a text, joined to the first"] += 1
            _add_pass(first, record)
    yield from held.values()


def _add_pass(first: Record, later: Record) -> None:
    """Where two passes disagree about a span, the later one counts."""
    judged = {span[:3] for span in (*later.mentions, *later.rejected)}
    first.mentions = [span for span in first.mentions if span[:3] not in judged] + later.mentions
    first.rejected = [span for span in first.rejected if span[:3] not in judged] + later.rejected
    everything = [Mention(0, len(first.text), "")]
    known = [r.unknown for r in (first, later) if r.unknown != everything and r.is_annotated]
    first.unknown = [stretch for each in known for stretch in each] if known else everything
    first.fields = later.fields | first.fields
    first.is_annotated |= later.is_annotated
