"""`suggest`, and its choice among candidates."""

import random
import weakref
from itertools import combinations

import pytest
import spacy
from helpers import SAMPLE, read_jsonl
from spacy.training import Example

from spacy_partial_ner.data.corpora import convert
from spacy_partial_ner.data.formats.records import Record
from spacy_partial_ner.pipeline import likelihood
from spacy_partial_ner.reviewing import suggestions
from spacy_partial_ner.reviewing.shortlist import Candidate, choose
from spacy_partial_ner.reviewing.suggestions import suggest

POOL = SAMPLE / "text.txt"


def similar(first, second):
    first, second = (set(candidate.record.text.split()) for candidate in (first, second))
    return len(first & second) >= 0.7 * len(first | second)


def plain_greedy(candidates, budget):
    chosen, covered, left = [], set(), list(candidates)
    while left := [
        c for c in left if c.tokens <= budget and not any(similar(c, o) for o in chosen)
    ]:
        best = max(
            left, key=lambda c: sum(c.doubts[n] for n in c.doubts if n not in covered) / c.tokens
        )
        chosen.append(best)
        covered.update(best.doubts)
        budget -= best.tokens
    return chosen


def candidates(seed, count, letters="abcdefghij", names=30):
    draw = random.Random(seed)
    for _ in range(count):
        words = draw.sample(letters, draw.randint(1, 8))
        doubts = {str(draw.randrange(names)): draw.random() for _ in range(draw.randint(0, 3))}
        yield Candidate(Record(" ".join(words)), len(words), doubts)


@pytest.mark.parametrize("seed", range(10))
def test_the_choice_equals_plain_greedy_search(seed):
    pool = list(candidates(seed, 150))
    chosen = [candidate for candidate, _ in choose(pool, 90)]
    assert chosen == plain_greedy(pool, 90)
    assert not any(similar(*pair) for pair in combinations(chosen, 2))


def test_a_long_stream_is_not_held_and_loses_nothing():
    alive, most = weakref.WeakValueDictionary(), 0
    settings = (0, 12_000, "abcdefghijklmnopqrstuvwxyz", 10_000)

    def stream():
        nonlocal most
        for number, candidate in enumerate(candidates(*settings)):
            alive[number] = candidate.record
            most = max(most, len(alive))
            yield candidate

    chosen = [candidate for candidate, _ in choose(stream(), 20)]
    assert most < 4000 and chosen == plain_greedy(list(candidates(*settings)), 20)


def test_the_output_is_a_corpus_within_the_budget(cli, model, tmp_path):
    output = tmp_path / "next.jsonl"
    assert (
        cli("suggest", model, POOL, "-o", output, "--tokens", 120, "--types", "Gene,Disease")[0]
        == 0
    )
    records = read_jsonl(output)
    assert 110 < sum(len(record["tokens"]) for record in records) <= 120
    scores = [record["meta"]["score"] for record in records]
    assert scores == sorted(scores, reverse=True) and scores[-1] > 0
    assert all(record["text"] in POOL.read_text() for record in records)
    corpus = convert(output, tmp_path / "next.spacy")
    assert corpus.types == set(corpus.count_mentions()) == {"Gene", "Disease"}
    assert len(corpus.docs) == len(records)
    again = suggest(model, POOL, tokens=120, exclude=[output])
    assert {s["text"] for s in again["sentences"]}.isdisjoint(r["text"] for r in records)
    assert again["pool"]["labelled"] >= len(records)


def test_sentences_that_training_saw_are_not_suggested(model):
    with pytest.raises(ValueError, match="labelled already"):
        suggest(model, SAMPLE / "gene" / "train.tsv")
    with pytest.raises(ValueError, match="`types` names .'gene'"):
        suggest(model, POOL, types=["gene"])


def test_the_vocab_does_not_grow_with_the_pool(model, monkeypatch):
    nlp = spacy.load(model)
    texts = [f"Dr. Li gave {n}x{n}mab to mice. The Q{n} gene was lost." for n in range(400)]
    monkeypatch.setattr(likelihood, "_BATCH_TOKENS", 300)
    monkeypatch.setattr(suggestions, "_KEPT_STRINGS", -1)
    suggest(nlp, texts[:2])
    size = len(nlp.vocab.strings)
    found = suggest(nlp, texts, tokens=500)
    assert len(nlp.vocab.strings) < size + 50 and found["pool"]["sentences"] == 800
    # They differ only in their numbers.
    assert sorted(sentence["text"][:5] for sentence in found["sentences"]) == ["Dr. L", "The Q"]


def test_spacys_own_ner_has_doubts_too():
    nlp = spacy.blank("en")
    nlp.add_pipe("ner")
    example = Example.from_dict(nlp.make_doc("zinc helps"), {"entities": [(0, 4, "Drug")]})
    nlp.initialize(lambda: [example])
    (first,) = suggest(nlp, ["some zinc helps", "so does iron"], tokens=3)["sentences"]
    assert first["score"] > 0
