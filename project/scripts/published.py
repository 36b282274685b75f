"""The papers' own F1 scores, to print beside ours."""

from typing import Any


def _table(columns: str, rows: dict[str, Any]) -> dict[str, dict[str, float]]:
    return {model: dict(zip(columns.split(), scores)) for model, scores in rows.items()}


# Huang et al. 2019, table 2: no supervision.
TABLE_2 = _table(
    "BC5CDR BioNLP13CG BioNLP11ID CoNLL",
    {
        "multitask": (63.6, 61.0, 50.4, 83.9),
        "unified-01": (42.7, 37.5, 23.6, 1.6),
        "unified-11": (70.2, 67.7, 53.2, 80.1),
        "unified-00": (73.8, 69.7, 52.7, 84.8),
    },
)
BEST = {corpus: max(row[corpus] for row in TABLE_2.values()) for corpus in TABLE_2["multitask"]}

# Huang et al. 2019, table 6: local evaluation.
TABLE_6 = _table(
    "BC2GM BC4CHEMD NCBI JNLPBA Linnaeus",
    {
        "single-task": (79.9, 88.6, 84.1, 72.7, 87.3),
        "multitask": (80.3, 89.2, 85.8, 73.5, 88.5),
        "unified-01": (70.9, 83.5, 79.8, 80.9, 79.9),
        "unified-11": (74.2, 84.1, 80.5, 80.9, 80.7),
        "unified-00": (79.1, 87.3, 84.0, 83.8, 83.9),
    },
)

# Tang et al. 2017, table 2: NCBI disease.
NITE = {"nite/alone": 62.6, "nite/listed-teacher": 78.1, "nite/listed-printed": 79.9}
