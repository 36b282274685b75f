"""Plain text, a document a line. It has no annotation, so it is input for tagging and teaching."""

from collections.abc import Iterator
from pathlib import Path

from ...files import InputError, check_decoded, raw_lines
from .records import ReadState, Record


def read(path: Path, state: ReadState) -> Iterator[Record]:
    for number, line in raw_lines(path, state.encoding):
        where = f"{path}:{number}"
        try:
            check_decoded(line, where, state.encoding)
            if line.strip():
                yield Record(line.removesuffix("\n"), where, state.default_id(number))
        except InputError as error:
            state.reject(error)
