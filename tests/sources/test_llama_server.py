"""`tag` and `distill` against the real llama.cpp. This proves the protocol, and no accuracy.

It needs `llama-server` on the PATH, and a chat model's GGUF file in PARTIAL_NER_GGUF.
"""

import os
import re
import shutil
import socket
import subprocess

import pytest
import spacy
from helpers import TINY_FLAGS, read_jsonl

TEXTS = [
    "Alice lives in Paris.",
    "Bob flew to London.",
    "Maria works in Madrid.",
    "John met Anna in Berlin.",
    "Peter left Rome.",
    "Susan visited Tokyo.",
]


@pytest.fixture
def url():
    program, model = shutil.which("llama-server"), os.environ.get("PARTIAL_NER_GGUF")
    if not (program and model):
        pytest.skip("llama-server or PARTIAL_NER_GGUF is missing")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    place = ["--host", "127.0.0.1", "--port", str(port), "--offline", "--api-key", "test-key"]
    size = ["--threads", "1", "--parallel", "1", "--ctx-size", "512"]
    with subprocess.Popen([program, "--model", model, *place, *size]) as server:
        try:
            wait_until_it_listens(server, port)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def wait_until_it_listens(server, port):
    """It may then still be loading, which the source must wait for by itself."""
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        with pytest.raises(subprocess.TimeoutExpired):
            server.wait(0.05)


def test_a_real_server_tags_and_teaches(url, cli, tmp_path, monkeypatch):
    text, tagged = tmp_path / "text.txt", tmp_path / "tagged.jsonl"
    flags = ["--llm-url", url, "--llm-cache", tmp_path / "cache"]
    flags += ["--define", "Person=a person's name", "--define", "City=a city's name"]
    text.write_text("\n".join(TEXTS[:3]))
    monkeypatch.setenv("PARTIAL_NER_LLM_KEY", "wrong-key")
    code, _, errors = cli("tag", "llm:small", text, "-o", tagged, *flags)
    assert code == 1 and "refuses the key" in errors

    monkeypatch.setenv("PARTIAL_NER_LLM_KEY", "test-key")
    code, output, errors = cli("tag", "llm:small", text, "-o", tagged, *flags)
    assert code == 0, errors
    assert "3 requests to make" in output and re.search(r"used [\d,]+ tokens", output)
    labels = {span["label"] for record in read_jsonl(tagged) for span in record["spans"]}
    assert labels and labels <= {"Person", "City"}

    text.write_text("\n".join(TEXTS))
    flags += ["--text", text, "-o", tmp_path / "student", *TINY_FLAGS, "--training.max_steps=2"]
    code, output, errors = cli("distill", "--teacher", "llm:small", *flags)
    assert code == 0, errors
    assert re.search("[1-3] answers from the cache", output)
    student = spacy.load(tmp_path / "student" / "model-best")
    assert set(student.get_pipe("unified_ner").labels) == {"Person", "City"}
