"""The tables of `review`, `correct` and `suggest`."""

from collections.abc import Iterator
from typing import Any

from .tables import ROWS, Table, listed_counts, short


def review_tables(result: dict[str, Any]) -> Iterator[Table]:
    note = (
        f"The model disagrees with {result['disputed']:,} sentences, and has some doubt about "
        f"{result['in_doubt'] - result['disputed']:,} more."
    )
    yield Table(
        "The most doubtful labels",
        ["Score", "Corpus", "Given", "Proposed", "Probability"],
        [
            [
                f"{sentence['score']:.3f}",
                sentence["corpus"],
                *(short(mention_in_words(worst[side])) for side in ("given", "proposed")),
                f"{worst['probability']:.2f}",
            ]
            for sentence in result["sentences"][:ROWS]
            for worst in sentence["doubts"][:1]
        ],
        [note],
    )
    yield inconsistency_table(result["inconsistent_names"], ROWS)


def inconsistency_table(names: list[dict[str, Any]], limit: int) -> Table:
    return Table(
        f"Names that a corpus labels in more than one way ({len(names):,} in all)",
        ["Corpus", "Name", "Labelled", "Unmarked"],
        [
            [
                name["corpus"],
                short(name["text"]),
                listed_counts(name["labels"]),
                f"{name['unmarked']:,}",
            ]
            for name in names[:limit]
        ],
    )


def suggestion_table(result: dict[str, Any]) -> Table:
    chosen, pool = result["sentences"], result["pool"]
    note = (
        f"Chose {len(chosen):,} sentences ({result['tokens']:,} tokens) of {pool['sentences']:,} "
        f"({pool['tokens']:,} tokens); {pool['labelled']:,} were left out as labelled already."
    )
    rows = [[f"{each['score']:.3f}", short(each["text"], 80)] for each in chosen[:ROWS]]
    return Table("The most useful sentences", ["Errors a token", "Sentence"], rows, [note])


def correction_table(result: dict[str, Any]) -> Table:
    counts = [f"{result[key]:,}" for key in ("sentences", "changed", "added", "removed")]
    counts.append(f"{len(result['conflicts']):,}")
    header = ["Sentences", "Changed", "Mentions added", "Mentions removed", "Conflicts"]
    notes = [f"{count:,} {note}" for note, count in sorted(result["notes"].items()) if count]
    return Table("Corrections", header, [counts], notes)


def mention_in_words(mention: dict[str, Any] | None) -> str:
    return f"{mention['text']} [{mention['label']}]" if mention else "no mention"
