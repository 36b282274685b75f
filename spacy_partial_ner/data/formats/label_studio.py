"""Label Studio's tasks, from its full JSON export and from JSON-MIN."""

import re
from typing import Any

from ...files import InputError
from .json_spans import listed
from .records import ReadState

_UPLOAD = re.compile(r"(/data/(upload/|local-files/)|(s3|gs|azure-blob)://|/tasks/\d+/)\S+")
_ADDRESS = re.compile(r"https?://\S+\.txt")


def is_task(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("data"), dict) and "text" not in item


def flattened(task: dict, where: str, state: ReadState) -> dict[str, Any] | None:
    """A task as a plain record, with the regions of its ground truth or else its last annotation.

    Returns:
        None if nobody has annotated the task.
    """
    meta = {"meta": task["meta"]} if task.get("meta") else {}
    item = {"id": task.get("id"), **meta, **task["data"]}
    if state.text_only:
        return item
    annotations = listed(task.get("annotations", task.get("completions")), where)
    if not all(isinstance(annotation, dict) for annotation in annotations):
        raise InputError(where, "the task's annotations are not objects; export as JSON")
    done = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    if not done:
        state.notes["tasks with no finished annotation, skipped"] += 1
        return None
    if len(done) > 1:
        state.notes["further annotations of one task skipped"] += len(done) - 1
    chosen = next((annotation for annotation in done if annotation.get("ground_truth")), done[-1])
    results = listed(chosen.get("result"), where)
    values = [result.get("value") if isinstance(result, dict) else None for result in results]
    regions = [value for value in values if isinstance(value, dict) and "labels" in value]
    if len(regions) < len(results):
        state.notes["results other than labelled spans skipped"] += len(results) - len(regions)
    return {**item, "spans": regions} if regions or not results else {**item, "spans": None}


def last_annotations(
    items: list[tuple[Any, str, int]], state: ReadState
) -> list[tuple[Any, str, int]]:
    """JSON-MIN has a task once for each annotation, or once with none. The last one counts."""
    tasks: dict[str, tuple[Any, str, int]] = {}
    for item, where, number in items:
        if not isinstance(item, dict) or not item.get("annotation_id"):
            state.notes["tasks with no finished annotation, skipped"] += 1
            continue
        if (key := str(item.get("id", where))) in tasks:
            state.notes["further annotations of one task skipped"] += 1
        tasks[key] = item, where, number
    return list(tasks.values())


def check_text(text: str, is_from_studio: bool, where: str) -> None:
    if _UPLOAD.fullmatch(text) or is_from_studio and _ADDRESS.fullmatch(text):
        cause = f"the task holds the address {text[:60]!r} in place of its text"
        raise InputError(where, f"{cause}; put the file's text there")


def is_short_export(item: Any) -> bool:
    return isinstance(item, dict) and "annotation_id" in item and "annotator" in item
