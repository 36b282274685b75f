"""One splitter, and everything that cuts a text agrees with it."""

import random
from itertools import accumulate

import pytest
import spacy

from spacy_partial_ner.annotation import set_sentences
from spacy_partial_ner.data.pieces import sentences
from spacy_partial_ner.evaluation.excerpts import Sentences
from spacy_partial_ner.pipeline import windows
from spacy_partial_ner.pipeline.tokenizer import create_tokenizer
from spacy_partial_ner.sentences import sentence_starts

SENTENCES = [
    "Dr. J. Smith of St. Louis gave 3.5 mg, e.g. Zinc. ",
    "It binds DNA. ",
    "Was E. coli there? ",
    'She said "stop." ',
    "(It rose in 1990.) ",
    "They went to New\nYork, as Li et al. Showed!\n",
    "A heading\n\n",
    "ST. LOUIS won . ",
    "See example.Org and Fig. 2 for p53. ",
]
nlp = spacy.blank("en")


def cuts(doc):
    """The sentences' first characters in training, in tagging and in reports."""
    words = windows.Words(doc)
    places = range(len(doc)) if words.tokens is None else words.tokens
    return (
        [span.start_char for span in sentences(doc)],
        [doc[int(places[window.start])].idx for window in windows.cut([words], True)],
        [sentence.tokens.start_char for sentence in Sentences(doc, ()).all],
    )


@pytest.mark.parametrize("seed", range(10))
def test_training_tagging_and_reports_cut_alike_under_any_tokenizer(seed):
    parts = random.Random(seed).choices(SENTENCES, k=12)
    text, starts = "".join(parts), list(accumulate(map(len, parts[:-1]), initial=0))
    assert sentence_starts(text) == starts[1:]
    for tokenizer in (nlp.tokenizer, create_tokenizer()(nlp)):
        assert cuts(tokenizer(text)) == (starts, starts, starts)


def test_a_files_own_sentences_win():
    doc = nlp("It rose. It fell")
    set_sentences(doc, [1])
    assert cuts(doc) == ([0, 3], [0, 3], [0, 3])


@pytest.mark.parametrize(
    "text, starts",
    [
        ("", []),
        ("\n\nOne.\n\n", []),
        ("他来了。「好。」", [4]),
        ("वह आया। वह गया।", [8]),
        ("Vino. ¿Quién?", [6]),
        ("one\r\n\r\ntwo", [7]),
        pytest.param("。" * 200_000 + " " * 200_000, [], id="long runs"),
    ],
)
def test_edges_and_other_scripts(text, starts):
    assert sentence_starts(text) == starts
