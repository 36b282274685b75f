"""No saved pipeline holds a word of the text that it was trained on, or has read."""

import random
import string

import pytest
import spacy
from helpers import SAMPLE, TINY_FLAGS, contents, vectors_folder
from spacy.cli.train import train as spacy_train
from spacy.kb import InMemoryLookupKB
from spacy.tokens import Doc
from spacy.training import Example

from spacy_partial_ner import api
from spacy_partial_ner.training.checkpoints import Checkpoint

RNG = random.Random(0)
SECRETS = ["".join(RNG.choices(string.ascii_lowercase, k=12)).title() for _ in range(20)]
STEPS = ["--training.max_steps=2", "--training.eval_frequency=1"]
SHORT = [*TINY_FLAGS, *STEPS]


def leaks(folder):
    assert (folder / "meta.json").exists()
    words = [word.lower().encode() for word in SECRETS]
    return [
        path for path, data in contents(folder).items() if any(w in data.lower() for w in words)
    ]


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """Half of the private words are in mentions, and half are not."""
    rows = [
        f"{SECRETS[n % 10]}\tO\nsaw\tO\n{SECRETS[10 + n % 10]}\tS-Name\n{n}\tO\n" for n in range(40)
    ]
    path = tmp_path_factory.mktemp("private") / "notes.tsv"
    path.write_text("\n".join(rows))
    return path


@pytest.fixture(scope="module")
def leaky(model, tmp_path_factory):
    """A pipeline as earlier releases saved it."""
    nlp, folder = spacy.load(model), tmp_path_factory.mktemp("leaky")
    nlp(" ".join(SECRETS))
    nlp.to_disk(folder)
    assert leaks(folder)
    return folder


@pytest.mark.parametrize("command", ["train", "from", "extend", "distill", "merge", "compact"])
def test_no_command_saves_a_private_word(command, private, leaky, model, cli, tmp_path):
    arguments = {
        "train": ["train", private, *SHORT],
        "from": ["train", private, SAMPLE / "test.tsv", "--from", leaky, *STEPS],
        "extend": ["extend", leaky, private, *SHORT],
        "distill": [
            "distill",
            "--teacher",
            leaky,
            "--text",
            private,
            "--text",
            SAMPLE / "gene",
            *SHORT,
        ],
        "merge": ["merge", leaky, model],
        "compact": ["compact", leaky],
    }[command]
    code, _, errors = cli(*arguments, "-o", tmp_path)
    assert code == 0, errors
    assert not leaks(tmp_path / "model-best")
    doc = spacy.load(tmp_path / "model-best")("Aspirin lowered the risk of stroke.")
    assert all(entity.label_ for entity in doc.ents)


def test_nor_does_an_interrupted_run_or_spacy_train(private, tmp_path, cli, monkeypatch):
    def interrupt(checkpoint, *_):
        if checkpoint.step > 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", interrupt)
    assert cli("train", private, "-o", tmp_path / "run", *SHORT)[0]
    assert not leaks(tmp_path / "run/model-best")
    spacy_train(tmp_path / "run/config.cfg", tmp_path / "again")
    assert not leaks(tmp_path / "again/model-best") and not leaks(tmp_path / "again/model-last")


def test_compact_cleans_the_members_of_a_merged_pipeline(leaky, model, tmp_path):
    merged = api.merge([model, leaky], tmp_path / "merged")
    found = [(e.start, e.end, e.label_) for e in merged(f"{' '.join(SECRETS)} had asthma").ents]
    merged.to_disk(tmp_path / "old")
    api.compact(tmp_path / "old", tmp_path / "new")
    assert len(leaks(tmp_path / "old")) > 1 and not leaks(tmp_path / "new/model-best")
    doc = spacy.load(tmp_path / "new/model-best")(f"{' '.join(SECRETS)} had asthma")
    assert [(e.start, e.end, e.label_) for e in doc.ents] == found != []


def test_a_foreign_pipeline_keeps_all_that_it_gives(model, tmp_path):
    nlp = spacy.load(vectors_folder(tmp_path / "vectors"))
    for factory in ("tagger", "morphologizer", "trainable_lemmatizer", "parser", "ner"):
        settings = {"parser": {"min_action_freq": 1}, "trainable_lemmatizer": {"min_tree_freq": 1}}
        nlp.add_pipe(factory, config=settings.get(factory, {}))
    reference = Doc(
        nlp.vocab,
        words=["Mice", "ran", "home"],
        tags=["odd-a", "odd-b", "odd-c"],
        morphs=["Odd=One", "Odd=Two", "Odd=Three"],
        lemmas=["mouse", "run", "home"],
        heads=[1, 1, 1],
        deps=["odd-left", "ROOT", "odd-right"],
        ents=["B-Beast", "O", "O"],
    )
    examples = [Example(nlp.make_doc(reference.text), reference)]
    base = InMemoryLookupKB(nlp.vocab, 3)
    base.add_entity("Q83310", 1, [1, 1, 1])
    base.add_alias("Mice", ["Q83310"], [1.0])
    optimizer = nlp.initialize(lambda: examples)
    for _ in range(20):
        nlp.update(examples, sgd=optimizer)
    linker = nlp.add_pipe("entity_linker", config={"entity_vector_length": 3})
    linker.set_kb(lambda _: base)
    linker.initialize(lambda: examples)
    nlp.add_pipe("attribute_ruler").add([[{"LOWER": "home"}]], {"TAG": "odd-ruled"})
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "Place", "pattern": "home", "id": "h1"}])
    nlp(" ".join(SECRETS))

    def analysis(pipeline):
        doc = pipeline(reference.text)
        return doc.to_json()["tokens"], [(e.label_, e.kb_id_, e.id_) for e in doc.ents]

    api.compact(nlp, tmp_path / "saved")
    saved = spacy.load(tmp_path / "saved/model-best")
    assert not leaks(tmp_path / "saved/model-best")
    assert analysis(saved) == analysis(nlp) and analysis(saved)[1][0][:2] == ("Beast", "Q83310")
    assert "asthma" in {saved.vocab.strings[key] for key in saved.vocab.vectors}
