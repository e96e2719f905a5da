"""Libraries that only some features need."""

from importlib import import_module
from typing import Any

from hotcol_engine.errors import HotcolError


class MissingExtraError(HotcolError, ImportError):
    """A feature needs a library that is not installed."""


def require(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{purpose} needs {error.name}. Install it with: pip install "hotcol[{extra}]"'
        ) from None
