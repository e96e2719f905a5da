"""What steps and plans do: fit, go on learning, transform and save."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, ClassVar, Self

from hotcol.describing import Description
from hotcol.inverting import invert
from hotcol.job import Call, Job
from hotcol.options import as_json, check_integer, refuse
from hotcol.protocol import Transformer
from hotcol.serving import Server
from hotcol_engine import fitted_file
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.fitting import Recipe
from hotcol_engine.graph import Graph, Node
from hotcol_engine.memory import LEAST_LIMIT, size_in_bytes
from hotcol_engine.outputs.destination import destination_for, refuse_overlap
from hotcol_engine.sources.paths import find_files
from hotcol_engine.storage import PathLike, Place
from hotcol_engine.team import Team, available_cpus
from hotcol_engine.updating import merged


@dataclass(eq=False, repr=False)
class Estimator(Transformer, ABC):
    classes: ClassVar[dict[str, type[Estimator]]] = {}  # all that a file may name

    def fit(self, X: Any, y: Any = None, *, client: Any = None) -> Self:
        """Learn from a table or from files. `y` is a column's name, or values by position.

        With a `client` of dask.distributed, its workers make the passes.
        """
        self._fit(X, y, False, Call(client=client))
        return self

    def fit_transform(
        self,
        X: Any,
        y: Any = None,
        *,
        to: PathLike | None = None,
        overwrite: bool = False,
        resume: bool = False,
        client: Any = None,
    ) -> Any:
        """Fit, and encode the same rows; target means come from the other folds.

        Returns the kind of table that came in (for files, a pyarrow Table), or with `to`, which
        names a file or a folder to write, a `Report`. `resume` goes on where such a call stopped.
        """
        return self._fit(X, y, True, Call(to, overwrite, resume, client))

    def transform(
        self,
        X: Any,
        *,
        to: PathLike | None = None,
        overwrite: bool = False,
        resume: bool = False,
        client: Any = None,
    ) -> Any:
        """Encode new rows. Returns what `fit_transform` does."""
        return self._transform(X, Call(to, overwrite, resume, client))

    def transform_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """What `transform` gives a table of this one row, in far less time. Any thread may call it.

        A missing value is None, and an absent key is an error, but for the target and other roles.
        Where a step read dates or times, ISO 8601 text is read as one. Other values pass unchanged.
        """
        return self._graph.derived(Server)(row)

    def describe(self) -> Description:
        """What was learned of each column. It prints as text, and in a notebook as a table."""
        return Description(*self._part())

    def _repr_html_(self) -> str | None:
        shows = self.__sklearn_is_fitted__() or "_shown" in vars(self)
        return self.describe()._repr_html_() if shows else None

    def plot(self, X: Any = None, *, columns: Any = None) -> Any:
        """A matplotlib figure of bins, target means, scales, spline bases and position tables.

        Histograms are of a sample of `X`, since a fit keeps no rows. `columns` names the inputs to
        draw; by default, the first twelve.
        """
        from hotcol.plots.learned import plot_learned

        return plot_learned(*self._part(), X, columns)

    def _part(self) -> tuple[Graph, list[Node]]:
        """The fit, and those of its nodes that are this estimator's."""
        return self._graph, self._graph.nodes

    def partial_fit(self, X: Any, y: Any = None, *, client: Any = None) -> Self:
        """Count these rows too, as if one fit had seen them all. Codes already given stay.

        What cannot be updated exactly is refused, and then the fit stays as it was.
        """
        if self.__sklearn_is_fitted__():
            self._update(X, y, Call(client=client))
            return self
        return self.fit(X, y, client=client)

    def merge(self, other: Estimator) -> Self:
        """Count the rows of another fit, with the same options, too. That one stays as it is."""
        if not isinstance(other, Estimator):
            raise HotcolError(f"merge takes a fitted step or plan, not a {type(other).__name__}.")
        pairs = zip_longest(*(fit._step_options() for fit in (self, other)), fillvalue={})
        for own, theirs in pairs:
            for key in (key for key in own | theirs if own.get(key) != theirs.get(key)):
                raise HotcolError(
                    f"Only fits with equal steps can be merged, but these have {key} = "
                    f"{show(own.get(key))} and {show(theirs.get(key))}."
                )
        if len({self._graph.target, other._graph.target} - {None}) > 1:
            targets = " and ".join(show(fit._graph.target) for fit in (self, other))
            raise HotcolError(f"Only fits on one target can be merged, but these have {targets}.")
        with Team(self._threads() or available_cpus(), self._memory_limit()) as team:
            self.__dict__["_fitted"] = merged(self._graph, other._graph, team)
        return self

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the fit to a file that `hotcol.load` reads."""
        graph = self._graph
        with destination_for(path, overwrite).aside() as staged:
            self._write(staged, graph, self.__dict__["_as_saved"])

    def _write(self, path: Place, graph: Graph, as_fitted: Estimator) -> None:
        if any(type(part) not in Estimator.classes.values() for part in (self, *graph.steps)):
            raise HotcolError("A fitted file holds only hotcol's own classes. Use pickle.")
        output = {"output": self.__dict__.get("_output")}
        fitted_file.write(path, graph, as_fitted.describe_options() | output)

    def describe_options(self) -> dict[str, Any]:
        """The class and its options, as JSON."""
        return {"use": type(self).__name__, **as_json(self.get_params(deep=False))}

    def deciding_options(self) -> dict[str, Any]:
        """The same, without the limits that change no result."""
        return self.describe_options() | {"threads": None, "memory_limit": None}

    @abstractmethod
    def _recipe(self) -> Recipe:
        """Checked copies of the steps, which later changes to this object leave alone."""

    def _defaults(self) -> tuple[str | None, Mapping[str, Any]]:
        """The target when no `y` is given, and the options for CSV files."""
        return None, {}

    def _threads(self) -> int | None:
        if self.threads is not None:
            check_integer(self, "threads", 1, 4096)
        return self.threads

    def _memory_limit(self) -> float | None:
        if self.memory_limit is None:
            return None
        if (n_bytes := size_in_bytes(self.memory_limit) or 0) < LEAST_LIMIT:
            raise refuse(self, "memory_limit", 'at least "64 MB", as such text or in bytes')
        return n_bytes

    def _here(self, call: Call) -> Call:
        """The call with this estimator's limits, where it has none, and its kind of output."""
        threads, limit = call.threads or self._threads(), call.memory_limit or self._memory_limit()
        return call._replace(threads=threads, memory_limit=limit, container=self._container)

    def _adopt(self, graph: Graph) -> None:
        self.__dict__.update(_fitted=graph, _as_saved=self._as_fitted(graph))

    @abstractmethod
    def _as_fitted(self, graph: Graph) -> Any:
        """This estimator with the checked options that the fit used."""

    def _step_options(self) -> list[dict[str, Any]]:
        steps: list[Any] = self._graph.steps
        return [step.deciding_options() for step in steps]

    def _fit(self, X: Any, y: Any, encode: bool, call: Call) -> Any:
        """The fit is staged for `call.save` before any row is encoded."""
        recipe, (target, read) = self._recipe(), self._defaults()
        steps: Any = recipe.steps
        for path in (path for step in steps for path in step.other_files() if call.to is not None):
            refuse_overlap(call.to or "", find_files(path))

        def fitted(graph: Graph) -> None:
            if call.save:
                self._write(call.save.staged, graph, self._as_fitted(graph))

        graph, result = Job(X, self._here(call)).fit(recipe, y, target, read, encode, fitted)
        self._adopt(graph)
        return result

    def _transform(self, X: Any, call: Call) -> Any:
        graph = self._graph
        return Job(X, self._here(call)).transform(graph)

    def _update(self, X: Any, y: Any, call: Call) -> int:
        """Returns the number of rows."""
        self.__dict__["_fitted"], n_rows = Job(X, self._here(call)).update(self._graph, y)
        return n_rows

    def _invert(self, X: Any, to: PathLike | None, overwrite: bool) -> Any:
        return invert(X, self._graph, self._here(Call(to, overwrite)))


def from_options(options: Any, kind: type = Estimator) -> Any:
    """The estimator that `describe_options`, or a [[step]] of a plan file, describes."""
    known = [name for name, cls in Estimator.classes.items() if issubclass(cls, kind)]
    use = options.get("use") if isinstance(options, Mapping) else None
    if not isinstance(use, str):
        raise HotcolError(f'Each step needs use = "..." with one of: {", ".join(known)}.')
    if use not in known:
        raise HotcolError(f"There is no step {show(use)}. {nearest(use, known)}")
    cls = Estimator.classes[use]
    return cls(**cls.checked_names({key: value for key, value in options.items() if key != "use"}))
