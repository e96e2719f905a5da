"""Which modules are patched, and when: each as soon as it is imported, also in joblib's workers."""

import sys
import threading
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any

from hotcol.accel import patching
from hotcol.accel.patching import Settings
from hotcol_engine.errors import warn

TESTED = {"sklearn": ("1.9", "1.10"), "category_encoders": ("2.13",), "pandas": ("3.0", "3.1")}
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


def _patch_imported() -> bool:
    """Whether there was anything to patch."""
    with _lock:
        n_before = len(_patched)
        for module in [module for module in _PATCHES if module in sys.modules]:
            library = module.partition(".")[0]
            needed = [library, "pandas"] if library == "category_encoders" else [library]
            if patching.settings and module not in _patched and all(map(_is_tested, needed)):
                _patched.add(module)
                for name in _PATCHES[module]:
                    import_module(f"hotcol.accel.{name}").patch()
        return len(_patched) > n_before


class _AfterImport(threading.local):
    """A finder that leaves the finding to the others, so that no library is imported for us.

    It patches when the outermost import ends: until then, a module that we need may be half made.
    """

    finding, depth = False, 0

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if self.finding or not name.startswith(("sklearn", "category_encoders", "joblib")):
            return None
        self.finding = True
        try:
            spec = find_spec(name)
        finally:
            self.finding = False
        if (
            spec
            and spec.loader
            and "exec_module" not in getattr(spec.loader, "__dict__", ["exec_module"])
        ):
            vars(spec.loader)["exec_module"] = partial(self._run, spec.loader)
        return spec

    def _run(self, loader: Any, module: Any) -> None:
        vars(loader).pop("exec_module", None)
        self.depth += 1
        try:
            loader.exec_module(module)
        finally:
            self.depth -= 1
        self.patch()

    def patch(self) -> None:
        """Patching imports more, which is then patched in turn."""
        self.depth += 1
        try:
            while self.depth == 1 and _patch_imported():
                pass
        finally:
            self.depth -= 1


_finder = _AfterImport()


def switch(settings: Settings | None) -> Settings | None:
    """On with these settings, or off. Returns those before."""
    with _lock:
        before, patching.settings = patching.settings, settings
        if _finder in sys.meta_path:
            sys.meta_path.remove(_finder)
        if settings:
            sys.meta_path.insert(0, _finder)
            _finder.patch()
        else:
            patching.undo_all()
            _patched.clear()
        return before
