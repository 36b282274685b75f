"""The papers' own figures, to print beside ours."""

# Huang et al. 2019, table 2: F1 with no supervision.
TABLE_2 = {
    "multitask": {"BC5CDR": 63.6, "BioNLP13CG": 61.0, "BioNLP11ID": 50.4, "CoNLL": 83.9},
    "unified-01": {"BC5CDR": 42.7, "BioNLP13CG": 37.5, "BioNLP11ID": 23.6, "CoNLL": 1.6},
    "unified-11": {"BC5CDR": 70.2, "BioNLP13CG": 67.7, "BioNLP11ID": 53.2, "CoNLL": 80.1},
    "unified-00": {"BC5CDR": 73.8, "BioNLP13CG": 69.7, "BioNLP11ID": 52.7, "CoNLL": 84.8},
}

# Huang et al. 2019, table 6: local F1.
TABLE_6 = {
    model: dict(zip(("BC2GM", "BC4CHEMD", "NCBI", "JNLPBA", "Linnaeus"), scores))
    for model, scores in {
        "single-task": (79.9, 88.6, 84.1, 72.7, 87.3),
        "multitask": (80.3, 89.2, 85.8, 73.5, 88.5),
        "unified-01": (70.9, 83.5, 79.8, 80.9, 79.9),
        "unified-11": (74.2, 84.1, 80.5, 80.9, 80.7),
        "unified-00": (79.1, 87.3, 84.0, 83.8, 83.9),
    }.items()
}

# Tang et al. 2017, table 2: F1 on NCBI disease.
NITE = {"alone": 62.6, "teacher": 78.1, "clean-printed": 79.9}
