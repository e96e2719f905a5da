"""Which of a transformer's inputs each of its outputs comes from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hotcol.estimator import Estimator
from hotcol.importance.tables import New, columns_of, is_named, is_sparse, names_of
from hotcol.job import Call, Job
from hotcol.results import MATRICES, matrix_layout
from hotcol_engine.columns import is_vector
from hotcol_engine.graph import Field
from hotcol_engine.sparse import spans_of, width_of

UNKNOWN = -1  # among an output's sources: it may depend on other rows too
_COLUMN_BY_COLUMN = {
    "Binarizer",
    "MaxAbsScaler",
    "MinMaxScaler",
    "OrdinalEncoder",
    "PowerTransformer",
    "QuantileTransformer",
    "RobustScaler",
    "StandardScaler",
}


class Lineage(NamedTuple):
    sources: list[frozenset[int]]
    remake: Callable[[Any, Sequence[int]], New]  # these outputs, for another input


def is_own(estimator: Any, *names: str) -> bool:
    """Whether it is of one of these classes of scikit-learn's, and not of a subclass."""
    kind = type(estimator)
    return kind.__module__.startswith("sklearn.") and kind.__name__ in names


def is_skipped(transformer: Any) -> bool:
    identity = is_own(transformer, "FunctionTransformer") and transformer.func is None
    return identity or transformer is None or transformer == "passthrough"


def lineage_of(transformer: Any, table: Any) -> Lineage | None:
    """None if that is not known. `table` is a few rows of its input."""
    if is_skipped(transformer):
        return Lineage(
            _each(table.shape[1]), lambda new, wanted: [(wanted, columns_of(new, wanted))]
        )
    if isinstance(transformer, Estimator):
        return _of_hotcol(transformer, table)
    if is_own(transformer, "ColumnTransformer"):
        return _of_branches(transformer, table)
    if is_own(transformer, "Pipeline"):
        sources = _of_chain([step for _, step in transformer.steps], table)
    else:
        own = _inputs_of_outputs(transformer, table.shape[1])
        sources = None if own is None else [frozenset(np.ravel(n).tolist()) for n in own]
    return None if sources is None else Lineage(sources, _from_all(transformer))


def _inputs_of_outputs(step: Any, width: int) -> Any:
    """For those of scikit-learn's transformers that take each row by itself."""
    inputs = np.arange(width)
    if is_own(step, *_COLUMN_BY_COLUMN):
        return inputs
    if is_own(step, "FunctionTransformer"):
        return inputs if isinstance(step.func, np.ufunc) else None
    if is_own(step, "SimpleImputer"):
        blank = (step.statistics_ != step.statistics_) & (not step.keep_empty_features)
        return [*inputs[~blank], *(step.indicator_.features_ if step.add_indicator else ())]
    if is_own(step, "OneHotEncoder"):
        return inputs.repeat(step._n_features_outs)
    if is_own(step, "KBinsDiscretizer"):
        return inputs if step.encode == "ordinal" else inputs.repeat(step.n_bins_)
    if is_own(step, "TargetEncoder", "SplineTransformer"):
        return inputs.repeat(len(step.get_feature_names_out()) // width)
    if is_own(step, "PolynomialFeatures"):
        return list(map(np.flatnonzero, step.powers_))
    if type(step).__module__.startswith("sklearn.feature_selection"):
        return step.get_support(indices=True)
    return None


def _each(width: int) -> list[frozenset[int]]:
    return [frozenset([number]) for number in range(width)]


def _from_all(transformer: Any) -> Callable[[Any, Sequence[int]], New]:
    def remake(table: Any, wanted: Sequence[int]) -> New:
        made = transformer.transform(table)
        return [(wanted, columns_of(made.tocsr() if is_sparse(made) else made, wanted))]

    return remake


def traced(
    sources: list[frozenset[int]], earlier: Sequence[frozenset[int]]
) -> list[frozenset[int]]:
    """Sources, in terms of those of the inputs."""
    known = {
        own: frozenset().union(*({UNKNOWN} if n == UNKNOWN else earlier[n] for n in own))
        for own in set(sources)
    }
    return [known[own] for own in sources]


def _of_chain(steps: list[Any], table: Any) -> list[frozenset[int]] | None:
    sources = _each(table.shape[1])
    for step in (step for step in steps if not is_skipped(step)):
        if len(table.shape) != 2 or (own := lineage_of(step, table)) is None:
            return None
        sources, table = traced(own.sources, sources), step.transform(table)
    return sources


def _of_branches(transformer: Any, table: Any) -> Lineage:
    from sklearn.utils import _safe_indexing

    names, fitted_names = names_of(table), getattr(transformer, "feature_names_in_", None)
    place = {name: number for number, name in enumerate(names)}
    by_name = fitted_names is not None and is_named(table)
    branches, sources = [], list[frozenset[int]]()
    for name, branch, columns in transformer.transformers_:
        outputs = transformer.output_indices_[name]
        if (width := outputs.stop - outputs.start) == 0:
            continue
        inputs = transformer._transformer_to_input_indices[name]
        inputs = [place[fitted_names[n]] for n in inputs] if by_name else inputs  # type: ignore[index]
        key = inputs[0] if np.isscalar(columns) else inputs
        own = None if np.isscalar(columns) else lineage_of(branch, columns_of(table, inputs))
        if own is None or len(own.sources) != width:
            own = Lineage([frozenset([UNKNOWN, *range(len(inputs))])] * width, _from_all(branch))
        sources += traced(own.sources, [frozenset([number]) for number in inputs])
        branches.append((outputs, key, own, (transformer.transformer_weights or {}).get(name)))

    def remake(new: Any, wanted: Sequence[int]) -> New:
        return [
            ([outputs.start + n for n in places], values if weight is None else values * weight)
            for outputs, key, own, weight in branches
            if (mine := [n - outputs.start for n in wanted if outputs.start <= n < outputs.stop])
            for places, values in own.remake(_safe_indexing(new, key, axis=1), mine)
        ]

    return Lineage(sources, remake)


def _of_hotcol(estimator: Estimator, table: Any) -> Lineage | None:
    graph, container = estimator._graph, estimator._container
    place = {str(name): number for number, name in enumerate(names_of(table))}
    made = estimator.transform(table)
    if container in MATRICES:
        layout = matrix_layout(graph)
    elif is_named(made):
        known = {field.name: field for field in graph.layout}
        layout = [known.get(name) or Field(name) for name in map(str, names_of(made))]
    else:
        layout = [f for f in graph.layout if all(root.name in place for root in f.roots)]
    spans: list[Any] = layout
    if is_sparse(made):
        spans = [span for span in spans_of(layout) for _ in range(width_of(span))]
    elif not is_named(made):
        spans = [f for f in layout for _ in range(f.type.list_size if _spreads(f) else 1)]
    if len(made.shape) != 2 or len(spans) != made.shape[1]:
        return None
    roots = {span: frozenset(place[root.name] for root in span.roots) for span in set(spans)}

    def remake(new: Any, wanted: Sequence[int]) -> New:
        """A node's outputs have the same sources, so they are wanted together."""
        chosen = {spans[number] for number in wanted}
        fields = [field for field in layout if field in chosen or field.node in chosen]
        part = replace(graph, layout=fields, keep_others=False, fingerprint=_NO_FINGERPRINT)
        return [(wanted, Job(new, estimator._here(Call())).transform(part))]

    return Lineage([roots[span] for span in spans], remake)


_NO_FINGERPRINT: dict[str, Any] = {"files": {}, "tables": []}  # the first encoding has warned


def _spreads(field: Field) -> bool:
    return bool(field.node) and is_vector(field.type)
