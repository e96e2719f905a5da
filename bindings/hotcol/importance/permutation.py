"""Permutation importance."""

from collections.abc import Hashable
from contextlib import suppress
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
    from hotcol.importance import adapting, compiled, general, scorers

    options = type("permutation_importance", (SimpleNamespace,), {})(**locals())
    n_repeats = check_integer(options, "n_repeats", 1, MAX_REPEATS)
    n_threads = available_cpus() if threads is None else check_integer(options, "threads", 1, 4096)
    if threads is None and n_jobs is not None and check_integer(options, "n_jobs", -4096, 4096) > 0:
        n_threads = min(n_threads, n_jobs)
    table, y, weights = _separated(model, tables.as_table(X), y, sample_weight)
    named = groups_of(groups, tables.names_of(table))
    rows, orders = _draws(random_state, table.shape[0], max_samples, n_repeats)
    if rows is not None:
        table, y, weights = (
            None if own is None else tables.rows_of(own, rows) for own in (table, y, weights)
        )
    model, scoring = adapting.as_estimator(model, table, y, scoring)
    judges = scorers.Scorers(model, scoring, y, weights)
    if y is None and judges.need_only_predictions:
        raise HotcolError("y is needed, to score what the model predicts.")
    front = Front(model, table, split=judges.need_only_predictions)
    effects = [front.effects(columns) for _, columns in named]
    try:
        ready = compiled.compile_model(front, judges)
        path, reason = ready[0].path, None
    except UnreadableError as why:
        path, reason = "general", str(why)
        safe = judges.need_only_predictions and general.is_thread_safe(model)
        n_threads = n_threads if safe or threads else 1
    falls: dict[Hashable, Array] = {}
    baselines = {}
    with Team(n_threads) as team, LateBar("Shuffling", len(named) * n_repeats, progress) as bar:
        found = (
            general.general_scores(front, judges, effects, orders, team, bar)
            if reason
            else compiled.compiled_scores(front, ready, judges, effects, orders, team, bar)
        )
        for batch, repeats, scores in found:
            for key, own in scores.items():
                falls.setdefault(key, np.empty((len(named), n_repeats)))
                falls[key][batch, repeats], baselines[key] = own[:, :1] - own[:, 1:], own[0, 0]
    shares = None
    with suppress(UnreadableError):
        by_column = impurities(front)
        shares = np.array([by_column[own].sum() for _, own in named])
    names, keys = [name for name, _ in named], judges.given if judges.several else falls
    results = {
        key: Importances(
            names, falls[key], float(baselines[key]), judges.label(key), shares, path, reason
        )
        for key in keys
    }
    return results.get(None, results)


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
