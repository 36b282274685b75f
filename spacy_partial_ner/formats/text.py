"""Plain text, a document a line. It has no annotation, so it is input for tagging and teaching."""

from collections.abc import Iterator
from pathlib import Path

from ..files import InputError, check_decoded, raw_lines
from .records import Reading, Record


def read(path: Path, reading: Reading) -> Iterator[Record]:
    for number, line in raw_lines(path, reading.encoding):
        where = f"{path}:{number}"
        try:
            check_decoded(line, where, reading.encoding)
            if line.strip():
                yield Record(line.removesuffix("\n"), where, reading.default_id(number))
        except InputError as error:
            reading.reject(error)
