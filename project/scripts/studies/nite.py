"""Tang et al.'s experiment, and teaching with the defaults at home and in a new domain."""

import shlex

import published
from figures import Figures, Rows, prf
from steps import Steps, Variables, measured, scored
from tables import table

RULES = {
    rule: f"--components.unified_ner.selection={rule} --components.unified_ner.bag_size=5"
    for rule in ("printed", "stratified")
}


def steps(v: Variables) -> Steps:
    """The paper's student, on gold labels and on a teacher's."""
    gold, judged = f"{v.data}/teacher/train.spacy", v.data / "teacher/judged"
    dev = f"--dev {v.data}/teacher/dev.spacy {v.machine}"
    student = f"--preset nite {dev} {v.settings} @{v.options}/student.args"
    alone = f"train {gold} {student} @{v.options}/teacher.args"
    yield from measured(v, "nite/alone", alone, judged)
    # The project's own steps train a teacher with no list, and a student of it with no selection.
    kind, teacher, rules = "clean", v.models / "nite-teacher", RULES
    if listed := list_and_text(v):
        kind, teacher, rules = "listed", v.models / "nite/listed-teacher", {"none": ""} | RULES
        command = f"train {gold} {listed} --epochs 3 {dev}"
        yield from measured(v, "nite/listed-teacher", command, judged)
    for rule, flags in rules.items():
        command = f"distill --teacher {teacher} --text {v.data}/text {flags} {student}"
        yield from measured(v, f"nite/{kind}-{rule}", command, judged)


def list_and_text(v: Variables) -> str:
    """The paper's teacher has MEDIC behind it, which only the folder `corpora` can give."""
    if v.dataset == "sample":
        return f"--names sample/names.tsv --types Disease --text {v.data}/text"
    if v.dataset == "biomed" and v.given["corpora"]:
        names = shlex.quote(f"Disease={v.local('names/medic.tsv')}")
        return f"--names {names} --text {v.data}/text/PubMedQA.jsonl"
    return ""


def disease_model(v: Variables) -> Steps:
    corpus = f"{v.studies}/disease/train.spacy --dev {v.studies}/disease/dev.spacy"
    command = f"train {corpus} {v.machine}"
    yield from measured(v, "teaching/disease", command, v.studies / "diseases")


def domains(v: Variables) -> Steps:
    yield from disease_model(v)
    teach = f"distill --teacher {v.models}/teaching/disease --text {v.studies}"
    runs = {
        "home": f"{teach}/home-text.jsonl {v.gpu}",
        "new": f"{teach}/new-text.jsonl {v.gpu}",
        "scratch": f"{teach}/new-text.jsonl --from-scratch --preset fast {v.machine}",
    }
    for name, command in runs.items():
        yield from measured(v, f"teaching/{name}", command, v.studies / "diseases")
    for domain in ("home", "new"):
        for rule, flags in RULES.items():
            run = f"teaching/{domain}-{rule}"
            yield f"{teach}/{domain}-text.jsonl {flags} {v.gpu} -o {v.models}/{run}"
            yield scored(v, run, v.models / run, f"{v.studies}/diseases")


@table
def nite(figures: Figures) -> Rows:
    runs = {
        "nite/alone": "The student alone, on gold labels",
        "nite/teacher": "A teacher of the gold labels",
        "nite/clean-none": "Its student",
        "nite/clean-printed": "… with the printed selection rule",
        "nite/clean-stratified": "… with our selection rule",
        "nite/listed-teacher": "A teacher of the gold labels and MEDIC",
        "nite/listed-none": "Its student",
        "nite/listed-printed": "… with the printed selection rule",
        "nite/listed-stratified": "… with our selection rule",
    }
    # This table is of NCBI. On CoNLL the same steps teach PER, which the paper has no figure for.
    figures.folders = figures.folders[:1]
    rows = [
        [title, figures.cell(run, "on-dev"), test, str(published.NITE.get(run, ""))]
        for run, title in runs.items()
        if (test := figures.cell(run, "on-test", prf))
    ]
    return [["NCBI disease", "Dev F1", "Test P / R / F1", "Paper's F1"], *rows]


@table
def teaching(figures: Figures) -> Rows:
    runs = {
        "teaching/disease": "The teacher",
        "teaching/home": "Student over NCBI's training text",
        "teaching/home-printed": "… with the printed selection rule",
        "teaching/home-stratified": "… with our selection rule",
        "teaching/new": "Student over BC5CDR's train and devel text",
        "teaching/new-printed": "… with the printed selection rule",
        "teaching/new-stratified": "… with our selection rule",
        "teaching/scratch": "… with `--from-scratch`",
    }
    titles = {"home-dev": "NCBI dev", "home-test": "NCBI test", "new-test": "BC5CDR test"}
    return figures.grid("F1 on diseases", runs, titles=titles)
