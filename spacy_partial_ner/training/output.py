"""The folder that a training writes: who may write there, and what, and all or nothing."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import srsly
from filelock import FileLock, Timeout
from spacy.language import Language
from spacy.util import load_config

from ..files import InputError, PathLike, check_writable, is_within, paths_among, replacing
from ..pipeline.pipelines import layers_of

MODEL, CONFIG, DATA = "model-best", "config.cfg", "training-data"
CHECKPOINT, CACHE, _LOCK = "checkpoint", "teacher-cache", ".partial-ner.lock"
# In meta.json, where it says that this package wrote the pipeline.
_MARK = "spacy_partial_ner"
_held: set[tuple[Path, int]] = set()


@contextmanager
def claimed(output: PathLike, *inputs: object) -> Iterator[Path]:
    """Hold `output` for one run, if writing there harms nothing. It can be nested."""
    folder = Path(output)
    _check_inputs(folder, paths_among(*inputs))
    if (holder := (folder.resolve(), threading.get_ident())) in _held:
        yield folder
        return
    if folder.exists() and not folder.is_dir():
        raise InputError(folder, "the output must be a folder")
    check_writable(folder.absolute())
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(folder, "another run is writing to this folder") from None
    _held.add(holder)
    try:
        _check_contents(folder)
        for name in (MODEL, CONFIG, DATA, CHECKPOINT):
            _recover(folder, name)
        yield folder
    finally:
        _held.remove(holder)
        with suppress(OSError):
            (folder / _LOCK).unlink()
        lock.release()
        for path in made:
            with suppress(OSError):
                path.rmdir()


def save_model(nlp: Language, output: PathLike) -> None:
    """Make `nlp` the folder's `model-best`, in place of all that an earlier run left."""
    with replacing(Path(output, MODEL)) as scratch:
        write_model(nlp, scratch)
    if Path(output, DATA).exists():
        shutil.rmtree(Path(output, DATA))
    if Path(output, CONFIG).exists() and _is_our_config(Path(output, CONFIG)):
        Path(output, CONFIG).unlink()


def save_run(nlp: Language, output: Path, config: str, data: Path) -> None:
    """Write the model, its config and its data. No earlier one goes until all three are ready."""
    with ExitStack() as stack:
        # The config goes in first, since it shows whose the others are.
        model, folder, file = (
            stack.enter_context(replacing(output / n)) for n in (MODEL, DATA, CONFIG)
        )
        write_model(nlp, model)
        shutil.copytree(data, folder)
        file.write_text(config, "utf-8")


def update_model(nlp: Language, output: Path) -> None:
    """Replace a `model-best` that this run wrote. Its vocab, which can be large, is kept."""
    with replacing(output / MODEL) as scratch:
        write_model(nlp, scratch, exclude=["vocab"])
        shutil.copytree(output / MODEL / "vocab", scratch / "vocab", copy_function=_link)


def write_model(nlp: Language, path: Path, **settings: Any) -> None:
    forget_paths(nlp)
    nlp.meta[_MARK] = True
    nlp.to_disk(path, **settings)


def forget_paths(nlp: Language) -> None:
    """Take this machine's paths out of a pipeline. Nothing reads them once it is trained."""
    nlp.config["paths"].update(train=None, dev=None)
    for section in (nlp.config, *map(nlp.get_pipe_config, nlp.component_names)):
        _shorten(section)
    for _, node in layers_of(nlp):
        if node.attrs.get("has_transformer"):
            for part in (node.attrs, vars(node.transformer.config), node.tokenizer.init_kwargs):
                _shorten(part)


def _shorten(section: dict) -> None:
    for key, value in section.items():
        if isinstance(value, dict):
            _shorten(value)
        elif (
            isinstance(value, str)
            and os.path.isabs(value)
            and len(value) > 1
            and os.path.exists(value)
        ):
            section[key] = Path(value).name


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _check_inputs(folder: Path, inputs: list[Path]) -> None:
    ours = [folder / name for name in (MODEL, CONFIG, DATA, CHECKPOINT, CACHE)]
    for source in inputs:
        if is_within(folder, source):
            raise InputError(folder, f"the output cannot be the input {source}, or lie inside it")
        for path in filter(Path.exists, ours):
            if is_within(source, path):
                raise InputError(
                    source, f"this input would be replaced: choose an --output other than {folder}"
                )


def _check_contents(folder: Path) -> None:
    """Whatever has a name that a run writes must have been written by one."""
    if (folder / "meta.json").exists():
        raise InputError(folder, "this is a pipeline's own folder: choose another --output")
    is_run = _is_our_config(folder / CONFIG)
    verdicts = {
        CONFIG: lambda path: is_run,
        DATA: lambda path: is_run and _holds_only(path, "train/*.spacy", "dev/*.spacy"),
        MODEL: lambda path: _is_our_model(path, is_run),
        CHECKPOINT: lambda path: _holds_only(path, "state.msgpack"),
        CACHE: lambda path: path.is_dir(),
    }
    for name, is_ours in verdicts.items():
        if os.path.lexists(folder / name) and not is_ours(folder / name):
            cause = "this would be replaced, and partial-ner did not write it, or not all of it"
            raise InputError(folder / name, f"{cause}. Move it, or choose another --output.")


def _is_our_config(path: Path) -> bool:
    try:
        data = load_config(path)["paths"]["train"]
    except Exception:
        return False
    return Path(data or "").parts[-2:] == (DATA, "train")


def _is_our_model(path: Path, is_run: bool) -> bool:
    try:
        meta = srsly.read_json(path / "meta.json")
    except ValueError:
        # A damaged model may be trained again.
        return path.is_dir() and (is_run or not any(path.iterdir()))
    parts = {"config.cfg", "meta.json", "tokenizer", "vocab", *meta.get("components", ())}
    strays = [
        each for each in path.iterdir() if each.name not in parts and each.name != ".DS_Store"
    ]
    return (is_run or _MARK in meta) and not strays


def _holds_only(folder: Path, *patterns: str) -> bool:
    own = {file for pattern in (*patterns, "**/.DS_Store") for file in folder.glob(pattern)}
    return folder.is_dir() and all(file in own or file.is_dir() for file in folder.rglob("*"))


def _recover(folder: Path, name: str) -> None:
    """Clear up after a run that was killed while it replaced `name`."""
    for scratch in folder.glob(f".{name}.*.partial"):
        if (scratch / "old").exists() and not (folder / name).exists():
            os.replace(scratch / "old", folder / name)
        shutil.rmtree(scratch, ignore_errors=True)
