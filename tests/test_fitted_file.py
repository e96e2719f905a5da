import datetime
import json
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hotcol as hc
from tests.layouts import assert_same, every_extraction, every_step, name_of, shop_plan, shops


def reloaded(estimator, tmp_path):
    estimator.save(tmp_path / "fit.hotcol")
    return hc.load(tmp_path / "fit.hotcol")


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (shop_plan(remainder="drop"), None),
        (hc.TargetEncoder("brand", smooth=np.float32(2)), "income"),
        (hc.TargetEncoder("brand", suffix="_p", dtype=np.float64), "city"),
        (hc.Binner("income", edges=np.array([1e4, 1e5]), labels=("a", "b", "c")), None),
        (hc.Plan([hc.Binner("income", strategy="kmeans"), hc.TargetEncoder("income")]), "label"),
        (hc.HashEncoder(algorithm="murmur3", salt="s"), None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_loaded_fit_encodes_the_same(tmp_path, estimator, y):
    loaded, new = reloaded(estimator.fit(shops(), y), tmp_path), shops(500, seed=1)
    assert type(loaded) is type(estimator)
    assert loaded.transform(new).equals(estimator.transform(new))
    loaded.save(tmp_path / "again.hotcol")
    assert (tmp_path / "again.hotcol").read_bytes() == (tmp_path / "fit.hotcol").read_bytes()


def test_every_kind_of_key_is_kept(tmp_path):
    table = pa.table(
        {
            "bytes": [b"", b"\xff" * 8, b"x" * 5000, None],
            "floats": [0.5, 2.0**63, -1.0, None],
            "decimals": [Decimal(10**30), Decimal(1), Decimal("0.5"), None],
            "dates": [datetime.date(year, 1, 1) for year in (1, 1970, 2024, 9999)],
        }
    )
    loaded = reloaded(hc.FrequencyEncoder().fit(table), tmp_path)
    assert loaded.transform(table).to_pydict() == dict.fromkeys(table.column_names, [0.25] * 4)


def test_the_file_is_a_plain_zip_of_json_and_arrow(tmp_path):
    shop_plan().fit(shops()).save(tmp_path / "fit")
    with zipfile.ZipFile(tmp_path / "fit") as archive:
        assert {member.compress_type for member in archive.infolist()} == {zipfile.ZIP_STORED}
        assert json.loads(archive.read("manifest.json"))["version"] == 1
        tables = [archive.read(name) for name in archive.namelist() if name != "manifest.json"]
    assert max(len(pa.ipc.open_file(table).read_all()) for table in tables) < 1000  # no raw rows


def test_options_changed_after_the_fit_are_not_saved(tmp_path):
    step = hc.HashEncoder(buckets=10).fit(shops()).set_params(buckets=99)
    assert reloaded(step, tmp_path).buckets == 10


def test_a_file_is_replaced_only_on_request(tmp_path):
    step = reloaded(hc.HashEncoder().fit(shops()), tmp_path)
    with pytest.raises(FileExistsError):
        step.save(tmp_path / "fit.hotcol")
    step.set_params(seed=1).fit(shops()).save(tmp_path / "fit.hotcol", overwrite=True)
    assert hc.load(tmp_path / "fit.hotcol").seed == 1


def swap_tables(manifest):
    first, _, second = (node["learned"] for node in manifest["nodes"][:3])
    first["vocabulary"] = second["vocabulary"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(version=99), "Upgrade hotcol"),
        (lambda manifest: manifest["estimator"].update(use="os.system"), "no step 'os.system'"),
        (lambda manifest: manifest.pop("nodes"), "damaged"),
        (lambda manifest: manifest["nodes"][3]["learned"]["edges"].pop(), "it was edited"),
        (swap_tables, "does not match its vocabulary"),
    ],
)
def test_a_changed_manifest_is_refused(tmp_path, change, message):
    shop_plan().fit(shops()).save(tmp_path / "fit")
    rewrite(tmp_path / "fit", change)
    with pytest.raises(hc.HotcolError, match=message):
        hc.load(tmp_path / "fit")


def test_a_damaged_file_is_refused(tmp_path):
    shop_plan().fit(shops()).save(path := tmp_path / "fit")
    whole = path.read_bytes()
    for damaged in (b"", whole[:-100], whole[:5000] + b"!" + whole[5001:]):
        path.write_bytes(damaged)
        with pytest.raises(hc.HotcolError, match="is damaged"):
            hc.load(path)


def test_nothing_is_saved_that_would_not_load(tmp_path):
    class Mine(hc.HashEncoder):
        pass

    with pytest.raises(hc.HotcolError, match="pickle"):
        Mine().fit(shops()).save(tmp_path / "mine")
    step = hc.Binner("income", edges=map(float, ["1", "2"])).fit(shops())
    assert reloaded(step, tmp_path).edges == [1, 2]


FIXTURES = sorted(Path(__file__).with_name("fitted").glob("*.hotcol"))


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_files_of_earlier_releases_open_whole(path):
    plan = hc.load(path)
    if path.stem.endswith("text"):  # whose model is not here
        assert list(plan.get_feature_names_out()) == ["city_0", "city_1"]
        return
    expected = pq.read_table(path.with_suffix(".parquet"))
    given = pq.read_table(path.with_name("input.parquet"))
    assert_same(plan.transform(given), expected)


def test_the_fixtures_hold_every_step():
    held = {type(step) for path in FIXTURES for step in hc.load(path).steps}
    assert held == set(hc.Plan.classes.values()) - {hc.Plan}


def _edits(part):
    """Change each whole number, list and table in turn, and put it back."""
    for key, value in list(part.items() if isinstance(part, dict) else enumerate(part[:3])):
        others = []
        if type(value) is int:
            others = [value + 1, value - 1, value * 40, -5]
        elif isinstance(value, list):
            others = [value[1:], value * 2, value[::-1]]
        elif isinstance(value, str) and value.startswith("tables/"):
            others = [f"tables/{number}.arrow" for number in range(4)]
        for part[key] in others:
            yield
        part[key] = value
        if isinstance(value, dict | list):
            yield from _edits(value)


@pytest.mark.parametrize("step", every_step() + every_extraction(), ids=name_of)
def test_no_edit_leads_a_kernel_out_of_bounds(tmp_path, step):
    """Without the checksum, as in the first release's files. `make kernels` watches the bounds."""
    step.fit(table := shops(60), "label").save(path := tmp_path / "fit")
    manifest, n_refused = json.loads(zipfile.ZipFile(path).read("manifest.json")), 0
    del manifest["checksum"]
    for _ in _edits({key: manifest[key] for key in ("nodes", "estimator")}):
        rewrite(path, lambda own: own.clear() or own.update(manifest))
        try:
            loaded = hc.load(path)
        except hc.HotcolError:
            n_refused += 1
            continue
        try:
            loaded.transform(table[1:])
        except Exception as error:
            assert str(error) != "index is out of bounds"  # noqa: PT017 (Numba's words)
    assert n_refused
