"""Speed and memory beside the peers, all measured in one run. Start it on an idle machine.

With no options it uses the sample's text and untrained weights, which cost the same time as
trained ones. --test and --train take real corpora, and --models trained pipelines.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import json
import platform
import tempfile
from pathlib import Path
from typing import Annotated

import commands
import loss
import pipelines
import typer
from thinc.compat import has_cupy_gpu, has_torch_cuda_gpu

from spacy_partial_ner.files import write_text

SAMPLE = Path(__file__).parents[1] / "project" / "sample" / "test.tsv"
PARTS = "throughput,loss,types,length,convert,processes"


def main(
    test: Path = SAMPLE,
    train: Path = SAMPLE,
    vectors: str | None = None,
    models: Annotated[list[str] | None, typer.Option(metavar="fast|paper|ner=FOLDER")] = None,
    parts: str = PARTS,
    output: Annotated[Path | None, typer.Option("--json")] = None,
) -> None:
    print(f"{platform.processor() or platform.machine()}, {os.cpu_count()} cores, one thread\n")
    folders = dict(model.split("=", 1) for model in models or ())
    bench = pipelines.Bench(test, train, vectors, folders)
    with tempfile.TemporaryDirectory() as scratch:
        jobs = {
            "throughput": bench.throughput,
            "loss": loss.against_pytorch_crf,
            "types": bench.growth_with_types,
            "length": bench.growth_with_length,
            "convert": lambda: commands.converting(bench.test, Path(scratch)),
            "processes": lambda: commands.processes(bench.load("fast"), bench.test, Path(scratch)),
        }
        tables = []
        for part in parts.split(","):
            tables.append(jobs[part]())
            print(tables[-1], flush=True)
    if has_cupy_gpu and has_torch_cuda_gpu:
        tables.append(bench.throughput(gpu=True))
        print(tables[-1])
    if output:
        write_text(output, json.dumps(tables, indent=1))


if __name__ == "__main__":
    typer.run(main)
