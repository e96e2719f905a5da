"""A pytest plugin that runs scikit-learn's own tests with even tiny inputs accelerated.

    python -m tests.compat

runs them without it and with it. It fails if a test newly does, or if too few calls are ours.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from functools import wraps
from pathlib import Path

LEAST_SHARE = 0.8
MODULES = [
    *(f"preprocessing.tests.test_{name}" for name in ("encoders", "label", "target_encoder")),
    *(f"preprocessing.tests.test_{name}" for name in ("discretization", "polynomial", "data")),
    "preprocessing.tests.test_common",
    "feature_extraction.tests.test_feature_hasher",
    "inspection.tests.test_permutation_importance",
]
CLASSES = ["OrdinalEncoder", "OneHotEncoder", "LabelEncoder", "TargetEncoder", "KBinsDiscretizer"]
CLASSES += ["PowerTransformer", "QuantileTransformer", "SplineTransformer"]
_failed, _ran, _paths, _depth = set(), set(), Counter(), threading.local()


def _counted(name, function, at):
    """A user's call is ours if a fast path ran within it, and none fell back."""
    from scipy.sparse import issparse

    from hotcol.accel import patching

    @wraps(function)
    def counted(*args, **kwargs):
        outermost, before = not getattr(_depth, "inside", False), patching.calls.copy()
        _depth.inside = True
        try:
            result = function(*args, **kwargs)
        finally:
            _depth.inside = not outermost
        if outermost and not any(map(issparse, args[at : at + 1])):
            paths = {path for _, path in patching.calls - before} or {"it has no fast path"}
            _paths[name, min(paths - {patching.FAST}, default=patching.FAST)] += 1
        return result

    return counted


def pytest_configure():
    if os.environ["HOTCOL_COMPAT"] == "on":
        from sklearn import feature_extraction, inspection, preprocessing

        from hotcol.accel import libraries, patching

        libraries.switch(patching.Settings(tiny=True, strict=False, verbose=False))
        methods = [(feature_extraction.FeatureHasher, "transform")] + [
            (getattr(preprocessing, name), method)
            for name in CLASSES
            for method in ("fit", "fit_transform", "transform")
        ]
        for owner, method in methods:
            setattr(owner, method, _counted(owner.__name__, getattr(owner, method), 1))
        name = "permutation_importance"
        setattr(inspection, name, _counted(name, getattr(inspection, name), 1))


def pytest_runtest_logreport(report):
    (_failed if report.failed else _ran).add(report.nodeid)


def pytest_sessionfinish():
    found = [sorted(_failed), len(_ran), [[*key, count] for key, count in _paths.items()]]
    Path(os.environ["HOTCOL_COMPAT_REPORT"]).write_text(json.dumps(found))


def main():
    import sklearn

    with tempfile.TemporaryDirectory() as folder:
        path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path[1:]])
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--tb=short",
            "--disable-warnings",
            "-p",
            "tests.compat",
        ]
        command += ["-p", "no:cacheprovider", "--pyargs", *(f"sklearn.{m}" for m in MODULES)]
        runs = {
            mode: subprocess.Popen(
                command,
                cwd=folder,
                env=os.environ
                | {"PYTHONPATH": path, "HOTCOL_COMPAT": mode, "HOTCOL_COMPAT_REPORT": mode},
                stdout=Path(folder, f"{mode}.log").open("w"),  # noqa: SIM115
                stderr=subprocess.STDOUT,
            )
            for mode in ("off", "on")
        }
        for run in runs.values():
            run.wait()
        (before, n_before, _), (after, n_after, paths) = (
            json.loads(Path(folder, mode).read_text()) for mode in runs
        )
        if newly := sorted(set(after) - set(before)):
            print(Path(folder, "on.log").read_text()[-30_000:])
    n_calls, n_ours = (
        sum(n for _, path, n in paths if path == "hotcol" or all_) for all_ in (1, 0)
    )
    for name, path, count in sorted(paths, key=lambda row: -row[2]):
        if path != "hotcol" and count >= 0.003 * n_calls:
            print(f"{count:6,} of {name} fell back: {path}")
    print(
        f"scikit-learn {sklearn.__version__}: {n_after:,} tests, of which {len(newly)} newly fail. "
        f"hotcol took {n_ours / max(n_calls, 1):.1%} of {n_calls:,} valid dense calls."
    )
    sys.exit(bool(newly) or n_after < max(n_before, 1) or n_ours < LEAST_SHARE * n_calls)


if __name__ == "__main__":
    main()
