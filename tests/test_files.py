"""An output spares the inputs and keeps its mode, and the command line suits Windows."""

import io
import os
import sys

import pytest
from helpers import SAMPLE

from spacy_partial_ner.cli import main
from spacy_partial_ner.files import write_text


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(mode, tmp_path):
    write_text(path := tmp_path / "out.txt", "old")
    path.chmod(mode)
    write_text(path, "new")
    assert path.read_text() == "new" and path.stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("command", ["tag", "convert"])
@pytest.mark.parametrize("link", ["hard", "soft", "folder"])
def test_an_output_that_the_input_folder_links_to_is_refused(command, link, model, cli, tmp_path):
    folder, output = tmp_path / "in", tmp_path / "other" / "d.tsv"
    (folder / "deep").mkdir(parents=True)
    os.symlink(folder, folder / "deep" / "loop")
    write_text(output, text := (SAMPLE / "test.tsv").read_text())
    make = os.link if link == "hard" else os.symlink
    make(output.parent if link == "folder" else output, folder / "deep" / "link.tsv")
    arguments = [model, folder, "-o", output] if command == "tag" else [folder, output]
    code, _, errors = cli(command, *arguments)
    assert code == 1 and "cannot be the input" in errors and output.read_text() == text


def test_a_code_page_prints_what_it_lacks_as_escapes(cli, tmp_path, monkeypatch):
    write_text(corpus := tmp_path / "β-carotene.tsv", "β-carotene\tS-Chemical\nhelps\tO\n")
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    monkeypatch.setattr(sys, "argv", ["partial-ner", "inspect", str(corpus)])
    with pytest.raises(SystemExit) as stopped:
        main()
    terminal.seek(0)
    assert not stopped.value.code and "\\u03b2-carotene" in terminal.read()


def test_an_argument_file_keeps_backslashes(cli, tmp_path):
    write_text(tmp_path / "args", '# a note\n"C:\\my data\\\\new\\"')
    assert "C:\\my data\\\\new\\: no such" in cli("inspect", f"@{tmp_path / 'args'}")[2]
    write_text(tmp_path / "args", "C:\\data\\new.tsv # a note")
    assert "C:\\data\\new.tsv: no such" in cli("inspect", f"@{tmp_path / 'args'}")[2]
