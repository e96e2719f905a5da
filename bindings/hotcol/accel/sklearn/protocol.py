"""What scikit-learn does around a transformer's methods."""

import copy
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import __version__, get_config
from sklearn.utils._set_output import _wrap_data_with_container

from hotcol.accel.patching import DeclinedError
from hotcol_engine.sparse import Entries, joined
from hotcol_engine.team import Team

OLDER = __version__.startswith("1.9.")  # of the two that are patched
ORDER = "C" if OLDER else "F"  # of the encoders' results in memory


def transforms(fast: Callable[..., Any]) -> Callable[..., Any]:
    """A fast path whose result follows `set_output`."""

    @wraps(fast)
    def contained(original: Any, self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        made = fast(original, self, X, *args, **kwargs)
        return _wrap_data_with_container("transform", made, X, self)

    return contained


def is_frame(table: Any, library: str) -> bool:
    return isinstance(table, getattr(sys.modules.get(library), "DataFrame", ()))


def require_dense(table: Any) -> None:
    libraries = ("numpy", "pandas", "polars", "pyarrow")
    if (
        not isinstance(table, list | tuple)
        and type(table).__module__.split(".")[0] not in libraries
    ):
        raise DeclinedError(f"the input is a {type(table).__name__}")


def stand_in(estimator: Any, **attributes: Any) -> Any:
    """A copy to run the library's own code on, with some of its parts replaced."""
    other = copy.copy(estimator)
    vars(other).update(attributes, _sklearn_output_config={"transform": "default"})
    return other


def csr(values: Any, indices: Any, offsets: Any, width: int) -> Any:
    kind = (
        sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
    )
    if len(indices) >= 2**31 or width >= 2**31:
        raise DeclinedError("the matrix needs 64-bit indices")
    parts = values, indices, offsets.astype(np.int32, copy=False)
    return kind(parts, shape=(len(offsets) - 1, width), copy=False)


def indicators(columns: list[Any], widths: Any, dtype: Any, as_sparse: bool, team: Team) -> Any:
    """For each row, a 1 at its int32 place in each block of columns, unless that is -1."""
    *shifts, width = np.cumsum([0, *widths]).tolist()
    floats = dtype if np.dtype(dtype) == np.float32 else np.float64
    indices, offsets, ones = joined(list(map(Entries, columns)), shifts, floats, team)
    made = csr(ones.astype(dtype, copy=False), indices, offsets, width)
    return made if as_sparse else made.toarray()
