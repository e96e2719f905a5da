"""scikit-learn's and category_encoders' own classes, with the same results, on hotcol's kernels.

python -m hotcol.accel script.py, or `install()`, or in IPython `%load_ext hotcol.accel`.
"""

from typing import Any

from hotcol.accel import libraries, patching
from hotcol.accel.patching import UnsupportedError, calls

__all__ = ["UnsupportedError", "calls", "install", "uninstall"]


def install(*, strict: bool = False, verbose: bool = False) -> None:
    """Patch the libraries in place, now or when they are imported.

    `strict` accelerates even tiny inputs, and raises `UnsupportedError` where a valid call would
    fall back. `verbose` logs each call's path to the standard error stream.
    """
    libraries.switch(patching.Settings(tiny=strict, strict=strict, verbose=verbose))


def uninstall() -> None:
    """Put the libraries' own code back."""
    libraries.switch(None)


def load_ipython_extension(_: Any) -> None:
    install()


def unload_ipython_extension(_: Any) -> None:
    uninstall()
