import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest
import spacy
import srsly
from helpers import ROOT, contents, tiny_encoder
from in_process import copy_project, make_quick
from sets import get_set
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab
from study import paths_in, steps_of, words_of
from tables import TABLES
from weasel.cli.run import project_run
from weasel.util import load_project_config

from spacy_partial_ner import declare

WORKFLOWS = srsly.read_yaml(ROOT / "project" / "project.yml")["workflows"]
# The tables of the workflows that are not studies. A study fills those that its file defines.
RECIPES = {"all": ["nite"], "fast": ["fast"]}
# The fewest rows that a table has after its study. Any other table has at least one.
ROWS = {
    **{"table2": 4, "table2_details": 4, "table6": 5, "sweep": 3, "spacy_ner": 2},
    **{"best": 3, "context": 4, "ablation": 6, "nite": 7, "teaching": 8, "merge": 4},
    **{"extend": 5, "stock": 3, "incomplete": 3, "names": 5, "subtypes": 2, "suggest": 2},
    **{"few": 8, "noisy": 7, "capitals": 2},
}


def tables_of(workflow):
    study = import_module(f"studies.{workflow.replace('-', '_')}")
    return [name for name, table in TABLES.items() if table.__module__ == study.__name__]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """One copy for all the workflows, so that the steps they share run once."""
    return copy_project(tmp_path_factory.mktemp("checkout"))


def stock_pipeline(folder):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "GROUP", "pattern": "."}])
    nlp.add_pipe("ner").add_label("GROUP")
    with nlp.select_pipes(enable="ner"):
        nlp.initialize()
    nlp.to_disk(folder)
    return str(folder)


def test_every_step_is_in_a_workflow():
    config = srsly.read_yaml(ROOT / "project" / "project.yml")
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


@pytest.mark.parametrize("dataset", ["conll", "biomed"])
def test_a_study_reads_only_what_the_data_set_has(dataset, tmp_path, monkeypatch):
    """Their corpora cannot be shipped, so a one-word file stands for each."""
    monkeypatch.chdir(copy_project(tmp_path))
    for file in get_set(dataset).files:
        path = Path("corpus", dataset, file)
        path.parent.mkdir(parents=True, exist_ok=True)
        DocBin(docs=[declare(Doc(Vocab(), ["word"]), [path.stem])]).to_disk(path)
    config, read = load_project_config(Path(), overrides={"vars.dataset": dataset}), set()
    commands = {command["name"]: command["script"] for command in config["commands"]}
    for name in {
        name for each in ("paper", "best", "nite", "add-type") for name in WORKFLOWS[each]
    }:
        _, script, *arguments = shlex.split(commands[name][0])
        if script == "scripts/study.py":
            for step in steps_of(arguments[0], dict(a.split("=") for a in arguments[1:])):
                read.update(paths_in(words_of(step)))
    own = [path for path in read if path.parts[:2] in (("corpus", dataset), ("options", dataset))]
    assert len(own) > 20 and [path for path in own if not path.exists()] == []


@pytest.mark.parametrize(
    "workflow",
    [pytest.param(name, marks=[] if name == "fast" else pytest.mark.slow) for name in WORKFLOWS],
)
def test_a_workflow_writes_its_outputs_and_fills_its_tables(
    workflow, project, tmp_path, monkeypatch
):
    make_quick(monkeypatch)
    variables = {"vars.grid": "0,1", "vars.sizes": "10"}
    if workflow == "best":
        pytest.importorskip("spacy_transformers")
        variables["vars.encoder"] = str(tiny_encoder(tmp_path / "encoder"))
    if workflow == "add-type":
        variables["vars.stock"] = stock_pipeline(tmp_path)
    config = load_project_config(project, overrides=variables)
    steps = config["workflows"][workflow]
    for name in [workflow] if "report" in steps else [workflow, "report"]:
        project_run(project, name, overrides=variables)

    for step in (step for step in config["commands"] if step["name"] in steps):
        assert [path for path in step.get("outputs", ()) if not (project / path).exists()] == []
    report = (project / "metrics" / "report.md").read_text("utf-8")
    tables = RECIPES.get(workflow) or tables_of(workflow)
    assert tables
    for name in tables:
        table = re.search(rf"## {name}\n\n((\|.*\n)+)", report)[1]
        assert len(table.splitlines()) - 2 >= (2 if workflow == "all" else ROWS.get(name, 1)), table


@pytest.mark.slow
def test_a_step_is_skipped_until_it_is_forced_or_its_options_change(tmp_path, monkeypatch):
    make_quick(monkeypatch)
    project = copy_project(tmp_path)
    settings = project / "options" / "sample" / "settings.args"
    config = project / "training" / "sample" / "fast" / "model-best" / "config.cfg"
    project_run(project, "convert")
    for steps in (3, 1):
        settings.write_text(f"--training.max_steps {steps}")
        project_run(project, "train-fast")
        assert spacy.util.load_config(config)["training"]["max_steps"] == steps
    for force in (False, True):
        before = config.stat().st_mtime_ns
        project_run(project, "train-fast", force=force)
        assert (config.stat().st_mtime_ns != before) == force


@pytest.mark.slow
def test_a_study_repeats_only_what_changed_and_keeps_what_it_measured(
    tmp_path, monkeypatch, capsys
):
    make_quick(monkeypatch)
    project = copy_project(tmp_path)
    data, metrics = project / "corpus/studies-sample", project / "metrics/sample/weak"
    project_run(project, "prepare")

    def ran(**variables):
        given = {f"vars.{name}": value for name, value in variables.items()}
        capsys.readouterr()
        project_run(project, "study-weak", overrides={"vars.only": "weak/list"} | given)
        return re.findall(r"^Running: (?:partial-ner )?(\S+)", capsys.readouterr().out, re.M)

    # The next step, which trains on the list's matches, fails.
    (data / "new-text.jsonl").unlink()
    with pytest.raises(SystemExit):
        ran()
    assert [path.name for path in contents(metrics)] == ["list.json"]
    only = {"only": "weak/list.json"}
    assert ran(**only) == []
    assert ran(**only, force=True) == ["score"]
    (metrics / "list.json").unlink()
    assert ran(**only) == ["score"]
    (data / "new-domain/test.spacy").write_bytes((data / "disease/dev.spacy").read_bytes())
    assert ran(**only) == ["score"]
    assert ran(**only) == []
