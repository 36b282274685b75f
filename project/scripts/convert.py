"""Convert the files of a set in corpora.yml to corpus/SET/, as `partial-ner convert` would."""

import shutil
from pathlib import Path

import srsly
import typer
from sets import get_set

from spacy_partial_ner import api


def write_pubmedqa(source: Path, target: Path) -> None:
    abstracts = srsly.read_json(source).values()
    texts = (" ".join([a["QUESTION"], *a["CONTEXTS"], a["LONG_ANSWER"]]) for a in abstracts)
    srsly.write_jsonl(target, ({"text": text} for text in texts))


def main(name: str) -> None:
    chosen = get_set(name)
    for file, (path, read) in chosen.files.items():
        source, target = chosen.folder / path, Path("corpus", name, file)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.suffix == ".spacy":
            corpus = target.parent.name if target.stem in ("train", "dev", "test") else target.stem
            print(api.convert(source, target, api.ReadOptions(**read), name=corpus).summary())
        elif target.stem == "PubMedQA":
            write_pubmedqa(source, target)
        else:
            shutil.copyfile(source, target)


if __name__ == "__main__":
    typer.run(main)
