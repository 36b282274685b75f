"""Find a list's names in a text."""

from typing import NamedTuple


class Concept(NamedTuple):
    """An entry of a name list.

    Attributes:
        label: Its type, or "" if it has none.
        ids: Its ids, the main one first. There may be none.
        names: Its preferred name, and then its synonyms.
    """

    label: str
    ids: tuple[str, ...]
    names: tuple[str, ...]
