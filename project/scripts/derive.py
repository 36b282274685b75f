"""Make the studies' weaker corpora, by taking labels away from complete ones."""

import random
from collections.abc import Iterable
from pathlib import Path

import srsly
import typer
from spacy.tokens import Doc, DocBin, Span
from spacy.vocab import Vocab

from spacy_partial_ner import api, declare

KEPT_SHARE, WITH_SUBTYPES, DRAWS = 0.3, 30, 3


def read(path: Path, vocab: Vocab | None = None) -> list[Doc]:
    return list(DocBin().from_disk(path).get_docs(Vocab() if vocab is None else vocab))


def write(docs: Iterable[Doc], path: Path) -> None:
    DocBin(docs=docs, store_user_data=True).to_disk(path)


def thin(source: Path, target: Path, rng: random.Random) -> None:
    """Keep each mention with the probability KEPT_SHARE."""
    api.convert(source, target, name=target.parent.name)
    docs = read(target)
    for doc in docs:
        doc.set_ents([entity for entity in doc.ents if rng.random() < KEPT_SHARE])
    write(docs, target)


def coarsen(doc: Doc) -> Doc:
    doc.set_ents([Span(doc, e.start, e.end, "Disease") for e in doc.ents], default="unmodified")
    return declare(doc, ["Disease"], "coarse")


def main(folder: Path, seed: int = 0) -> None:
    rng = random.Random(seed)
    for part in ("train", "dev"):
        thin(folder / "news" / f"{part}.conll", folder / "random-30" / f"{part}.spacy", rng)
    for draw in range(DRAWS):
        abstracts = read(folder / "subtypes" / "train.spacy")
        rng.shuffle(abstracts)
        (drawn := folder / f"draw-{draw}").mkdir(exist_ok=True)
        write(abstracts[:WITH_SUBTYPES], drawn / "fine.spacy")
        write(map(coarsen, abstracts[WITH_SUBTYPES:]), drawn / "coarse.spacy")
    for source, target in (("disease", "home-text"), ("new-domain", "new-text")):
        texts = ({"text": doc.text} for doc in read(folder / source / "train.spacy"))
        srsly.write_jsonl(folder / f"{target}.jsonl", texts)


if __name__ == "__main__":
    typer.run(main)
