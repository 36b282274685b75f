"""JSON that gives a list of tokens and a tag for each: Hugging Face's, and spaCy v2's."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from ...files import InputError
from .cells import looks_like_tag
from .records import ReadState, Record
from .schemes import Spelling, decode, style_of
from .tokens import Tokens, from_words

_TOKEN_KEYS = ("tokens", "words", "tokenized_text", "token", "word", "sentence", "text")
_TAG_KEYS = (
    "ner_tags",
    "ner",
    "ner_labels",
    "bio_tags",
    "iob_tags",
    "labels",
    "tags",
    "label",
    "tag",
)
_OTHER_TAGS = re.compile("pos|chunk|lang|dep|lemma|head|feat|mask|space|ids?$")


def token_key(item: dict[str, Any], state: ReadState) -> str | None:
    """The key of the record's list of words, if it has one."""
    for key in [str(state.token_column).lower()] if state.token_column else _TOKEN_KEYS:
        if isinstance(item.get(key), list) and all(isinstance(word, str) for word in item[key]):
            return key
    return None


def tag_key(item: dict[str, Any], words: str, where: str, state: ReadState) -> str | None:
    """The key of the list that has a tag for each word, if there is one."""
    lists = [
        key
        for key, value in item.items()
        if key != words
        and isinstance(value, list)
        and not any(isinstance(v, list | dict) for v in value)
    ]
    if state.tag_column:
        return key if (key := str(state.tag_column).lower()) in lists else None
    named = [key for key in _TAG_KEYS if key in lists and (item[key] or not item[words])]
    fitting = [key for key in lists if len(item[key]) == len(item[words]) > 0]
    tagged = [
        k
        for k in fitting
        if not _OTHER_TAGS.search(k) and all(looks_like_tag(str(t)) for t in item[k])
    ]
    if len(tagged) > 1 and not named and not state.text_only:
        raise InputError(where, f"{' and '.join(tagged)} both hold tags; choose with `tag_column`")
    # A list called tags may hold parts of speech, beside one that plainly holds our kind.
    plain = [key for key in named if key in tagged or key.startswith("ner")]
    return next(iter(plain or tagged or named), None)


def of_words(
    words: Sequence[str], text: str | None, where: str, state: ReadState
) -> tuple[Record, Tokens]:
    """A record, and where each word is in it. A blank word is an empty stretch."""
    solid = [word.strip() for word in words if word.strip()]
    is_rejoined = text == " ".join(solid) and text.isascii()
    record = from_words(solid, where, None if is_rejoined else text)
    if text is not None and record.text != text:
        state.notes["texts that do not match their tokens, replaced by those"] += 1
    found, spans, reached = iter(record.tokens or ()), [], 0
    for word in words:
        spans.append(next(found) if word.strip() else (reached, reached))
        reached = spans[-1][1]
    return record, spans


def add_tags(
    record: Record,
    tokens: Tokens,
    key: str,
    tags: list,
    names: Sequence[str] | None,
    state: ReadState,
) -> None:
    if len(tags) != len(tokens):
        raise InputError(record.where, f'"{key}" has {len(tags)} tags for {len(tokens)} tokens')
    cells = ["-" if tag in (None, "") else str(tag).strip() for tag in tags]
    if not names and any(type(tag) is int or str(tag).isdecimal() and tag != "0" for tag in tags):
        cause = f'the tags in "{key}" are class numbers'
        raise InputError(record.where, f"{cause}; give their names in order with `tag_names`")
    spelling = Spelling(style_of(names or cells), names)
    parsed = []
    for cell in cells:
        if not (tag := spelling(cell)):
            known = f"; there are {len(names)} names" if names else ""
            raise InputError(record.where, f'{cell[:40]!r} in "{key}" is not a tag{known}')
        parsed.append(tag)
    record.mentions, record.unknown = decode(tokens, parsed, state.notes)


def paragraphs(item: dict[str, Any], where: str, state: ReadState) -> Iterator[Record]:
    """The records of a document in spaCy v2's training JSON, where a paragraph is a Doc."""
    for paragraph in item["paragraphs"]:
        sentences = [sentence["tokens"] for sentence in paragraph.get("sentences") or ()]
        rows = [token for sentence in sentences for token in sentence]
        record, tokens = of_words([row["orth"] for row in rows], paragraph.get("raw"), where, state)
        record.id, record.is_annotated = item.get("id"), any("ner" in row for row in rows)
        firsts = accumulate(map(len, sentences), initial=0)
        record.sentence_starts = sorted({tokens[i][0] for i in firsts if i < len(tokens)}) or None
        if not state.text_only:
            add_tags(record, tokens, "ner", [row.get("ner") for row in rows], None, state)
        yield record
