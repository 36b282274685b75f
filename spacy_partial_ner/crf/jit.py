"""Compile a loop with numba when it is first called."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

# Sums may be reordered, but infinities must stay what they are.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def compiled(*helpers: Callable) -> Callable[[Callable], Callable]:
    """A decorator for a loop over arrays, which may call the plain functions in `helpers`.

    numba is imported at the first call, since every `spacy.blank()` imports the components.
    """

    def decorate(loop: Callable) -> Callable:
        @cache
        def machine_code() -> Callable:
            import numba

            for helper in helpers:
                _make_callable(helper)
            try:
                return numba.njit(loop, cache=True, **_OPTIONS)
            except RuntimeError:
                # There is nowhere to write a cache, as in a read-only container.
                return numba.njit(loop, **_OPTIONS)

        @wraps(loop)
        def call(*arguments: Any) -> Any:
            return machine_code()(*arguments)

        return call

    return decorate


@cache
def _make_callable(helper: Callable) -> None:
    from numba.extending import register_jitable

    register_jitable(**_OPTIONS)(helper)
