"""Parquet, as Hugging Face data sets come. Each row is read as a JSON record is."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...files import InputError
from .items import records_of
from .opening import Opening
from .records import ReadState, Record


def recognises(opening: Opening) -> bool:
    return opening.suffix in (".parquet", ".pq")


def read(path: Path, state: ReadState) -> Iterator[Record]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise InputError(path, 'Parquet needs the extra: pip install ".[parquet]"') from None
    try:
        with parquet.ParquetFile(path) as file:
            rows = (row for batch in file.iter_batches(1000) for row in batch.to_pylist())
            items = ((row, f"{path}: row {n}", n) for n, row in enumerate(rows, 1))
            yield from records_of(items, state, _class_names(file.schema_arrow.metadata or {}))
    except ArrowException as error:
        raise InputError(path, f"this is not a whole Parquet file: {error}") from None


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """The names of each column's class numbers, where the `datasets` library has stored them."""
    with suppress(KeyError, ValueError, TypeError, AttributeError):
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {key.lower(): names for key, kind in features.items() if (names := _names(kind))}
    return {}


def _names(feature: Any) -> list[str] | None:
    if isinstance(feature, list) and len(feature) == 1:
        return _names(feature[0])
    if not isinstance(feature, dict):
        return None
    return (
        feature["names"]
        if isinstance(feature.get("names"), list)
        else _names(feature.get("feature"))
    )
