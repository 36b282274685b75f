"""The end of `make demo`: a tagged sentence and the sample's scores."""

from data import DATASETS

from spacy_partial_ner.evaluation.scores import evaluate
from spacy_partial_ner.pipeline.loading import load_pipeline
from spacy_partial_ner.reports.tables import score_tables

SENTENCE = "Methotrexate reduced IL-6 in patients with psoriasis."

if __name__ == "__main__":
    sample = DATASETS["sample"]
    nlp = load_pipeline(sample.run("unified-00"))
    print(f"\nOne model, from three corpora that each label one type:\n\n  {SENTENCE}")
    for entity in nlp(SENTENCE).ents:
        print(f"    {entity.text:14}{entity.label_:10}confidence {entity._.confidence:.2f}")
    _, by_type = score_tables(evaluate(nlp, sample.corpora("test")))
    print(
        f"\n{by_type}\nThe sample is tiny, model-written and model-labelled: this is no benchmark."
    )
