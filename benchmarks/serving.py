"""Load `partial-ner serve` on loopback, with a document a request. Start it on an idle machine.

It reads the server's memory and time from /proc, and so needs Linux.
"""

import json
import os
import random
import re
import secrets
import string
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from statistics import fmean, quantiles
from time import perf_counter, sleep
from typing import Annotated, Any

import typer
from publishing import hardware, publish

from spacy_partial_ner.data.inputs import read_texts

SAMPLE = Path(__file__).parents[1] / "project" / "sample" / "text.txt"
# Each request ends in words that the server has never met, which a vocab would keep.
NEW_WORDS = 20
TOKEN = secrets.token_hex()


def main(
    model: Annotated[str, typer.Argument(help="A trained pipeline's folder.")],
    test: Annotated[Path, typer.Option(help="The documents to send, in any format.")] = SAMPLE,
    clients: int = 8,
    seconds: float = 60,
    docs: Annotated[
        bool, typer.Option("--docs", help="Keep the results, and rewrite the page.")
    ] = False,
) -> None:
    results = measure(model, test, clients, seconds)
    print(table(results))
    if docs:
        publish("serving", results, {"serving": table(results)}, "serving.md")
    if results["errors"]:
        raise typer.Exit(1)


def measure(model: str, test: Path, clients: int, seconds: float) -> dict[str, Any]:
    texts = [record.text for record in read_texts([test])]
    with server(model) as (process, port), ThreadPoolExecutor(clients) as threads:
        memory, used, started = [megabytes(process)], cpu_seconds(process), perf_counter()
        work = [threads.submit(client, port, texts, n, started + seconds) for n in range(clients)]
        for _ in range(4):
            sleep(seconds / 4)
            memory.append(megabytes(process))
        calls = [call for each in work for call in each.result()]
        elapsed, used = perf_counter() - started, cpu_seconds(process) - used
    latencies = [1000 * took for took, is_right in calls if is_right]
    percentiles = quantiles(latencies, n=100, method="inclusive")
    return {
        "hardware": hardware(),
        "texts": test.name,
        "words": round(fmean(len(text.split()) for text in texts)) + NEW_WORDS,
        "clients": clients,
        "seconds": seconds,
        "requests": len(calls),
        "errors": len(calls) - len(latencies),
        "requests_a_second": round(len(latencies) / elapsed, 1),
        "milliseconds": {f"p{n}": round(percentiles[n - 1], 1) for n in (50, 95, 99)},
        "cpu_milliseconds": round(1000 * used / len(calls), 1),
        "load_average": round(os.getloadavg()[0], 1),
        "megabytes": memory,
    }


@contextmanager
def server(model: str) -> Iterator[tuple[int, int]]:
    """The process id and the port of a server that is ready."""
    command = [sys.executable, "-m", "spacy_partial_ner", "serve", model, "--port", "0"]
    variables = {**os.environ, "OMP_NUM_THREADS": "1", "PARTIAL_NER_SERVE_TOKEN": TOKEN}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            ready = next((line for line in process.stdout or () if line.startswith("Serving")), "")
            if not ready:
                sys.exit("The server did not start")
            yield process.pid, int(ready.rpartition(":")[2])
        finally:
            process.terminate()


def client(port: int, texts: list[str], seed: int, deadline: float) -> list[tuple[float, bool]]:
    """Each request's seconds, and whether it was answered with its own text's record."""
    rng, calls = random.Random(seed), []
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {TOKEN}"}
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        while perf_counter() < deadline:
            new = ("".join(rng.choices(string.ascii_lowercase, k=9)) for _ in range(NEW_WORDS))
            text, started = " ".join([rng.choice(texts), *new]), perf_counter()
            try:
                connection.request("POST", "/tag", json.dumps({"text": text}).encode(), headers)
                is_right = json.load(connection.getresponse()).get("text") == text
            except (OSError, HTTPException, ValueError):
                connection.close()
                is_right = False
            calls.append((perf_counter() - started, is_right))
    return calls


def cpu_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def megabytes(process: int) -> int:
    status = Path(f"/proc/{process}/status").read_text()
    return round(int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024)


def table(results: dict[str, Any]) -> str:
    rows = {
        "Requests": f"{results['requests']:,}",
        "Errors": f"{results['errors']:,}",
        "Requests a second": f"{results['requests_a_second']:,.0f}",
        **{f"Latency, {name}": f"{ms:,.0f} ms" for name, ms in results["milliseconds"].items()},
        "The server's CPU time a request": f"{results['cpu_milliseconds']:.1f} ms",
        "Memory at the start": f"{results['megabytes'][0]:,} MB",
        "Memory after each quarter": ", ".join(map(str, results["megabytes"][1:])) + " MB",
    }
    return (
        f"| {results['clients']} clients for {results['seconds']:g} s | |\n| --- | --- |\n"
        + "".join(f"| {name} | {value} |\n" for name, value in rows.items())
        + f"\n<sub>{results['hardware']}, shared with the clients, at a load average of "
        f"{results['load_average']}. Documents of {results['texts']}, "
        f"with {results['words']} words a request on average.</sub>\n"
    )


if __name__ == "__main__":
    typer.run(main)
