"""Every command that takes --gpu-id, on a simulated device and, where there is one, on a GPU."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import spacy
import torch
from helpers import (
    ROOT,
    SAMPLE,
    TINY_FLAGS,
    entities,
    read_jsonl,
    tiny,
    tiny_encoder,
    vectors_folder,
)
from simulated_device import simulated_device
from spacy.cli.train import train
from thinc.api import MPSOps, get_current_ops, require_cpu
from thinc.compat import has_cupy_gpu, has_torch_cuda_gpu

from spacy_partial_ner import api
from spacy_partial_ner.ml.devices import running_on, use_gpu

HAS_GPU = has_cupy_gpu and has_torch_cuda_gpu
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU and cupy")
TEST, GENES, TEXT = SAMPLE / "test.tsv", SAMPLE / "gene" / "dev.tsv", SAMPLE / "text.txt"
SHORT = ["--training.max_steps=2", "--training.eval_frequency=2", "--gpu-id=0"]
SHORT += ["--plan.folds=0", "--training.batcher.words=100"]


@pytest.fixture(params=["simulated", pytest.param("cuda", marks=needs_gpu)])
def work_done(request, model, monkeypatch):
    """A count that grows when the device is used."""
    if request.param == "cuda":
        yield lambda: torch.cuda.memory_stats().get("allocation.all.allocated", 0)
        require_cpu()
    else:
        with simulated_device(monkeypatch) as simulation:
            yield lambda: simulation.operations


@pytest.mark.parametrize(
    "command",
    [
        *(["train", GENES, "--preset", preset] for preset in ("paper", "fast", "multitask")),
        ["train", GENES, "--from", "MODEL"],
        [
            "train",
            GENES,
            "--incomplete",
            "gene",
            "--vectors",
            "VECTORS",
            "--compact-vectors",
            "--context",
        ],
        ["train", "--names", SAMPLE / "names.tsv", "--text", TEXT, *TINY_FLAGS],
        ["distill", "--teacher", "MODEL", "--text", GENES, "--preset", "nite"],
        ["extend", "MODEL", GENES, "--rename", "Gene=GP"],
        ["review", GENES, *TINY_FLAGS],
    ],
)
@pytest.mark.slow
def test_training_commands(command, work_done, cli, model, tmp_path):
    given = {"MODEL": model, "VECTORS": vectors_folder(tmp_path / "vectors")}
    output, before = tmp_path / ("out.jsonl" if command[0] == "review" else "out"), work_done()
    code, _, errors = cli(*(given.get(word, word) for word in command), "-o", output, *SHORT)
    assert code == 0, errors
    assert work_done() > before
    require_cpu()
    if command[0] == "review":
        assert read_jsonl(output)
        return
    nlp = spacy.load(output / "model-best")
    emissions, _ = nlp.pipeline[0][1].model.predict([nlp.make_doc("zinc eases gout")])
    assert len(emissions) == 3 and np.isfinite(emissions).all() and emissions.std() > 0


def test_using_commands_give_what_the_cpu_gives(work_done, cli, model, tmp_path):
    found = []
    for gpu_id in (-1, 0):
        scores, tagged, chosen = (
            tmp_path / f"{gpu_id}{n}" for n in (".json", "t.jsonl", "s.jsonl")
        )
        for command in (
            ["evaluate", model, TEST, "--context", "--json", scores],
            ["tag", model, TEST, "-o", tagged],
            ["suggest", model, TEST, "-o", chosen, "--tokens", 50],
        ):
            before = work_done()
            code, _, errors = cli(*command, "--gpu-id", gpu_id)
            assert code == 0, errors
            assert (work_done() > before) == (gpu_id == 0)
        spans = [(span["text"], span["label"]) for r in read_jsonl(tagged) for span in r["spans"]]
        found.append((json.loads(scores.read_text())["ents_f"], spans))
    assert found[0] == found[1] and found[0][1]


def test_the_device_gives_the_cpus_gradients(work_done, tmp_path):
    tiny(steps=2).to_disk(tmp_path)
    gradients = []
    for gpu_id in (-1, 0):
        use_gpu(gpu_id)
        nlp = spacy.load(tmp_path)
        model = nlp.get_pipe("unified_ner").model
        scores, backprop = model.begin_update(list(map(nlp.make_doc, ["zinc eases gout", "a"])))
        backprop(scores)
        network = model.get_ref("tok2vec").layers[0].shims[0].module
        gradients.append(network.char_table.weight.grad.cpu().numpy())
    np.testing.assert_allclose(*gradients, atol=1e-3 * abs(gradients[0]).max())


def test_a_models_ops_are_current_in_any_thread():
    def seen():
        with running_on(MPSOps(), torch.device("mps")):
            inside = get_current_ops().name
        return inside, get_current_ops().name

    assert ThreadPoolExecutor().submit(seen).result() == ("mps", "numpy")


@pytest.mark.skipif(HAS_GPU, reason="has a GPU")
@pytest.mark.parametrize(
    "command",
    [["train", GENES], ["tag", "MODEL", TEST], ["tag", "MODEL", "LINES", "--engine", "ray"]],
)
@pytest.mark.slow
def test_a_missing_gpu_is_told_in_one_line(command, cli, model, tmp_path):
    api.convert(TEST, tmp_path / "in.jsonl")
    words = ({"MODEL": model, "LINES": tmp_path / "in.jsonl"}.get(word, word) for word in command)
    code, _, errors = cli(*words, "-o", tmp_path / "out.jsonl", "--gpu-id", 0)
    assert code == 1 and errors.startswith("Error: --gpu-id 0 ") and "\n" not in errors


@needs_gpu
@pytest.mark.parametrize("preset", ["paper", "transformer"])
def test_a_second_thread_tags_on_the_gpu(preset, cli, tmp_path):
    encoder = ["--encoder", tiny_encoder(tmp_path / "encoder")] * (preset == "transformer")
    flags = ["--preset", preset, *encoder, "--training.optimizer.learn_rate.initial_rate=0.005"]
    assert cli("train", TEST, "-o", tmp_path / "out", *flags, "--gpu-id=0")[0] == 0
    nlp, text = api.Decoding(gpu_id=0).load(tmp_path / "out"), "TP53 in ovarian cancer"
    try:
        assert (
            entities(ThreadPoolExecutor().submit(nlp, text).result()) == entities(nlp(text)) != []
        )
    finally:
        require_cpu()


@needs_gpu
def test_spacy_train(tmp_path):
    api.convert(TEST, tmp_path / "a.spacy")
    overrides = {f"paths.{part}": str(tmp_path / "a.spacy") for part in ("train", "dev")}
    train(
        ROOT / "configs" / "unified.cfg",
        tmp_path,
        use_gpu=0,
        overrides=overrides | {"training.max_steps": 200},
    )
    require_cpu()
    assert spacy.load(tmp_path / "model-best").meta["performance"]["ents_f"] > 0.8
