"""Train one of the paper's models."""

import typer
from data import get_dataset
from runs import Lab


def main(dataset: str, run: str, vectors: str = "", gpu_id: int = -1, seed: int = 0) -> None:
    Lab(get_dataset(dataset), vectors, gpu_id).model(run, seed)


if __name__ == "__main__":
    typer.run(main)
