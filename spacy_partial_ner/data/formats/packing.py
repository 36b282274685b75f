"""The bytes of a DocBin, made without spaCy, whose import takes longer than most conversions.

This is the one place that knows how spaCy lays a DocBin out and hashes strings. The tests hold it
against spaCy's own reader and writer.
"""

import struct
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import IO, Any

import numpy as np
from srsly import msgpack

# A span's id, kb_id and label, its tokens and its characters.
SPAN = struct.Struct(">QQQllll")
Groups = Mapping[str, tuple[str, dict, Sequence[tuple]]]
_MAX_BYTES, _CHUNK = 2**31 - 1, 1 << 16
_LISTS = ("cats", "flags", "span_groups", "user_data")


@cache
def symbols() -> dict[str, int]:
    """The strings that spaCy numbers and does not hash, which include its attributes' names."""
    if "spacy.symbols" in sys.modules:
        return sys.modules["spacy.symbols"].IDS
    # That compiled module imports nothing, so it can be run without the package around it.
    spec: Any = PathFinder.find_spec("spacy.symbols", find_spec("spacy").submodule_search_locations)  # type: ignore[union-attr]
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    sys.modules.pop("spacy.symbols", None)
    return module.IDS


def hash_string(text: str) -> int:
    """MurmurHash64A with seed 1. The murmurhash package offers it to Cython only."""
    data, factor, mask = text.encode("utf-8"), 0xC6A4A7935BD1E995, 2**64 - 1
    whole = len(data) // 8 * 8
    state = 1 ^ (len(data) * factor & mask)
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        word = word * factor & mask
        state = (state ^ ((word ^ word >> 47) * factor & mask)) * factor & mask
    if whole < len(data):
        state = (state ^ int.from_bytes(data[whole:], "little")) * factor & mask
    state = (state ^ state >> 47) * factor & mask
    return state ^ state >> 47


class Keys(dict[str, int]):
    """spaCy's key for each string that has been looked up."""

    def __missing__(self, text: str) -> int:
        self[text] = symbols()[text] if text in symbols() else hash_string(text)
        return self[text]


class Unpacker:
    """srsly looks through every installed entry point each time it unpacks, and this does once."""

    def __init__(self) -> None:
        self._inner = msgpack.Unpacker(raw=False, use_list=False, max_buffer_size=_MAX_BYTES)

    def __call__(self, data: bytes) -> Any:
        self._inner.feed(data)
        return self._inner.unpack()


class BinWriter(ExitStack):
    """A DocBin that grows in temporary files, so that its size takes no memory."""

    def __init__(self, notes: Counter[str]):
        super().__init__()
        self.keys, self._notes = Keys(), notes
        self._packer, self._docs = msgpack.Packer(use_bin_type=True), 0
        self._files = {name: self._file() for name in (*_LISTS, "spaces", "lengths", "ORTH")}
        self._names, self._tokens = ["ORTH"], 0
        self._flags = [self._packer.pack({"has_unknown_spaces": each}) for each in (False, True)]

    def add(
        self,
        columns: Mapping[str, Any],
        spaces: bytes,
        has_unknown_spaces: bool,
        cats: Mapping[str, float],
        groups: bytes,
        user_data: Mapping[Any, Any],
    ) -> None:
        """Add a Doc. A column is an array of 8-byte values; `groups` is from `packed_groups`."""
        files, pack = self._files, self._packer.pack
        for name in columns.keys() - files.keys():
            self._names.append(name)
            files[name] = self._file()
            files[name].seek(8 * self._tokens)
        for name in self._names:
            files[name].write(columns[name] if name in columns else bytes(8 * len(spaces)))
        files["spaces"].write(spaces)
        files["lengths"].write(struct.pack("=i", len(spaces)))
        self._docs += 1
        self._tokens += len(spaces)
        files["cats"].write(pack(cats))
        files["flags"].write(self._flags[has_unknown_spaces])
        files["span_groups"].write(groups)
        files["user_data"].write(pack(self._pack_any(user_data)))

    def packed_groups(self, groups: Groups) -> bytes:
        """A Doc's span groups, each a name, attrs, and spans whose parts are as in `SPAN`."""
        pack, packed = self._packer.pack, dict[bytes, list[str]]()
        for key, (name, attrs, spans) in groups.items():
            group = {"name": name, "attrs": attrs, "spans": [SPAN.pack(*span) for span in spans]}
            packed.setdefault(self._pack_any(group), []).append(key)
        return pack(pack(packed or []))

    def write(self, file: IO[bytes]) -> None:
        if 8 * self._tokens * len(self._names) > _MAX_BYTES:
            raise ValueError(f"{self._tokens:,} tokens are too many for one DocBin; use a folder")
        compressor = zlib.compressobj(3)
        for chunk in self._chunks():
            file.write(compressor.compress(chunk))
        file.write(compressor.flush())

    def _chunks(self) -> Iterator[bytes]:
        pack, files = self._packer.pack, self._files
        names = sorted(self._names, key=lambda name: (name != "ORTH", symbols()[name]))
        for file in files.values():
            file.seek(0)
        small = {
            "version": "0.1",
            "attrs": [symbols()[name] for name in names],
            "strings": sorted(self.keys),
        }
        yield self._packer.pack_map_header(len(small) + len(_LISTS) + 3)
        yield from (pack(part) for pair in small.items() for part in pair)
        yield pack("tokens") + _bytes_header(8 * self._tokens * len(names))
        for _ in range(0, self._tokens, _CHUNK):
            columns = [np.frombuffer(files[name].read(8 * _CHUNK), "uint64") for name in names]
            yield np.stack(columns, axis=1).tobytes()
        headers = {"spaces": _bytes_header(self._tokens), "lengths": _bytes_header(4 * self._docs)}
        headers |= dict.fromkeys(_LISTS, self._packer.pack_array_header(self._docs))
        for name, header in headers.items():
            yield pack(name) + header
            yield from iter(lambda: files[name].read(_CHUNK), b"")  # noqa: B023

    def _file(self) -> IO[bytes]:
        return self.enter_context(tempfile.TemporaryFile())

    def _pack_any(self, value: Any) -> bytes:
        try:
            return self._packer.pack(value)
        except (TypeError, ValueError, OverflowError):
            return self._packer.pack(self._packable(value))

    def _packable(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._packable(key): self._packable(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return tuple(map(self._packable, value))
        try:
            self._packer.pack(value)
        except (TypeError, ValueError, OverflowError):
            self._notes[
                "ids and fields that a DocBin cannot hold as they are, written as text"
            ] += 1
            return str(value).encode("utf-8", "backslashreplace").decode()
        return value


def _bytes_header(size: int) -> bytes:
    return b"\xc6" + size.to_bytes(4, "big")
