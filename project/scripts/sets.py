"""Read corpora.yml, which says what file each corpus comes from."""

from pathlib import Path
from typing import Any, NamedTuple

import srsly


class Source(NamedTuple):
    path: str
    # The fields of `api.ReadOptions`.
    read: dict[str, Any]


class CorpusSet(NamedTuple):
    folder: Path
    terms: str
    files: dict[str, Source]


def get_set(name: str) -> CorpusSet:
    sets = srsly.read_yaml("corpora.yml")
    if name not in sets:
        raise SystemExit(
            f"corpora.yml has no set {name!r}. The dataset is sample, conll or biomed."
        )
    files = {}
    for target, entry in sets[name]["files"].items():
        path, read = (entry, {}) if isinstance(entry, str) else entry
        files[target] = Source(path, read)
    return CorpusSet(Path(sets[name]["folder"]), sets[name].get("terms", ""), files)
