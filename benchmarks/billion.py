"""A billion rows, from Parquet to Parquet: python -m benchmarks.billion [FOLDER] [ROWS]

Writes five columns of the click log and its label, encodes them, has DuckDB check every output
row, times the reading and writing alone, races the peers on a tenth, and removes it all.
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

import hotcol as hc
from benchmarks.clicklog import ROWS_PER_FILE, write_click_log
from benchmarks.test_job import remove, run, size
from hotcol_engine.hashing import mixed_seed
from hotcol_engine.outputs.sinks import sink_for
from hotcol_engine.sources.parquet import ParquetSource
from hotcol_engine.sources.paths import find_files
from hotcol_engine.team import Team, available_cpus

IDS, COUNTS, SMOOTH = ["c1", "c10", "c4"], ["i1", "i2"], 20
BYTES_PER_ROW = 30  # of the input and the output, with room to spare
PLAN = f"""target = "label"
[[step]]
use = "TargetEncoder"
columns = {IDS}
smooth = {SMOOTH}
[[step]]
use = "Binner"
columns = {COUNTS}
"""


def encode(folder, data, *options):
    (folder / "plan.toml").write_text(PLAN)
    options = "--plan", folder / "plan.toml", "--save", folder / "fit", "--overwrite", *options
    return run("hotcol", "encode", data, folder / "out", *options, output=folder / "out")


def _numbered(folder):
    """SQL for a folder's rows, with each one's number and a sign that the number decides."""
    files, first_rows = sorted(map(str, folder.glob("*.parquet"))), [0]
    for file in files:
        first_rows.append(first_rows[-1] + pq.read_metadata(file).num_rows)
    return f"""(select *, (hash(row) & 1)::int * 2 - 1 as sign from (
        select *, {first_rows}[file_index::int + 1] + file_row_number as row
        from read_parquet({files})))"""


def verify(data, output, fit):
    """DuckDB works out what each row should hold, and sums it under the rows' signs. The output's
    sum is the same only if no row is off by much more than float32's rounding.
    """
    db, seed = duckdb.connect(), int(mixed_seed(0, b"folds"))
    db.execute(f"""set enable_progress_bar = false; set temp_directory = '{output.parent}/spill';
        create macro times(a, b) as (a::ubigint * b::ubigint) & 4294967295;
        create macro spread(a, bits) as xor(a, a >> bits);
        create macro mix3(a) as spread(a, 16);
        create macro mix2(a) as times(spread(a, 13), 3266489909);
        create macro mix1(a) as times(spread(a, 16), 2246822507)""")
    [(key,)] = db.sql(f"select mix3(mix2(mix1({seed >> 32}::ubigint)))").fetchall()
    rows = f"""(select *, ((row % 5)::int + ((mix3(b) >> 8) * 5 >> 24)::int) % 5 as fold from (
        select *, mix2(a) as b from (select *, mix1(state) as a from (
        select *, xor((times(row // 5, 2654435769) + {seed % 2**32}) & 4294967295, {key})::ubigint
            as state
        from {_numbered(data)}))))"""
    expected, edges = {}, hc.load(fit).steps_[1].edges_
    for name in IDS:
        [(expected[name],)] = db.sql(f"""
            with cells as (select {name} as key, fold, count(*) as n, sum(label) as s,
                    sum(sign) as signs from {rows} group by all),
                folds as (select fold, (sum(sum(s)) over () - sum(s))
                    / (sum(sum(n)) over () - sum(n)) as prior from cells group by fold)
            select fsum(signs * mean::float::double) from (select signs,
                (sum(s) over own - s + {SMOOTH} * prior) / (sum(n) over own - n + {SMOOTH}) as mean
                from cells join folds using (fold) window own as (partition by key))""").fetchall()
    for name in COUNTS:
        bins = " + ".join(f"(value >= {edge})::int" for edge in edges[name])
        values = f"select {name} as value, count(*) as n, sum(sign) as signs from {_numbered(data)}"
        found = db.sql(f"""select {bins} as bin, sum(n), sum(signs), max(n)
            from ({values} group by 1) where value is not null group by 1""").fetchall()
        expected[name] = sum(bin_ * signs for bin_, _, signs, _ in found)
        n_values, most_tied = sum(row[1] for row in found), max(row[3] for row in found)
        assert all(row[1] < n_values / 16 * 1.2 + 2 * most_tied for row in found), name
    totals = "count(*), sum(sign * label)"
    [counted] = db.sql(f"select {totals} from {_numbered(data)}").fetchall()
    sums = ", ".join(f"fsum(sign * {name}::double)" for name in expected)
    [found] = db.sql(f"select {totals}, {sums} from {_numbered(output)}").fetchall()
    gaps = [
        abs(own - float(other)) for own, other in zip(found[2:], expected.values(), strict=True)
    ]
    assert (found[:2], max(gaps) < 1e-3) == (counted, True), (found, counted, expected)
    return max(gaps)


def moving_seconds(data, output):
    """Of the job's own reads, and of writing its output again. The output is used up."""
    with Team(available_cpus()) as team:
        source, started = ParquetSource(find_files(data), {}, team), time.perf_counter()
        for names in (["label"], source.names, source.names):
            tasks = ((batch, name) for batch in source.batches(names, IDS) for name in names)
            team.map(lambda task: len(task[0].read(task[1], team)), tasks, leaf=False)
        reading, writing = time.perf_counter() - started, 0
        parts = sorted(output.glob("*.parquet"))
        sink, schema = sink_for(output.with_name("again"), False), pq.read_schema(parts[0])
        with sink.writing(schema, {"label"}, source, team):
            for first in range(0, len(parts), 40):
                own = parts[first : first + 40]
                tables = [(int(path.name.split("-")[1]), pq.read_table(path)) for path in own]
                team.map(Path.unlink, own)
                started = time.perf_counter()
                team.map(lambda task: sink.prepare(*task), tables, leaf=False)
                writing += time.perf_counter() - started
    remove(output.with_name("again"))
    return reading, writing


def main(parent="build", n_rows=10**9):
    Path(parent).mkdir(exist_ok=True)
    if (free := shutil.disk_usage(parent).free) < (
        needed := BYTES_PER_ROW * (n_rows := int(n_rows))
    ):
        sys.exit(f"This needs {needed / 1e9:,.0f} GB in {parent}, which has {free / 1e9:,.0f} GB.")
    with tempfile.TemporaryDirectory(prefix="billion-", dir=parent) as name:
        folder = Path(name).resolve()
        data, tenth, output = folder / "in", folder / "tenth", folder / "out"
        write_click_log(data, n_rows, names=[*IDS, *COUNTS])
        tenth.mkdir()
        for path in sorted(data.iterdir())[: max(n_rows // 10 // ROWS_PER_FILE, 1)]:
            (tenth / path.name).hardlink_to(path)
        n_fewer = sum(pq.read_metadata(path).num_rows for path in tenth.iterdir())
        os.sync() if n_rows > 10**7 else None
        small, small_peak = min(encode(folder, tenth) for _ in range(3 if n_rows > 10**7 else 1))
        print(f"{n_fewer:,} rows: {small:.1f} s, {small_peak / 1e9:.2f} GB at the peak", flush=True)
        env = os.environ | {"HOTCOL_BENCH_COLUMNS": " ".join([*IDS, *COUNTS])}
        for peer in ("polars", "duckdb"):
            theirs = folder / "peer.parquet"
            seconds, peak = run("benchmarks.peer_job", peer, tenth, theirs, output=theirs, env=env)
            print(
                f"  {peer}: {seconds:.1f} s, {peak / 1e9:.2f} GB: {seconds / small:.2f}x (goal 4x)"
            )
            remove(theirs)
        seconds, peak = encode(folder, data)
        print(
            f"{n_rows:,} rows: {seconds:.1f} s, {peak / 1e9:.2f} GB at the peak (goal 2), "
            f"{size(data) / 1e9:.1f} GB in, {size(output) / 1e9:.1f} GB out; "
            f"{seconds / n_rows / (small / n_fewer):.2f} times as long per row (goal 1.15)",
            flush=True,
        )
        print(f"  DuckDB agrees: the sums differ by {verify(data, output, folder / 'fit'):.1e}")
        reading, writing = moving_seconds(data, output)
        print(
            f"  reading {reading:.1f} s and writing {writing:.1f} s: the job takes "
            f"{seconds / (reading + writing):.2f} times those (goal 1.5)"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
