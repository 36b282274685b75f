"""Results as titled tables of strings, which the terminal and the pages both show."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import wasabi


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        body = (
            wasabi.table(self.rows, self.header, divider=True, max_col=200)
            if self.rows
            else "\nNone.\n"
        )
        return self.title + "\n".join(line.rstrip() for line in body.split("\n"))


def _prf(score: dict[str, Any]) -> list[str]:
    return [f"{100 * score[key]:.1f}" for key in "prf"]


def _interval(bounds: list[float]) -> str:
    return " to ".join(f"{100 * bound:.1f}" for bound in bounds)


def score_tables(scores: dict[str, Any]) -> Iterator[Table]:
    by_corpus = []
    for name, types in scores["ents_per_corpus_type"].items():
        by_corpus += [
            [name, label, *_prf(score)] for label, score in types.items() if len(types) > 1
        ]
        by_corpus.append(
            [
                name,
                "(all)" if len(types) > 1 else next(iter(types)),
                *_prf(scores["ents_per_corpus"][name]),
            ]
        )
    yield Table("By corpus", ["Corpus", "Type", "P", "R", "F1"], by_corpus)
    by_type = [[label, *_prf(score)] for label, score in scores["ents_per_type"].items()]
    by_type.append(["(all)", *_prf({key: scores[f"ents_{key}"] for key in "prf"})])
    yield Table("By type", ["Type", "P", "R", "F1"], by_type)


def agreement_table(agreement: dict[str, dict[str, float]]) -> Table:
    rows = [[label, *_prf(score)] for label, score in agreement.items()]
    return Table(
        "Agreement with the original model, on held-out text", ["Type", "P", "R", "F1"], rows
    )


def comparison_tables(name: str, result: dict[str, Any]) -> Iterator[Table]:
    scores = result["scores"]
    yield Table(
        f"{name}: scores",
        ["Model", "P", "R", "F1", "95% interval"],
        [[model, *_prf(score), _interval(score["f_interval"])] for model, score in scores.items()],
    )
    labels = next(iter(scores.values()))["per_type"]
    yield Table(
        f"{name}: by type",
        ["Type", "Model", "P", "R", "F1"],
        [
            [label, model, *_prf(scores[model]["per_type"][label])]
            for label in labels
            for model in scores
        ],
    )
    yield Table(
        f"{name}: differences",
        ["A", "B", "F1 A-B", "95% interval", "Only A right", "Only B right", "McNemar p"],
        [
            [
                pair["first"],
                pair["second"],
                f"{100 * pair['f_difference']:+.1f}",
                _interval(pair["f_difference_interval"]),
                str(pair["only_first_right"]),
                str(pair["only_second_right"]),
                f"{pair['p_value']:.2g}",
            ]
            for pair in result["pairs"]
        ],
    )


def inspection_tables(report: dict[str, Any]) -> Iterator[Table]:
    corpora, types = report["corpora"], report["types"]
    yield Table(
        "Mentions (- means that the type is not declared)",
        ["Corpus", "Documents", "Tokens", *types],
        [
            [name, f"{c['documents']:,}", f"{c['tokens']:,}", *(_cell(c, label) for label in types)]
            for name, c in corpora.items()
        ],
    )
    yield Table(
        "Passed over or repaired in reading",
        ["Corpus", "Count", "What"],
        [[name, f"{n:,}", note] for name, c in corpora.items() for note, n in c["notes"].items()],
    )
    yield Table(
        "Mentions that the tokenizer cannot align (training treats their tokens as unknown)",
        ["Corpus", "Count", "Examples"],
        [
            [name, f"{c['unaligned']:,}", "; ".join(c["unaligned_examples"][:3])]
            for name, c in corpora.items()
            if c["unaligned"]
        ],
    )
    yield Table(
        "Names that look like one type",
        ["Names", "To unify them"],
        [
            [", ".join(names), " ".join(f"--rename {old}={names[0]}" for old in names[1:])]
            for names in report["similar_types"]
        ],
    )
    yield Table(
        f"Strings that corpora label differently ({report['conflict_count']:,} in all)",
        ["String", "Usual label"],
        [[c["text"], _pairs(c["labels"], "")] for c in report["conflicts"]],
    )
    yield Table(
        "Types whose mentions differ in length",
        ["Type", "Mean tokens"],
        [[label, _pairs(means, ".1f")] for label, means in report["length_differences"].items()],
    )
    yield Table(
        "Text that corpora share",
        ["Corpora", "Sentences"],
        [
            [" and ".join(pair["corpora"]), f"{pair['sentences']:,}"]
            for pair in report["shared_text"]
        ],
    )


def _cell(corpus: dict[str, Any], label: str) -> str:
    declared, mentions = corpus["declared"].get(label, 0), corpus["mentions"].get(label, 0)
    if declared == corpus["documents"]:
        return f"{mentions:,}"
    return f"{mentions:,} (declared in {declared:,})" if declared or mentions else "-"


def _pairs(values: dict[str, Any], style: str) -> str:
    return ", ".join(f"{name}: {value:{style}}" for name, value in values.items())
