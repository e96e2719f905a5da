"""TargetEncoder. The library reads the target and draws the folds; the sums are ours."""

from collections.abc import Iterator
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import BaseCrossValidator, KFold, StratifiedKFold
from sklearn.preprocessing import TargetEncoder
from sklearn.utils import indexable
from sklearn.utils.validation import check_consistent_length, validate_data

from hotcol.accel.levels import Levels, remembering, sums_by
from hotcol.accel.matrices import gathered
from hotcol.accel.patching import DeclinedError, accelerate, replace, team_for
from hotcol.accel.sklearn.encoders import LEAST_ROWS, placed
from hotcol.accel.sklearn.protocol import OLDER, ORDER, stand_in, transforms
from hotcol_engine.tables import look_up
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array


class _Training(NamedTuple):
    """Some rows that an encoding is learned from. Arrays have an item for each output."""

    weights: Array | None  # how often each row is among them, unless all are once
    means: Array
    variances: Array | None
    flags: bool  # whether the target is all 0 and 1


class _Folds:
    """Runs a method of the library's on a table that holds only each row's number."""

    def __init__(self, method: Any, encoder: Any, X: Any, *args: Any, **kwargs: Any) -> None:
        self.trainings: list[_Training] = []
        self.folds, self._auto = np.zeros(len(X), np.uint32), encoder.smooth == "auto"
        numbers = np.arange(len(X))[:, None]
        probe = stand_in(
            encoder,
            _fit=lambda *_, **__: None,
            _transform=lambda *_, **__: (numbers, np.ones(0, bool)),
            _fit_encoding_binary_or_continuous=self._train,
            _fit_encoding_multiclass=self._train,
            _transform_X_ordinal=self._test,
        )
        method(probe, X, *args, **kwargs)
        for name in ("target_type_", "classes_", "target_mean_"):
            setattr(encoder, name, getattr(probe, name))

    def _train(
        self, numbers: Array, y: Array, _: Any, mean: Any, X_indices: Array | None = None
    ) -> None:
        weights = None
        if self.trainings:
            rows = numbers[:, 0] if X_indices is None else X_indices
            if len(rows) != len(y):  # a mask, which the library has cast to row numbers
                rows = np.flatnonzero(rows)
            weights = np.bincount(rows, minlength=len(self.folds))
            weights = weights.astype(np.uint8 if weights.max() < 256 else float)
        elif y.dtype not in (np.int32, np.int64, np.float32, np.float64):
            raise DeclinedError(f"the target holds {y.dtype}")
        else:
            self._flags = y.dtype.kind in "iu" and 0 <= y.min() <= y.max() <= 1
            self.targets = [np.array(own, float) for own in y.reshape(len(y), -1).T]
        means, variances = np.ravel(mean).astype(float), None
        if self._auto:
            variances = means * (1 - means) if self._flags else np.ravel(np.var(y))
        self.trainings.append(_Training(weights, means, variances, self._flags))

    def _test(self, out: Any, numbers: Any, unknown: Any, rows: Array, *_: Any) -> None:
        self.folds[rows] = len(self.trainings) - 2


def _encoding(
    self: Any, codes: Array, n_codes: int, y: Array, output: int, training: _Training, team: Team
) -> Array:
    """By category. Their codes start from 1."""
    counts, sums = sums_by(codes, n_codes, y, team, training.weights)
    mean = training.means[output]
    with np.errstate(all="ignore"):
        if training.variances is None:
            values = (sums + self.smooth * mean) / (counts + self.smooth)
        else:
            means = sums / counts
            if not training.flags:
                errors = np.square(y - look_up(means, codes, team))
                squares = sums_by(codes, n_codes, errors, team, training.weights)[1]
            else:
                squares = sums * (1 - means)
            trust = training.variances[output] * counts
            trust /= trust + squares / counts
            values = trust * means + (1 - trust) * mean
    return np.where(np.isnan(values), mean, values)[1:]


def _learn(original: Any, self: Any, X: Any, y: Any, params: Any, team: Team) -> tuple[Any, ...]:
    """Fit. Returns each output's table of (codes x folds), each row's code in it, and its fold."""
    check_consistent_length(X, y)
    self._validate_params()
    with remembering():
        self._fit(X, handle_unknown="ignore", ensure_all_finite="allow-nan")
        columns = placed(self, X, team, lambda _, levels, places: (levels.codes, places))
    drawn = _Folds(original, self, X, y, **params)
    whole, *folds = drawn.trainings

    def learn(task: tuple[int, int]) -> tuple[Array, Array | None]:
        (codes, places), output = columns[task[0]], task[1]
        # The older library counts a value that the given categories lack as their first.
        own = look_up((places.clip(0 if OLDER else -1) + 1).astype(np.uint32), codes, team)
        sizes = own, len(self.categories_[task[0]]) + 1, drawn.targets[output], output
        encoding, *by_fold = (_encoding(self, *sizes, rows, team) for rows in (whole, *folds))
        if not folds:
            return encoding, None
        table = np.stack(by_fold, axis=1).take(places, axis=0)
        table[places < 0] = folds[-1].means[output]
        return encoding, table

    tasks = [(n, output) for n in range(len(columns)) for output in range(len(drawn.targets))]
    encodings, tables = zip(*team.map(learn, tasks, leaf=False), strict=True)
    self.encodings_ = list(encodings)
    return tables, [columns[number][0] for number, _ in tasks], drawn.folds


def _fit(original: Any, self: Any, X: Any, y: Any) -> Any:
    with team_for(len(X)) as team:
        _learn(original, self, X, y, {}, team)
    return self


@transforms
def _fit_transform(original: Any, self: Any, X: Any, y: Any, **params: Any) -> Array:
    with team_for(len(X)) as team:
        tables, codes, folds = _learn(original, self, X, y, params, team)
        return gathered(tables, codes, team, ORDER, folds)


@transforms
def _transform(original: Any, self: Any, X: Any) -> Array:
    means = np.ravel(self.target_mean_)

    def tables(number: int, levels: Levels, places: Array) -> list[tuple[Array, Array]]:
        encodings = self.encodings_[number * len(means) :][: len(means)]
        pairs = zip(encodings, means, strict=True)
        return [(np.where(places < 0, mean, own.take(places)), levels.codes) for own, mean in pairs]

    with team_for(len(X)) as team:
        outputs = [output for own in placed(self, X, team, tables) for output in own]
        validate_data(self, X=X, reset=False, skip_check_array=True)
        return gathered([own for own, _ in outputs], [codes for _, codes in outputs], team, ORDER)


def _with_quick_indices(split: Any) -> Any:
    @wraps(split)
    def quick(self: Any, X: Any, y: Any = None, groups: Any = None) -> Iterator[Any]:
        """The library's picks its rows with a branch for each, which takes as long as our part."""
        if type(self) not in (KFold, StratifiedKFold):
            yield from split(self, X, y, groups)
            return
        for tested in self._iter_test_masks(*indexable(X, y, groups)):
            yield np.flatnonzero(~tested), np.flatnonzero(tested)

    return quick


def patch() -> None:
    replace(BaseCrossValidator, "split", _with_quick_indices(BaseCrossValidator.split))
    accelerate(TargetEncoder, "fit", _fit, LEAST_ROWS)
    accelerate(TargetEncoder, "fit_transform", _fit_transform, LEAST_ROWS)
    accelerate(TargetEncoder, "transform", _transform, LEAST_ROWS)
