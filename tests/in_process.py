"""Run the project's and the docs' Python commands in this process, which saves their imports."""

import logging
import runpy
import shutil
import subprocess
import sys
from contextlib import chdir

import pytest
import torch
from helpers import ROOT
from spacy.training import loop
from thinc.api import Adam

from spacy_partial_ner.ml.shim import shim_of
from spacy_partial_ner.pipeline.pipelines import our_component
from spacy_partial_ner.training.plan import Plan

STEPS = 1


def copy_project(checkout):
    made = ("assets", "corpus", "training", "project.lock", "__pycache__")
    ignored = shutil.ignore_patterns(*made)
    shutil.copytree(ROOT / "project", checkout / "project", ignore=ignored)
    shutil.rmtree(checkout / "project" / "metrics" / "sample", ignore_errors=True)
    return checkout / "project"


def python(arguments, folder="."):
    """The exit code of `python ARGUMENTS`, run in `folder`."""
    logger = logging.getLogger("spacy_partial_ner")
    with pytest.MonkeyPatch.context() as patch, chdir(folder):
        for name in ("handlers", "propagate", "level"):
            patch.setattr(logger, name, getattr(logger, name))
        patch.setattr("signal.signal", lambda *_: None)
        is_module = arguments[0] == "-m"
        patch.setattr(sys, "argv", list(arguments[is_module:]))
        try:
            if is_module:
                runpy.run_module(arguments[1], run_name="__main__")
            else:
                runpy.run_path(arguments[0], run_name="__main__")
        except SystemExit as stop:
            if isinstance(stop.code, str):
                print(stop.code, file=sys.stderr)
            return int(bool(stop.code))
    return 0


def guess_boldly(nlp):
    """A model first learns to find nothing, whereas one that guesses can serve as a teacher."""
    if pipe := our_component(nlp):
        torch.nn.init.normal_(shim_of(pipe.model.get_ref("head")).module.output.weight, std=10)


def keep_here(monkeypatch, is_kept=lambda command: True):
    """Run in this process the Python commands that `subprocess.run` is given."""
    run = subprocess.run

    def run_here(command, **settings):
        if command[0] != sys.executable or not is_kept(command):
            return run(command, **settings)
        finished = subprocess.CompletedProcess(command, python(command[1:]))
        if settings.get("check"):
            finished.check_returncode()
        return finished

    monkeypatch.setattr(subprocess, "run", run_here)


def make_quick(monkeypatch):
    """Cut every training to STEPS and no folds, and keep Python commands in this process."""
    train = loop.train_while_improving

    def train_briefly(nlp, optimizer, *arguments, **settings):
        guess_boldly(nlp)
        brief = settings | {"max_steps": STEPS, "eval_frequency": STEPS}
        return train(nlp, Adam(0.0), *arguments, **brief)

    monkeypatch.setattr(loop, "train_while_improving", train_briefly)
    monkeypatch.setattr(Plan, "folds", 0)
    keep_here(monkeypatch)
