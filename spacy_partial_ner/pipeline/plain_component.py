"""What the components share that find entities with no network of their own."""

from collections.abc import Callable, Iterable
from copy import copy
from pathlib import Path
from typing import Any, Self

from .chooser import Threshold, check_threshold


class PlainComponent:
    """It takes the settings of a `Decoding`, and is saved as one file."""

    threshold: Threshold = None
    active_labels: list[str] | None = None
    to_bytes: Callable[..., bytes]
    from_bytes: Callable[..., Any]

    def with_settings(
        self, threshold: Threshold = None, active_labels: Any = None, context: bool | None = None
    ) -> Self:
        """A copy with the settings that are not None changed. `context` has nothing to revise."""
        check_threshold(threshold)
        other = copy(self)
        other.threshold = self.threshold if threshold is None else threshold
        other.active_labels = self.active_labels if active_labels is None else list(active_labels)
        return other

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).write_bytes(self.to_bytes())

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self.from_bytes(Path(path).read_bytes())
