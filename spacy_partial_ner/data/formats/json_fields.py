"""Find which of a JSON record's keys hold its text, its id and its mentions."""

import re
from collections.abc import Iterator
from typing import Any

from ...files import InputError
from . import label_studio
from .json_spans import is_span
from .offsets import Claim, fit, whole_number
from .records import ReadState, Record

_MENTION_KEYS = ("spans", "entities", "ents", "label", "labels", "annotations", "denotations")
_LIKE_MENTIONS = re.compile(
    r"(gold|ner|named|entity|true)?_?(annotations?|entit(y|ies)|spans?|mentions?|ner)"
)
_NOT_TEXT = re.compile(r"(.*[_ ])?(id|at|date|time|url|annotator|label|type|source)")
OUR_KEYS = {
    "annotated": list,
    "unknown": list,
    "rejected": list,
    "incomplete": dict,
    "sentence_starts": list,
    "title_end": int,
}


def unpacked(item: Any, where: str, number: int) -> Iterator[tuple[Any, str, int]]:
    """The records in an item, as objects. A collection holds several."""
    if _is_pair(item):
        item = {"text": item[0], **(item[1] if isinstance(item[1], dict) else {"spans": item[1]})}
    keys = []
    if isinstance(item, dict) and "text" not in item and not _is_record(item):
        keys = [k for k, v in item.items() if isinstance(v, list) and any(map(_is_record, v[:9]))]
        has_text = any(isinstance(value, str) and is_prose(value) for value in item.values())
        keys = [key for key in keys if not has_text or key == "documents"]
    if len(keys) != 1:
        yield item, where, number
        return
    for index, each in enumerate(item[keys[0]], 1):
        if each is not None:
            yield from unpacked(each, f"{where} ({keys[0]} {index})", index)


def _is_pair(item: Any) -> bool:
    is_two = isinstance(item, list) and len(item) == 2
    return is_two and isinstance(item[0], str) and isinstance(item[1], dict | list)


def _is_record(item: Any) -> bool:
    if not isinstance(item, dict):
        return _is_pair(item)
    has_text = any(str(key).lower() in ("text", "tokens", "passages", "paragraphs") for key in item)
    return has_text and not is_span(item) or label_studio.is_task(item)


def lookup(item: dict[str, Any], name: str) -> Any:
    """The value under a key, or under a path of keys such as `meta.id`. `item`'s are lower-case."""
    value: Any = item
    for key in [name.lower()] if name.lower() in item else name.lower().split("."):
        if not isinstance(value, dict):
            return None
        value = {str(own).lower(): each for own, each in value.items()}.get(key)
    return value


def text_keys(item: dict[str, Any], claims: list[Claim]) -> list[str]:
    """The keys that may hold a record's text. Stored mentions show which one does."""
    strings = [key for key, value in item.items() if isinstance(value, str)]
    usual = [str(key) for key in ("text", "data") if key in strings][:1]
    if any(claim.stored for claim in claims):
        for keys in (usual, strings):
            if fitting := [key for key in keys if fit(item[key], claims)]:
                return [max(fitting, key=lambda key: len(item[key]))]
    if usual or "text" in item:
        return usual or ["text"]
    likely = [key for key in strings if not _NOT_TEXT.fullmatch(key)]
    return [key for key in likely if is_prose(item[key])] or likely


def is_prose(text: str) -> bool:
    return len(text.split(maxsplit=2)) > 2 or len(text) > 5 and not text.isascii()


def mention_keys(item: dict[str, Any], where: str, state: ReadState) -> list[str]:
    """The keys whose lists hold the record's mentions."""
    lists = {key: value for key, value in item.items() if isinstance(value, list)}
    if state.tag_column:
        return [key for key in lists if key == str(state.tag_column).lower()]
    if "annotated" in lists and "spans" in lists:
        return ["spans"]
    named = [key for key, value in lists.items() if _is_named_for_mentions(key, value)]
    found = [key for key, value in lists.items() if key != "tokens" and value and is_span(value[0])]
    if len(found) > 1 and not named and not state.text_only:
        raise InputError(where, f"{' and '.join(found)} hold mentions; choose with `tag_column`")
    return named or found


def _is_named_for_mentions(key: str, value: list) -> bool:
    if not value:
        return key in _MENTION_KEYS or bool(_LIKE_MENTIONS.fullmatch(key))
    if key in _MENTION_KEYS and not _is_category(value):
        return True
    # Label Studio's short export names each list after a control, but its regions have "labels".
    return is_span(value[0]) and (bool(_LIKE_MENTIONS.fullmatch(key)) or "labels" in value[0])


def check_understood(item: dict[str, Any], where: str, state: ReadState) -> None:
    """Refuse what stands where mentions do and was not read as any. `item` has the unread keys."""
    for key in _MENTION_KEYS:
        value = item.get(key)
        if key.startswith("label") and value is not None and _is_category(value):
            state.notes["document labels that are no mentions, kept as fields"] += 1
        elif value and not (key == "spans" and _is_groups(value)):
            cause = f'"{key}" is no list of mentions that have a start, an end and a type'
            raise InputError(where, cause)


def _is_groups(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(group, list) for group in value.values())


def _is_category(value: Any) -> bool:
    parts = value if isinstance(value, list) else [value]
    return not any(isinstance(part, list | dict) for part in parts)


def restore(record: Record, ours: dict[str, Any], state: ReadState) -> None:
    """Read the keys that only our own JSON Lines have."""
    starts = sorted({whole_number(at, record.where) for at in ours.get("sentence_starts", ())})
    if starts and not 0 <= starts[0] <= starts[-1] <= len(record.text):
        raise InputError(record.where, '"sentence_starts" has an offset outside the text')
    record.sentence_starts, record.title_end = starts or None, ours.get("title_end")
    if state.text_only:
        return
    if "annotated" in ours:
        record.types = frozenset(map(str, ours["annotated"]))
    record.shares = ours.get("incomplete", {})
    if not all(s is None or type(s) in (int, float) and 0 < s <= 1 for s in record.shares.values()):
        raise InputError(record.where, 'a share in "incomplete" is null, or above 0 and at most 1')
