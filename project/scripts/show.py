"""The end of `make demo`: a tagged sentence and the sample's scores."""

from pathlib import Path

import spacy
from runs import partial_ner

PROJECT = Path(__file__).resolve().parents[1]
MODEL = PROJECT / "training" / "sample" / "unified-00" / "model-best"
SENTENCE = "Methotrexate reduced IL-6 in patients with psoriasis."

if __name__ == "__main__":
    print(f"\nOne model, from three corpora that each label one type:\n\n  {SENTENCE}")
    for entity in spacy.load(MODEL)(SENTENCE).ents:
        print(f"    {entity.text:14}{entity.label_:10}confidence {entity._.confidence:.2f}")
    print(flush=True)
    partial_ner("evaluate", MODEL, PROJECT / "sample" / "test.tsv")
    print("The sample is tiny, model-written and model-labelled: this is no benchmark.")
