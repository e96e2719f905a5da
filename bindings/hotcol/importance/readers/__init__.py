"""Fitted models as kernels run them. A reading is trusted only once it predicts as they do."""

from typing import Any

from hotcol.importance.readers import lightgbm, sklearn, xgboost
from hotcol.importance.readers.base import Reading, UnreadableError

_READERS = {"sklearn": sklearn, "lightgbm": lightgbm, "xgboost": xgboost}


def reader_of(model: Any) -> Any:
    """The module for the library that a model's class, or one of its bases, is from."""
    booster = getattr(model, "booster", None)  # see `adapting.Function`
    kinds = type(model if isinstance(booster, str | None) else booster).__mro__
    libraries = (kind.__module__.partition(".")[0] for kind in kinds)
    return next((_READERS[name] for name in libraries if name in _READERS), sklearn)


__all__ = ["Reading", "UnreadableError", "reader_of"]
