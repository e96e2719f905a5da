"""Fitting: bind the steps to a table's columns, and fill their states in the fewest passes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from hotcol_engine.columns import Column, kind_of, length
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.graph import Field, Graph, Node, Step
from hotcol_engine.leaks import Fingerprint
from hotcol_engine.rows import Rows, Run
from hotcol_engine.selection import Selector
from hotcol_engine.states.pool import State, States


@dataclass
class Target:
    """The column of the table that is the target, or values that came beside it, or both."""

    name: str | None = None
    values: Column | None = None
    optional: bool = False  # whether the table may lack that column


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
    states = States(_target_field(run, graph, target), run.team)
    for step in steps:
        step.survey(states)
    _fill(run, states.unfilled(), "Reading the target")
    _bind(graph, Selector(run.source, target.name, recipe.categorical), states)
    states.encoded = set(graph.nodes if more_passes else (node.input.node for node in graph.nodes))

    waiting = list(graph.nodes)
    fingerprint = Fingerprint(graph) if any(step.supervised for step in steps) else None
    extra: list[State] = [*fingerprint.states] if fingerprint else []
    while waiting:
        needs, waiting = _next_pass(waiting, states)
        filled = states.unfilled()
        run.last_pass = not waiting and not more_passes
        target_fields = [states.target] if states.target else []
        _fill(run, [*filled, *extra], "Fitting", target_fields)
        states.release(filled)
        del filled
        extra = []

        def learn(node: Node, needs: dict[Node, tuple[Any, ...]] = needs) -> None:
            node.learned = node.step.learn(node, states, *needs.pop(node))

        run.team.map(learn, list(needs), leaf=False)
    if fingerprint:
        graph.fingerprint = fingerprint.of(run.source)
    return graph


def _target_field(run: Run, graph: Graph, target: Target) -> Field | None:
    source = run.source
    if target.name is not None and target.name not in graph.inputs and not target.optional:
        hint = nearest(target.name, source.names)
        raise HotcolError(f"The target {show(target.name)} is not a column{source.where}. {hint}")
    supervised = next((step for step in graph.steps if step.supervised), None)
    if supervised is None:
        return None
    if target.values is not None:
        type_ = target.values[0].type
        field = Field(target.name or "y", type=type_, kind=kind_of(type_))
        run.given[field] = target.values
        return field
    if target.name is None:
        raise HotcolError(
            f"{type(supervised).__name__} needs a target. Pass y, as a column's name or an array "
            "(on the command line: --target)."
        )
    type_ = source.type(target.name)
    return Field(target.name, type=type_, kind=kind_of(type_))


def _bind(graph: Graph, selector: Selector, states: States) -> None:
    """Make a node for each step and column, and the output's layout."""
    table = dict(graph.inputs)
    for step in graph.steps:
        outputs, taken = step.outputs(states), set(table)
        replaced: dict[Field, list[Field]] = {}
        for field in selector.select(step, table):
            node = Node(step, field)
            for tail, type_ in outputs.items():
                name = _output_name(field.name, step.suffix, tail, taken)
                node.outputs.append(Field(name, node, type_, kind_of(type_)))
            graph.nodes.append(node)
            replaced[field] = [field, *node.outputs] if step.suffix else node.outputs
        table = {new.name: new for old in table.values() for new in replaced.get(old, [old])}
    graph.layout = [
        field
        for field in table.values()
        if graph.keep_others or field.node or field.name == graph.target
    ]


def _output_name(column: str, suffix: str | None, tail: str, taken: set[str]) -> str:
    """A name that comes from the data gives way to others. One that the user chose may not."""
    name = stem = f"{column}{suffix or ''}{tail}"
    if suffix and not tail and name in taken:
        raise HotcolError(f"The output {show(name)} would replace a column. Choose another suffix.")
    numbers = count(2)
    while tail and name in taken:
        name = f"{stem}_{next(numbers)}"
    taken.add(name)
    return name


def _next_pass(nodes: list[Node], states: States) -> tuple[dict[Node, tuple[Any, ...]], list[Node]]:
    """The nodes whose inputs can be made now, with their states, and those that must wait."""
    needs: dict[Node, tuple[Any, ...]] = {}
    waiting, unfitted = [], set()
    for node in nodes:
        if node.input.node in unfitted:
            waiting.append(node)
            unfitted.add(node)
        elif wanted := node.step.needs(node.input, states):
            needs[node] = wanted
            unfitted.add(node)
        else:
            node.learned = node.step.learn(node, states)
    return needs, waiting


def _fill(run: Run, states: list[State], label: str, beside: Sequence[Field] = ()) -> None:
    """One pass. The states of one input column are a lane, which sees the batches in order."""
    if not states:
        return
    lanes: dict[Field, list[State]] = defaultdict(list)
    for state in states:
        lanes[state.field.root].append(state)
    names = [field.name for field in [*lanes, *beside] if field not in run.given]
    n_rows = 0

    def tasks() -> Iterator[tuple[Field, tuple[Field, Rows]]]:
        nonlocal n_rows
        for batch in run.source.batches(names, as_keys=names, last=run.last_pass):
            n_rows += batch.n_rows
            _check_given(run, run.source.n_rows or n_rows, complete=run.source.n_rows is not None)
            for root in lanes:
                yield root, (root, Rows(run, batch))

    def read(task: tuple[Field, Rows]) -> tuple[Field, Rows]:
        root, rows = task
        if any(state.field is root for state in lanes[root]):
            rows.column(root)
        return task

    def update(task: tuple[Field, Rows]) -> None:
        root, rows = task
        for state in lanes[root]:
            state.update(rows)
        rows.forget()
        run.progress.advance(rows.n_rows / len(lanes))

    run.progress.start(label, run.source.n_rows)
    run.team.in_turn(tasks(), read, update)
    if not n_rows:
        raise HotcolError(f"There are no rows to fit on{run.source.where}.")
    _check_given(run, n_rows, complete=True)
    run.free_indexes()


def _check_given(run: Run, n_rows: int, complete: bool) -> None:
    for column in run.given.values():
        if length(column) < n_rows or (complete and length(column) > n_rows):
            raise HotcolError(
                f"y has {length(column):,} values, but X has {'' if complete else 'at least '}"
                f"{n_rows:,} rows. They are matched by position."
            )
