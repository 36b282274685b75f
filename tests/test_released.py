"""What each release stored still opens, and a program written against it still runs."""

import json
import subprocess
import sys

import pytest
import spacy
from helpers import ROOT

RELEASED = ROOT / "tests" / "released"


def test_format_1_opens_whole_and_its_program_runs():
    subprocess.run([sys.executable, RELEASED / "check.py"], cwd=ROOT, check=True)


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
