"""docs/benchmarks.md and its chart, from results.json: python -m benchmarks.publish

A run with --publish replaces the results of the tests that it ran. Each module's docstring has the
heading and the method of its section.
"""

import ast
import datetime
import json
import re
from pathlib import Path
from typing import NamedTuple

from hotcol.bench.race import as_line, machine
from hotcol.text import milliseconds, ratio_text

HERE = Path(__file__).parent
RESULTS, DOCS = HERE / "results.json", HERE.parent / "docs"
MODULES = ["job", "hashing", "frequency", "target", "binning", "threads", "serving"]
MODULES += ["categories", "libraries", "numeric", "sweep"]
CHARTED = {
    "Parquet to Parquet, 39 columns": ("job", "job[polars]"),
    "the same, against a tuned script": ("job", "job[tuned-hybrid]"),
    "hashes": ("hashing", "hash[1-to-60-byte-1]"),
    "frequencies, 1,000 levels": ("frequency", "frequency[8-byte-1e3-1]"),
    "frequencies, a million levels": ("frequency", "frequency[8-byte-1e6-1]"),
    "target means, 1,000 levels": ("target", "target[8-byte-1e3-1]"),
    "target means, a million levels": ("target", "target[8-byte-1e6-1]"),
    "label codes, a million levels": ("categories", "step[labels-1e6]"),
    "16 quantile bins": ("binning", "bins[16-1]"),
    "Yeo-Johnson": ("numeric", "fitted[yeo-johnson]"),
    "serving one row": ("serving", "serve[one row]"),
    "target means, 10,000 x 1,000": ("sweep", "sweep[wide-TargetEncoder-pyarrow]"),
    "target means, only 1,000 rows": ("sweep", "sweep[small-TargetEncoder-pyarrow]"),
}


class Result(NamedTuple):
    seconds: float
    peer: str
    peer_seconds: float
    goal: float | None
    peak: int | None
    note: str

    @property
    def ratio(self):
        return self.peer_seconds / self.seconds

    def shown(self, least):
        text = ratio_text(self.ratio)
        return f"**{text}**" if self.ratio < least else text


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def listing(results):
    def row(name, own):
        work = re.sub(r"^step |_", " ", name.replace("[", " ").rstrip("]")).strip()
        peak = f"{own.peak / 1e6:,.0f} MB" if own.peak else ""
        goal = f"{own.goal:g}x" if own.goal else ""
        ratio = (
            own.shown(own.goal or 1) if own.goal or "reading" not in name else ratio_text(own.ratio)
        )
        return [
            work,
            milliseconds(own.seconds),
            peak,
            own.peer,
            milliseconds(own.peer_seconds),
            ratio,
            goal,
            own.note,
        ]

    header = ["Work", "hotcol", "Peak", "Fastest peer", "Its time", "Ratio", "Goal", "Note"]
    rows = [row(*pair) for pair in results.items()]
    used = [n for n in range(len(header)) if any(cells[n] for cells in rows)]
    return table([header[n] for n in used], [[cells[n] for n in used] for cells in rows])


def grids(results):
    """The sweep's: a table for each shape."""
    cells = {}
    for name, own in results.items():
        shape, step, interface = name.removeprefix("sweep[").rstrip("]").rsplit("-", 2)
        cells.setdefault(shape, {}).setdefault(step, {})[interface] = own
    titles = {
        "tall": "10 million rows, one column",
        "wide": "10,000 rows, 1,000 columns",
        "small": "1,000 rows, one column",
        "small-wide": "1,000 rows, 1,000 columns",
    }
    parts = ["**Bold** is a loss, and *italic* is under 2x."]
    for shape in (shape for shape in titles if shape in cells):
        interfaces = list(dict.fromkeys(name for own in cells[shape].values() for name in own))
        ratios = [own.ratio for step in cells[shape].values() for own in step.values()]
        n_lost, n_short = (sum(ratio < least for ratio in ratios) for least in (1, 2))

        def cell(own):
            return f"*{own.shown(1)}*" if 1 <= own.ratio < 2 else own.shown(1)

        rows = [
            [
                step,
                *(cell(own[name]) if name in own else "" for name in interfaces),
                milliseconds(first.seconds),
                first.peer,
            ]
            for step, own in cells[shape].items()
            for first in list(own.values())[:1]
        ]
        parts += [
            f"### {titles[shape]}",
            f"Of {len(ratios)} cases, {n_lost} lose and {n_short - n_lost} more are under 2x.",
            table(["Step", *interfaces, f"hotcol on {interfaces[0]}", "Its fastest peer"], rows),
        ]
    return "\n\n".join(parts)


def load():
    saved = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for module in saved.values():
        module["results"] = {name: Result(*own) for name, own in module["results"].items()}
    return saved


def page(saved):
    parts = [(HERE / "introduction.md").read_text("utf-8").rstrip()]
    runs = {}
    for name, own in saved.items():
        runs.setdefault(f"{own['date']}, on {own['machine']}", []).append(f"`test_{name}`")
    parts += [f"{', '.join(names)}: measured {run}." for run, names in runs.items()]
    for name in (name for name in MODULES if name in saved):
        source = ast.parse((HERE / f"test_{name}.py").read_text("utf-8"))
        results = saved[name]["results"]
        parts += [
            f"## {ast.get_docstring(source)}",
            (grids if name == "sweep" else listing)(results),
        ]
    return "\n\n".join(parts) + "\n"


def write(saved):
    from hotcol.plots.ratios import plot_ratios

    (DOCS / "benchmarks.md").write_text(page(saved), "utf-8")
    found = {
        work: saved.get(own, {}).get("results", {}).get(name)
        for work, (own, name) in CHARTED.items()
    }
    names = {"polars": "Polars", "tuned-hybrid": "pyarrow + NumPy + Polars"}
    bars = [(work, own.ratio, names.get(own.peer, own.peer)) for work, own in found.items() if own]
    plot_ratios(bars, "10 million rows unless named, on two cores").savefig(
        DOCS / "benchmarks.png", dpi=90
    )


def update(results):
    saved, now = load(), {"date": str(datetime.date.today()), "machine": as_line(machine())}
    for module, own in results.items():
        if (name := module.removeprefix("test_")) in MODULES:
            rounded = {
                test: found._replace(
                    seconds=float(f"{found.seconds:.4g}"),
                    peer_seconds=float(f"{found.peer_seconds:.4g}"),
                )
                for test, found in own.items()
            }
            saved[name] = now | {"results": saved.get(name, {}).get("results", {}) | rounded}
    text = json.dumps(saved, indent=1)
    RESULTS.write_text(re.sub(r"\n {4}|\n {3}(?=\])", " ", text) + "\n")  # a result a line
    write(saved)


if __name__ == "__main__":
    write(load())
