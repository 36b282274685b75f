"""Filters, spacing, and spaCy's own commands on a trained model."""

import random
import re

import numpy as np
import pytest
import spacy
from helpers import ROOT, SAMPLE, entities, example, fit, partial_examples, read_jsonl, tiny
from spacy.cli.debug_config import debug_config
from spacy.cli.find_threshold import find_threshold
from thinc.api import Adam

from spacy_partial_ner import api
from spacy_partial_ner.pipeline.pipelines import restricted

TEXTS = (SAMPLE / "text.txt").read_text().splitlines()[:20]


def found(nlp, texts):
    return [
        [("".join(e.text.split()), e.label_, round(e._.confidence, 3)) for e in d.ents]
        for d in nlp.pipe(texts)
    ]


@pytest.mark.parametrize("settings", [{}, {"threshold": 0.2}, {"context": True}])
def test_labels_filter_and_leave_the_callers_pipeline_as_it_was(settings, model):
    nlp = spacy.load(model)
    before, everything = found(nlp, TEXTS), found(api.Decoding(**settings).load(nlp), TEXTS)
    genes = found(api.Decoding(labels=["Gene"], **settings).load(nlp), TEXTS)
    assert genes == [[each for each in own if each[1] == "Gene"] for own in everything]
    assert any(genes) and found(nlp, TEXTS) == before


def test_restricting_masks_where_labels_filter(model):
    nlp = spacy.load(model)
    masked = restricted(nlp, ["Gene"])
    counts = [
        sum(map(len, found(each, TEXTS)))
        for each in (masked, api.Decoding(labels=["Gene"]).load(nlp))
    ]
    assert counts[0] > counts[1]


@pytest.mark.parametrize("context", [False, True])
def test_spacing_does_not_change_the_entities(context, model):
    nlp, rng = api.Decoding(context=context).load(model), random.Random(0)
    gaps = [" ", "  ", "\n", "\u00a0", " \r\n\t", "\u2009"]
    spaced = [re.sub(" |^|$", lambda _: rng.choice(gaps), text) for text in TEXTS]
    assert found(nlp, spaced) == found(nlp, TEXTS)
    ways = [record["text"] for record in read_jsonl(ROOT / "tests/cases/model/spacing.jsonl")]
    assert len({str(each) for each in found(nlp, ways)}) == 1


def test_white_space_does_not_change_what_is_learned():
    losses = []
    for text, tags in (
        ("take folic acid", "O B-Chemical I-Chemical"),
        ("take \n folic \t acid", "O O B-Chemical I-Chemical I-Chemical"),
    ):
        nlp = tiny()
        losses.append(nlp.update([example(nlp, text, tags, ["Chemical"])])["unified_ner"])
    assert losses[0] == pytest.approx(losses[1])


def test_find_threshold_starts_from_zero(model, tmp_path):
    api.convert(SAMPLE / "test.tsv", tmp_path / "test.spacy")
    best, score, scores = find_threshold(
        str(model), tmp_path / "test.spacy", "unified_ner", "threshold", "ents_f", n_trials=3
    )
    assert best < 1 and score > 0.3 and scores[1.0] == 0


@pytest.mark.parametrize(
    "path",
    [path for path in sorted((ROOT / "configs").glob("*.cfg")) if path.stem != "plan"],
    ids=lambda path: path.stem,
)
def test_debug_config_takes_each_config_as_shipped(path, capsys):
    debug_config(path)
    assert "Config is valid" in capsys.readouterr().out


def test_rehearsing_brings_back_what_fine_tuning_forgot():
    nlp = tiny(steps=50)
    raw, before = partial_examples(nlp), entities(nlp("zinc eases gout"))
    with pytest.raises(ValueError, match="resume_training"):
        nlp.rehearse(raw)
    optimizer = nlp.resume_training(sgd=Adam(0.02))
    assert nlp.rehearse(raw, sgd=optimizer)["unified_ner"] == pytest.approx(0, abs=1e-3)
    fit(nlp, [example(nlp, "zinc eases gout", "O O O", ["Chemical", "Disease"], "none")], 20)
    assert not nlp("zinc eases gout").ents
    losses = [nlp.rehearse(raw, sgd=optimizer)["unified_ner"] for _ in range(40)]
    assert np.argmin(losses) > 20 and entities(nlp("zinc eases gout")) == before
