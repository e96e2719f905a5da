"""Which modules are patched, and when: each as soon as it is imported, also in joblib's workers."""

import sys
import threading
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any

from hotcol.accel import patching
from hotcol.accel.patching import Settings
from hotcol_engine.errors import warn

TESTED = {"sklearn": ("1.8", "1.9"), "category_encoders": ("2.13",), "pandas": ("3.0", "3.1")}
_PATCHES = {
    "sklearn.preprocessing": ["sklearn.encoders", "sklearn.target", "sklearn.numeric"],
    "sklearn.feature_extraction": ["sklearn.hasher"],
    "sklearn.inspection": ["sklearn.importance"],
    "category_encoders": ["categories.ordinal", "categories.target", "categories.others"],
    "joblib": ["workers"],
}
_lock = threading.RLock()
_patched: set[str] = set()
_said: set[str] = set()


def _is_tested(library: str) -> bool:
    version = str(sys.modules[library].__version__)
    if library not in TESTED or ".".join(version.split(".")[:2]) in TESTED[library]:
        return True
    if library not in _said:
        _said.add(library)
        warn(
            f"hotcol.accel is tested with {library} {' and '.join(TESTED[library])}, not with "
            f"{version}, and so patches nothing that depends on it."
        )
    return False


def _patch(module: str) -> None:
    library = module.partition(".")[0]
    needed = [library, "pandas"] if library == "category_encoders" else [library]
    if patching.settings and module not in _patched and all(map(_is_tested, needed)):
        _patched.add(module)
        for name in _PATCHES[module]:
            import_module(f"hotcol.accel.{name}").patch()


class _AfterImport:
    """A finder that leaves the finding to the others. No program pays for a library it lacks."""

    def __init__(self) -> None:
        self._finding: set[str] = set()

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name not in _PATCHES or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = find_spec(name)
        finally:
            self._finding.discard(name)
        if spec and spec.loader:
            run = spec.loader.exec_module

            def run_and_patch(module: Any) -> None:
                run(module)
                _patch(module.__name__) if module.__name__ == name else None

            spec.loader.exec_module = run_and_patch  # type: ignore[method-assign]
        return spec


_finder = _AfterImport()


def switch(settings: Settings | None) -> Settings | None:
    """On with these settings, or off. Returns those before."""
    with _lock:
        before, patching.settings = patching.settings, settings
        if _finder in sys.meta_path:
            sys.meta_path.remove(_finder)
        if settings:
            sys.meta_path.insert(0, _finder)
            for module in [module for module in _PATCHES if module in sys.modules]:
                _patch(module)
        else:
            patching.undo_all()
            _patched.clear()
        return before
