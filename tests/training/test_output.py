"""No run costs a user their files or a finished model, and a stopped one goes on."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import spacy
import torch
from helpers import ROOT, SAMPLE, TINY_FLAGS, TINY_OVERRIDES, contents
from spacy.language import Language

from spacy_partial_ner import api
from spacy_partial_ner.training.output import claimed

GENES, SHORT = SAMPLE / "gene", [*TINY_FLAGS, "--training.max_steps=2"]
RUN = [".partial-ner.checksums", "config.cfg", "model-best", "training-data"]


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def interrupted_at(step, monkeypatch):
    update, calls = Language.update, iter(range(10**6))

    def fragile(*args, **kwargs):
        if next(calls) == step:
            raise KeyboardInterrupt
        return update(*args, **kwargs)

    monkeypatch.setattr(Language, "update", fragile)


@pytest.mark.parametrize(
    "made, arguments, cause",
    [
        ("training-data", ["training-data", "-o", "."], "this input would be replaced"),
        ("training-data", [GENES, "-o", "."], "did not write it"),
        ("config.cfg", [GENES, "-o", "."], "did not write it"),
        ("checkpoint", [GENES, "-o", "."], "did not write it"),
        ("model-best", [GENES, "-o", "."], "did not write it"),
        ("corpus", ["corpus", "-o", "corpus/run"], "lie inside it"),
        ("corpus", [GENES, "--dev", "corpus", "-o", "corpus"], "lie inside it"),
        ("config.cfg", [GENES, "-o", "config.cfg/run"], "cannot be written"),
        ("config.cfg", [GENES, "-o", "config.cfg"], "must be a folder"),
    ],
)
def test_what_a_run_did_not_write_is_never_replaced(
    made, arguments, cause, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "configs/fast.cfg", made) if "." in made else shutil.copytree(GENES, made)
    before = contents(tmp_path)
    code, out, errors = cli("train", *arguments, *SHORT)
    assert code == 1 and cause in errors and not out and contents(tmp_path) == before


@pytest.mark.parametrize(
    "arguments",
    [
        [GENES, "-o", "run/model-best"],
        [GENES, "--from", "run", "-o", "run"],
        [GENES, "--ensemble", "run", "-o", "run"],
        ["run/training-data/train", "-o", "run"],
        [GENES, "-o", "run", "--preset", "run/config.cfg"],
    ],
)
def test_a_runs_own_files_are_safe_as_inputs(arguments, model, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = contents(shutil.copytree(model.parent, tmp_path / "run"))
    assert cli("train", *SHORT, *arguments)[0] == 1 and contents(tmp_path / "run") == before


def test_training_again_replaces_a_run_of_this_release_or_the_first(model, cli, tmp_path):
    new, old = shutil.copytree(model.parent, tmp_path / "new"), tmp_path / "old"
    shutil.copytree(ROOT / "tests/released/1/fast", old / "model-best")
    (old / "training-data/train").mkdir(parents=True)
    shutil.copy(ROOT / "tests/released/1/chemical.spacy", old / "training-data/train")
    config = spacy.util.load_config(
        ROOT / "tests/released/1/config.cfg", {"paths.train": "/gone/training-data/train"}
    )
    config.to_disk(old / "config.cfg", interpolate=False)
    for folder in (new, old):
        before = set(contents(folder / "training-data").values())
        before.add((folder / "config.cfg").read_bytes())
        (folder / "notes.txt").write_text("mine")
        assert cli("train", GENES, "-o", folder, *SHORT)[0] == 0
        if folder is old:
            # Nothing shows whether its files were edited, so they are kept.
            (kept,) = folder.glob("earlier-*")
            assert set(contents(kept).values()) == before
            shutil.rmtree(kept)
        assert listing(folder) == sorted([*RUN, "notes.txt"])
        assert listing(folder / "training-data/train") == ["gene.spacy"]
        assert spacy.load(folder / "model-best").get_pipe("unified_ner").labels == ("Gene",)


@pytest.mark.parametrize("command", ["train", "compact"])
@pytest.mark.parametrize(
    "name", ["config.cfg", "training-data/train/mine.spacy", "training-data/dev/gene.spacy"]
)
def test_a_file_that_was_edited_or_added_is_not_replaced(name, command, model, cli, tmp_path):
    run = shutil.copytree(model.parent, tmp_path / "run")
    with (run / name).open("ab") as file:
        file.write(b"\n# mine\n")
    before = contents(run)
    arguments = [GENES, *SHORT] if command == "train" else [model]
    code, _, errors = cli(command, *arguments, "-o", run)
    assert code == 1 and f"{run / name}: " in errors and "Move it" in errors
    assert contents(run) == before
    (run / name).unlink()
    assert cli(command, *arguments, "-o", run)[0] == 0 and not list(run.glob("earlier-*"))


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_folder_that_links_into_the_run_is_refused(link, model, cli, tmp_path):
    run = shutil.copytree(model.parent, tmp_path / "run")
    (tmp_path / "corpus").mkdir()
    link(run / "training-data/train/gene.spacy", tmp_path / "corpus/gene.spacy")
    before = contents(run)
    code, _, errors = cli("train", tmp_path / "corpus", "-o", run, *SHORT)
    assert code == 1 and "would be replaced" in errors and contents(run) == before


def test_a_private_run_stays_private(model, cli, tmp_path):
    run = shutil.copytree(model.parent, tmp_path / "run")
    for path in run.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    assert cli("train", shutil.copytree(GENES, tmp_path / "new"), "-o", run, *SHORT)[0] == 0
    assert (run / "training-data/train/new.spacy").exists()
    assert not [path for path in run.rglob("*") if path.stat().st_mode & 0o077]


def test_a_second_run_on_one_output_is_refused(tmp_path):
    with claimed(tmp_path / "run"), pytest.raises(api.InputError, match="another run"):
        ThreadPoolExecutor().submit(api.train, [GENES], tmp_path / "run").result()
    assert not listing(tmp_path)


@pytest.mark.parametrize("averages", [False, True])
def test_a_stopped_run_spares_the_finished_model_and_resumes_exactly(
    averages, model, tmp_path, monkeypatch
):
    overrides = {
        "training.max_steps": 12,
        "training.eval_frequency": 4,
        "training.optimizer.use_averages": averages,
    }

    def train(folder, corpus=GENES, resume=False):
        options = api.TrainOptions(
            preset="fast", resume=resume, overrides=TINY_OVERRIDES | overrides
        )
        api.train([corpus], folder, options=options)
        nlp = spacy.load(folder / "model-best")
        return nlp.get_pipe("unified_ner").model.predict([nlp.make_doc("TP53 binds")])[0]

    run = shutil.copytree(model.parent, tmp_path / "run")
    before, whole = contents(run), train(tmp_path / "whole")
    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        interrupted_at(7, patches)
        train(run)
    assert before.items() < contents(run).items()
    with pytest.raises(api.InputError, match="other data or options"):
        train(run, SAMPLE / "disease", resume=True)
    # It has 8 steps left, and would be stopped if it began again.
    interrupted_at(9, monkeypatch)
    np.testing.assert_allclose(train(run, resume=True), whole, atol=1e-6)
    assert listing(run) == RUN


def test_training_leaves_the_random_generators_and_a_lent_pipeline_alone(model, tmp_path):
    def draws():
        return random.getstate(), np.random.get_state()[1].tobytes(), torch.get_rng_state().tolist()

    before, nlp = draws(), spacy.load(model)
    weights, options = (
        nlp.to_bytes(exclude=["vocab"]),
        api.TrainOptions(overrides={"training.max_steps": 2}),
    )
    api.train(
        [GENES], tmp_path, source=nlp, read=api.ReadOptions(rename={"Gene": "GP"}), options=options
    )
    assert draws() == before and nlp.to_bytes(exclude=["vocab"]) == weights


# Each child is forked from a process that has loaded everything, and killed at a random moment.
KILLER = """
import os, random, signal, sys, time
from spacy_partial_ner import api, cli
def run():
    sys.argv[1:] = command
    try:
        cli.main()
    except SystemExit as stop:
        assert not stop.code, stop.code
command, rng = sys.argv[1:], random.Random(0)
run()
started = time.monotonic()
run()
length = time.monotonic() - started
for number in [signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM]:
    print("ready", file=sys.stderr, flush=True)
    input()
    if not (child := os.fork()):
        try:
            run()
        finally:
            os._exit(0)
    time.sleep(length * rng.random() ** 0.5)
    os.kill(child, number)
    os.waitpid(child, 0)
print("ready", file=sys.stderr, flush=True)
input()
run()
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs fork")
@pytest.mark.parametrize("command", ["train", "distill"])
@pytest.mark.slow
def test_a_kill_at_any_moment_leaves_inputs_and_the_earlier_output_whole(command, model, tmp_path):
    corpus, output = shutil.copytree(GENES, tmp_path / "gene"), tmp_path / "run"
    given = [corpus] if command == "train" else ["--teacher", model, "--text", corpus]
    flags = [*TINY_FLAGS, "--training.max_steps=6", "--training.eval_frequency=2", "--resume"]
    words = [sys.executable, "-c", KILLER, command, *given, "-o", output, *flags]
    inputs, weights = contents(corpus) | contents(model), set()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, words)), text=True, **pipes) as process:
        for _ in (line for line in process.stderr if line.endswith("ready\n")):
            assert contents(corpus) | contents(model) == inputs and {*RUN} <= {*listing(output)}
            nlp = spacy.load(output / "model-best")
            weights.add(nlp.get_pipe("unified_ner").model.predict([nlp.make_doc("a")])[0].tobytes())
            print(file=process.stdin, flush=True)
    assert process.returncode == 0 and len(weights) == 1
    assert not [name for name in listing(output) if name.startswith(".") and name not in RUN]


@pytest.mark.slow
def test_a_first_run_that_is_killed_leaves_its_best_model_so_far(tmp_path):
    flags = [*TINY_FLAGS, "--training.max_steps=100000", "--training.eval_frequency=1"]
    command = [sys.executable, "-m", "spacy_partial_ner", "train", GENES, "-o", tmp_path, *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "checkpoint").exists():
            time.sleep(0.05)
        process.terminate()
    assert spacy.load(tmp_path / "model-best").get_pipe("unified_ner").labels == ("Gene",)
