import numpy as np
import pytest
import spacy
from helpers import SAMPLE, TINY_FLAGS

from spacy_partial_ner.evaluation.scores import evaluate
from spacy_partial_ner.ml import subwords

floret = pytest.importorskip("floret")


def test_a_word_gets_the_vector_that_floret_gives_it(monkeypatch):
    nlp, models, train = spacy.blank("en"), [], floret.train_unsupervised

    def remembering(*arguments, **settings):
        models.append(train(*arguments, **settings))
        return models[0]

    monkeypatch.setattr(floret, "train_unsupervised", remembering)
    table = subwords.train_table([nlp("Methotrexate eases gout")] * 5000, 8, 2)
    words = ["Methotrexates", "β-gout", "x"]
    expected = [models[0].get_word_vector(word.lower()) for word in words]
    assert np.any(expected[0])
    np.testing.assert_allclose(subwords.look_up(table, words, nlp.vocab), expected, atol=1e-6)


def test_corpus_vectors_are_learned_used_and_saved(cli, tmp_path):
    corpus = SAMPLE / "chemical" / "train.tsv"
    assert cli("train", corpus, "--corpus-vectors", "-o", tmp_path, *TINY_FLAGS)[0] == 0
    assert evaluate(tmp_path, [corpus])["ents_f"] > 0.7
    nlp = spacy.load(tmp_path / "model-best")
    model, doc = nlp.get_pipe("unified_ner").model, nlp.make_doc("Methotrexate eases gout")
    before = model.predict([doc])[0]
    (encoder,) = (node for node in model.walk() if subwords.TABLE in node.attrs)
    encoder.attrs[subwords.TABLE] = -encoder.attrs[subwords.TABLE]
    assert not np.allclose(before, model.predict([doc])[0])
    code, _, errors = cli(
        "train", corpus, "--corpus-vectors", "--from", tmp_path, "-o", tmp_path / "b"
    )
    assert code == 1 and "keeps its own vectors" in errors


def test_another_encoder_is_refused():
    nlp = spacy.blank("en")
    nlp.add_pipe("ner")
    with pytest.raises(ValueError, match="CharBiLSTMEncoder"):
        subwords.create_callback()(nlp)
