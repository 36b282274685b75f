"""Convert each of a data set's files with `partial-ner convert`."""

from functools import partial

import typer
from data import get_dataset
from runs import once

from spacy_partial_ner.cli import app


def main(dataset: str) -> None:
    data = get_dataset(dataset)
    renames = [f"--rename={old}={new}" for old, new in data.rename.items()]
    for part, files in data.parts.items():
        for name, file in files.items():
            paths = [str(data.assets / file), str(data.corpus(part, name))]
            arguments = ["convert", *paths, "--name", name, *renames]
            marker = data.corpus(part, name).with_suffix(".json")
            if not data.corpus(part, name).exists():
                marker.unlink(missing_ok=True)
            inputs = [data.assets / file, renames]
            once(marker, inputs, partial(app, arguments, standalone_mode=False))


if __name__ == "__main__":
    typer.run(main)
