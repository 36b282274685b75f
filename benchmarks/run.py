"""Speed and memory beside the peers, all measured in one run. Start it on an idle machine.

With no options it uses the sample's text and barely trained weights. --test and --train
take real corpora, and --models trained pipelines.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import json
import tempfile
from pathlib import Path
from typing import Annotated

import commands
import loss
import pipelines
import transformer
import typer
from publishing import hardware, publish_tables

from spacy_partial_ner.files import write_text

SAMPLE = Path(__file__).parents[1] / "project" / "sample" / "test.tsv"
PARTS = "tagging,agreement,training,processes"
FURTHER_PARTS = "types, loss, length, size, large, transformer"


def main(
    test: Path = SAMPLE,
    train: Path = SAMPLE,
    vectors: str | None = None,
    models: Annotated[list[str] | None, typer.Option(metavar="fast|paper|ner=FOLDER")] = None,
    parts: Annotated[str, typer.Option(help=f"Also: {FURTHER_PARTS}.")] = PARTS,
    gpu: Annotated[bool, typer.Option("--gpu", help="For tagging and training.")] = False,
    output: Annotated[Path | None, typer.Option("--json")] = None,
    docs: Annotated[
        bool, typer.Option("--docs", help="Keep the results, and rewrite the page.")
    ] = False,
) -> None:
    if gpu and docs:
        raise typer.BadParameter("The page holds the CPU's figures, so --gpu cannot have --docs.")
    print(f"{hardware()}\n")
    folders = {name: Path(path) for name, path in (each.split("=", 1) for each in models or ())}
    tables = {}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        bench = pipelines.Bench(test, train, vectors, folders, scratch)
        if gpu:
            bench.use_gpu()
        if not (fast := folders.get("fast", scratch / "fast")).exists():
            bench.load("fast").to_disk(fast)
        jobs = {
            "tagging": bench.tagging,
            "agreement": bench.agreement,
            "training": bench.training,
            "loss": loss.against_pytorch_crf,
            "length": bench.growth_with_length,
            "processes": lambda: commands.processes(fast, bench.test, scratch),
            "types": bench.growth_with_types,
            "size": lambda: commands.sizes(fast, test, scratch),
            "large": lambda: commands.large_corpora(train, [1_000_000, 10_000_000], scratch),
            "transformer": lambda: transformer.memory(bench.train),
        }
        for part in filter(None, parts.split(",")):
            tables[part] = jobs[part]()
            print(tables[part], flush=True)
            if docs:
                publish_tables("results", {part: tables[part]}, "speed.md")
    if output:
        write_text(output, json.dumps(list(tables.values()), indent=1))


if __name__ == "__main__":
    typer.run(main)
