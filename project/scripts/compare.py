"""Compare the unified model with the multi-task one, by `partial-ner compare`."""

import typer
from data import get_dataset
from runs import Lab, once, stamp

from spacy_partial_ner.cli import app


def main(dataset: str) -> None:
    data = get_dataset(dataset)
    models = [data.run(name) / "model-best" for name in ("unified-00", "multitask")]
    corpora = [f"--on={corpus}" for corpus in data.corpora("test")]
    reports = [f"--{kind}={data.metrics(f'comparison.{kind}')}" for kind in ("json", "html")]
    arguments = ["compare", *map(str, models), *corpora, *reports, "--restrict"]
    inputs = [*map(stamp, models), Lab(data).sources("test")]
    once(data.metrics("comparison.finished"), inputs, lambda: app(arguments, standalone_mode=False))
    print(f"The comparison is in {data.metrics('comparison.html')}")


if __name__ == "__main__":
    typer.run(main)
