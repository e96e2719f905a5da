"""From a fitted file back to a step or a plan."""

from typing import Any

from hotcol.estimator import from_options
from hotcol.plan import Plan
from hotcol.steps.base import Step
from hotcol_engine import fitted_file
from hotcol_engine.storage import PathLike


def load(path: PathLike) -> Any:
    """The fitted step or `Plan` that `save` wrote. Loading runs no code from the file."""
    estimator, graph = fitted_file.read(path, _rebuild)
    steps = estimator.steps if isinstance(estimator, Plan) else [estimator]
    for step, fitted in zip(steps, graph.steps, strict=True):
        step.restore([node for node in graph.nodes if node.step is fitted])
    estimator._adopt(graph)
    return estimator


def _rebuild(options: dict[str, Any]) -> tuple[Any, Any]:
    output = options.pop("output", None)
    estimator = from_options(options).set_output(transform=output)
    if isinstance(estimator, Plan):
        estimator.steps = [from_options(step, Step) for step in estimator.steps]
    return estimator, estimator._recipe().steps
