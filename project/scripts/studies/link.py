"""Link the diseases of NCBI and BC5CDR to MEDIC.

The folder `corpora` needs abstracts/, as in manifest.tsv, and names/medic.tsv: CTD's MEDIC of July
2012 as dmis-lab/BioSyn ships it, laid out with the columns id, other_ids, name and synonyms.
"""

import random
import tempfile
from functools import partial
from pathlib import Path

import spacy
from figures import Figures, Rows, Score
from runs import record
from steps import Steps, Variables
from tables import table

from spacy_partial_ner import api

SUBTYPES = ["SpecificDisease", "DiseaseClass", "Modifier", "CompositeMention"]
# The share of the concepts that is taken out of the list, to see what their mentions get.
REMOVED = 0.2


def steps(v: Variables) -> Steps:
    models = v.models / "link"
    if v.dataset == "sample":
        names = Path("sample/concepts.tsv")
        corpora = {"sample": [Path(f"sample/linked/{part}.pubtator") for part in ("train", "test")]}
    else:
        names = v.local("names/medic.tsv")
        corpora = {
            name: [v.local(f"abstracts/{name}/{part}.pubtator") for part in (train, "test")]
            for name, train in (("NCBI", "train"), ("BC5CDR", "traindev"))
        }
    for name, (train, test) in corpora.items():
        renamed = " ".join(f"--rename {old}=Disease" for old in SUBTYPES if name == "NCBI")
        tagger, read = models / name, f"{renamed} --types Disease"
        yield f"train {train} {read} --preset fast --epochs 4 {v.machine} -o {tagger}"
        for run, annotated in {f"{name}-list": [], f"{name}-corpus": [train]}.items():
            corpus = "".join(f"--corpus {each} {read}" for each in annotated)
            yield f"link {tagger} --names Disease={names} {corpus} -o {models / run}"
            output = v.metrics / f"link/{run}.json"
            yield partial(score, output, name, models / run, test, names, *annotated)


def score(output: Path, name: str, model: Path, test: Path, names: Path, *annotated: Path) -> None:
    """The model's linking scores, and those of a linker that lacks some of the concepts."""
    read = api.ReadOptions(types=["Disease"], rename=dict.fromkeys(SUBTYPES, "Disease"))
    header, *rows = names.read_text("utf-8").splitlines(keepends=True)
    kept = random.Random(0).sample(range(len(rows)), round((1 - REMOVED) * len(rows)))
    with tempfile.TemporaryDirectory() as folder:
        lists = {"Disease": Path(folder, "thinned.tsv")}
        lists["Disease"].write_text(header + "".join(rows[row] for row in sorted(kept)), "utf-8")
        thinned = api.link(spacy.blank("en"), lists, f"{folder}/out", corpora=annotated, read=read)
    whole, thinner = (api.evaluate(each, {name: test}, read=read) for each in (model, thinned))
    found = whole["links"][name]["Disease"] | {"entities_f": whole["ents_f"]}
    found["unlisted"] = thinner["links"][name]["Disease"]["unlisted"]
    record(output, {"scores": {name: found}})


@table
def linking(figures: Figures) -> Rows:
    def cells(score: Score) -> list[str]:
        given, unlisted = score["gold_mentions"], score["unlisted"]
        return [
            *(f"{100 * given[key]:.1f}" for key in ("right", "wrong", "none")),
            f"{100 * unlisted['none']:.1f} of {unlisted['mentions']:,}",
            f"{100 * score['f']:.1f} ({100 * score['entities_f']:.1f}){figures.mark(score)}",
        ]

    rows = [
        [f"{name}, {score['mentions']:,} mentions", title, *cells(score)]
        for ending, title in (("-list", "The list"), ("-corpus", "The list and `--corpus`"))
        for run in figures.runs("link")
        if run.endswith(ending)
        for name, score in figures.scores(run).items()
    ]
    header = ["Test set", "Names", "Right id", "Wrong id", "No id"]
    header += ["No id, where the concept is unlisted", "F1 end to end (entities alone)"]
    return [header, *sorted(rows, key=lambda row: row[0])]
