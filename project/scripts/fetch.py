"""Put a set's files in assets/: downloaded and verified, or copied from a local folder."""

import csv
import hashlib
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import typer
from sets import get_set

ABSTRACTS = "abstracts/BC5CDR/test.pubtator"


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
    store(content, path)


def store(content: bytes, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.part")
    scratch.write_bytes(content)
    scratch.replace(path)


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
            if blob_hash(content := (corpora / name).read_bytes()) != expected:
                print(f"{name} is not the pinned upstream file; scores may differ")
            store(content, assets / name)


def main(name: str, corpora: str = "", abstracts: str = "") -> None:
    """ABSTRACTS is a file to use in place of the pinned copy of BC5CDR's test abstracts."""
    chosen = get_set(name)
    if chosen.folder.name == "sample":
        return
    print(chosen.terms, flush=True)
    files = sorted({source.path for source in chosen.files.values()})
    if abstracts and ABSTRACTS in files:
        files.remove(ABSTRACTS)
        store(Path(abstracts).expanduser().read_bytes(), chosen.folder / ABSTRACTS)
    folder = Path(corpora).expanduser() if corpora else None
    fetch(files, Path("manifest.tsv"), folder, chosen.folder)


if __name__ == "__main__":
    typer.run(main)
