import logging
import os
from pathlib import Path

import pytest
import torch
from helpers import SAMPLE, TINY_OVERRIDES

from spacy_partial_ner.cli import main
from spacy_partial_ner.training.options import TrainOptions
from spacy_partial_ner.training.trainer import train

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds corpora/ and formats/, which are other people's and not shipped."""
    folder = os.environ.get("PARTIAL_NER_DATA")
    if not folder:
        pytest.skip("PARTIAL_NER_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A small pipeline's folder, trained on the named parts of the sample."""
    models = {}

    def model(*parts):
        if parts not in models:
            output = tmp_path_factory.mktemp("-".join(parts))
            corpora = [SAMPLE / part / "train.tsv" for part in parts]
            options = TrainOptions(preset="fast", overrides=TINY_OVERRIDES)
            train(
                corpora, output, dev=[SAMPLE / part / "dev.tsv" for part in parts], options=options
            )
            models[parts] = output / "model-best"
        return models[parts]

    return model


@pytest.fixture(scope="session")
def model(trained):
    return trained("chemical", "disease", "gene")


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `partial-ner` in this process. Returns the exit code, the output and the errors."""
    logger = logging.getLogger("spacy_partial_ner")
    for name in ("handlers", "propagate"):
        monkeypatch.setattr(logger, name, getattr(logger, name))
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["partial-ner", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        code, (out, err) = stopped.value.code, capsys.readouterr()
        return (1, out, err + code) if isinstance(code, str) else (code, out, err)

    return run
