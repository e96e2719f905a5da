"""What hotcol raises, and the pieces that its messages share."""

import sys
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from typing import Any

import pyarrow as pa


class HotcolError(ValueError):
    """Input or options that hotcol cannot use. The message gives the way out."""


class NotFittedError(HotcolError, AttributeError):
    """A step or plan was used before `fit`."""


@cache
def _also(other: type) -> type[NotFittedError]:
    def pickled(error: NotFittedError) -> tuple[Any, ...]:
        return not_fitted, error.args

    return type("NotFittedError", (NotFittedError, other), {"__reduce__": pickled})


def not_fitted(message: str) -> NotFittedError:
    """It is scikit-learn's error too, if anyone can be catching that."""
    other = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", None)
    return (_also(other) if other else NotFittedError)(message)


class UnknownOptionError(HotcolError, TypeError):
    """A name that is none of a class's options."""


class InputNotFoundError(HotcolError, FileNotFoundError):
    """A path to read does not exist."""


class OutputExistsError(HotcolError, FileExistsError):
    """A path to write is taken."""


class HotcolWarning(UserWarning):
    """The call ran, but may not do what was meant."""


def show(value: object) -> str:
    """A user's value as it appears in a message: escaped, and of bounded length."""
    text = repr(value) if isinstance(value, str | bytes) else repr(str(value))[1:-1]
    return text if len(text) <= 80 else f"{text[:77]}..."


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence that offers the closest of `names`, or else lists the first few."""
    by_case = {known.casefold(): known for known in names}
    if close := get_close_matches(name.casefold(), by_case, n=1):
        return f"Did you mean {show(by_case[close[0]])}?"
    listed = ", ".join(map(show, list(by_case.values())[:8])) or "none"
    return f"There are: {listed}{', ...' if len(by_case) > 8 else '.'}"


class reading:
    """Put the file's name to whatever goes wrong while it is read."""

    def __init__(self, origin: object) -> None:
        self._origin = origin

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        foreign = isinstance(error, (pa.ArrowException, OSError, EOFError))
        if foreign and not isinstance(error, HotcolError | MemoryError):
            raise HotcolError(f"Cannot read {self._origin}: {error}") from error


def warn(message: str) -> None:
    """Warn at the line of the user's own code."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("hotcol", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, HotcolWarning, stacklevel=level)
