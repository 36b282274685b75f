import random
from collections import Counter

import numpy as np
import pytest
import spacy
import torch
from helpers import (
    SAMPLE,
    TINY_FLAGS,
    entities,
    example,
    fit,
    partial_examples,
    tag_names,
    tiny,
    write_jsonl,
)
from spacy.tokens import DocBin
from spacy.training import Example

from spacy_partial_ner import annotated_types
from spacy_partial_ner.data.corpus import ReadOptions
from spacy_partial_ner.data.formats.records import Mention, Record
from spacy_partial_ner.evaluation.scores import evaluate
from spacy_partial_ner.pipeline.loading import load_pipeline
from spacy_partial_ner.pipeline.loss import selection
from spacy_partial_ner.pipeline.loss.supervision import supervise
from spacy_partial_ner.pipeline.loss.taught import teacher_marginals
from spacy_partial_ner.teaching import teachers
from spacy_partial_ner.teaching.extending import extend
from spacy_partial_ner.teaching.merging import teach
from spacy_partial_ner.teaching.teachers import Opinion, Teacher
from spacy_partial_ner.training.planning import TrainOptions

TEST = SAMPLE / "test.tsv"
TEXT = [f"--text={SAMPLE / part / 'train.tsv'}" for part in ("chemical", "disease", "gene")]
blank = spacy.blank("en")


def opinion(types, *mentions, posterior=None):
    chosen = [Mention(*mention, 1.0) for mention in mentions]
    return Opinion(frozenset(types), chosen, [Mention(*m) for m in posterior or chosen], [])


def lesson(text, *opinions, gold=None, nlp=blank):
    """Through a DocBin, as training gets it."""
    taught = teach(nlp.make_doc(text), opinions, "taught", Counter(), gold)
    (doc,) = DocBin().from_bytes(DocBin(docs=taught).to_bytes()).get_docs(nlp.vocab)
    return Example(nlp.make_doc(text), doc)


def allowed(pair):
    rows = supervise([pair], ["A", "B"], torch.device("cpu")).allowed
    return [{name for name, is_on in zip(tag_names("AB"), row) if is_on} for row in rows]


def test_conflicts_become_alternatives():
    pair = lesson("a b c d", opinion("A", (0, 3, "A"), (6, 7, "A")), opinion("B", (2, 3, "B")))
    assert allowed(pair) == [{"B-A", "O"}, {"L-A", "U-B"}, {"O"}, {"U-A"}]
    assert annotated_types(pair.y) == {"A", "B"}
    assert allowed(lesson("a b", opinion("A", (0, 1, "A")), opinion("A"))) == [{"U-A", "O"}, {"O"}]


def test_gold_overrules_and_a_mention_inside_a_token_is_unknown():
    old = opinion("A", (0, 3, "A"), (4, 5, "A"))
    pair = lesson("a b cc d", old, gold=opinion("B", (2, 3, "B")))
    everything = set(tag_names("AB"))
    assert allowed(pair) == [everything, {"U-B"}, everything, {"O"}]


def test_a_student_learns_its_teachers_posterior():
    nlp = tiny()
    soft = opinion(
        ["Chemical", "Disease"], posterior=[(0, 4, "Chemical", 0.3), (0, 4, "Disease", 0.1)]
    )
    pair = lesson("zinc eases", soft, nlp=nlp)
    marginals = teacher_marginals(pair, {"Chemical": 0, "Disease": 1})
    np.testing.assert_allclose(marginals[0], [0.6, 0, 0, 0, 0.3, 0, 0, 0, 0.1])
    fit(nlp, [pair], 120)
    ((_, spans),) = nlp.get_pipe("unified_ner").predict_with_spans(
        [nlp.make_doc("zinc eases")], 0.03
    )
    assert {s.label: s.confidence for s in spans} == pytest.approx(
        {"Chemical": 0.3, "Disease": 0.1}, abs=0.05
    )


def test_the_printed_rule_keeps_each_bags_likeliest():
    random.seed(0)
    likelihoods = list(range(30))
    kept = selection.printed(likelihoods, 5)
    assert len(kept) == 6 and 29 in kept and min(kept) >= 4


def test_our_rule_drops_noise_and_favours_neither_short_nor_empty_sentences():
    random.seed(0)
    mentions, lengths = [i % 3 for i in range(3000)], [random.randint(3, 40) for _ in range(3000)]
    is_noisy = [random.random() < 0.1 for _ in mentions]
    losses = [m + n / 20 + 5 * noisy for m, n, noisy in zip(mentions, lengths, is_noisy)]
    kept = selection.stratified(losses, mentions, lengths, 5)
    assert Counter(mentions[i] for i in kept) == {0: 800, 1: 800, 2: 800}
    assert np.mean([lengths[i] for i in kept]) == pytest.approx(np.mean(lengths), abs=0.2)
    assert sum(is_noisy[i] for i in kept) < 0.3 * sum(is_noisy)


@pytest.mark.parametrize("rule, survivors", [("printed", 1), ("stratified", 4)])
def test_gold_bypasses_selection(rule, survivors):
    nlp = tiny(bag_size=5, selection=rule)
    pipe = nlp.get_pipe("unified_ner")
    batch = [lesson("a", opinion(["Disease"]), nlp=nlp) for _ in range(5)] + partial_examples(nlp)
    _, (d_emissions, _) = pipe.get_loss(batch, pipe.model.predict([pair.x for pair in batch]))
    learns = d_emissions.any(axis=1)
    assert learns[:5].sum() == survivors and learns[5:].all()


def test_distill_merges_a_model_a_ruler_and_a_file(cli, trained, tmp_path, monkeypatch):
    rules = spacy.blank("en")
    rules.add_pipe("entity_ruler").add_patterns(
        [{"label": "X", "pattern": p} for p in ("TP53", "EGFR", "MYC")]
    )
    rules.to_disk(tmp_path / "rules")
    cli(
        "tag",
        trained("disease"),
        SAMPLE / "disease" / "train.tsv",
        "-o",
        tmp_path / "other.pubtator",
    )
    sources = [trained("chemical"), tmp_path / "rules", tmp_path / "other.pubtator"]
    command = [
        "distill",
        "--teacher",
        *sources,
        *TEXT,
        "--rename",
        "rules:X=Gene",
        "-o",
        tmp_path / "out",
        *TINY_FLAGS,
    ]
    code, _, errors = cli(*command, "--gold", SAMPLE / "gene" / "dev.tsv")
    assert code == 0 and "no predictions for 144 of 216" in errors
    scores = evaluate(tmp_path / "out", [TEST])["ents_per_type"]
    assert (
        scores["Chemical"]["f"] > 0.3 and scores["Disease"]["f"] > 0.3 and scores["Gene"]["r"] > 0
    )
    monkeypatch.setattr(teachers, "ask_pipeline", None)
    code, out, _ = cli(*command, "--training.max_steps=1")
    assert code == 0 and "216 of them from the cache" in out


def test_a_files_offsets_follow_the_texts_spacing(tmp_path):
    (tmp_path / "a.tsv").write_text("(\tO\nIL\tB-G\n-\tI-G\n6\tI-G\n)\tO\n")
    found = Teacher(tmp_path / "a.tsv").consult(
        [Record("(IL-6)"), Record("x")], tmp_path, ReadOptions()
    )
    assert found[0].mentions == [Mention(1, 5, "G")] and found[1] is None


def test_extend_adds_a_type_and_keeps_the_old(cli, trained, tmp_path):
    base = trained("chemical", "disease")
    flags = [
        "--training.max_steps=100",
        "--training.batcher.words=200",
        "--training.optimizer.learn_rate.initial_rate=0.02",
    ]
    code, out, _ = cli(
        "extend", base, SAMPLE / "gene" / "train.tsv", *TEXT[:2], "-o", tmp_path, *flags
    )
    assert code == 0 and "Agreement with the original" in out
    before, after = (evaluate(model, [TEST])["ents_per_type"] for model in (base, tmp_path))
    assert after["Gene"]["f"] > 0.3
    assert all(after[label]["f"] > before[label]["f"] - 0.1 for label in ("Chemical", "Disease"))


@pytest.mark.parametrize("listens", [False, True])
def test_extend_replaces_a_stock_ner_and_keeps_other_components(listens, tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    if listens:
        nlp.add_pipe("tok2vec")
    listener = {"model": {"tok2vec": {"@architectures": "spacy.Tok2VecListener.v1", "width": 96}}}
    nlp.add_pipe("ner", config=listener if listens else {})
    examples = [example(nlp, "zinc binds BRCA1", "B-Chemical O O")]
    nlp.initialize(lambda: examples)
    fit(nlp, examples, 15, nlp.create_optimizer())
    nlp.to_disk(tmp_path / "stock")
    corpus = write_jsonl(
        tmp_path / "genes.jsonl", [{"text": "zinc binds BRCA1", "label": [[11, 16, "Gene"]]}]
    )
    options = TrainOptions(overrides={"training.max_steps": 30})
    scores = extend(tmp_path / "stock", [corpus], tmp_path / "out", options=options)
    extended = load_pipeline(tmp_path / "out")
    assert extended.pipe_names == [*nlp.pipe_names[:-1], "unified_ner"]
    assert entities(extended("zinc binds BRCA1")) == [("zinc", "Chemical"), ("BRCA1", "Gene")]
    assert scores["agreement"]["Chemical"]["f"] == 1
