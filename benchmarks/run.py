"""Speed and memory beside the peers, all measured in one run. Start it on an idle machine.

With no options it uses the sample's text and untrained weights, which cost the same time as
trained ones. --test and --train take real corpora, and --models trained pipelines.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import json
import platform
import re
import tempfile
from pathlib import Path
from typing import Annotated

import commands
import loss
import pipelines
import transformer
import typer

from spacy_partial_ner.files import write_text
from spacy_partial_ner.reports.tables import Table

SAMPLE = Path(__file__).parents[1] / "project" / "sample" / "test.tsv"
PARTS = "throughput,context,types,loss,length,start,size,large,processes"
RESULTS, PAGE = Path(__file__).with_name("results.json"), SAMPLE.parents[2] / "docs" / "speed.md"


def main(
    test: Path = SAMPLE,
    train: Path = SAMPLE,
    vectors: str | None = None,
    models: Annotated[list[str] | None, typer.Option(metavar="fast|paper|ner=FOLDER")] = None,
    stock: Annotated[str | None, typer.Option(help="en_core_web_sm's folder.")] = None,
    parts: Annotated[str, typer.Option(help="Also: transformer, gpu.")] = PARTS,
    output: Annotated[Path | None, typer.Option("--json")] = None,
    docs: Annotated[
        bool, typer.Option("--docs", help="Keep the results, and rewrite the page.")
    ] = False,
) -> None:
    print(f"{hardware()}\n")
    folders = dict(model.split("=", 1) for model in models or ())
    bench, tables = pipelines.Bench(test, train, vectors, folders), {}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if not (fast := Path(folders.get("fast", scratch / "fast"))).exists():
            bench.load("fast").to_disk(fast)
        jobs = {
            "throughput": bench.throughput,
            "context": bench.context,
            "types": bench.growth_with_types,
            "loss": loss.against_pytorch_crf,
            "length": bench.growth_with_length,
            "start": lambda: commands.starting(fast),
            "size": lambda: commands.sizes(fast, stock, test, scratch),
            "large": lambda: commands.large_corpora(train, [1_000_000, 10_000_000], scratch),
            "processes": lambda: commands.processes(fast, bench.test, scratch),
            "transformer": lambda: transformer.memory(bench.train),
            "gpu": lambda: bench.throughput(gpu=True),
        }
        for part in filter(None, parts.split(",")):
            if part == "size" and not vectors:
                print("Size needs --vectors\n")
                continue
            tables[part] = jobs[part]()
            print(tables[part], flush=True)
    if output:
        write_text(output, json.dumps(list(tables.values()), indent=1))
    if docs:
        publish(tables)


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.+)", info.read_text())
    return f"One thread; {named[1] if named else platform.machine()}, {os.cpu_count()} cores"


def publish(tables: dict[str, Table], kept: Path = RESULTS, docs: Path = PAGE) -> None:
    """Parts that were not run keep their figures."""
    results = json.loads(kept.read_text("utf-8")) if kept.exists() else {}
    for part, table in tables.items():
        results[part] = {"hardware": hardware(), "rows": [table.header, *table.rows]}
    write_text(kept, json.dumps(results, indent=1) + "\n")
    page = docs.read_text("utf-8")
    for part, result in results.items():
        header, *rows = result["rows"]
        text = "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
        block = re.compile(f"(?<=<!-- {part} -->\n).*?(?=<!-- end -->)", re.DOTALL)
        page = block.sub(f"\n{text}\n<sub>{result['hardware']}.</sub>\n\n", page, count=1)
    write_text(docs, page)


if __name__ == "__main__":
    typer.run(main)
