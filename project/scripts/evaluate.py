"""Evaluate a run globally, on the test sets, and locally, on each training corpus's own types."""

import typer
from data import get_dataset
from measure import measure


def main(dataset: str, run: str) -> None:
    data = get_dataset(dataset)
    for part in ("test", "local"):
        measure(data, data.run(run) / "model-best", part)


if __name__ == "__main__":
    typer.run(main)
