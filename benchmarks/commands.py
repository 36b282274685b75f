"""Whole commands, start-up included."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

from clock import seconds
from pipelines import repeated
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from spacy_partial_ner.data.documents import to_record, write_records
from spacy_partial_ner.data.formats.records import Record
from spacy_partial_ner.reports.tables import Table

LARGE_FILE_TOKENS, SENTENCES_A_RECORD = 8_000_000, 20


def converting(docs: list[Doc], scratch: Path) -> Table:
    rows = []
    for size in (100_000, 1_000_000):
        write_records(map(to_record, repeated(docs, size)), scratch / "a.tsv", Counter())
        rows.append([f"{size:,}", f"{_run('convert', scratch / 'a.tsv', scratch / 'a.spacy'):.1f}"])
    return Table("`partial-ner convert`, columns to DocBin", ["Tokens", "Seconds"], rows)


def processes(nlp: Language, docs: list[Doc], scratch: Path) -> Table:
    nlp.to_disk(scratch / "model")
    texts = [doc.text for doc in docs] * (LARGE_FILE_TOKENS // sum(map(len, docs)))
    records = (Record("".join(group)) for group in minibatch(texts, size=SENTENCES_A_RECORD))
    write_records(records, scratch / "in.jsonl", Counter())
    paths = [scratch / "model", scratch / "in.jsonl", "--output", scratch / "out.jsonl"]
    times = {n: _run("tag", *paths, "--n-process", n) for n in (1, 2)}
    rows = [[str(n), f"{time:.1f}", f"{times[1] / time:.2f}x"] for n, time in times.items()]
    title = f"`partial-ner tag` with `fast`, {LARGE_FILE_TOKENS:,} tokens"
    return Table(title, ["Processes", "Seconds", "Ratio"], rows)


def _run(*arguments: object) -> float:
    command = [sys.executable, "-m", "spacy_partial_ner", *map(str, arguments)]
    return seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))
