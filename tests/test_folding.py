import random
import unicodedata

import pytest

from spacy_partial_ner.folding import fold


@pytest.mark.parametrize(
    "one, other",
    [
        ("Crohn's", "Crohn’s"),
        ("Crohn's", "Crohn´s"),
        ("IL-6", "IL‑6"),
        ("IL-6", "ＩＬ－６"),
        ("Besançon", "Besanc\u0327on"),
        ("fibrosis", "ﬁbrosis"),
        ("Lungenentzündung", "Lungen\u00adentzündung"),
        ("القاهرة", "القَاهِرَة"),
        ("ירושלים", "יְרוּשָׁלַיִם"),
        ("\u06a9رمان", "\u0643رمان"),
        ("Москва", "Москва\u0301"),
    ],
)
def test_variants_of_a_spelling_are_one(one, other):
    assert one != other and fold(one, keep_case=True) == fold(other, keep_case=True)
    assert fold(one) == fold(other)


@pytest.mark.parametrize(
    "one, other",
    [
        ("Gießen", "GIESSEN"),
        ("Diyarbakır", "DİYARBAKIR"),
        ("Άγιος", "ΑΓΙΟΣ"),
        ("Ἀθῆναι", "ΑΘΗΝΑΙ"),
    ],
)
def test_case_is_folded_as_the_language_writes_capitals(one, other):
    assert fold(one) == fold(other) and fold(one, keep_case=True) != fold(other, keep_case=True)


@pytest.mark.parametrize(
    "one, other", [("año", "ano"), ("Müller", "Muller"), ("कल", "काल"), ("على", "علي"), ("й", "и")]
)
def test_what_a_reader_tells_apart_stays_apart(one, other):
    assert fold(one) != fold(other)


def test_the_encoding_of_accents_never_matters():
    rng = random.Random(0)
    letters = [chr(code) for code in (*range(0x41, 0x250), *range(0x386, 0x700))]
    for _ in range(3000):
        word = "".join(rng.choices(letters, k=3))
        assert fold(unicodedata.normalize("NFD", word)) == fold(word), ascii(word)
