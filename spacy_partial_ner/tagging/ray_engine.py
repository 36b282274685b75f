"""`tag` on Ray Data: JSON Lines in, a folder of JSON Lines shards out.

The driver cuts the input into ranges of lines, and each range becomes one output shard. Writing
a shard twice gives the same file, so Ray can repeat the work of a worker that dies.
"""

import atexit
import json
import logging
import os
import re
import shutil
import site
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from ..data import formats
from ..data.corpus import ReadOptions
from ..data.documents import write_records
from ..data.formats import jsonl
from ..data.formats.records import ReadState, Record
from ..files import InputError, PathLike, check_outputs, replacing
from ..pipeline.loading import Decoding, saved_path
from .local import Tagger, TagSummary, chunks

SHARD_BYTES = 4_000_000
_REAL_HOME = "PARTIAL_NER_REAL_HOME"
_SHARD_NAME = re.compile(r"part-\d+\.jsonl")


def tag_with_ray(
    model: PathLike,
    source: PathLike,
    output: PathLike,
    *,
    n_process: int = 1,
    address: str | None = None,
    read: ReadOptions | None = None,
    decoding: Decoding | None = None,
) -> TagSummary:
    """Tag with `n_process` Ray actors. On a cluster every node must see all three paths."""
    source, output = Path(source).resolve(), Path(output).resolve()
    read, decoding = read or ReadOptions(), decoding or Decoding()
    check_outputs([output], source, saved_path(model), folder=True)
    is_ours = output.is_dir() and all(_SHARD_NAME.fullmatch(p.name) for p in output.iterdir())
    if output.exists() and not is_ours:
        raise InputError(output, "Ray writes a folder of shards, and this is something else")
    state = read.state(text_only=True)
    shards: list[dict[str, Any]] = []
    for file, kind in formats.files(source, read.format, state):
        if kind != "jsonl" or read.encoding.lower() not in ("utf-8", "utf8"):
            raise InputError(file, "--engine ray reads JSON Lines in UTF-8 only")
        shards += _ranges(file, "" if file == source else file.relative_to(source).as_posix())
    # A bad model or setting is told here, in one line, and not by each worker as it starts.
    Tagger(model, replace(decoding, gpu_id=-1))
    model = str(Path(model).resolve() if Path(model).exists() else model)
    summary = TagSummary(notes=dict(state.notes))
    with _connected(address, n_process) as ray, replacing(output) as folder:
        folder.mkdir()
        items = [{**shard, "name": f"part-{i:06}.jsonl"} for i, shard in enumerate(shards)]
        for row in _run(ray, items, n_process, model, decoding, folder):
            summary.records += int(row["records"])
            summary.entities += int(row["entities"])
            for where, cause in json.loads(row["errors"]):
                summary.reject(InputError(where, cause))
        summary.require_records(source)
        # A worker that was killed leaves its hidden scratch folder.
        for leftover in folder.glob(".*"):
            shutil.rmtree(leftover)
    return summary


def _run(
    ray: Any, items: list[dict], n_process: int, model: str, decoding: Decoding, folder: Path
) -> Iterable[dict]:
    if not items:
        return []
    return (
        ray.data.from_items(items, override_num_blocks=len(items))
        .map_batches(
            _ShardTagger,
            fn_constructor_args=(model, decoding, folder),
            batch_size=1,
            compute=ray.data.ActorPoolStrategy(size=n_process),
            num_cpus=1,
            num_gpus=int(decoding.gpu_id >= 0),
        )
        .iter_rows()
    )


@contextmanager
def _connected(address: str | None, n_process: int) -> Iterator[Any]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address is None:
        # Ray's switch for keeping to one machine, which also binds it to loopback on Linux.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    try:
        import ray.data
    except ImportError:
        raise ValueError('--engine ray needs the extra: pip install ".[ray]"') from None
    if ray.is_initialized():
        yield ray
        return
    try:
        if address:
            ray.init(address, logging_level=logging.ERROR)
        else:
            _start_locally(ray, n_process)
        yield ray
    finally:
        ray.shutdown()


def _start_locally(ray: Any, n_process: int) -> None:
    # Even with usage reporting off, Ray asks the cloud providers' metadata services where it is,
    # unless it finds this file in its home. So its own processes get a home that has one.
    home = Path(tempfile.mkdtemp(prefix="partial-ner-ray-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    variables = {_REAL_HOME: str(Path.home()), "PYTHONUSERBASE": site.getuserbase()}
    with patch.dict(os.environ, variables, HOME=str(home)):
        ray.init(
            "local",
            num_cpus=n_process,
            include_dashboard=False,
            logging_level=logging.ERROR,
            _node_ip_address="127.0.0.1",
        )


def _ranges(file: Path, member: str) -> Iterator[dict[str, Any]]:
    with file.open("rb") as stream:
        start, line = 0, 1
        while block := stream.read(SHARD_BYTES) + stream.readline():
            yield {
                "file": str(file),
                "member": member,
                "start": start,
                "size": len(block),
                "line": line,
            }
            start, line = start + len(block), line + len(block.splitlines())


class _ShardTagger:
    def __init__(self, model: str, decoding: Decoding, folder: Path):
        torch.set_num_threads(1)
        if _REAL_HOME in os.environ:
            os.environ["HOME"] = os.environ[_REAL_HOME]
        # Ray shows each actor its own GPU, as device 0.
        self.tagger = Tagger(model, replace(decoding, gpu_id=min(decoding.gpu_id, 0)))
        self.folder = folder

    def __call__(self, batch: dict[str, Any]) -> dict[str, list]:
        shard = {key: values.tolist()[0] for key, values in batch.items()}
        errors: list[InputError] = []
        state = ReadState(text_only=True, on_bad_record=errors.append, member=shard["member"])
        with open(shard["file"], "rb") as stream:
            stream.seek(shard["start"])
            block = BytesIO(stream.read(shard["size"]))
        lines = TextIOWrapper(block, "utf-8-sig", errors="surrogateescape")
        parsed = jsonl.parse_lines(enumerate(lines, shard["line"]), Path(shard["file"]), state)
        records: list[Record] = []
        for tagged, failed in map(self.tagger, chunks(parsed)):
            records += tagged
            errors += failed
        write_records(records, self.folder / shard["name"], Counter())
        return {
            "records": [len(records)],
            "entities": [sum(len(record.mentions) for record in records)],
            "errors": [json.dumps([error.args for error in errors])],
        }
