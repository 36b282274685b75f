"""What a study is made of. A step is a `partial-ner` command, or a `partial` of a function."""

import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from runs import score

Step = str | partial
Steps = Iterator[Step]


class Variables:
    """The variables and shorthands of project.yml. The strings are quoted for use in a command."""

    def __init__(self, given: dict[str, str]):
        self.given, self.dataset, self.gpu_id = given, given["dataset"], int(given["gpu_id"])
        self.data = Path("corpus", self.dataset)
        self.studies = Path("corpus", f"studies-{self.dataset}")
        self.options = Path("options", self.dataset)
        self.models = Path("training", self.dataset)
        self.metrics = Path("metrics", self.dataset)
        self.corpora = f"@{self.options}/corpora.args"
        self.settings = f"@{self.options}/settings.args"
        self.gpu = f"--gpu-id={self.gpu_id}"
        self.machine = f"--vectors={shlex.quote(given['vectors'])} {self.gpu}"

    def local(self, name: str) -> Path:
        """A file or folder in the folder `corpora`, for data that `fetch` cannot download."""
        path = Path(self.given["corpora"], name).expanduser()
        if not self.given["corpora"] or not path.exists():
            raise SystemExit(f"This study needs --vars.corpora FOLDER, with {name} in that folder")
        return path


def scored(v: Variables, run: str, model: Path, arguments: str, encoder: str = "") -> Step:
    """Evaluate a model into metrics/DATASET/RUN.json. `arguments` are the corpora and options."""
    output, words = v.metrics / f"{run}.json", shlex.split(arguments)
    return partial(score, output, model, *words, gpu_id=v.gpu_id, encoder=encoder)


def measured(v: Variables, run: str, command: str, test: object) -> Steps:
    """Make the model training/DATASET/RUN with a command, and score it on `test`."""
    yield f"{command} -o {v.models}/{run}"
    yield scored(v, run, v.models / run, f"{test} {v.gpu}")
