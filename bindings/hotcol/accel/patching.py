"""Putting a fast path in front of a library's own code, and falling back on that."""

import inspect
import os
import sys
from collections import Counter
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, NamedTuple

from hotcol.text import printable
from hotcol_engine.errors import HotcolError
from hotcol_engine.team import Team, available_cpus

FAST, SMALL, INVERSE = "hotcol", "too small to gain", "it is an inverse"
_THREADED_ROWS = 1 << 15


class Settings(NamedTuple):
    tiny: bool  # whether inputs that are too small to gain take the fast path
    strict: bool
    verbose: bool


class UnsupportedError(HotcolError):
    """In strict mode: a valid call had to run the library's own code."""


class DeclinedError(Exception):
    """Why a fast path cannot match the library. It comes before any warning or random draw."""


settings: Settings | None = None
calls: Counter[tuple[str, str]] = Counter()  # by method, and "hotcol" or why not
_undo: list[Callable[[], None]] = []


def replace(owner: Any, name: str, new: Any) -> None:
    if name in vars(owner):
        old = vars(owner)[name]
        _undo.append(lambda: setattr(owner, name, old))
    else:
        _undo.append(lambda: delattr(owner, name))
    setattr(owner, name, new)


def undo_all() -> None:
    while _undo:
        _undo.pop()()


def team_for(n_rows: int) -> Team:
    """joblib limits its workers' threads by OMP_NUM_THREADS, and so do users."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    threads = min(available_cpus(), int(limit) or 1 if limit.isdigit() else 4096)
    return Team(threads if n_rows >= _THREADED_ROWS else 1)


def is_tiny_wanted() -> bool:
    return bool(settings and settings.tiny)


def n_rows_of(table: Any) -> int:
    """-1 if that is not known."""
    try:
        return len(table)
    except TypeError:
        return int(next(iter(getattr(table, "shape", ())), -1))


@cache
def _overrides(kind: Any, library: str) -> str | None:
    """A private method of the library's that a subclass replaces, and that we would pass by."""
    own = [base for base in kind.__mro__ if base.__module__.startswith(f"{library}.")]
    for base in (base for base in kind.__mro__[:-1] if base not in own):
        for name in (name for name, value in vars(base).items() if callable(value)):
            if name[0] == "_" and name[1] != "_" and any(name in vars(other) for other in own):
                return name
    return None


def _note(method: str, n_rows: int, path: str) -> None:
    calls[method, path] += 1
    if settings and settings.verbose:
        size = f" of {n_rows:,} rows" if n_rows >= 0 else ""
        ran = "accelerated" if path == FAST else f"ran the original: {path}"
        print(f"hotcol.accel: {method}{size} {ran}", file=sys.stderr)


def guarded(
    original: Any, fast: Callable[..., Any], least_rows: int, at: int, label: str | None = None
) -> Any:
    """`fast` takes the original, then its arguments, of which that `at` has the rows.

    A `label` with a leading dot is that of a method.
    """
    label = label or original.__qualname__
    key, library = list(inspect.signature(original).parameters)[at], original.__module__
    of_method = label.startswith(".")

    @wraps(original)
    def patched(*args: Any, **kwargs: Any) -> Any:
        if not (own := settings):  # through a reference that outlived `uninstall`
            return original(*args, **kwargs)
        n_rows = n_rows_of(args[at] if len(args) > at else kwargs.get(key))
        method = type(args[0]).__name__ + label if of_method and args else label
        if 0 <= n_rows < (1 if own.tiny else least_rows):
            _note(method, n_rows, SMALL)
            return original(*args, **kwargs)
        try:
            if of_method and (name := _overrides(args[0].__class__, library.partition(".")[0])):
                raise DeclinedError(f"the subclass has its own {name}")
            result = fast(original, *args, **kwargs)
        except DeclinedError as declined:
            why = str(declined)
        except Exception as error:  # if the call is invalid, the library says so in its own words
            why = printable(f"{type(error).__name__}: {error}", 200)
        else:
            _note(method, n_rows, FAST)
            return result
        _note(method, n_rows, why)
        result = original(*args, **kwargs)
        if own.strict and why not in (SMALL, INVERSE):
            raise UnsupportedError(f"{method} cannot be accelerated: {why}.")
        return result

    return patched


def accelerate(
    owner: type, name: str, fast: Callable[..., Any], least_rows: int, label: str = "", at: int = 1
) -> None:
    """Patch a method. Messages name it by `label`, the public one that it serves."""
    original, label = getattr(owner, name), f".{label or name}"
    if isinstance(inspect.getattr_static(owner, name), staticmethod):
        patched = guarded(original, fast, least_rows, at - 1, owner.__name__ + label)
        replace(owner, name, staticmethod(patched))
    else:
        replace(owner, name, guarded(original, fast, least_rows, at, label))


def accelerate_validated(wrapper: Any, fast: Callable[..., Any], least_rows: int) -> None:
    """Patch the function inside one that checks its arguments, which others may have imported."""
    [cell] = [cell for cell in wrapper.__closure__ if cell.cell_contents is wrapper.__wrapped__]
    original, cell.cell_contents = (
        cell.cell_contents,
        guarded(cell.cell_contents, fast, least_rows, 1),
    )
    _undo.append(lambda: setattr(cell, "cell_contents", original))
