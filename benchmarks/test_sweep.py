"""Every step through every interface

`fit_transform`, as a ratio to the fastest of NumPy, pyarrow, Polars, DuckDB, scikit-learn,
category_encoders and skrub. Every side starts from that interface and ends in it: files end in one
Parquet file, and the command line races a script in a process of its own. Keys are words of 3 to 18
letters, 5% missing, with a level for each 200 rows (one-hot: 6). Steps that combine columns get two
where the others get one. Ten million rows of 1,000 columns would not fit, so the long wide table
has as many cells as the tall one. Each side has at least two runs, and a peer that takes over 1.5 s
has one.

For their peers' sake, MinHash has a twentieth of the rows or of the columns. LLE, t-SNE, the
autoencoder and sentence vectors spend their time in a model, so past the smallest table they run
through pyarrow alone, on a five-thousandth of the tall table or a fiftieth of the columns. The
autoencoder's peer keeps scikit-learn's batch size, which on few rows makes fewer updates.

Profiles, on two Zen 5 cores, put the losses down to these costs:

| Where | Cost |
|---|---|
| small tables | Python's 0.1 to 0.5 ms a call, where a bare NumPy expression takes microseconds |
| wide tables | 30 to 85 microseconds a column, spread over many small calls that hold the GIL |
| Parquet | pyarrow reads strings at 22 ns a row, and Polars 2.6 times as fast |
| CSV | pyarrow splits a megabyte in 2.5 ms; a number takes 10 ns to check and 20 ns to convert |
| the command line | 0.45 s to start, mostly imports, against 0.15 s for a script on Polars |
| NMF | up to 500 iterations, against scikit-learn's default of 200 |
"""

import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path

import cloudpickle
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hotcol as hc
from benchmarks import other_cases
from benchmarks.data import N_ROWS
from hotcol.bench import cases, categories, data, formats, numbers
from hotcol.bench.cases import QUERY, Work
from hotcol.bench.formats import ARROW, NUMPY, PANDAS, POLARS, convert
from hotcol.bench.race import timed
from hotcol_engine.team import available_cpus

SHAPES = {
    "small": (1000, 1),
    "tall": (N_ROWS, 1),
    "small-wide": (1000, 1000),
    "wide": (N_ROWS // 1000, 1000),
}
INTERFACES = [ARROW, POLARS, PANDAS, NUMPY, "Parquet", "CSV", "CLI"]
COLUMNS = {
    "keys": lambda n, k: data.words(n, k, max(n // 200, 30)),
    "few": lambda n, k: data.words(n, k, 6),
    "amounts": data.amounts,
    "gaps": partial(data.amounts, missing=0.05),
    "ids": lambda n, k: np.random.default_rng(0).integers(0, 500, (k, n)),
    "zips": other_cases.zips,
    "arc": other_cases.arc,
}
STEPS = {
    "HashEncoder": ("keys", categories.hashes),
    "FrequencyEncoder": ("keys", categories.frequencies),
    "TargetEncoder": ("keys", categories.target_means),
    "WoEEncoder": ("keys", categories.evidence),
    "LabelEncoder": ("keys", categories.labels),
    "OrdinalEncoder": ("keys", categories.ordinals),
    "OneHotEncoder": ("few", categories.one_hot),
    "BinaryEncoder": ("keys", categories.binary),
    "FeatureHasher": ("keys", categories.hashed_features),
    "Cross": ("keys", categories.hashed_cross),
    "Lookup": ("keys", categories.lookups),
    "MinHashEncoder": ("keys", categories.min_hashes),
    "AsCategorical": ("keys", categories.categoricals),
    "Embedding": ("ids", numbers.embedded),
    "Binner": ("gaps", numbers.bins),
    "Imputer": ("gaps", numbers.imputed),
    "Clipper": ("gaps", numbers.winsorized),
    "Scaler": ("gaps", numbers.scaled),
    "LogTransformer": ("gaps", numbers.logs),
    "PowerTransformer": ("amounts", numbers.powers),
    "QuantileTransformer": ("gaps", numbers.quantiles),
    "Spline": ("amounts", numbers.splines),
    "Polynomial": ("amounts", numbers.products),
    "Interaction": ("amounts", numbers.ratios),
    "CyclicEncoder": ("amounts", numbers.cycles),
    "PositionalEncoder": ("amounts", numbers.positions),
    "SimHashEncoder": ("amounts", numbers.sim_hashes),
    "PCA": ("amounts", numbers.components),
    "LDA": ("amounts", partial(numbers.components, kind="LDA")),
    "PLS": ("amounts", partial(numbers.components, kind="PLS")),
    "CCA": ("amounts", partial(numbers.components, kind="CCA")),
    "ICA": ("arc", other_cases.independent),
    "NMF": ("arc", other_cases.parts),
    "Autoencoder": ("arc", other_cases.narrowed),
    "LLE": ("arc", other_cases.unrolled),
    "TSNE": ("arc", other_cases.neighbours),
    "TextEmbedding": ("keys", other_cases.sentences),
    "ZipEncoder": ("zips", other_cases.places),
    "SelectColumns": ("amounts", other_cases.selected),
    "DropColumns": ("amounts", other_cases.dropped),
    "DropCorrelated": ("amounts", other_cases.uncorrelated),
}
COMBINING = ("Cross", "Polynomial", "Interaction", "SimHashEncoder", "PCA", "LDA", "PLS", "CCA")
COMBINING += ("ICA", "NMF", "Autoencoder", "LLE", "TSNE")
COMBINING += ("SelectColumns", "DropColumns", "DropCorrelated")
MODELS = ("Autoencoder", "LLE", "TSNE", "TextEmbedding")
_far_behind = defaultdict(set)  # peers that took ten times the fastest through another interface
for module in (cases, categories, numbers, formats, other_cases, sys.modules[__name__]):
    cloudpickle.register_pickle_by_value(module)  # so that a peer's script imports no hotcol


@lru_cache(2)
def work_for(kind, n_rows, n_columns):
    work = Work(COLUMNS[kind](n_rows, n_columns))
    if kind == "amounts":  # which a supervised extraction can then find
        total = sum(column.to_numpy() for column in work.table.columns)
        work.labels = (total > np.median(total)).astype("i1")
    return work


@lru_cache(2)
def prepared(step, n_rows, n_columns):
    kind, make = STEPS[step]
    case = make(work := work_for(kind, n_rows, max(n_columns, 2 if step in COMBINING else 1)))
    return work, case, case.check(work)


def from_file(peer, source, output):
    """Polars writes, and reads all but Parquet for pyarrow."""
    as_text = {"infer_schema": False} if source.stem == "text" else {}
    scan = (
        partial(pl.scan_csv, null_values="", **as_text)
        if source.suffix == ".csv"
        else pl.scan_parquet
    )
    if peer.takes == QUERY:
        given = scan(source)
    elif peer.takes == ARROW and scan is pl.scan_parquet:
        given = pq.read_table(source)
    else:
        given = peer.taken(scan(source).collect())
    if isinstance(made := peer.run(given), pl.LazyFrame):
        made.sink_parquet(output, compression="snappy", engine=peer.engine)
    elif hasattr(made, "tocsr"):
        lists = [pa.ListArray.from_arrays(made.indptr, own) for own in (made.indices, made.data)]
        convert(lists, POLARS).write_parquet(output, compression="snappy")
    else:
        convert(made, POLARS).write_parquet(output, compression="snappy")
    return made if hasattr(made, "tocsr") else output


class ScriptPickler(cloudpickle.Pickler):
    """Leaves no name in a peer's script that would import hotcol."""

    def reducer_override(self, thing):
        if thing is available_cpus:
            return partial, (int, thing())
        if any(thing is own for own in (cases._pool, cases._database, other_cases.sentence_model)):
            return cache, (thing.__wrapped__,)
        return super().reducer_override(thing)


def as_script(call, path):
    """A query that needs no look at its rows imports only Polars."""
    (peer, source, output), later = call.args, path.with_name("later.parquet")
    later.unlink(missing_ok=True)
    query = None
    with suppress(FileNotFoundError):
        query = peer.takes == QUERY and peer.run(pl.scan_parquet(later))
    if isinstance(query, pl.LazyFrame):
        later.hardlink_to(source)
        query.serialize(path)
        script = "import polars; polars.LazyFrame.deserialize(sys.argv[1])"
        script += f".sink_parquet(sys.argv[2], compression='snappy', engine='{peer.engine}')"
    else:
        with path.open("wb") as file:
            ScriptPickler(file).dump(call)
        script = "import pickle; pickle.load(open(sys.argv[1], 'rb'))()"
    script = f"import sys; {script}; assert 'numba' not in sys.modules"
    return lambda: subprocess.run([sys.executable, "-c", script, path, output], check=True)


def command_for(case, work, folder):
    plan = case.step if isinstance(case.step, hc.Plan) else hc.Plan([case.step])
    step = type(plan.steps[0])(**plan.steps[0].get_params())
    if isinstance(step, hc.Lookup | hc.ZipEncoder):
        pq.write_table(step.table, folder / "table.parquet")
        step.table = folder / "table.parquet"
    elif isinstance(step, hc.Embedding):
        np.save(folder / "table.npy", step.table)
        step.table = folder / "table.npy"
    plan = hc.Plan([step], remainder=plan.remainder, target=None if case.y is None else "y")
    (folder / "plan.toml").write_text(plan.to_toml())
    table = work.table if case.y is None else work.table.append_column("y", [case.y])
    pl.DataFrame(table).write_parquet(folder / "own.parquet", compression="snappy")
    paths = [folder / name for name in ("own.parquet", "ours.parquet", "plan.toml")]
    command = [
        sys.executable,
        "-m",
        "hotcol",
        "encode",
        *paths[:2],
        "--plan",
        paths[2],
        "--overwrite",
    ]
    return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def contenders(interface, work, case, folder):
    """hotcol's call, and each peer's."""
    if interface in (ARROW, POLARS, PANDAS, NUMPY):
        given = convert(work.table, interface)
        if interface == POLARS:
            given = given.rechunk()

        def through(peer):
            return lambda: convert(peer.answer(peer.taken(given)), interface)

        return lambda: case.step.fit_transform(given, case.y), {
            p.name: through(p) for p in case.peers
        }
    stem, frame = "text" if isinstance(case.step, hc.ZipEncoder) else "in", pl.DataFrame(work.table)
    source = folder / f"{stem}.{'csv' if interface == 'CSV' else 'parquet'}"
    if interface == "CSV":
        frame.write_csv(source, null_value='""' if work.table.num_columns == 1 else "")
    else:
        frame.write_parquet(source, compression="snappy")
    peers = {p.name: partial(from_file, p, source, folder / "theirs.parquet") for p in case.peers}
    return partial(
        case.step.fit_transform, source, case.y, to=folder / "ours.parquet", overwrite=True
    ), peers


def best_of_two(call):
    seconds = timed(call)[0]
    return seconds if seconds > 1.5 else min(seconds, timed(call)[0])


def likely(interface, step, n_rows, n_columns, folder):
    """The peers that are within twice the fastest on a smaller table."""
    smaller = (n_rows, 20) if n_columns > 1 else (max(n_rows // 40, 1000), 1)
    work, case, _ = prepared(step, *smaller)
    calls = contenders(interface, work, case, folder)[1]
    far = _far_behind[step, n_rows, n_columns]
    seconds = {name: best_of_two(call) for name, call in calls.items() if name not in far}
    far.update(name for name in seconds if seconds[name] > 10 * min(seconds.values()))
    ranked = sorted(seconds, key=seconds.get)
    return [name for name in ranked if seconds[name] <= 2 * seconds[ranked[0]]]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("shape", SHAPES)
def test_sweep(request, race, record, tmp_path, shape, step, interface):
    (n_rows, n_columns), untimed = SHAPES[shape], request.config.option.untimed
    if untimed and (shape != "small" or (interface == "CLI" and step not in ("Lookup", "Scaler"))):
        pytest.skip("One shape shows that the answers agree.")
    if step in ("LDA", "CCA") and n_rows <= n_columns:
        pytest.skip("scikit-learn's solver needs more rows than columns.")
    if step == "TextEmbedding" and not Path(other_cases.MODEL).is_dir():
        pytest.skip("`make model` has not run.")
    if step in MODELS and (untimed or shape != "small") and interface != ARROW:
        pytest.skip("The model takes all the time.")
    if step in MODELS and shape != "small":
        n_rows, n_columns = (n_rows // 5000, 1) if n_columns == 1 else (n_rows, n_columns // 50)
    if step == "MinHashEncoder" and shape != "small":
        n_rows, n_columns = (n_rows // 20, 1) if n_columns == 1 else (n_rows, n_columns // 20)
    work, case, agrees = prepared(step, n_rows, n_columns)
    few = shape == "small" or len(case.peers) == 1
    names = None if few else likely(interface, step, n_rows, n_columns, tmp_path)
    ours, peers = contenders(interface, work, case, tmp_path)
    queries = [peer.name for peer in case.peers if peer.takes == QUERY and interface == "CLI"]
    peers = {name: peers[name] for name in [*(names or peers), *queries[:1]] if name in peers}

    def check(peer, answer):
        return agrees(peer, pq.read_table(answer) if hasattr(answer, "suffix") else answer)

    if interface != "CLI":
        return race(ours, peers, 2, check, quick=True)
    # A script starts in a tenth of a second with Polars alone, and in a second with scikit-learn.
    first = min(peers, key=lambda name: name.startswith(("scikit", "category", "skrub")))
    seconds = {}
    for name in dict.fromkeys([first, *queries[:1]]):
        seconds[name] = best_of_two(as_script(peers[name], tmp_path / "script"))
        assert step == "FeatureHasher" or check(name, tmp_path / "theirs.parquet")
    best = min(seconds, key=seconds.get)
    record(best_of_two(command_for(case, work, tmp_path)), best, seconds[best], 2)
