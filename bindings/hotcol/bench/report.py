"""The results of `hotcol bench`, as lines of a table."""

from typing import Any

from hotcol.text import milliseconds, ratio_text

HEADER = f"{'Step':12} {'Library':28} {'Time':>11} {'Ratio':>7} {'Peak memory':>12}"


def lines_of(result: dict[str, Any]) -> list[str]:
    """A ratio is a peer's time over hotcol's, so one below 1 is a loss."""

    def line(library: str, timing: dict[str, Any]) -> str:
        peak = "" if timing["peak bytes"] is None else f"{timing['peak bytes'] / 1e6:,.1f} MB"
        ratio = ratio_text(timing["ratio"]) if "ratio" in timing else ""
        return f"{library:28} {milliseconds(timing['seconds']):>11} {ratio:>7} {peak:>12}"

    lines = [line("hotcol", result)] if "seconds" in result else []
    lines += [line(*peer) for peer in result["peers"].items()]
    lines += [f"{library:28} left out: {why}" for library, why in result["left out"].items()]
    return [f"{'' if number else result['case']:12} {own}" for number, own in enumerate(lines)]


def bars_of(results: list[dict[str, Any]]) -> list[tuple[str, float, str]]:
    """Each case, with the ratio and the name of its fastest peer."""
    fastest = [(own["case"], *next(iter(own["peers"].items()))) for own in results if own["peers"]]
    return [(case, timing["ratio"], peer) for case, peer, timing in fastest]
