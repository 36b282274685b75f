"""Evaluate runs, and keep what each predicted so that tables and tests need no second pass."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from data import Dataset
from runs import once, stamp, types_in
from spacy.language import Language
from spacy.vocab import Vocab

from spacy_partial_ner.data.reader import read_docbin
from spacy_partial_ner.evaluation import significance
from spacy_partial_ner.evaluation.scores import predict
from spacy_partial_ner.evaluation.thresholds import tune_thresholds
from spacy_partial_ner.files import write_text
from spacy_partial_ner.pipeline.loading import load_pipeline, our_component, restricted
from spacy_partial_ner.pipeline.multitask import MultitaskNER
from spacy_partial_ner.pipeline.scoring import judge

TUNING_DOCS = 2000
# For each corpus, the "gold" and the "predicted" mentions of each document.
Outcomes = dict[str, dict[str, list[list[Any]]]]


def run_on(nlp: Language, corpus: Path, by_own_head: bool = False) -> dict[str, list[list[Any]]]:
    """As in the authors' code, the types that a corpus lacks are turned off before decoding."""
    pipe = our_component(nlp)
    if by_own_head and isinstance(pipe, MultitaskNER):
        pipe.head = corpus.stem
    with restricted(nlp, types_in(corpus)):
        judged = list(map(judge, predict(nlp, read_docbin(corpus, corpus.stem, Vocab()))))
    return {
        "gold": [list(each.gold) for each in judged],
        "predicted": [list(each.predicted) for each in judged],
    }


def measure(
    data: Dataset,
    model: Path,
    part: str,
    corpora: Sequence[str] = (),
) -> Outcomes:
    """Run a model on a part's corpora, once, and write metrics/DATASET/RUN.PART.json."""
    names = corpora or list(data.parts[part])

    def work() -> Outcomes:
        nlp = load_pipeline(model)
        return {name: run_on(nlp, data.corpus(part, name), part == "local") for name in names}

    sources = [data.assets / data.parts[part][name] for name in names]
    outcomes = once(model.parent / f"{part}.json", [stamp(model), sources], work)
    publish(data, model.parent.name, part, outcomes)
    return outcomes


def tune_on_dev(data: Dataset, nlp: Language, corpora: Iterable[str]) -> None:
    """Decode by the thresholds that suit these training corpora's dev files."""
    docs = (read_docbin(data.corpus("dev", name), name, nlp.vocab, TUNING_DOCS) for name in corpora)
    tune_thresholds(nlp, chain.from_iterable(docs))


def publish(data: Dataset, run: str, part: str, outcomes: Outcomes) -> None:
    scores = {name: score(outcome) for name, outcome in outcomes.items()}
    save_metrics(data, f"{run}.{part}", scores)
    for name, found in scores.items():
        line = "  ".join(f"{key.upper()} {100 * found[key]:5.1f}" for key in "prf")
        print(f"{run} {part:5} {name:10} {line}", flush=True)


def as_sets(documents: list[list[Any]], types: Sequence[str] = ()) -> list[set[tuple]]:
    return [{tuple(key) for key in keys if not types or key[2] in types} for keys in documents]


def score(outcome: dict[str, list[list[Any]]], types: Sequence[str] = ()) -> dict[str, float]:
    predicted, gold = (as_sets(outcome[side], types) for side in ("predicted", "gold"))
    return significance.prf(significance.tally(predicted, gold))


def save_metrics(data: Dataset, name: str, metrics: Any) -> None:
    write_text(data.metrics(f"{name}.json"), json.dumps(metrics, indent=1))
