"""The training configs, installed as `spacy_partial_ner.configs`."""
