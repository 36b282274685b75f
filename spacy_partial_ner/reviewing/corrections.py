"""`correct`: apply sentences that were mended in an annotation tool to a copy of their corpus."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..data import formats
from ..data.corpora import Corpora, ReadOptions, named
from ..data.documents import write_records
from ..data.formats.records import Record
from ..data.inputs import Source, is_path, records_of
from ..files import InputError, PathLike, check_outputs
from .column_copy import is_column_file, retag
from .editor import CorpusEditor, origin_of

logger = logging.getLogger("spacy_partial_ner")


def correct(
    corpus: Source,
    corrections: "PathLike | Corpora",
    output: PathLike,
    *,
    read: ReadOptions | None = None,
) -> dict[str, Any]:
    """Write a copy of a corpus with the labels that were changed in `review`'s sentences.

    Only what the annotator added or removed changes. Other mentions keep their types as the
    corpus names them, their concept ids, and any mentions nested in them.

    Args:
        corpus: The corpus that was reviewed: a path, or Docs.
        corrections: An export from Prodigy or Label Studio, or a list of them. Of two versions of
            one sentence, the later holds. Sentences from another corpus are passed over.
        output: The copy, in the format that its name says. The copy of a column file under the
            same suffix differs from it only in the changed tags.
        read: How to read the corpus. A renamed type is added under its old name.

    Returns:
        Counts of the corrected `sentences`, those `changed`, the mentions `added` and `removed`,
        and `notes` on whatever was passed over.

    Raises:
        InputError: A file cannot be read, the output would harm one, or a corrected sentence is
            not in the corpus. Nothing is written then.
    """
    ((name, source),) = named([corpus]).items()
    exports = named([corrections] if is_path(corrections) else corrections)  # type: ignore[list-item, arg-type]
    read, output = read or ReadOptions(), Path(output)
    is_alike = is_path(source) and Path(source).suffix.lower() == output.suffix.lower()
    keeps_rows = is_alike and is_column_file(Path(source), read)
    if not keeps_rows:
        formats.of_output(output)
    check_outputs([output], source, exports)
    state, plain = read.state(), ReadOptions()
    records = list(records_of(name, source, replace(read, group_sentences=None), state))
    types = {label for record in records for label in _types_in(record)}
    notes, editor = state.notes, CorpusEditor(records, read.rename, types)
    fixed = []
    for export in exports.items():
        own = plain.state()
        fixed += [record for record in records_of(*export, plain, own) if record.is_annotated]
        notes.update({f"{note} in the corrections": n for note, n in own.notes.items()})
    latest = {editor.find(record): record for record in _of_corpus(fixed, name, exports, notes)}
    counts, new_types = Counter(sentences=len(latest)), set[str]()
    for position, sentence in latest.items():
        removed, added = editor.apply(position, sentence)
        counts.update(changed=int(bool(removed or added)), removed=len(removed), added=len(added))
        new_types.update(mention.label for mention in added if mention.label not in types)
    if new_types:
        logger.warning(
            f"The corrections add {', '.join(sorted(new_types))}, which {name} does not have. "
            "If that is a type that was renamed, give the same --rename as to review."
        )
    if not (keeps_rows and retag(Path(source), records, output, read)):
        notes["files whose tags could not be changed in their rows, written anew"] += keeps_rows
        write_records(records, output, notes)
    totals = {key: counts[key] for key in ("sentences", "changed", "added", "removed")}
    return {**totals, "notes": dict(+notes)}


def _of_corpus(
    fixed: list[Record], name: str, exports: Mapping[str, Any], notes: Counter[str]
) -> list[Record]:
    """Those from the corpus `name`. If all are from one, it is taken to be this one, renamed."""
    where = next((source for source in exports.values() if is_path(source)), "the corrections")
    if not fixed:
        raise InputError(where, "no sentence there has a finished annotation")
    origins = {str(origin_of(record).get("corpus", "")) for record in fixed} - {""}
    if len(origins) < 2:
        return fixed
    if name not in origins:
        raise InputError(where, f"the sentences are from {', '.join(sorted(origins))}, not {name}")
    own = [record for record in fixed if origin_of(record).get("corpus", name) == name]
    notes["corrected sentences of other corpora passed over"] += len(fixed) - len(own)
    return own


def _types_in(record: Record) -> set[str]:
    return {*(record.types or ()), *(mention.label for mention in record.mentions)}
