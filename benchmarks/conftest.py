"""The race that every benchmark runs, and the table of results."""

import gc
from collections import defaultdict

import pytest

from benchmarks import publish
from hotcol.bench.race import Race, as_line, machine, peak_bytes

_results = defaultdict(dict)  # by module, and then by test
_outclassed = defaultdict(set)  # peers four times behind the best on one column are spared eight


def pytest_addoption(parser):
    parser.addoption("--untimed", action="store_true", help="Only check the answers.")
    parser.addoption("--publish", action="store_true", help="Put the results in the docs.")


@pytest.fixture(autouse=True)
def _frozen():
    gc.collect()
    gc.freeze()  # the libraries' objects, which each collection before a timing would walk


@pytest.fixture
def record(request):
    """Add a line to the closing table."""

    def add(seconds, peer, peer_seconds, goal=None, peak=None, note=""):
        module, name = request.node.path.stem, request.node.name.removeprefix("test_")
        _results[module][name] = publish.Result(seconds, peer, peer_seconds, goal, peak, note)

    return add


@pytest.fixture
def race(request, record):
    """Check each peer's answer, then time the fastest in turns with hotcol."""
    params = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    work = {key: value for key, value in params.items() if key != "n_columns"}
    outclassed = _outclassed[request.node.originalname, repr(work)]

    def run(ours, peers, goal=None, check=lambda peer, answer: None, note="", quick=False):
        ours()
        if request.config.option.untimed:
            for peer, call in peers.items():
                assert check(peer, call()) is not False, peer
            return
        own = Race(ours, 1.5 if quick else 4)
        for peer in (peer for peer in peers if peer not in outclassed):
            assert own.enter(peer, peers[peer], check), f"The answer of {peer} differs."
        outclassed.update(p for p in own.seconds if own.seconds[p] > 4 * min(own.seconds.values()))
        rounds = min(int(0.15 / min(own.seconds.values())) + 1, 5) if quick else 5
        seconds, best = own.run(rounds), min(own.seconds, key=own.seconds.get)
        record(seconds, best, own.seconds[best], goal, None if quick else peak_bytes(ours), note)

    return run


@pytest.fixture
def race_case(race):
    """One of the cases that `hotcol bench` shares. Every peer has the table in its own form."""

    def run(case, work, goal=None, given=None, note=""):
        given = work.table if given is None else given
        race(
            lambda: case.step.fit_transform(given, case.y),
            case.calls(work),
            goal,
            case.check(work),
            note,
        )

    return run


def pytest_terminal_summary(terminalreporter, config):
    if not _results:
        return
    terminalreporter.section("hotcol's time and peak memory, the fastest peer, and the ratio")
    for name, own in (pair for module in _results.values() for pair in module.items()):
        goal = f"goal {own.goal:g}x{' MISSED' * (own.ratio < own.goal)}" if own.goal else ""
        terminalreporter.line(
            f"{name:42} {own.seconds * 1e3:9.3f} ms {(own.peak or 0) / 1e6:5.0f} MB  {own.peer:24} "
            f"{own.peer_seconds * 1e3:9.3f} ms {own.ratio:6.2f}x  {goal} {own.note}".rstrip()
        )
    terminalreporter.line(as_line(machine()))
    if config.option.publish:
        publish.update(_results)
