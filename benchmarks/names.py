"""Time and memory for a million made-up names: `python benchmarks/names.py`."""

import random
import tempfile
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

from clock import seconds_and_megabytes

from spacy_partial_ner.data.formats.records import Record
from spacy_partial_ner.sources.protocol import Settings
from spacy_partial_ner.sources.rule_source import RuleSource

COUNT = 1_000_000


def made_up_names() -> list[str]:
    """Names of one to five words, of which some have a hyphen or an accent."""
    rng = random.Random(0)
    syllables = ["".join(pair) for pair in product("bcdfghklmnprstvz", "aeiou")]
    words = ["".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(COUNT // 2)]
    words[::20] = [f"{word}-{rng.randrange(100)}" for word in words[::20]]
    words[1::50] = [f"{word}é" for word in words[1::50]]
    names: set[str] = set()
    while len(names) < COUNT:
        names.add(" ".join(rng.choices(words, k=rng.randint(1, 5))).capitalize())
    return list(names)


def report(title: str, work: Callable[[], object]) -> None:
    def timed() -> None:
        started = time.process_time()
        work()
        print(f"{title}: {time.process_time() - started:.1f} CPU seconds", end=", ")

    print(f"{seconds_and_megabytes(timed)[1]:.0f} MB more at the peak")


def measure(path: Path, name: str) -> None:
    source = RuleSource("en")

    def first_call() -> None:
        (opinion,) = source([Record(f"It is {name}.")])
        assert [mention[:2] for mention in opinion.mentions] == [(6, 6 + len(name))]

    report(f"Reading {path.name}", lambda: source.read([("Thing", path)], [], Settings()))
    report("The first call", first_call)


def main() -> None:
    names = made_up_names()
    with tempfile.TemporaryDirectory() as folder:
        plain, table = Path(folder, "names.txt"), Path(folder, "names-with-ids.tsv")
        plain.write_text("\n".join(names), "utf-8")
        rows = (f"N{number}\t{name}\n" for number, name in enumerate(names))
        table.write_text("id\tname\n" + "".join(rows), "utf-8")
        last = names[-1]
        del names
        for path in (plain, table):
            measure(path, last)


if __name__ == "__main__":
    main()
