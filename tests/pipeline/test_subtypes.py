import json

import pytest
import spacy
from helpers import SAMPLE, TINY_FLAGS, entities, example, fit, tiny

from spacy_partial_ner import api
from spacy_partial_ner.pipeline.scoring import score_entities
from spacy_partial_ner.pipeline.subtypes import Subtypes

TEXT, KINDS = "zinc eases gout", {"Disease": ["Acute", "Chronic"]}


@pytest.mark.parametrize(
    "children, cause",
    [
        ({"A": ["B"], "B": ["C"], "C": ["A"]}, "cycle: A > B > C > A"),
        ({"A": ["A"]}, "cycle"),
        ({"A": ["C"], "B": ["C"]}, "both A and B"),
        ({"A": "BC"}, "must be a list"),
    ],
)
def test_what_is_no_forest_is_refused(children, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        Subtypes(children)


def test_a_trained_type_is_divided_and_its_parent_has_the_sum():
    nlp = tiny(steps=30)
    before = [(e.text, e.label_, pytest.approx(e._.confidence, abs=0.01)) for e in nlp(TEXT).ents]
    nlp.get_pipe("unified_ner").subtypes = KINDS
    coarse = api.Decoding(labels=["Chemical", "Disease"]).load(nlp)
    assert [(e.text, e.label_, e._.confidence) for e in coarse(TEXT).ents] == before
    assert nlp(TEXT).ents[1]._.confidence == pytest.approx(
        coarse(TEXT).ents[1]._.confidence / 2, abs=0.01
    )
    fit(nlp, [example(nlp, TEXT, "O O B-Chronic", ["Acute", "Chronic"], "fine")], 20)
    assert entities(nlp(TEXT))[-1] == ("gout", "Chronic")


def test_each_corpus_is_scored_at_its_own_level():
    nlp = tiny(subtypes=KINDS)
    fit(nlp, [example(nlp, TEXT, "O O B-Chronic", ["Acute", "Chronic", "Chemical"], "fine")], 30)
    pairs = [
        example(nlp, TEXT, "O O B-Disease", ["Disease"], "coarse"),
        example(nlp, TEXT, "O O B-Acute", ["Acute", "Chronic"], "fine"),
        example(nlp, TEXT, "O O B-Disease", ["Disease", "Chronic"], "mixed"),
    ]
    for pair in pairs:
        nlp(pair.predicted)
    found = score_entities(pairs)["ents_per_corpus"]
    assert {name: score["f"] for name, score in found.items()} == {
        "coarse": 1,
        "fine": 0,
        "mixed": 1,
    }


def test_subtypes_are_trained_saved_and_summed_through_the_commands(cli, tmp_path):
    fine, coarse = SAMPLE / "subtypes" / "train.tsv", SAMPLE / "disease" / "train.tsv"
    kinds = sorted(api.convert(fine, tmp_path / "fine.spacy").types)
    flags = ["--subtypes", "Disease=" + ",".join(kinds), "-o", tmp_path / "m", *TINY_FLAGS]
    assert cli("train", fine, coarse, *flags)[0] == 0
    assert sorted(spacy.load(tmp_path / "m" / "model-best").get_pipe("unified_ner").labels) == kinds
    assert spacy.util.load_config(tmp_path / "m" / "config.cfg")["components"]["unified_ner"][
        "subtypes"
    ]
    for labels in ([], ["--labels", "Disease"]):
        assert (
            cli("evaluate", tmp_path / "m", coarse, *labels, "--json", tmp_path / "s.json")[0] == 0
        )
        assert json.loads((tmp_path / "s.json").read_text())["ents_per_type"]["Disease"]["f"] > 0.8
