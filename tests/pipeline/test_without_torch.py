"""Every kind of saved pipeline runs where torch cannot be imported."""

import json
import subprocess
import sys

import spacy
from helpers import ROOT, SAMPLE

from spacy_partial_ner import api
from spacy_partial_ner.data.names import read_concepts
from spacy_partial_ner.linking.builder import add_linker

RELEASED = ROOT / "tests" / "released"
# Between them: both encoders, an ensemble, heads, context, rules, subtypes and compact vectors.
NAMES = "1/paper", "1/ensemble", "1/multitask", "2/subtypes", "2/merged", "2/rules"
TEXT = "Patients took 20 mg of metformin (MET) for asthma. The expression of IL-6 fell with MET."
# thinc and spacy-transformers import torch wherever it is installed, so it has to be hidden.
SCRIPT = """
import catalogue, json, sys
sys.modules["torch"] = None
every = catalogue.Registry._get_entry_points
catalogue.Registry._get_entry_points = lambda registry: [
    point for point in every(registry) if not point.module.startswith("spacy_transformers")
]
import spacy
old, text, *folders = sys.argv[1:]
docs = [spacy.load(folder)(text) for folder in folders]
print(json.dumps([[[e.text, e.label_, e.kb_id_, e._.confidence] for e in d.ents] for d in docs]))
try:
    spacy.load(old)
except ImportError as error:
    print(error)
"""


def test_saved_pipelines_give_the_same_entities_without_torch(tmp_path):
    pipelines = [spacy.load(RELEASED / name) for name in NAMES]
    add_linker(pipelines[-1], read_concepts(SAMPLE / "concepts.tsv", None, api.ReadOptions()), [])
    folders = [tmp_path / name.replace("/", "-") for name in NAMES]
    for nlp, folder in zip(pipelines, folders):
        nlp.to_disk(folder)
    docs = [nlp(TEXT) for nlp in pipelines]
    expected = [[[e.text, e.label_, e.kb_id_, e._.confidence] for e in doc.ents] for doc in docs]
    assert all(expected) and any(entity.kb_id for entity in docs[-1].ents)
    command = [sys.executable, "-c", SCRIPT, RELEASED / "2" / "rules", TEXT, *folders]
    found, refusal = subprocess.check_output(command, text=True).splitlines()
    assert json.loads(found) == expected
    assert "save it again" in refusal
