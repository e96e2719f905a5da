"""The decorators that compile every kernel, and the names that kernels share."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
import xxhash
from numba.core.caching import FunctionCache

type Array = np.ndarray[Any, Any]
type Word = Any  # a uint64; mixed with a signed integer, Numba makes it signed
u64: Any = np.uint64
u32: Any = np.uint32
i64: Any = np.int64

BLOCK = 512  # rows that a kernel stages at once: all its scratch arrays fit the first-level cache

# Kernels never allocate, so they can do without Numba's reference counting (`_nrt`).
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCES = xxhash.xxh3_64_hexdigest(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
)


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import its whole library of compilable functions, and SciPy with it:
        # a third of a second that finished machine code does not need.
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # Two processes could give one file's name to two signatures, and later run the wrong code.
        with suppress(OSError), open(Path(self.cache_path, "hotcol.lock"), "ab") as lock:
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(lock, fcntl.LOCK_EX)
            super().save_overload(signature, compiled)


def kernel[Function: Callable[..., Any]](function: Function, nogil: bool = True) -> Function:
    """Compile a loop that Python calls, and cache it on disk."""
    # Numba's cache watches only the kernel's own file, and would miss a changed helper.
    function.__qualname__ += f"_{_SOURCES}"
    compiled = numba.njit(**_OPTIONS | {"nogil": nogil})(function)
    with suppress(RuntimeError):  # no writable cache folder: compile in each process
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def brief[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that keeps the GIL, as taking it back from a busy thread would cost far more."""
    return kernel(function, nogil=False)


def _helper[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    return cast(Any, numba.njit(**_OPTIONS, no_cpython_wrapper=True, **options))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a few operations into the loops that call them."""
    return _helper(forceinline=True)(function)


def formula[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile some arithmetic into the loops that call it, with fused multiply-adds."""
    return _helper(forceinline=True, fastmath={"contract"})(function)


def stage[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop over one block, for kernels to call."""
    return _helper()(function)


def reduction[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a stage that may add floats in any order, so that its sums vectorise."""
    return _helper(fastmath={"reassoc", "contract"})(function)
