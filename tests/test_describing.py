"""What a fit shows of itself: as text, in a notebook and in plots."""

import datetime
import io
import json
from html.parser import HTMLParser

import numpy as np
import pyarrow as pa
import pytest
from matplotlib import pyplot

import hotcol as hc
from hotcol.options import as_json
from tests.layouts import every_extraction, every_step, name_of, shop_plan, shops


@pytest.fixture(autouse=True)
def _closed():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("step", every_step() + every_extraction(), ids=name_of)
def test_every_step_is_described_the_same_after_a_load(tmp_path, step):
    step.fit(shops(200), "label").save(tmp_path / "fit")
    described = step.describe()
    assert name_of(step) in repr(described)
    assert described.outputs == list(step.get_feature_names_out())
    assert repr(hc.load(tmp_path / "fit").describe()) == repr(described)
    assert json.loads(json.dumps(as_json(vars(described))))["steps"][-1]["step"] == name_of(step)


def test_the_facts_are_the_datas():
    table = pa.table({"c": [*"bbaac", None], "y": [1, 1, 0, 0, 1, 0], "n": range(6)})
    steps = [hc.HashEncoder("c", buckets=4, suffix="_h"), hc.TargetEncoder("c", smooth=0)]
    plan = hc.Plan([*steps, hc.Binner("n", bins=2)]).fit(table, "y")
    hashed, means, bins = (own["learned"] for own in plan.describe().steps)
    assert hashed["expected collisions"] == f"{1 - 0.75**3:.2%} of 4 levels share a bucket"
    assert list(means.pop("top values").items()) == [("a", 2), ("b", 2), ("c", 1)]
    assert means == {"levels": 3, "missing": 1, "range": [0, 1], "unseen": 0.5, "smoothing": 0}
    assert bins == {"bins": 2, "edges": [2.5]}
    assert [own["step"] for own in plan.steps_[2].describe().steps] == ["Binner"]


def test_the_size_is_about_the_files(tmp_path):
    plan = shop_plan().fit(shops(100_000).set_column(0, "city", [np.arange(100_000).astype(str)]))
    plan.save(tmp_path / "fit")
    assert plan.describe().bytes == pytest.approx((tmp_path / "fit").stat().st_size, rel=0.15)


def test_edges_of_times_are_times():
    step = hc.Binner(edges=["2024-04-01"]).fit(pa.table({"t": [datetime.date(2024, 1, 1)]}))
    assert "edges: 2024-04-01\n" in repr(step.describe())


def test_users_text_stays_text():
    nasty = "<script>$a^$\x1b[2J"
    step = hc.TargetEncoder().fit(pa.table({nasty: [nasty, "_b"] * 3}), np.arange(6))
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(step._repr_html_())
    assert ("script" in tags, "td" in tags, "\x1b" in repr(step.describe())) == (False, True, False)
    step.plot().savefig(io.BytesIO())
    assert hc.TargetEncoder()._repr_html_() is None


@pytest.mark.parametrize("with_rows", [False, True])
def test_a_plan_draws_each_step_on_what_it_saw(with_rows):
    steps = [
        hc.Imputer("income"),
        hc.Binner("income", bins=4, suffix="_b"),
        hc.TargetEncoder("city"),
    ]
    steps += [hc.PowerTransformer("income"), hc.Spline("income"), hc.PositionalEncoder("brand")]
    plan = hc.Plan(steps).fit(shops(), "label")
    figure = plan.plot(shops() if with_rows else None)
    figure.savefig(io.BytesIO())
    titles = [
        axes.get_title("left").split(":")[0] for axes in figure.axes if axes.get_title("left")
    ]
    assert titles == [type(step).__name__ for step in steps[1:]]
    means, counts = figure.axes[1:3]
    cities = [label.get_text() for label in means.get_yticklabels()]
    new = pa.table({"city": [None if own == "missing" else own for own in cities]})
    expected = hc.TargetEncoder("city").fit(shops(), "label").transform(new)[0]
    np.testing.assert_array_equal(means.lines[0].get_xdata(), expected)
    assert [bar.get_width() for bar in counts.patches] == [
        shops()["city"].to_pylist().count(own) for own in new[0].to_pylist()
    ]
    if with_rows:
        edges = [line[0, 0] for line in figure.axes[0].collections[0].get_segments()]
        assert edges == plan.steps_[1].edges_["income"]
        assert sum(bar.get_height() for bar in figure.axes[4].patches) == 3000


@pytest.mark.parametrize(
    "values", [[1.0] * 3, [None, np.inf, 1.0], [datetime.date(2020, n, 1) for n in (1, 5)]]
)
def test_odd_columns_are_drawn(values):
    step = hc.Binner().fit(table := pa.table({"v": values}))
    for figure in (step.plot(), step.plot(table)):
        figure.savefig(io.BytesIO())
        assert len(figure.axes) == 1


def test_what_cannot_be_drawn_says_so():
    with pytest.raises(hc.HotcolError, match="nothing to plot"):
        hc.HashEncoder().fit(shops()).plot()
    with pytest.raises(hc.HotcolError, match="Did you mean 'income'"):
        shop_plan().fit(shops()).plot(columns="incme")


def test_an_extraction_in_a_plan_plots_rows():
    plan = every_extraction()[0].fit(shops(), "label")
    drawn = plan.steps_[-1].plot(shops()).axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(drawn[:, 0], plan.transform(shops())["pca_0"], rtol=1e-5)


def test_a_plot_reads_csv_as_the_fit_did(tmp_path):
    (tmp_path / "a.csv").write_text("day,n\n25/01/2024,1\n26/03/2024,2\n")
    (tmp_path / "b.csv").write_text("day,n\n01/02/2024,1\n02/03/2024,2\n")
    [axes] = hc.Binner("day").fit(tmp_path / "a.csv").plot(tmp_path / "b.csv").axes
    assert sum(bar.get_height() for bar in axes.patches) == 2
