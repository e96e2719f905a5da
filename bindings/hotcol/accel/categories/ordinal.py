"""The ordinal codes that most encoders start from, and what all of them share."""

from functools import wraps
from typing import Any

import numpy as np
import pandas as pd
from category_encoders import OrdinalEncoder, utils

from hotcol.accel.categories.frames import LEAST_ROWS, each_column, level_index, set_columns
from hotcol.accel.levels import Levels, with_memory
from hotcol.accel.patching import DeclinedError, accelerate, replace
from hotcol_engine.tables import look_up
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array

_COVERED = {"ordinal", "one_hot", "binary", "count", "hashing"}
_COVERED |= {"target_encoder", "m_estimate", "woe", "leave_one_out", "cat_boost"}


def _mapping(values: Any, levels: Levels, handle_missing: Any, start: int) -> Any:
    """The library's, made from a row of each level or, if that will do, from two."""
    codes = levels.ordered(by_value=False)
    few = np.unique([codes[0], levels.missing_code or codes[0]])
    small = OrdinalEncoder._fit_column_mapping(
        values.take(np.sort(levels.first_rows.take(few))), handle_missing, start
    )
    present = codes[: len(codes) - bool(levels.missing_code)]
    index = level_index(levels, values, present, small.index) if len(present) else None
    if index is None:
        rows = np.sort(levels.first_rows[1:])
        return OrdinalEncoder._fit_column_mapping(values.take(rows), handle_missing, start)
    tail = small.to_numpy()[1:]
    numbers = np.r_[start : start + len(index), np.where(tail == -2, tail, start + len(index))]
    labels = pd.concat([pd.Series(own, dtype=index.dtype) for own in (index, small.index[1:])])
    mapping = pd.Series(numbers, pd.Index(labels.array, index.dtype))
    levels.remember(mapping.index, codes)
    return mapping


def _ordinals(name: Any, mapping: Any, levels: Levels, policies: Any, team: Team) -> Array:
    """The library's policies see a known value, and an unknown and a missing one if any is."""
    if not isinstance(mapping, pd.Series) or mapping.dtype != np.int64:
        raise DeclinedError("a mapping is not of whole numbers")
    places = levels.places(mapping.index, team)
    places[0] = places[1]
    numbers = mapping.to_numpy().take(places)
    kinds = np.where(places < 0, 1, 2 * (numbers == utils.MISSING_SENTINEL))
    present = np.flatnonzero(np.bincount(kinds))
    before = pd.Series([(2**31, np.nan, utils.MISSING_SENTINEL)[kind] for kind in present])
    after = OrdinalEncoder._apply_unknown_policy(before, name, policies[0], None, mapping)
    after = OrdinalEncoder._apply_missing_policy(after, policies[1], name, mapping).to_numpy()
    table = numbers.astype(after.dtype)
    for kind, value in zip(present, after, strict=True):
        table[(kinds == kind) & (kind > 0)] = value
    return look_up(table, levels.codes, team)


def _encode(
    original: Any,
    X_in: Any,
    mapping: Any = None,
    cols: Any = None,
    handle_unknown: Any = "value",
    handle_missing: Any = "value",
    index_start: int = 1,
) -> tuple[Any, Any]:
    if callable(handle_unknown) or callable(handle_missing) or index_start < 0:
        raise DeclinedError("a policy is a function, or the codes start below 0")
    if mapping is None:

        def fit(name: Any, values: Any, levels: Levels, _: Team) -> dict[str, Any]:
            own = _mapping(values, levels, handle_missing, index_start)
            return {"col": name, "mapping": own, "data_type": values.dtype}

        return X_in, each_column(X_in, X_in.columns if cols is None else cols, fit)
    names, policies = [own.get("col") for own in mapping], (handle_unknown, handle_missing)
    by_name = dict(zip(names, (own["mapping"] for own in mapping), strict=True))
    columns = each_column(
        X_in,
        names,
        lambda name, _, levels, team: _ordinals(name, by_name[name], levels, policies, team),
    )
    return set_columns(X_in, names, columns), mapping


def _trusting_text(validate: Any) -> Any:
    """It looks for None in Python, and an index of `str` has none. WOEEncoder passes it one."""

    @wraps(validate)
    def shortened(self: Any, supplied_mapping: Any) -> Any:
        if not isinstance(supplied_mapping, list):
            return validate(self, supplied_mapping)
        validate(self, [own for own in supplied_mapping if not _is_of_text(own)])
        return supplied_mapping

    return shortened


def _is_of_text(entry: Any) -> bool:
    complete = isinstance(entry, dict) and {"col", "mapping", "data_type"} <= entry.keys()
    mapping = entry["mapping"] if complete else None
    return isinstance(mapping, pd.Series) and len(mapping) > 1 and mapping.index.dtype == "str"


def _only_for_names(transform: Any) -> Any:
    """A fit ends by encoding all its rows, to learn the outputs' names. One row tells those."""

    @wraps(transform)
    def shortened(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        naming = (
            kwargs.get("override_return_df") and vars(self).get("feature_names_out_", 0) is None
        )
        return transform(self, X.iloc[:1] if naming and _can_skip(self) else X, *args, **kwargs)

    return shortened


def _can_skip(self: Any) -> bool:
    """Whether the other rows could neither raise an error nor show a column to be constant."""
    module = type(self).__module__.removeprefix("category_encoders.")
    policies = self.handle_unknown, self.handle_missing
    lenient = all(isinstance(own, str) for own in policies) and self.handle_unknown != "error"
    return (
        module in _COVERED
        and lenient
        and not (self.drop_invariant or getattr(self, "mapping_supplied", False))
    )


def patch() -> None:
    accelerate(OrdinalEncoder, "ordinal_encoding", _encode, LEAST_ROWS)
    validate = _trusting_text(OrdinalEncoder._validate_supplied_mapping)
    replace(OrdinalEncoder, "_validate_supplied_mapping", validate)
    replace(utils.BaseEncoder, "fit", with_memory(utils.BaseEncoder.fit))
    for mixin in (utils.SupervisedTransformerMixin, utils.UnsupervisedTransformerMixin):
        replace(mixin, "transform", _only_for_names(mixin.transform))
        replace(mixin, "fit_transform", with_memory(mixin.fit_transform))
