"""Put a data set's files in assets/: downloaded and verified, or copied from a local folder."""

import csv
import hashlib
import shutil
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import typer
from data import PROJECT, get_dataset

from spacy_partial_ner.files import replacing


def blob_hash(content: bytes) -> str:
    """The hash that git gives a file, which is what the manifest pins."""
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def download(address: str, expected: str, path: Path) -> None:
    if path.exists() and blob_hash(path.read_bytes()) == expected:
        return
    try:
        with urlopen(address, timeout=60) as response:
            content = response.read()
        if blob_hash(content) != expected:
            raise OSError(f"its hash is {blob_hash(content)}, not {expected}")
    except (OSError, HTTPException) as error:
        raise SystemExit(
            f"Could not download {address}: {error}. To use a local copy, set the variable "
            "corpora: spacy project run all . --vars.corpora FOLDER"
        ) from None
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def fetch(names: list[str], manifest: Path, corpora: Path | None, assets: Path) -> None:
    with manifest.open(encoding="utf-8") as file:
        pinned = {row["path"]: row for row in csv.DictReader(file, delimiter="\t")}
    for name in names:
        expected = pinned[name]["upstream_git_blob"]
        if corpora is None:
            download(pinned[name]["address"], expected, assets / name)
        elif not (corpora / name).is_file():
            raise SystemExit(f"The variable corpora is {corpora}, but {name} is not in that folder")
        else:
            if blob_hash((corpora / name).read_bytes()) != expected:
                print(f"{name} is not the pinned upstream file; scores may differ")
            with replacing(assets / name) as scratch:
                shutil.copyfile(corpora / name, scratch)


def main(dataset: str, corpora: str = "") -> None:
    data = get_dataset(dataset)
    if data.name != "sample":
        print(data.terms, flush=True)
        folder = Path(corpora).expanduser() if corpora else None
        fetch(data.files, PROJECT / "manifest.tsv", folder, data.assets)


if __name__ == "__main__":
    typer.run(main)
