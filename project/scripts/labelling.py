"""Measure `suggest` against random choice, and `review` against known wrong labels."""

import argparse
import random
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import spacy
from runs import record
from spacy.language import Language
from spacy.tokens import Doc, Span

from spacy_partial_ner import declare
from spacy_partial_ner.annotation import offsets_without_spaces
from spacy_partial_ner.data.corpora import Corpus, read_annotated
from spacy_partial_ner.evaluation.scores import evaluate, untagged
from spacy_partial_ner.evaluation.sentences import Sentences
from spacy_partial_ner.pipeline.likelihood import likely_spans
from spacy_partial_ner.pipeline.pipelines import Decoding, load_pipeline
from spacy_partial_ner.pipeline.tokenizer import training_tokenizer
from spacy_partial_ner.reviewing.doubts import labels_of
from spacy_partial_ner.reviewing.label_review import review
from spacy_partial_ner.reviewing.suggestions import suggest
from spacy_partial_ner.training.options import TrainOptions
from spacy_partial_ner.training.trainer import train_on

PLANTED_SHARE, REVIEW_EPOCHS = 0.05, 7


def read(path: Path) -> Corpus:
    return read_annotated([path], spacy.blank("en"), None)[0]


def sentences_of(corpus: Corpus) -> list[Doc]:
    """Each sentence as a document of its own, in the file's tokens."""
    found = []
    for doc in corpus.docs:
        for sentence in Sentences(doc, labels_of(doc)).all:
            span = sentence.tokens
            part = Doc(doc.vocab, words=[token.text for token in span])
            shifted = ((e.start - span.start, e.end - span.start, e.label_) for e in span.ents)
            part.set_ents([Span(part, *entity) for entity in shifted])
            found.append(declare(part, corpus.types, corpus.name))
    return found


def vectors_for(name: str, docs: Iterable[Doc], folder: Path) -> str | None:
    """A pipeline with only the rows that these words use, which loads in no time for each run."""
    if not name:
        return None
    about: Any = spacy.info(name)
    source, small = spacy.load(name, exclude=about["components"]), spacy.blank("en")
    tokenizer = training_tokenizer(small)
    words = {token.text for doc in docs for token in tokenizer(doc.text)}
    forms = {form for word in words for form in (word, word.lower(), word.title(), word.upper())}
    keys = sorted(filter(source.vocab.has_vector, forms))
    rows = np.array([source.vocab.get_vector(key) for key in keys])
    small.vocab.vectors = spacy.vectors.Vectors(strings=small.vocab.strings, data=rows, keys=keys)
    small.to_disk(folder)
    return str(folder)


def fit(training: Corpus, dev: Corpus, vectors: str | None, steps: int, seed: int) -> Language:
    """The `fast` preset after `steps`. Dev data would cost labelling too, so it chooses nothing."""
    settings = {"training.max_steps": steps, "training.eval_frequency": steps, "system.seed": seed}
    options = TrainOptions(
        preset="fast", vectors=vectors, tune_thresholds=False, context=False, overrides=settings
    )
    with tempfile.TemporaryDirectory() as folder:
        train_on([training], [replace(dev, docs=dev.docs[:1])], Path(folder), options)
        return load_pipeline(folder)


def at_random(order: Sequence[int], pool: list[Doc], budget: int) -> list[int]:
    totals = np.cumsum([len(pool[index]) for index in order])
    return list(order[: int(totals.searchsorted(budget, side="right"))])


def suggested(nlp: Language, pool: list[Doc], labelled: list[int], budget: int) -> list[int]:
    """The labelled, and what `suggest` adds. The budget counts the file's tokens, as for random."""
    rest = sorted(set(range(len(pool))) - set(labelled))
    left = budget - sum(len(pool[index]) for index in labelled)
    # The model splits some of the file's tokens, so it is asked for more than will fit.
    chosen = suggest(nlp, [pool[index] for index in rest], tokens=2 * left)["sentences"]
    return at_random([*labelled, *(rest[sentence["id"] - 1] for sentence in chosen)], pool, budget)


def simulate(arguments: argparse.Namespace) -> dict[str, Any]:
    """Both strategies start from the same random sentences, and look up the labels they ask for."""
    training, dev = read(arguments.train), read(arguments.dev)
    pool, steps = sentences_of(training), arguments.steps
    budgets = [int(budget) for budget in arguments.budgets.split(",")]
    scores: dict[str, list[list[float]]] = {"random": [], "suggest": []}
    with tempfile.TemporaryDirectory() as folder:
        vectors = vectors_for(arguments.vectors, [*pool, *dev.docs], Path(folder))

        def learn(indices: list[int], seed: int) -> tuple[Language, float]:
            nlp = fit(replace(training, docs=[pool[i] for i in indices]), dev, vectors, steps, seed)
            return nlp, evaluate(nlp, [dev])["ents_f"]

        for seed in range(arguments.seeds):
            order = random.Random(seed).sample(range(len(pool)), len(pool))
            labelled = at_random(order, pool, budgets[0])
            nlp, first = learn(labelled, seed)
            for curves in scores.values():
                curves.append([first])
            for budget in budgets[1:]:
                scores["random"][-1].append(learn(at_random(order, pool, budget), seed)[1])
                labelled = suggested(nlp, pool, labelled, budget)
                nlp, score = learn(labelled, seed)
                scores["suggest"][-1].append(score)
                print(budget, {name: curves[-1] for name, curves in scores.items()}, flush=True)
    return {"budgets": budgets, "steps": steps, "vectors": bool(vectors), "f1": scores}


def with_planted_errors(corpus: Corpus) -> Corpus:
    """A copy in which some mentions are dropped, given another type, or cut short."""
    draw, docs = random.Random(0), list(corpus.docs)
    places = [(doc, entity.start) for doc in docs for entity in doc.ents]
    for doc, start in draw.sample(places, max(round(len(places) * PLANTED_SHARE), 1)):
        (old,) = (entity for entity in doc.ents if entity.start == start)
        others = [[Span(doc, start, old.end, t)] for t in sorted(corpus.types - {old.label_})]
        shorter = [[Span(doc, start + 1, old.end, old.label_)]] if len(old) > 1 else []
        new = draw.choice([[], *others[:1], *shorter])
        doc.set_ents([*(entity for entity in doc.ents if entity.start != start), *new])
    return Corpus(corpus.name, docs, corpus.types)


def cleanlab_scores(nlp: Language, corpus: Corpus) -> list[float]:
    """Each sentence's doubt by cleanlab's defaults, from the model's marginals for each token."""
    from cleanlab.token_classification.rank import get_label_quality_scores

    docs, classes = list(corpus.docs), ["", *sorted(corpus.types)]
    labels, probabilities = [], []
    for doc, (_, likely) in zip(docs, likely_spans(nlp, untagged(nlp, docs), 1e-6)):
        starts, table = offsets_without_spaces(doc)[:-1], np.zeros((len(doc), len(classes)))
        for (start, end, label), probability in likely.items():
            if label in classes:
                table[slice(*starts.searchsorted([start, end])), classes.index(label)] += (
                    probability
                )
        table[:, 0] = (1 - table.sum(1)).clip(0)
        table /= table.sum(1, keepdims=True)
        for sentence in Sentences(doc, labels_of(doc)).all:
            labels.append([classes.index(token.ent_type_) for token in sentence.tokens])
            probabilities.append(table[sentence.tokens.start : sentence.tokens.end])
    return (-get_label_quality_scores(labels, probabilities)[0]).tolist()


def precision_of(ranking: Sequence[int], wrong: set[int]) -> dict[str, Any]:
    """A wrong sentence that the ranking leaves out counts with a precision of 0."""
    hits = np.array([index in wrong for index in ranking], dtype=bool)
    precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
    return {
        "average_precision": float(precisions[hits].sum() / len(wrong)),
        "in_first_100": int(hits[:100].sum()),
    }


def measure_review(arguments: argparse.Namespace) -> dict[str, Any]:
    given = read(arguments.test)
    right = read(arguments.corrected) if arguments.corrected else given
    given = given if arguments.corrected else with_planted_errors(given)
    pairs = list(zip(sentences_of(given), sentences_of(right), strict=True))
    tags: Any = ["ENT_IOB", "ENT_TYPE"]
    wrong = {
        i
        for i, (a, b) in enumerate(pairs)
        if not np.array_equal(a.to_array(tags), b.to_array(tags))
    }
    with tempfile.TemporaryDirectory() as folder:
        if not arguments.model:
            steps = {"training.max_steps": arguments.steps} if arguments.steps else {}
            options = TrainOptions(
                preset="fast",
                vectors=arguments.vectors or None,
                epochs=REVIEW_EPOCHS,
                overrides=steps,
            )
            train_on([read(arguments.train)], [read(arguments.dev)], Path(folder), options)
        nlp = load_pipeline(arguments.model or folder)
    starts = np.cumsum([0, *(offsets_without_spaces(sentence)[-1] for sentence, _ in pairs)])
    # cleanlab ranks every sentence, so review is not cut short either.
    found = review([given], model=nlp, limit=len(pairs))["sentences"]
    positions = [sentence["position"] for sentence in found]
    ranked = dict.fromkeys((starts.searchsorted(positions, side="right") - 1).tolist())
    rankings = {"review": precision_of(list(ranked), wrong)}
    if find_spec("cleanlab"):
        scores = np.array(cleanlab_scores(Decoding(context=False).load(nlp), given))
        rankings["cleanlab"] = precision_of(np.argsort(-scores, kind="stable").tolist(), wrong)
    errors = "corrected" if arguments.corrected else "planted"
    return {"errors": errors, "sentences": len(pairs), "wrong": len(wrong), "rankings": rankings}


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, fromfile_prefix_chars="@")
    commands = parser.add_subparsers(required=True)
    simulating, reviewing = commands.add_parser("simulate"), commands.add_parser("review")
    for command, run, paths in (
        (simulating, simulate, ("train", "dev", "output")),
        (reviewing, measure_review, ("train", "dev", "test", "output")),
    ):
        command.set_defaults(run=run)
        for name in paths:
            command.add_argument(name, type=Path)
        command.add_argument("--vectors", default="")
    simulating.add_argument("--budgets", default="2000,4000,6000,10000,15000,20000")
    simulating.add_argument("--seeds", type=int, default=2)
    simulating.add_argument("--steps", type=int, default=300)
    reviewing.add_argument("--corrected", type=Path, help="TEST, mended; else errors are planted")
    reviewing.add_argument("--model", help="A trained pipeline, in place of training one")
    reviewing.add_argument("--steps", type=int)
    arguments = parser.parse_args(words)
    metrics = arguments.run(arguments)
    record(arguments.output, metrics)
    print(metrics)


if __name__ == "__main__":
    main()
