"""Fitting: bind the steps to a table's columns, and fill their states in the fewest passes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hotcol_engine.binding import Binder
from hotcol_engine.columns import Column, kind_of, length
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.graph import STATISTICS, Field, Graph, Node, Step, lanes_of
from hotcol_engine.leaks import Fingerprint
from hotcol_engine.rows import BESIDE, Rows, Run
from hotcol_engine.selection import Selector
from hotcol_engine.states.pool import State, States


@dataclass
class Target:
    """The column of the table that is the target, or values that came beside it, or both."""

    name: str | None = None
    values: Column | None = None
    optional: bool = False  # whether the table may lack that column
    others: Sequence[Column] = ()  # the further columns of those values
    names: Sequence[str] = ()  # of all those columns, if they have any
    beside: bool = False  # whether the values are the source's column BESIDE


@dataclass
class Recipe:
    """What to fit. `categorical` lists the numbers that are ids, and is None outside a plan."""

    steps: Sequence[Step]
    categorical: list[str] | None = None
    keep_others: bool = True


def fit(run: Run, recipe: Recipe, target: Target, more_passes: bool) -> Graph:
    """`more_passes` says whether the caller will encode the rows afterwards."""
    inputs, steps = {name: Field(name) for name in run.source.names}, list(recipe.steps)
    graph = Graph(steps, inputs, [], [], target.name, recipe.keep_others, run.source.reading)
    states = survey(run, graph, target)
    selector = Selector(run.source, graph.roles, graph.target, recipe.categorical)
    binder = Binder(graph, selector, states, None if target.optional else target.name)
    waiting = binder.bind()
    fingerprint = Fingerprint(graph)
    while waiting:
        more = more_passes or bool(binder.unbound)
        read = (field.node for node in graph.nodes for field in node.inputs)
        states.encoded = set(graph.nodes if more else read)
        waiting = learn(run, waiting, states, fingerprint, more) + binder.bind()
    graph.fingerprint = fingerprint.of(run.source)
    return graph


def survey(run: Run, graph: Graph, target: Target) -> States:
    """The states of a fit, with those of the target and the other roles filled."""
    states = States(run, _target_field(run, graph, target))
    for name in (name for name in target.names if name in run.source.names):
        raise HotcolError(
            f"X holds the target {show(name)} too. Leave the targets out of X, or name them in "
            "the step's targets= and give no y."
        )
    for number, values in enumerate(target.others, 1):
        states.targets.append(_given(run, f"y{number}", values))
    states.target_names = list(target.names)
    for step in graph.steps:
        if target.name in step.roles and step.gives == STATISTICS:
            raise HotcolError(
                f"The target {show(target.name)} cannot also be the weight, group or time: each "
                "row's encoding would tell its own label."
            )
        step.survey(states)
    _fill(run, states.unfilled(), "Reading the target")
    return states


def learn(
    run: Run, nodes: list[Node], states: States, fingerprint: Fingerprint, more_passes: bool
) -> list[Node]:
    """Fit the nodes that one pass can. Returns the others."""
    needs, waiting = _next_pass(nodes, states)
    filled = states.unfilled()
    run.last_pass = not waiting and not more_passes
    _fill(run, [*filled, *(fingerprint.unfilled() if filled else [])], "Fitting")
    states.release(filled)
    del filled

    def finish(node: Node) -> None:
        node.learned = node.step.learn(node, states, *needs.pop(node))

    run.team.map(finish, list(needs), leaf=False)
    return waiting


def _given(run: Run, name: str, values: Column) -> Field:
    field = Field(name, type=values[0].type, kind=kind_of(values[0].type))
    run.given[field] = values
    return field


def _target_field(run: Run, graph: Graph, target: Target) -> Field | None:
    source = run.source
    if target.name is not None and target.name not in source.names and not target.optional:
        hint = nearest(target.name, source.names)
        raise HotcolError(f"The target {show(target.name)} is not a column{source.where}. {hint}")
    supervised = next((step for step in graph.steps if step.supervised), None)
    if supervised is None:
        return None
    if target.beside:
        return run.role(BESIDE, "target")
    if target.values is not None:
        return _given(run, target.name or "y", target.values)
    if target.name is None:
        raise HotcolError(
            f"{type(supervised).__name__} needs a target: it requires y to be passed, but the "
            "target y is None. Give a column's name or an array (on the command line: --target)."
        )
    return run.role(target.name, "target")


def _next_pass(nodes: list[Node], states: States) -> tuple[dict[Node, tuple[Any, ...]], list[Node]]:
    """The nodes whose inputs can be made now, with their states, and those that must wait."""
    needs: dict[Node, tuple[Any, ...]] = {}
    waiting, unfitted = [], set()
    for node in nodes:
        if any(field.node in unfitted for field in node.inputs):
            waiting.append(node)
            unfitted.add(node)
        elif wanted := node.step.needs(node, states):
            needs[node] = wanted
            unfitted.add(node)
        else:
            node.learned = node.step.learn(node, states)
    return needs, waiting


def _fill(run: Run, states: list[State], label: str) -> None:
    """One pass."""
    if not states:
        return
    run.progress.start(label, run.source.n_rows)
    n_rows = run.cluster.fill(run, lanes_among(states)) if run.cluster else fill_here(run, states)
    run.source.require_unchanged()
    if not n_rows:
        raise HotcolError(f"There are no rows to fit on{run.source.where}.")
    _check_given(run, n_rows, complete=True)
    run.free_indexes()


def _roots(state: State) -> list[Field]:
    return [root for field in state.fields for root in field.roots]


def lanes_among(states: list[State]) -> list[list[State]]:
    """The states of one input column are a lane, which sees the batches in order."""
    return lanes_of(states, _roots)


def fill_here(run: Run, states: list[State]) -> int:
    """On this process's threads. Returns the number of rows."""
    lanes = lanes_among(states)
    fields = [*(root for state in states for root in _roots(state)), *run.roles.values()]
    names = [field.name for field in fields if field not in run.given]
    alone = (state.fields[0] for state in states if len(state.fields) == 1)
    run.source.expect((f.name for f in alone if not f.node and f not in run.given), run.crew)
    n_rows = 0

    def tasks() -> Iterator[tuple[int, tuple[list[State], Rows]]]:
        nonlocal n_rows
        for batch in run.source.batches(names, as_keys=set(names), last=run.last_pass):
            n_rows += batch.n_rows
            _check_given(run, run.source.n_rows or n_rows, complete=run.source.n_rows is not None)
            for number, lane in enumerate(lanes):
                yield number, (lane, Rows(run, batch))

    def read(task: tuple[list[State], Rows]) -> tuple[list[State], Rows]:
        lane, rows = task
        if not run.source.in_memory:
            fields = dict.fromkeys(f for state in lane for f in state.fields if not f.node)
            run.team.map(rows.column, list(fields), leaf=False)
        return task

    def update(task: tuple[list[State], Rows]) -> None:
        lane, rows = task
        for state in lane:
            state.update(rows)
        rows.forget()
        run.progress.advance(rows.n_rows / len(lanes))

    run.team.in_turn(tasks(), read, update)
    return n_rows


def _check_given(run: Run, n_rows: int, complete: bool) -> None:
    for column in run.given.values():
        if length(column) < n_rows or (complete and length(column) > n_rows):
            raise HotcolError(
                f"y has {length(column):,} values, but X has {'' if complete else 'at least '}"
                f"{n_rows:,} rows. They are matched by position."
            )
