import pytest
import spacy
from helpers import ROOT, SAMPLE, entities, tiny
from spacy.cli.train import train
from thinc.api import require_cpu, require_gpu
from thinc.compat import has_cupy_gpu, has_torch_cuda_gpu

from spacy_partial_ner.data.corpus import convert

pytestmark = pytest.mark.skipif(
    not (has_cupy_gpu and has_torch_cuda_gpu), reason="needs a GPU and cupy"
)


@pytest.fixture(autouse=True)
def gpu():
    require_gpu()
    yield
    require_cpu()


@pytest.mark.parametrize("factory", ["unified_ner", "multitask_ner"])
def test_tensors_stay_on_the_device_and_the_model_loads_on_a_cpu(factory, tmp_path):
    nlp = tiny(factory, steps=50)
    scores = nlp.get_pipe(factory).model.predict([nlp.make_doc("zinc")])
    assert all(type(array).__module__.startswith("cupy") for array in scores)
    expected = entities(nlp("zinc eases gout"))
    nlp.to_disk(tmp_path)
    require_cpu()
    assert expected and entities(spacy.load(tmp_path)("zinc eases gout")) == expected


def test_spacy_train(tmp_path):
    convert(SAMPLE / "test.tsv", tmp_path / "a.spacy")
    overrides = {f"paths.{part}": str(tmp_path / "a.spacy") for part in ("train", "dev")}
    train(
        ROOT / "configs" / "unified.cfg",
        tmp_path,
        use_gpu=0,
        overrides={**overrides, "training.max_steps": 200},
    )
    assert spacy.load(tmp_path / "model-best").meta["performance"]["ents_f"] > 0.8
