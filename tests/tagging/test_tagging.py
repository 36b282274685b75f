import os
import signal
import subprocess
import sys
import time

import pytest
import spacy
from helpers import entities, read_docs, read_jsonl, write_jsonl

from spacy_partial_ner.data.corpus import read_corpora
from spacy_partial_ner.data.documents import to_record
from spacy_partial_ner.tagging import local, ray_engine

TEXTS = ["Aspirin lowered the risk of stroke.", "<b>Loss</b> of TP53-driven  asthma", "Nothing."]


@pytest.fixture
def source(tmp_path):
    return write_jsonl(
        tmp_path / "in.jsonl", [{"id": f"d{i}", "text": t} for i, t in enumerate(TEXTS)]
    )


def many(path, count):
    return write_jsonl(path, [{"text": f"{TEXTS[i % 2]} word{i}"} for i in range(count)])


def found(items):
    return [
        (item["id"], [(span["text"], span["label"]) for span in item["spans"]]) for item in items
    ]


@pytest.mark.parametrize("suffix", ["jsonl", "spacy", "pubtator", "tsv"])
def test_output_keeps_text_ids_and_entities(suffix, cli, model, source, tmp_path):
    assert cli("tag", model, source, "--output", tmp_path / f"out.{suffix}")[0] == 0
    (corpus,) = read_corpora([tmp_path / f"out.{suffix}"], spacy.blank("en"))
    expected = [entities(doc) for doc in spacy.load(model).pipe(TEXTS)]
    assert expected[0] and [entities(doc) for doc in corpus.docs] == expected
    records = list(map(to_record, corpus.docs))
    assert [record.text for record in records] == TEXTS
    if suffix != "tsv":
        assert [record.id for record in records] == ["d0", "d1", "d2"]
    if suffix in ("jsonl", "spacy"):
        assert 0 < records[0].mentions[0].confidence <= 1


def test_text_and_docbin_go_in_and_a_page_comes_out(cli, model, tmp_path):
    (tmp_path / "in.txt").write_text("\r\n\r\n".join(TEXTS))
    cli("tag", model, tmp_path / "in.txt", "-o", tmp_path / "a.spacy", "--labels", "Disease")
    docs = read_docs(tmp_path / "a.spacy")
    assert [doc.user_data["id"] for doc in docs] == [1, 3, 5]
    assert {label for doc in docs for _, label in entities(doc)} == {"Disease"}
    cli("tag", model, tmp_path / "a.spacy", "-o", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "<mark" in page and "Chemical" in page and "<b>" not in page


def test_a_bad_record_is_reported_and_the_rest_are_kept(cli, model, tmp_path, monkeypatch):
    def fragile(nlp, record, keep_tokens):
        if record.text == "boom":
            raise RuntimeError("no")
        return nlp.make_doc(record.text)

    monkeypatch.setattr(local, "tokenize", fragile)
    lines = [b'{"id": "a", "text": "x"}', b"{oops", b'{"id": "c", "text": 5}', b'{"text": "\xff"}']
    lines += [b'{"id": "e", "text": "boom"}', b'{"text": ""}']
    (tmp_path / "in.jsonl").write_bytes(b"\n".join(lines))
    code, _, errors = cli("tag", model, tmp_path / "in.jsonl", "-o", tmp_path / "out.jsonl")
    assert code == 1 and [item["id"] for item in read_jsonl(tmp_path / "out.jsonl")] == ["a", 6]
    assert all(part in errors for part in ("in.jsonl:2", "id c", "in.jsonl:4", "id e"))


def test_processes_and_forgetting_words_change_nothing(model, tmp_path, monkeypatch):
    source = many(tmp_path / "in.jsonl", 300)
    local.tag(model, source, tmp_path / "plain.jsonl")
    monkeypatch.setattr(local, "_CHUNK_RECORDS", 20)
    monkeypatch.setattr(local, "_KEPT_STRINGS", 0)
    nlp = spacy.load(model)
    for name, n_process in (("two", 2), ("forgetful", 1)):
        local.tag(nlp, source, tmp_path / f"{name}.jsonl", n_process=n_process)
        assert found(read_jsonl(tmp_path / f"{name}.jsonl")) == found(
            read_jsonl(tmp_path / "plain.jsonl")
        )
    assert "word5" in nlp.vocab.strings and "word299" not in nlp.vocab.strings


def test_a_killed_run_leaves_no_output(model, tmp_path):
    source, output = many(tmp_path / "in.jsonl", 200_000), tmp_path / "out.jsonl"
    command = [sys.executable, "-m", "spacy_partial_ner", "tag", model, source, "-o", output]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not list(tmp_path.glob(".out*/*")):
            time.sleep(0.02)
        process.kill()
    assert process.returncode == -signal.SIGKILL and not output.exists()


def test_ray_equals_the_local_engine_when_a_worker_is_killed(model, tmp_path, monkeypatch):
    pytest.importorskip("ray.data")
    (tmp_path / "in").mkdir()
    many(tmp_path / "in" / "a.jsonl", 200)
    with many(tmp_path / "in" / "b.jsonl", 100).open("a") as file:
        file.write("{oops\n")
    witness = tmp_path / "killed"

    class Doomed(ray_engine._ShardTagger):
        def __call__(self, batch):
            if batch["name"][0] == "part-000002.jsonl" and not witness.exists():
                witness.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().__call__(batch)

    monkeypatch.setattr(ray_engine, "_ShardTagger", Doomed)
    monkeypatch.setattr(ray_engine, "SHARD_BYTES", 3000)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    summary = ray_engine.tag_with_ray(model, tmp_path / "in", tmp_path / "out", n_process=2)
    assert summary == local.tag(model, tmp_path / "in", tmp_path / "local.jsonl")
    shards = sorted((tmp_path / "out").iterdir())
    assert witness.exists() and len(shards) > 3 and (summary.records, summary.rejected) == (300, 1)
    assert found(item for shard in shards for item in read_jsonl(shard)) == found(
        read_jsonl(tmp_path / "local.jsonl")
    )
