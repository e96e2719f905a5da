"""Permutation importance."""

from contextlib import suppress
from functools import partial
from numbers import Integral
from types import SimpleNamespace
from typing import Any

import numpy as np

from hotcol.extras import require
from hotcol.importance import tables
from hotcol.importance.front import Front
from hotcol.importance.groups import groups_of
from hotcol.importance.impurity import impurities
from hotcol.importance.readers import UnreadableError
from hotcol.importance.result import Importances
from hotcol.inputs import require_equal_indexes
from hotcol.options import check_integer, is_finite
from hotcol.waiting import LateBar
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.team import Team, available_cpus
from hotcol_kernels.jit import Array

MAX_REPEATS = 10_000


def permutation_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    random_state: Any = 0,
    sample_weight: Any = None,
    max_samples: float = 1.0,
    groups: Any = None,
    threads: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Any:
    """How far a fitted model's score falls when a column of X, or a group of them, is shuffled.

    The arguments are scikit-learn's, and so are the numbers. Returns `Importances`, or for several
    scorers a dict of them. `y` and `sample_weight` may name columns of X.

    >>> import numpy as np
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> model = DecisionTreeClassifier().fit(X, X[:, 1] > 0)
    >>> found = permutation_importance(model, X, X[:, 1] > 0)
    >>> found.path, found.importances_mean.round(1).tolist()
    ('trees', [0.0, 0.5])
    """
    require("sklearn", "sklearn", "permutation_importance")
    options = type("permutation_importance", (SimpleNamespace,), {})(**locals())
    n_repeats = check_integer(options, "n_repeats", 1, MAX_REPEATS)
    n_threads = available_cpus() if threads is None else check_integer(options, "threads", 1, 4096)
    if threads is None and n_jobs is not None and check_integer(options, "n_jobs", -4096, 4096) > 0:
        n_threads = min(n_threads, n_jobs)
    job = Shuffling(
        model, X, y, scoring, n_repeats, random_state, sample_weight, max_samples, groups
    )
    with Team(n_threads if threads or job.thread_safe else 1) as team:
        falls, baselines = job.falls(team, progress)
    shares = None
    with suppress(UnreadableError):
        by_column = impurities(job.front)
        shares = np.array([by_column[own].sum() for _, own in job.groups])
    names = [name for name, _ in job.groups]
    results = {
        key: Importances(
            names, own, baselines[key], job.scorers.label(key), shares, job.path, job.reason
        )
        for key, own in falls.items()
    }
    return results.get(None, results)


class Shuffling:
    """One call, made ready: its `path` is chosen, and the `reason` if that is the general one."""

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any,
        scoring: Any,
        n_repeats: int,
        random_state: Any,
        sample_weight: Any,
        max_samples: float,
        groups: Any,
    ) -> None:
        from hotcol.importance import adapting, compiled, general, scorers

        table, y, weights = _separated(model, tables.as_table(X), y, sample_weight)
        self.groups = groups_of(groups, tables.names_of(table))
        rows, self._orders = _draws(random_state, table.shape[0], max_samples, n_repeats)
        if rows is not None:
            table, y, weights = (
                None if own is None else tables.rows_of(own, rows) for own in (table, y, weights)
            )
        model, scoring = adapting.as_estimator(model, table, y, scoring)
        self.n_rows, self.scorers = table.shape[0], scorers.Scorers(model, scoring, y, weights)
        if y is None and self.scorers.need_only_predictions:
            raise HotcolError("y is needed, to score what the model predicts.")
        self.front = Front(model, table, split=self.scorers.need_only_predictions)
        self.reason: str | None = None
        try:
            ready = compiled.compile_model(self.front, self.scorers)
            self._scores: Any = partial(compiled.compiled_scores, ready)
            self.path, self.thread_safe = ready[0].path, True
        except UnreadableError as why:
            self.path, self.reason, self._scores = "general", str(why), general.general_scores
            self.thread_safe = self.scorers.need_only_predictions and general.is_thread_safe(model)

    def falls(self, team: Team, progress: bool | None) -> tuple[dict[Any, Array], dict[Any, float]]:
        """For each scorer, (groups x repeats) falls from its baseline, and that baseline."""
        effects = [self.front.effects(columns) for _, columns in self.groups]
        shape = len(effects), len(self._orders)
        falls = {key: np.empty(shape) for key in self.scorers.given if self.scorers.several}
        baselines = {}
        with LateBar("Shuffling", shape[0] * shape[1], progress) as bar:
            for batch, repeats, scores in self._scores(
                self.front, self.scorers, effects, self._orders, team, bar
            ):
                for key, own in scores.items():
                    falls.setdefault(key, np.empty(shape))[batch, repeats] = own[:, :1] - own[:, 1:]
                    baselines[key] = float(own[0, 0])
        return falls, baselines


def impurity_importance(model: Any, X: Any) -> dict[str, float]:
    """The share of a tree model's gain in training that each column brought. X needs no more than
    a few rows. The shares favour columns with many values, however useless those are.
    """
    require("sklearn", "sklearn", "impurity_importance")
    from hotcol.importance.adapting import Function

    table, model = tables.as_table(X), getattr(model, "best_estimator_", model)
    model = Function(model.predict, model) if type(model).__name__ == "Booster" else model
    front = Front(model, tables.rows_of(table, np.arange(min(table.shape[0], 3))), split=True)
    try:
        shares = impurities(front)
    except UnreadableError as why:
        raise HotcolError(
            f"There is no impurity importance, as {why}. permutation_importance takes any model."
        ) from None
    return dict(zip(map(str, tables.names_of(table)), shares.tolist(), strict=True))


def _separated(model: Any, table: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """The features, and a value for each row of the other two, or None."""
    names, found = tables.names_of(table), []
    for role, given in (("y", y), ("sample_weight", weights)):
        if isinstance(given, str):
            if given not in names:
                hint = nearest(given, map(str, names))
                raise HotcolError(f"{role}={show(given)} is not a column of X. {hint}")
            given = np.asarray(tables.columns_of(table, [names.index(given)]))[:, 0]
        elif given is not None:
            require_equal_indexes(table, given)
            given = given if hasattr(given, "iloc") else np.asarray(given)
            if given.shape[:1] != table.shape[:1]:
                raise HotcolError(
                    f"{role} has the shape {given.shape}, but X has {table.shape[0]:,} rows."
                )
        found.append(given)
    roles = {own for own in (y, weights) if isinstance(own, str)}
    if roles := roles.difference(getattr(model, "feature_names_in_", ())):
        table = tables.columns_of(table, [n for n, name in enumerate(names) if name not in roles])
    if 0 in table.shape:
        raise HotcolError(
            f"X has {table.shape[0]:,} rows of {table.shape[1]:,} columns to shuffle."
        )
    return table, found[0], found[1]


def _draws(
    random_state: Any, n_rows: int, max_samples: Any, n_repeats: int
) -> tuple[Array | None, Array]:
    """The rows of any subsample, and (repeats x rows) orders, both as scikit-learn draws them."""
    from sklearn.utils import check_random_state
    from sklearn.utils.random import sample_without_replacement

    random = np.random.RandomState(check_random_state(random_state).randint(2**31))
    size = max_samples
    if is_finite(size) and not isinstance(size, Integral) and 0 < size <= 1:
        size = int(size * n_rows)
    if not (is_finite(size) and np.issubdtype(type(size), np.integer) and 1 <= size <= n_rows):
        raise HotcolError(
            f"max_samples must be from 1 to the {n_rows:,} rows of X, or a share up to 1.0 that "
            f"leaves some, not {show(max_samples)}."
        )
    rows = sample_without_replacement(n_rows, size, random_state=random) if size < n_rows else None
    orders = np.empty((n_repeats, size), np.uint32 if 8 * size < 2**32 else np.int64)
    shuffle = np.arange(size)
    for repeat, order in enumerate(orders):
        random.shuffle(shuffle)  # each shuffle is of the last one's result
        order[:] = orders[repeat - 1].take(shuffle) if repeat else shuffle
    return rows, orders
