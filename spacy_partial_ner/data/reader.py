"""The `[corpora]` reader: each DocBin is one corpus, and its docs come out declared."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import registry
from spacy.vocab import Vocab

from ..annotation import annotated_types, corpus_name, declare
from . import docbins
from .splitting import split


@registry.readers("spacy_partial_ner.Corpus.v1")
def create_reader(
    path: Path | None,
    max_length: int = 0,
    limit: int = 0,
    retokenize: bool = False,
    augmenter: Callable | None = None,
) -> Callable[[Language], Iterable[Example]]:
    """Read a DocBin or a folder of them.

    Docs longer than `max_length` tokens are split. `limit` keeps that many docs of each corpus,
    evenly spread. Docs that came tokenised keep their tokens, unless `retokenize` is set.
    """
    if path is None:
        raise ValueError("A corpus has no path. Set --paths.train and --paths.dev.")
    return partial(_read, Path(path), max_length, limit, retokenize, augmenter)


def find_docbins(path: Path) -> dict[str, Path]:
    """Each DocBin at or under `path`, by the corpus name that it gets if it has none."""
    if path.is_file():
        return {path.stem: path}
    files = {file.relative_to(path): file for file in sorted(path.rglob("*.spacy"))}
    found = {
        name.with_suffix("").as_posix(): file
        for name, file in files.items()
        if not any(part.startswith(".") for part in name.parts)
    }
    if not found:
        raise ValueError(f"{path}: no .spacy file is there. `partial-ner convert` makes them.")
    return found


def read_docbin(path: Path, name: str, vocab: Vocab, limit: int = 0) -> Iterator[Doc]:
    """A DocBin's docs. Those with no declaration get the types found anywhere in the file."""
    docbin = docbins.load(path)
    found = None
    docs: Iterable[Doc] = docbins.docs_of(docbin, vocab)
    if 0 < limit < len(docbin):
        chosen = {i * len(docbin) // limit for i in range(limit)}
        docs = (doc for i, doc in enumerate(docs) if i in chosen)
    for doc in docs:
        types = annotated_types(doc)
        if types is None and found is None:
            found = {ent.label_ for other in docbins.docs_of(docbin, vocab) for ent in other.ents}
        if not corpus_name(doc):
            declare(doc, (found or ()) if types is None else types, name)
        yield doc


def make_example(nlp: Language, reference: Doc, retokenize: bool) -> Example:
    if reference.has_unknown_spaces and not retokenize:
        spaces = reference.to_array("SPACY").astype(bool).tolist()
        predicted = Doc(nlp.vocab, words=[token.text for token in reference], spaces=spaces)
    else:
        predicted = nlp.make_doc(reference.text)
    return Example(predicted, reference)


def _read(
    path: Path,
    max_length: int,
    limit: int,
    retokenize: bool,
    augmenter: Callable | None,
    nlp: Language,
) -> Iterator[Example]:
    for name, file in find_docbins(path).items():
        for doc in read_docbin(file, name, nlp.vocab, limit):
            for piece in split(doc, max_length):
                if len(piece):
                    example = make_example(nlp, piece, retokenize)
                    yield from augmenter(nlp, example) if augmenter else [example]
