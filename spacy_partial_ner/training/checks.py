"""Warn of data on which training would end well and give a useless model."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from spacy.language import Language
from spacy.training import Example

from ..annotation import annotated_types, corpus_name
from ..data.corpora import Corpus
from ..data.pieces import Piece, pieces
from ..data.reader import aligned
from ..pipeline.loss.alignment import OUTSIDE
from ..pipeline.pipelines import our_component
from ..pipeline.tokenizer import has_segmenter
from .options import TrainOptions

logger = logging.getLogger("spacy_partial_ner")
# Thai and Lao, Burmese, Khmer, kana, and Chinese characters.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_LEAKED_PART, _SAMPLE_DOCS = 0.2, 200


def check_vectors(nlp: Language, options: TrainOptions) -> None:
    pipe = our_component(nlp)
    could_read = pipe and all("transformer" not in node.name for node in pipe.model.walk())
    if could_read and not nlp.vocab.vectors.size and not options.corpus_vectors:
        logger.info(
            "There are no word vectors, which on real data costs several points of F1, and more on "
            "a small corpus. Fetch some with `python -m spacy download en_core_web_lg`, or your "
            "language's, and pass --vectors en_core_web_lg."
        )


def check_script(nlp: Language, corpora: Iterable[Corpus]) -> None:
    for corpus in corpora if not has_segmenter(nlp) else ():
        text = "".join(doc.text[:1000] for doc in corpus.docs[:_SAMPLE_DOCS])
        if len(_UNSPACED.findall(text)) > sum(map(str.isalpha, text)) / 2:
            logger.warning(
                f"{corpus.name} is in a script that is written without spaces, and the language "
                f"{nlp.lang!r} splits words at spaces, so the model would find nothing in raw "
                "text. Name the language with --lang, as in --lang zh."
            )


def check_negatives(training: Sequence[Piece]) -> None:
    if not any(
        (piece.rows[:, piece.attributes.index("ENT_IOB")] == OUTSIDE).any() for piece in training
    ):
        logger.warning(
            "No token is known to be O, so the model may call every word an entity. Add text "
            "whose other tokens are O, with --incomplete if some of its mentions are unmarked."
        )


def is_leaked(training: Sequence[Piece], dev: Iterable[Example], max_length: int) -> bool:
    """Whether much of the dev data is training data too, with a type in common. It warns if so."""
    seen: dict[int, frozenset[str]] = {}
    for piece in training:
        key, types = hash(piece.rows[:, 0].tobytes()), piece.declaration[0] or frozenset()
        seen[key] = types if types >= seen.get(key, types) else types | seen[key]
    tokens, leaked = Counter[str](), Counter[str]()
    for example in dev:
        corpus, declared = corpus_name(example.reference), annotated_types(example.reference)
        # The same cuts as in training, which are never inside a mention.
        for piece in pieces(
            aligned(Example(example.predicted.copy(), example.reference)),
            max_length,
            ["ORTH", "SPACY"],
        ):
            own = seen.get(hash(piece.rows[:, 0].tobytes()), frozenset())
            tokens[corpus] += len(piece)
            leaked[corpus] += len(piece) * bool(own & (declared or own))
    names = [name for name in tokens if leaked[name] > _LEAKED_PART * tokens[name]]
    for name in names:
        logger.warning(
            f"{leaked[name] / tokens[name]:.0%} of the dev data in {name} is also training data, "
            "so its scores are too high. Give other text as --dev, or none, to have some held out."
        )
    return leaked.total() > _LEAKED_PART * tokens.total()


def check_types(
    nlp: Language, corpora: Iterable[Corpus], subtypes: Mapping[str, Sequence[str]]
) -> None:
    """Each subtype needs examples of its own."""
    pipe, labelled = our_component(nlp), {label for corpus in corpora for label in corpus.types}
    for parent in subtypes:
        if unseen := [kind for kind in pipe.hierarchy.finest([parent]) if kind not in labelled]:
            logger.warning(
                f"--subtypes gives {parent} the subtypes {', '.join(unseen)}, which no corpus "
                f"labels, so they cannot be learned. The types are {', '.join(sorted(labelled))}."
            )


def check_fine_tuning(start: Language, corpora: Iterable[Corpus]) -> None:
    pipe, types = our_component(start), {label for corpus in corpora for label in corpus.types}
    if pipe and (absent := sorted(set(pipe.labels) - set(pipe.hierarchy.finest(types)))):
        logger.warning(
            f"The corpora do not label {', '.join(absent)}, which the model tags and may forget. "
            "`partial-ner extend` adds types and keeps the old ones."
        )
