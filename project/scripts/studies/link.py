"""Link the diseases of NCBI and BC5CDR to MEDIC.

The folder `corpora` needs abstracts/, as in manifest.tsv, and names/medic.tsv: CTD's MEDIC of July
2012 as dmis-lab/BioSyn ships it, laid out with the columns id, other_ids, name and synonyms.
"""

import random
from functools import partial
from pathlib import Path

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
    yield partial(thin, names, thinned := models / "thinned.tsv")
    for name, (train, test) in corpora.items():
        renamed = " ".join(f"--rename {old}=Disease" for old in SUBTYPES if name == "NCBI")
        tagger, read = models / name, f"{renamed} --types Disease"
        yield f"train {train} {read} --preset fast --epochs 6 {v.machine} -o {tagger}"
        for run, corpus in {"list": "", "corpus": f"--corpus {train} {read}"}.items():
            whole, thinner = (models / f"{name}-{run}{ending}" for ending in ("", "-thinned"))
            yield f"link {tagger} --names Disease={names} {corpus} -o {whole}"
            yield f"link {tagger} --names Disease={thinned} {corpus} -o {thinner}"
            yield partial(score, v.metrics / f"link/{name}-{run}.json", whole, thinner, test, name)


def thin(names: Path, output: Path) -> None:
    header, *rows = names.read_text("utf-8").splitlines(keepends=True)
    kept = random.Random(0).sample(range(len(rows)), round((1 - REMOVED) * len(rows)))
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(header + "".join(rows[number] for number in sorted(kept)), "utf-8")


def score(output: Path, model: Path, thinned: Path, test: Path, name: str) -> None:
    """The model's linking scores, with those of the `thinned` one on concepts that it lacks."""
    read = api.ReadOptions(types=["Disease"], rename=dict.fromkeys(SUBTYPES, "Disease"))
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
