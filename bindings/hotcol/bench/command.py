"""`hotcol bench`: the main steps on a user's table or a generated one, beside the peers."""

import gc
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hotcol.bench import categories, data, numbers
from hotcol.bench.cases import Case, Work
from hotcol.bench.race import Race, as_line, machine, peak_bytes
from hotcol.bench.report import HEADER, bars_of, lines_of
from hotcol.job import Call
from hotcol.peeking import peek
from hotcol.plan_file import noted
from hotcol.text import printable
from hotcol_engine.columns import NUMBERS, is_string
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.numbers import as_floats
from hotcol_engine.selection import names_meant

IDS, FEW, AMOUNTS = "categories", "categories of few levels", "numbers"
CASES: dict[str, tuple[str, Callable[[Work], Case]]] = {
    "hash": (IDS, categories.hashes),
    "frequency": (IDS, categories.frequencies),
    "target": (IDS, categories.target_means),
    "label": (IDS, categories.labels),
    "one-hot": (FEW, categories.one_hot),
    "bins": (AMOUNTS, numbers.bins),
    "impute": (AMOUNTS, numbers.imputed),
    "scale": (AMOUNTS, numbers.scaled),
    "quantile": (AMOUNTS, numbers.quantiles),
    "power": (AMOUNTS, numbers.powers),
}
USUAL = list(CASES)  # the others run only if they are named
CASES |= {
    "evidence": (IDS, categories.evidence),
    "ordinal": (IDS, categories.ordinals),
    "binary": (IDS, categories.binary),
    "feature-hash": (IDS, categories.hashed_features),
    "cross": (IDS, categories.hashed_cross),
    "lookup": (IDS, categories.lookups),
    "minhash": (IDS, categories.min_hashes),
    "categorical": (IDS, categories.categoricals),
    "clip": (AMOUNTS, numbers.winsorized),
    "log": (AMOUNTS, numbers.logs),
    "polynomial": (AMOUNTS, numbers.products),
    "cyclic": (AMOUNTS, numbers.cycles),
    "positions": (AMOUNTS, numbers.positions),
}
MOST_COLUMNS, _FEW_LEVELS = 8, 30
_LONG = 20  # seconds: well past the import that a first call includes


def generated(n_rows: int) -> dict[str, Work]:
    return {
        IDS: Work(data.words(n_rows, 2, max(n_rows // 100, 2))),
        FEW: Work(data.words(n_rows, 2, 8)),
        AMOUNTS: Work(data.amounts(n_rows, 2, missing=0.05)),
    }


def sampled(
    X: Any, n_rows: int, target: str | None, columns: list[str], categorical: list[str], call: Call
) -> tuple[dict[str, Work], dict[str, list[str]]]:
    """The work of each kind, and its columns. A target counts as above its median, or as its
    commonest class; without one, labels are random.
    """
    seen = peek(X, columns, n_rows, target, call=call, most_cells=2**27)
    declared = names_meant(categorical, [field.name for field in seen.fields], "categorical")
    chosen: dict[str, dict[str, Any]] = {IDS: {}, FEW: {}, AMOUNTS: {}}
    for field in (field for field in seen.fields if field in seen.sample):
        column, n_levels = seen.sample[field], seen.n_levels[field]
        is_id = field.name in declared or pa.types.is_dictionary(field.type)
        if n_levels > 1 and (
            is_string(column.type) or (is_id and pa.types.is_integer(column.type))
        ):
            column = column.cast(pa.string()) if is_string(column.type) else column
            chosen[IDS][field.name] = column
            chosen[FEW] |= {field.name: column} if n_levels <= _FEW_LEVELS else {}
        elif n_levels > 1 and field.kind == NUMBERS:
            chosen[AMOUNTS][field.name] = as_floats(column.chunks)
    if not any(chosen.values()):
        raise HotcolError("There is no column of text or numbers that varies, to compare on.")
    labels = (
        _labels(seen.sample[seen.target]) if seen.target in seen.sample and seen.target else None
    )
    names = {kind: list(own)[:MOST_COLUMNS] for kind, own in chosen.items() if own}
    return {kind: Work(map(chosen[kind].get, own), labels) for kind, own in names.items()}, names


def _labels(target: pa.ChunkedArray) -> Any:
    if is_string(target.type):
        counts = pc.value_counts(target.drop_null())
        top = counts.field(0)[int(np.argmax(counts.field(1)))] if len(counts) else ""
        return np.asarray(pc.equal(target, top).fill_null(False))
    values = as_floats(target.chunks)
    above = values > np.nanmedian(values)
    return above if above.any() else values == np.nanmedian(values)


def checked_names(only: list[str] | None) -> list[str]:
    for name in (name for name in only or [] if name not in CASES):
        raise HotcolError(f"There is no comparison {show(name)}. {nearest(name, CASES)}")
    return only or USUAL


def run(
    works: dict[str, Work], used: dict[str, list[str]], names: list[str], say: Callable[[str], None]
) -> dict[str, Any]:
    """Says each line of the table as soon as it is known. `used` names the user's columns."""
    if not (names := [name for name in names if CASES[name][0] in works]):
        raise HotcolError(f"Those steps need other columns. There are only {' and '.join(works)}.")
    for kind in dict.fromkeys(CASES[name][0] for name in names):
        size = f"{works[kind].n_rows:,} rows of {kind}"
        say(
            noted(size, used[kind])
            if used
            else f"{size}: {len(works[kind].names)} generated columns"
        )
    say(f"\n{HEADER}")
    results = []
    for name in names:
        work = works[CASES[name][0]]
        with warnings.catch_warnings(action="ignore"):
            timings = _timings(CASES[name][1], work)
        results.append({"case": name, "rows": work.n_rows, "columns": len(work.names), **timings})
        say("\n".join(lines_of(results[-1])))
    say(f"\nA ratio is that library's time over hotcol's.\n{as_line(machine())}")
    return {"machine": machine(), "results": results}


def chart(found: dict[str, Any]) -> Any:
    from hotcol.plots.ratios import plot_ratios

    results = found["results"]
    title = f"fit_transform of {results[0]['rows']:,} rows, on {found['machine']['cpus']} CPUs"
    return plot_ratios(bars_of(results), title)


def _timings(make: Callable[[Work], Case], work: Work) -> dict[str, Any]:
    def ours() -> Any:
        return case.step.fit_transform(work.table, case.y)

    try:
        check = (case := make(work)).check(work)
    except (HotcolError, pa.ArrowException) as error:
        return {"left out": {"hotcol": str(error)}, "peers": {}}
    race, calls, left_out = Race(ours, _LONG), case.calls(work), dict[str, str]()
    if not calls:
        left_out = dict.fromkeys((peer.name for peer in case.peers), "it is not installed")
    for peer, call in calls.items():
        try:
            if not race.enter(peer, call, check):
                left_out[peer] = "its answer differs"
        except Exception as error:  # each library has its own
            left_out[peer] = f"it fails: {printable(error, 100)}"
        gc.freeze()  # its modules, which each collection would walk
    seconds = race.run()
    peers = {
        peer: {"seconds": own, "ratio": own / seconds, "peak bytes": peak_bytes(calls[peer])}
        for peer, own in sorted(race.seconds.items(), key=lambda pair: pair[1])
    }
    return {
        "seconds": seconds,
        "peak bytes": peak_bytes(ours),
        "peers": peers,
        "left out": left_out,
    }
