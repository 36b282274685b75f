"""What each release stored still opens, and a program written against it still runs."""

import json

import pytest
import spacy
from helpers import ROOT
from in_process import keep_here, python

RELEASED = ROOT / "tests" / "released"


def test_formats_1_and_2_open_whole_and_their_programs_run(monkeypatch, capsys):
    # `spacy train` gets a new process, where only the entry points can resolve an old config.
    keep_here(monkeypatch, lambda command: "spacy_partial_ner" in command)
    assert python([str(RELEASED / "check.py")], ROOT) == 0
    assert "formats 1 and 2 open whole" in capsys.readouterr().out


@pytest.mark.parametrize("version", ["1", "2"])
@pytest.mark.parametrize("name", ["unified", "multitask"])
def test_a_saved_component_predicts_as_it_did(version, name):
    folder = RELEASED / "components" / version
    expected = json.loads((folder / "expected.json").read_text())[name]
    nlp = spacy.blank("en")
    pipe = nlp.add_pipe(expected["config"].pop("factory"), config=expected["config"])
    pipe.from_disk(folder / name, exclude=["vocab"])
    found = [
        [e.text, e.label_, e._.confidence] for e in nlp("take folic acid , zinc eases gout").ents
    ]
    assert found and found == [pytest.approx(entity, abs=1e-5) for entity in expected["entities"]]
