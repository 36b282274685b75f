"""From corpora to a trained pipeline in its output folder."""
