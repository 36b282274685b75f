import re
import string
import subprocess
import sys
from pathlib import Path

import pytest
import spacy
import srsly
from helpers import ROOT
from in_process import copy_project, make_quick
from sets import get_set
from weasel.cli.run import project_run
from weasel.util import load_project_config

# The tables that each workflow fills, and their numbers of rows.
TABLES = {
    "all": {"nite": 2},
    "fast": {"fast": 1},
    "paper": {"table2": 4, "table2_details": 4, "table6": 5, "sweep": 3, "spacy_ner": 2},
    "best": {"best": 3, "context": 4, "ablation": 6},
    "nite": {"nite": 8, "teaching": 8},
    "merge": {"merge": 4},
    "add-type": {"extend": 5, "stock": 3},
    "weak": {"incomplete": 3, "names": 5, "subtypes": 2},
    "loop": {"suggest": 2, "review": 1},
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """One copy for all the workflows, so that the steps they share run once."""
    return copy_project(tmp_path_factory.mktemp("checkout"))


def tiny_encoder(folder):
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("spacy_transformers")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=len(pieces), num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(pieces))
    return str(folder)


def stock_pipeline(folder):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "GROUP", "pattern": "patients"}])
    nlp.add_pipe("ner").add_label("GROUP")
    with nlp.select_pipes(enable="ner"):
        nlp.initialize()
    nlp.to_disk(folder)
    return str(folder)


def test_every_workflow_is_tried_and_every_step_is_in_one():
    config = srsly.read_yaml(ROOT / "project" / "project.yml")
    assert set(config["workflows"]) == set(TABLES)
    used = {step for steps in config["workflows"].values() for step in steps}
    assert {step["name"] for step in config["commands"]} - used == {"update-docs"}


@pytest.mark.parametrize("dataset", ["sample", "conll", "biomed"])
def test_a_step_needs_only_what_is_shipped_or_made_before_it(dataset, project, monkeypatch):
    monkeypatch.chdir(project)
    config = load_project_config(project, overrides={"vars.dataset": dataset})
    steps = {step["name"]: step for step in config["commands"]}
    converted = {"convert": [f"corpus/{dataset}/{file}" for file in get_set(dataset).files]}
    # The sample's run shows that `prepare` makes what the studies need.
    assert set(get_set(f"studies-{dataset}").files) == set(get_set("studies-sample").files)
    for workflow in config["workflows"].values():
        made = ["assets"]
        for step in map(steps.get, workflow):
            named = re.findall(r"@(options/\S+)", " ".join(step["script"]))
            assert set(named) <= set(step.get("deps", ())), step["name"]
            for dep in step.get("deps", ()):
                is_derived = (
                    dep.startswith("corpus/studies-") and f"corpus/studies-{dataset}" in made
                )
                is_shipped = not dep.startswith(("corpus/", "training/")) and Path(dep).exists()
                is_made = any(Path(path).is_relative_to(dep) for path in made)
                assert is_shipped or is_made or is_derived, (step["name"], dep)
            made += [*step.get("outputs", ()), *converted.get(step["name"], ())]


@pytest.mark.parametrize("workflow", TABLES)
def test_a_workflow_writes_its_outputs_and_fills_its_tables(
    workflow, project, tmp_path, monkeypatch
):
    make_quick(monkeypatch)
    variables = {"vars.grid": "0,1", "vars.sizes": "10"}
    if workflow == "best":
        variables["vars.encoder"] = tiny_encoder(tmp_path)
    if workflow == "add-type":
        variables["vars.stock"] = stock_pipeline(tmp_path)
    config = load_project_config(project, overrides=variables)
    steps = config["workflows"][workflow]
    for name in [workflow] if "report" in steps else [workflow, "report"]:
        project_run(project, name, overrides=variables)

    for step in (step for step in config["commands"] if step["name"] in steps):
        assert [path for path in step.get("outputs", ()) if not (project / path).exists()] == []
    report = (project / "metrics" / "report.md").read_text("utf-8")
    for name, rows in TABLES[workflow].items():
        table = re.search(rf"## {name}\n\n((\|.*\n)+)", report)[1]
        assert len(table.splitlines()) - 2 >= rows, table


def test_a_step_is_skipped_until_it_is_forced_or_its_options_change(tmp_path, monkeypatch, capsys):
    project = copy_project(tmp_path)
    settings = project / "options" / "sample" / "settings.args"
    config = project / "training" / "sample" / "unified-00" / "model-best" / "config.cfg"
    with monkeypatch.context() as patch:
        make_quick(patch)
        project_run(project, "convert")
        for steps in (3, 1):
            settings.write_text(f"--training.max_steps {steps}")
            project_run(project, "train")
            assert spacy.util.load_config(config)["training"]["max_steps"] == steps

    def trains(*flags):
        before = config.stat().st_mtime_ns
        command = [sys.executable, "-m", "spacy", "project", "run", "train", project, *flags]
        subprocess.run(command, check=True)
        return config.stat().st_mtime_ns != before

    assert not trains()
    assert trains("--force")
