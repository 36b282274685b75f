"""How a component is stored: its format version, and checksums that name a damaged file."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import srsly
from spacy.vectors import Vectors
from thinc.api import to_numpy

from ..files import InputError

FORMAT_VERSION = 2
# What a component that format 1 saved or pickled means by the settings that it lacks.
FORMAT_1_SETTINGS: dict[str, Any] = {
    "context": False,
    "spans_key": None,
    "subtypes": None,
    "reads_spaces": True,
}
_CURE = "Copy the pipeline again, or train it again."


def migrated(cfg: Any, where: object) -> dict[str, Any]:
    """A saved cfg, as this release reads it."""
    if not isinstance(cfg, dict) or not {"configured", "format_version"} <= cfg.keys():
        raise InputError(where, f"this file is damaged: settings are missing. {_CURE}")
    if (version := cfg["format_version"]) > FORMAT_VERSION:
        raise InputError(
            where,
            f"this was saved in format version {version}, which is newer than this release reads "
            f"({FORMAT_VERSION}). Upgrade spacy-partial-ner.",
        )
    return (FORMAT_1_SETTINGS if version == 1 else {}) | cfg | {"format_version": FORMAT_VERSION}


def read_cfg(path: Path) -> dict[str, Any]:
    try:
        cfg = srsly.read_json(path)
    except ValueError as error:
        raise InputError(path, f"this file is missing or damaged ({error}). {_CURE}") from None
    return migrated(cfg, path)


def checksum(content: Any) -> str:
    return f"{zlib.crc32(content):08x}"


def describe(vectors: Vectors) -> list | None:
    """The table's shape and checksum."""
    return [*vectors.shape, checksum(to_numpy(vectors.data).ravel())] if vectors.size else None


def verify_vectors(loaded: Vectors, stored: list | None, pipeline: Path) -> None:
    """A table of another shape, or one that did not come from the file, is the user's choice."""
    path = pipeline / "vocab" / "vectors"
    is_suspect = stored and list(loaded.shape) == stored[:2] and describe(loaded) != stored
    if stored and is_suspect and path.exists() and (data := np.load(path)).shape == loaded.shape:
        verify(checksum(data.ravel()), stored[2], path)


def verify(found: str | None, stored: str | None, where: object) -> None:
    if stored and found != stored:
        cause = f"this file is damaged: its checksum is {found}, and was {stored} when it was saved"
        raise InputError(where, f"{cause}. {_CURE}")


def has_changed(setting: Any, before: Any) -> bool:
    # srsly's JSON does not give back every float exactly.
    first, second = (
        json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 9))
        for value in (setting, before)
    )
    return first != second
