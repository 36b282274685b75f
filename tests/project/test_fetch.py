import shutil
import subprocess
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest
from fetch import ABSTRACTS, blob_hash, fetch, main
from helpers import ROOT
from sets import get_set


@pytest.fixture
def served(tmp_path):
    """A manifest for one file, which a server on loopback holds."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "a.tsv").write_bytes(b"zinc\tO\n")
    server = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    )
    Thread(target=server.serve_forever, daemon=True).start()
    row = "\t".join(
        ["x/a.tsv", blob_hash(b"zinc\tO\n"), f"http://127.0.0.1:{server.server_port}/a.tsv"]
    )
    (tmp_path / "manifest.tsv").write_text(f"path\tupstream_git_blob\taddress\n{row}\n")
    yield partial(fetch, ["x/a.tsv"], tmp_path / "manifest.tsv", assets=tmp_path / "assets")
    server.shutdown()
    server.server_close()


def test_a_download_is_verified_and_kept(served, tmp_path):
    served(None)
    (tmp_path / "site" / "a.tsv").unlink()
    served(None)
    path = tmp_path / "assets" / "x" / "a.tsv"
    assert (
        blob_hash(path.read_bytes())
        == subprocess.check_output(["git", "hash-object", path], text=True).strip()
    )


@pytest.mark.parametrize(
    "spoil", [lambda path: path.write_text("zinc"), lambda path: path.unlink()]
)
def test_a_failed_download_names_the_variable_and_leaves_no_file(spoil, served, tmp_path):
    spoil(tmp_path / "site" / "a.tsv")
    with pytest.raises(SystemExit, match="--vars.corpora"):
        served(None)
    assert not (tmp_path / "assets").exists()


def test_a_local_folder_replaces_the_download(served, tmp_path):
    with pytest.raises(SystemExit, match="not in that folder"):
        served(tmp_path)
    (tmp_path / "site").rename(tmp_path / "x")
    served(tmp_path)
    assert (tmp_path / "assets" / "x" / "a.tsv").read_bytes() == b"zinc\tO\n"


@pytest.mark.parametrize("name", ["conll", "biomed", "studies-conll", "studies-biomed"])
def test_every_real_file_is_pinned(name, monkeypatch):
    monkeypatch.chdir(ROOT / "project")
    rows = (ROOT / "project" / "manifest.tsv").read_text().splitlines()
    assert {s.path for s in get_set(name).files.values()} <= {row.split("\t")[0] for row in rows}


def test_a_named_file_stands_in_for_the_pinned_abstracts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "project" / "manifest.tsv", tmp_path)
    (tmp_path / "corpora.yml").write_text(f"x: {{folder: assets, files: {{a: {ABSTRACTS}}}}}")
    (tmp_path / "own.txt").write_text("1|t|Zinc")
    main("x", corpora=str(tmp_path), abstracts="own.txt")
    assert (tmp_path / "assets" / ABSTRACTS).read_text() == "1|t|Zinc"
