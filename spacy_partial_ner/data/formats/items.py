"""From the items of a JSON file, a Parquet file or a spreadsheet to records."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from textwrap import shorten
from typing import Any

from ...files import InputError
from . import bioc, json_tags, label_studio, prodigy
from .cells import looks_like_tag
from .json_fields import (
    OUR_KEYS,
    check_understood,
    lookup,
    mention_keys,
    restore,
    text_keys,
    unpacked,
)
from .json_spans import claims_of, counts_tokens, in_characters, listed
from .offsets import Claim, whole_number
from .records import ReadState, Record, check_nesting
from .schemes import decode, parse_tag
from .tokens import Tokens

# An item, where it is, and its number.
Item = tuple[Any, str, int]
_SAMPLE = 200


def records_of(
    items: Iterable[Item], state: ReadState, names: Mapping[str, Sequence[str]] | None = None
) -> Iterator[Record]:
    """One file's records. `names` has the names of class numbers, by key."""
    rest = (inner for item in _shallow(items, state) for inner in unpacked(*item))
    sample = list(islice(rest, _SAMPLE))
    if not state.text_only and any(label_studio.is_short_export(item) for item, *_ in sample):
        sample = label_studio.last_annotations([*sample, *rest], state)
    reader = _Reader(state, names or {})
    reader.learn_from(sample[:_SAMPLE])
    for item in chain(sample, rest):
        try:
            yield from reader(*item)
        except InputError as error:
            state.reject(error)


def _shallow(items: Iterable[Item], state: ReadState) -> Iterator[Item]:
    for item, where, number in items:
        try:
            check_nesting(item, where)
        except InputError as error:
            state.reject(error)
        else:
            yield item, where, number


@dataclass
class _Reader:
    state: ReadState
    names: Mapping[str, Sequence[str]]
    # What the file's first records show to hold for all.
    text_key: str | None = None
    spans_are_tags: bool = False
    _text_keys: list[list[str]] = field(default_factory=list)

    def learn_from(self, sample: list[Item]) -> None:
        trial = _Reader(replace(self.state, notes=Counter()), self.names)
        labels = set()
        for item in sample:
            with suppress(InputError):
                records = [record for record in trial(*item) if record.types is None]
                labels |= {mention.label for record in records for mention in record.mentions}
        sure = Counter(keys[0] for keys in trial._text_keys if len(keys) == 1)
        rivals = {key for keys in trial._text_keys if len(keys) > 1 for key in keys}
        usual = max(sure, key=lambda key: (key == "text", sure[key]), default=None)
        if usual == "text" or usual and (not rivals or labels):
            self.text_key = usual
        if self.text_key not in (None, "text", "data"):
            self.state.notes[f'files read with the text in "{self.text_key}"'] += 1
        # One type that is called B-cell is no tag.
        self.spans_are_tags = (
            len(labels) > 1
            and all(map(looks_like_tag, labels))
            and any(label == "O" or label.startswith(("B-", "I-")) for label in labels)
            and all(map(parse_tag, labels))
        )

    def __call__(self, item: Any, where: str, number: int) -> list[Record]:
        if not isinstance(item, dict):
            raise InputError(where, f"expected a JSON object, got {str(item)[:40]!r}")
        if "text" not in item and ("passages" in item or "paragraphs" in item):
            return self._nested(item, where)
        is_task = label_studio.is_task(item)
        if is_task and (item := label_studio.flattened(item, where, self.state)) is None:
            return []
        # Keys match in any letter case, and those that are read are taken out as they are.
        spelt = {str(key).lower(): key for key in sorted(item, key=lambda key: str(key).islower())}
        rest = {name: item[key] for name, key in spelt.items()}
        name = self._id(rest, where)
        record = self._record(rest, where if name is None else f"{where} (id {name})")
        if record is None:
            return []
        is_from_studio = is_task or label_studio.is_short_export(item)
        label_studio.check_text(record.text, is_from_studio, record.where)
        record.id = self.state.default_id(number) if name is None else name
        taken = {key for name, key in spelt.items() if name not in rest}
        record.fields = {key: value for key, value in item.items() if key not in taken}
        return [record]

    def _nested(self, item: dict[str, Any], where: str) -> list[Record]:
        kind = "BioC JSON" if "passages" in item else "spaCy v2's training JSON"
        try:
            if "passages" in item:
                return [bioc.from_json(item, where, self.state)]
            return list(json_tags.paragraphs(item, where, self.state))
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(where, f"this looks like {kind}, but is not: {error!r}") from None

    def _id(self, item: dict[str, Any], where: str) -> Any:
        key = self.state.id_field or "id"
        name = lookup(item, key)
        if name is None and self.state.id_field:
            raise InputError(where, f'`id_field="{key}"` is none of {_some(item)}')
        if key.lower() == "id":
            item.pop("id", None)
        return lookup(item, "meta.id") if name is None else name

    def _record(self, item: dict[str, Any], where: str) -> Record | None:
        state, given = self.state, dict(item)
        ours = {k: item.pop(k) for k, kind in OUR_KEYS.items() if type(item.get(k)) is kind}
        words = json_tags.token_key(item, state)
        keys = mention_keys({k: v for k, v in given.items() if k != words}, where, state)
        tags = words and "annotated" not in ours and json_tags.tag_key(item, words, where, state)
        spans = [span for key in keys if key != tags for span in item.pop(key)]
        groups = item.get("spans")
        if state.span_group and not state.text_only:
            if not isinstance(groups, dict) or state.span_group not in groups:
                raise InputError(where, f"there is no span group {state.span_group!r}")
            keys, spans = ["spans"], listed(groups[state.span_group], where)
        claims = [] if state.text_only else self._claims(spans, ours, where)
        text = self._text(item, claims, bool(words), where)
        tokens: Tokens = []
        if words:
            record, tokens = json_tags.of_words(item[words], text, where, state)
        else:
            record = Record(text or "", where)
        cells = item.pop(tags) if tags else None
        others = (value for key, value in item.items() if key != words and isinstance(value, list))
        # The words stay as a field only if another field has a value for each of them.
        if words and len(tokens) not in map(len, others):
            del item[words]
        restore(record, ours, state)
        if prodigy.is_yes_or_no(given) or prodigy.answer_of(given) in ("reject", "ignore"):
            # These were about the spans of that time, and would be misread beside any others.
            for key in ("answer", "_view_id"):
                item.pop(key, None)
        if state.text_only:
            return record
        if tags and not claims:
            names = state.tag_names or self.names.get(tags)
            json_tags.add_tags(record, tokens, tags, cells or [], names, state)
        elif claims and (words or any(map(counts_tokens, spans))):
            is_named = any(map(counts_tokens, spans))
            claims = in_characters(
                claims,
                record.text,
                tokens or _stated_tokens(item, where),
                is_likely=text is None or is_named,
                is_inclusive=words == "tokenized_text" or is_named and "token_end" in spans[0],
            )
        if not tags and not claims:
            check_understood(item, where, state)
        has_annotation = bool(tags or claims or ours.get("annotated"))
        record.is_annotated = has_annotation or _shows_work(given, keys)
        if not prodigy.annotate(record, given, claims, state):
            return None
        if self.spans_are_tags:
            _join_tags(record, state)
        return record

    def _claims(self, spans: list, ours: dict[str, Any], where: str) -> list[Claim]:
        unknown = [[*listed(stretch, where), "-"] for stretch in ours.get("unknown", ())]
        claims = [
            c for span in spans + unknown for c in claims_of(span, where, self.state.tag_names)
        ]
        rejected = (claim for span in ours.get("rejected", ()) for claim in claims_of(span, where))
        return claims + [claim._replace(is_rejected=True) for claim in rejected]

    def _text(self, item: dict, claims: list[Claim], has_words: bool, where: str) -> str | None:
        chosen = self.state.text_field or self.text_key
        if not chosen and has_words:
            chosen = "text"
        keys = [chosen] if chosen else text_keys(item, claims)
        if not chosen and len(self._text_keys) < _SAMPLE:
            self._text_keys.append(keys)
        text = lookup(item, keys[0]) if len(keys) == 1 else None
        if isinstance(text, str):
            item.pop(keys[0].lower(), None)
            return text
        if has_words and not self.state.text_field:
            return None
        cause = f'the record has no "{chosen or "text"}" string'
        raise InputError(where, f"{cause}; `text_field` names another, out of {_some(item)}")


def _some(keys: Iterable[str]) -> str:
    return shorten(", ".join(keys), 200)


def _shows_work(item: dict[str, Any], keys: list[str]) -> bool:
    """Whether a record with no mention shows that someone looked for them."""
    is_accepted = prodigy.answer_of(item) and not {"label", "accept", "options"} & item.keys()
    return bool(is_accepted) or any(not key.startswith("label") for key in keys)


def _stated_tokens(item: dict[str, Any], where: str) -> Tokens:
    tokens = [
        token if isinstance(token, dict) else {} for token in listed(item.get("tokens"), where)
    ]
    return [
        (whole_number(t.get("start"), where), whole_number(t.get("end"), where)) for t in tokens
    ]


def _join_tags(record: Record, state: ReadState) -> None:
    """Make mentions of spans that are labelled as tokens are. Unmarked words between end one."""
    spans, tags = Tokens(), []
    for start, end, label, *_ in sorted(record.mentions):
        if not (tag := parse_tag(label)):
            raise InputError(record.where, f"the other spans are tags, but {label!r} is not")
        if spans and record.text[spans[-1][1] : start].strip():
            spans.append((start, start))
            tags.append(tag._replace(role="O"))
        spans.append((start, end))
        tags.append(tag)
    record.mentions, _ = decode(spans, tags, state.notes)
    state.notes["records whose spans are token tags, joined into mentions"] += bool(spans)
