"""JSON records from Prodigy, doccano, Label Studio and ourselves, as lines or as one array."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, TextIO

from ...files import InputError, check_decoded, lines, raw_lines
from .offsets import Claim, place, whole_number
from .records import ReadState, Record

MAX_ARRAY_BYTES = 1_000_000_000
_MENTION_KEYS = ("spans", "entities", "ents", "label", "labels", "annotations")
_GAP = re.compile(r"[\s,]*")


def read_lines(path: Path, state: ReadState) -> Iterator[Record]:
    return parse_lines(raw_lines(path, state.encoding), path, state)


def parse_lines(
    numbered: Iterable[tuple[int, str]], path: Path, state: ReadState
) -> Iterator[Record]:
    for number, line in numbered:
        if line.strip():
            try:
                yield from _parse_line(line, f"{path}:{number}", number, state)
            except InputError as error:
                state.reject(error)


def _parse_line(line: str, where: str, number: int, state: ReadState) -> list[Record]:
    check_decoded(line, where, state.encoding)
    try:
        item = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(where, f"bad JSON: {getattr(error, 'msg', error)}") from None
    return _records(item, where, number, state)


def read_array(path: Path, state: ReadState) -> Iterator[Record]:
    """An array of records, or records one after another, however they are laid out in lines."""
    if path.stat().st_size > MAX_ARRAY_BYTES:
        raise InputError(path, f"a JSON file may have {MAX_ARRAY_BYTES:,} bytes; use JSON Lines")
    source = "".join(line for _, line in lines(path, state.encoding)).rstrip()
    at, stop = len(source) - len(source.lstrip()), len(source)
    if source.startswith("[", at):
        if not source.endswith("]"):
            last = source.count("\n") + 1
            raise InputError(f"{path}:{last}", "bad JSON: the array is never closed")
        at, stop = at + 1, stop - 1
    decoder, line, counted = json.JSONDecoder(), 1, 0
    for number in count(1):
        gap = _GAP.match(source, at)
        if not gap or (at := gap.end()) >= stop:
            return
        line, counted = line + source.count("\n", counted, at), at
        try:
            item, at = decoder.raw_decode(source, at)
        except (ValueError, RecursionError) as error:
            where = f"{path}:{getattr(error, 'lineno', line)}"
            raise InputError(where, f"bad JSON: {getattr(error, 'msg', error)}") from None
        try:
            yield from _records(item, f"{path}:{line} (record {number})", number, state)
        except InputError as error:
            state.reject(error)


def write(records: Iterable[Record], file: TextIO, notes: Counter[str]) -> None:
    for record in records:
        file.write(json.dumps(as_json(record), ensure_ascii=False) + "\n")


def as_json(record: Record) -> dict[str, Any]:
    spans = [
        {"start": start, "end": end, "label": label, "text": record.text[start:end]}
        | ({} if confidence is None else {"confidence": round(confidence, 4)})
        for start, end, label, confidence, _ in record.mentions
    ]
    item = {
        "id": record.id,
        "text": record.text,
        "spans": spans,
        "unknown": [[start, end] for start, end, *_ in record.unknown] or None,
        "annotated": None if record.types is None else sorted(record.types),
    }
    return {key: value for key, value in item.items() if value is not None}


def _records(item: Any, where: str, number: int, state: ReadState) -> list[Record]:
    """The record that `item` holds, or none if it was never accepted."""
    if not isinstance(item, dict):
        raise InputError(where, f"expected a JSON object, got {json.dumps(item)[:40]}")
    item = {key.lower(): value for key, value in item.items()}
    is_task = isinstance(item.get("data"), dict)
    name = item.get("id")
    if name is None and isinstance(item.get("meta"), dict):
        name = item["meta"].get("id")
    if name is not None:
        where = f"{where} (id {name})"
    text = _task_text(item["data"]) if is_task else item.get("text", item.get("data"))
    if not isinstance(text, str):
        raise InputError(where, 'the record has no "text" string')
    record = Record(text, where, state.default_id(number) if name is None else name)
    if state.text_only:
        return [record]
    answer = str(item.get("answer", "accept")).lower()
    if answer != "accept":
        state.notes[f"records answered {answer!r}, skipped"] += 1
        return []
    spans = _task_spans(item, where, state) if is_task else _listed_spans(item, where, state)
    if spans is None:
        return []
    spans += [[*_listed(stretch, where), "-"] for stretch in _listed(item.get("unknown"), where)]
    place(record, text, [claim for span in spans for claim in _claims(span, where)], state)
    if isinstance(item.get("annotated"), list):
        record.types = frozenset(map(str, item["annotated"]))
    return [record]


def _listed(value: Any, where: str) -> list:
    if value is not None and not isinstance(value, list):
        raise InputError(where, f"expected a list, got {json.dumps(value)[:40]}")
    return value or []


def _listed_spans(item: dict, where: str, state: ReadState) -> list:
    spans = []
    for key, value in item.items():
        if key in _MENTION_KEYS and not _is_category(value):
            spans += _listed(value, where)
        elif key in _MENTION_KEYS and value:
            state.notes["document labels skipped"] += 1
        elif key == "relations" and value:
            state.notes["relations skipped"] += len(_listed(value, where))
        elif key != "tokens" and isinstance(value, list) and value and _is_labelled(value[0]):
            # Label Studio's short export names the list after the project's control.
            spans += value
    return spans


def _is_category(value: Any) -> bool:
    return (
        isinstance(value, str) or isinstance(value, list) and all(isinstance(v, str) for v in value)
    )


def _is_labelled(span: Any) -> bool:
    return isinstance(span, dict) and {"start", "end", "labels"} <= span.keys()


def _task_text(data: dict) -> Any:
    strings = [value for value in data.values() if isinstance(value, str)]
    return data.get("text", strings[0] if len(strings) == 1 else None)


def _task_spans(task: dict, where: str, state: ReadState) -> list | None:
    """The regions of a Label Studio task's ground truth, or else of its last annotation."""
    annotations = _listed(task.get("annotations", task.get("completions")), where)
    if not all(isinstance(annotation, dict) for annotation in annotations):
        raise InputError(where, "the task's annotations are not objects; export as JSON")
    done = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    if not done:
        state.notes["tasks with no finished annotation, skipped"] += 1
        return None
    if len(done) > 1:
        state.notes["further annotations of one task skipped"] += len(done) - 1
    chosen = next((annotation for annotation in done if annotation.get("ground_truth")), done[-1])
    spans = []
    for result in _listed(chosen.get("result"), where):
        value = result.get("value") if isinstance(result, dict) else None
        if isinstance(value, dict) and "labels" in value:
            spans.append(value)
        else:
            state.notes["results other than labelled spans skipped"] += 1
    return spans


def _claims(span: Any, where: str) -> list[Claim]:
    if isinstance(span, list) and len(span) == 3:
        span = dict(zip(("start", "end", "label"), span))
    if not isinstance(span, dict):
        raise InputError(
            where, f"a mention needs a start, an end and a type: {json.dumps(span)[:60]}"
        )
    span = {key.lower().removesuffix("_offset"): value for key, value in span.items()}
    offsets = whole_number(span.get("start"), where), whole_number(span.get("end"), where)
    labels = span.get("label", span.get("labels", span.get("type")))
    labels = labels if isinstance(labels, list) else [labels]
    if not labels or not all(type(label) in (str, int) for label in labels):
        raise InputError(where, f"the mention at {offsets[0]}-{offsets[1]} has no type")
    stored = span["text"] if isinstance(span.get("text"), str) else None
    confidence = span["confidence"] if isinstance(span.get("confidence"), float) else None
    return [Claim([offsets], str(label), stored, where, confidence) for label in labels]
