"""BioC XML, a document at a time. No DTD is fetched and no entity is expanded."""

from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ...files import InputError
from .offsets import Claim, place, whole_number
from .records import ReadState, Record


def read(path: Path, state: ReadState) -> Iterator[Record]:
    for document in _documents(path):
        pieces = sorted(
            (whole_number(part.findtext("offset"), part.attrib["where"]), part.findtext("text", ""))
            for part in document.iter()
            if part.tag in ("passage", "sentence") and part.findtext("text")
        )
        name = document.findtext("id", "").strip() or None
        record = Record(" ".join(text for _, text in pieces), document.attrib["where"], name)
        record.title_end = len(pieces[0][1]) if pieces else None
        if not state.text_only:
            _annotate(record, document, pieces, state)
        yield record


def _annotate(
    record: Record, document: Element, pieces: list[tuple[int, str]], state: ReadState
) -> None:
    starts = [offset for offset, _ in pieces]
    claims: list[list[Claim]] = [[] for _ in pieces]
    for annotation in document.iter("annotation"):
        where = annotation.attrib["where"]
        infons = {i.get("key", "").lower(): i.text or "" for i in annotation.findall("infon")}
        if infons.get("compositerole") == "IndividualMention":
            state.notes["parts of composite mentions skipped"] += 1
            continue
        spans = [
            (
                whole_number(location.get("offset"), where),
                whole_number(location.get("length"), where),
            )
            for location in annotation.findall("location")
        ]
        index = bisect_right(starts, min(spans)[0]) - 1 if spans else -1
        if index < 0:
            raise InputError(where, "the annotation has no location inside a passage with text")
        fragments = [(at - starts[index], at - starts[index] + length) for at, length in spans]
        # Tools do not agree on what text a mention in several parts has.
        stored = annotation.findtext("text") or None if len(spans) == 1 else None
        claims[index].append(Claim(fragments, infons.get("type", ""), stored, where))
    if relations := len(list(document.iter("relation"))):
        state.notes["relations skipped"] += relations
    at = 0
    for (_, text), own in zip(pieces, claims):
        place(record, text, own, state, at)
        at += len(text) + 1


def _documents(path: Path) -> Iterator[Element]:
    parser, builder = expat.ParserCreate(), TreeBuilder()
    finished: list[Element] = []
    is_root = True

    def where() -> str:
        return f"{path}:{parser.CurrentLineNumber}"

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal is_root
        if is_root and tag not in ("collection", "document"):
            raise InputError(where(), f"BioC starts with <collection>, not <{tag}>")
        is_root = False
        builder.start(tag, {**attributes, "where": where()})

    def end(tag: str) -> None:
        element = builder.end(tag)
        if tag == "document":
            finished.append(element)

    def refuse_entity(name: str, *_: Any) -> None:
        raise InputError(where(), f"the XML entity {name!r} is refused: entities are not expanded")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    with path.open("rb") as file:
        while True:
            chunk = file.read(1 << 20)
            try:
                parser.Parse(chunk, not chunk)
            except expat.ExpatError as error:
                cause = f"bad XML: {expat.ErrorString(error.code)}"
                raise InputError(f"{path}:{error.lineno}", cause) from None
            for document in finished:
                yield document
                document.clear()
            finished.clear()
            if not chunk:
                return
