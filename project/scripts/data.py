"""The three data sets: their files, and the budget that every model gets on each."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True, kw_only=True)
class Dataset:
    name: str
    # Source files by part, then by corpus. `train` and `dev` are partly annotated, `test` is for
    # global evaluation, `local` for local evaluation, and `adapt` and `adapt-dev` for fine-tuning.
    parts: dict[str, dict[str, str]]
    steps: int
    seeds: tuple[int, ...] = (0,)
    balance: bool = False
    rename: dict[str, str] = field(default_factory=dict)
    overrides: dict[str, Any] = field(default_factory=dict)
    unlabelled: tuple[str, ...] = ()
    # The training corpus that the NITE teacher learns from.
    teacher: str
    terms: str = ""

    @property
    def files(self) -> list[str]:
        return sorted(
            {f for part in self.parts.values() for f in part.values()} | {*self.unlabelled}
        )

    def corpus(self, part: str, name: str) -> Path:
        return PROJECT / "corpus" / self.name / part / f"{name}.spacy"

    def corpora(self, part: str) -> list[Path]:
        return [self.corpus(part, name) for name in self.parts[part]]

    def run(self, name: str) -> Path:
        return PROJECT / "training" / self.name / name

    def metrics(self, name: str) -> Path:
        return PROJECT / "metrics" / self.name / name

    @property
    def assets(self) -> Path:
        return PROJECT / ("sample" if self.name == "sample" else "assets")


def _files(folders: dict[str, str], split: str) -> dict[str, str]:
    return {name: f"{folder}/{split}.tsv" for name, folder in folders.items()}


_SAMPLE = {name: name for name in ("chemical", "disease", "gene")}
_CONLL = {name: f"conll2003_converted/{name}" for name in ("PER", "LOC", "ORG", "MISC")}
_FULL_CONLL = {"CoNLL": "conll2003_converted"}
_TRAIN = {
    "BC2GM": "train/BC2GM-IOBES",
    "BC4CHEMD": "train/BC4CHEMD-IOBES",
    "NCBI": "train/NCBI-IOBES",
    "JNLPBA": "train/JNLPBA",
    "Linnaeus": "train/linnaeus-IOBES",
}
_EVAL = {name: f"eval/{name}-IOBES" for name in ("BC5CDR", "BioNLP13CG", "BioNLP11ID")}

DATASETS = {
    dataset.name: dataset
    for dataset in (
        Dataset(
            name="sample",
            teacher="disease",
            parts={
                "train": _files(_SAMPLE, "train"),
                "dev": _files(_SAMPLE, "dev"),
                "local": _files(_SAMPLE, "dev"),
                "test": {"sample": "test.tsv"},
            },
            steps=300,
            overrides={"training.batcher.words": 200},
        ),
        Dataset(
            name="conll",
            teacher="PER",
            parts={
                "train": _files(_CONLL, "train"),
                "dev": _files(_CONLL, "devel"),
                "local": _files(_CONLL, "devel"),
                "test": _files(_FULL_CONLL, "test"),
                "adapt": _files(_FULL_CONLL, "train"),
                "adapt-dev": _files(_FULL_CONLL, "devel"),
            },
            steps=1400,
            seeds=(0, 1, 2),
            # CoNLL's tokens are close to spaCy's English ones, and the paper scores on them.
            overrides={
                "nlp.tokenizer.@tokenizers": "spacy.Tokenizer.v1",
                "corpora.train.retokenize": False,
                "corpora.dev.limit": 1000,
            },
            terms="The text of CoNLL-2003 is Reuters', and is for research use only.",
        ),
        Dataset(
            name="biomed",
            teacher="NCBI",
            parts={
                "train": _files(_TRAIN, "train"),
                "dev": _files(_TRAIN, "devel"),
                "local": _files(_TRAIN, "test"),
                "test": _files(_EVAL, "test"),
                "adapt": _files({"BC5CDR": _EVAL["BC5CDR"]}, "train"),
                "adapt-dev": _files({"BC5CDR": _EVAL["BC5CDR"]}, "devel"),
            },
            steps=4800,
            balance=True,
            rename={"protein": "GP"},
            overrides={"corpora.dev.limit": 500},
            unlabelled=("ori_pqal.json",),
            terms="The splits are those of Crichton et al. 2017; each corpus keeps its own terms.",
        ),
    )
}


def get_dataset(name: str) -> Dataset:
    if name not in DATASETS:
        raise SystemExit(
            f"The variable dataset is {name!r}; it must be one of {', '.join(DATASETS)}"
        )
    return DATASETS[name]
