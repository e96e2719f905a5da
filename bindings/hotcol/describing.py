"""What a fit learned, as data, as text and as a notebook's table."""

import datetime
import html
import textwrap
from collections.abc import Iterator
from typing import Any

from hotcol.text import printable
from hotcol_engine.graph import Graph, Node, learned_bytes, saved
from hotcol_engine.sparse import is_wide, width_of

_MOST_NODES, _MOST_ITEMS, _WIDTH = 200, 16, 100
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


class Description:
    """`steps` has a dict for each step and column: its "step", "columns", "outputs", "bytes" and
    what it "learned". `outputs` names the result's columns, and `bytes` is the size of it all.
    """

    def __init__(self, graph: Graph, nodes: list[Node]) -> None:
        self.target, self.inputs = graph.target, list(graph.inputs)
        self.outputs = [field.name for field in graph.layout]
        self.passed = [field.name for field in graph.layout if not field.node]
        self.steps = [_described(node, graph) for node in nodes]
        self.bytes = learned_bytes([saved(node.learned) for node in nodes])

    def __repr__(self) -> str:
        lines = [self._heading()]
        for title, facts in self._sections():
            lines += ["", title]
            for key, text in facts.items():
                start = f"  {key}: "
                lines += textwrap.wrap(
                    text, _WIDTH, initial_indent=start, subsequent_indent=" " * 4
                )
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        def cell(lines: list[str]) -> str:
            return f'<td style="text-align: left; vertical-align: top">{"<br>".join(lines)}</td>'

        rows = [
            cell([f"<b>{_escaped(title)}</b>"])
            + cell([f"<i>{key}:</i> {_escaped(text)}" for key, text in facts.items()])
            for title, facts in self._sections()
        ]
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        heading = _escaped(self._heading())
        return f'<div class="{_NO_MATHS}"><p>{heading}</p><table>{body}</table></div>'

    def _heading(self) -> str:
        target = "" if self.target is None else f", with the target {printable(self.target)}"
        return (
            f"{len(self.inputs):,} columns in and {len(self.outputs):,} out{target}. "
            f"What was learned takes {_size(self.bytes)}."
        )

    def _sections(self) -> Iterator[tuple[str, dict[str, str]]]:
        for step in self.steps[:_MOST_NODES]:
            facts = step["learned"] | {"outputs": step["outputs"], "size": _size(step["bytes"])}
            texts = {key: _text(value) for key, value in facts.items() if value not in ([], {})}
            yield f"{step['step']} on {_text(step['columns'], 4)}", texts
        if (n_more := len(self.steps) - _MOST_NODES) > 0:
            yield f"And {n_more:,} more", {"all": "in describe().steps, or hotcol inspect --json"}
        if self.passed:
            yield "Passed through", {"columns": _text(self.passed)}


def _escaped(text: str) -> str:
    """A notebook would typeset what stands between two dollar signs in one element."""
    return html.escape(text).replace("$", "<span>$</span>")


def _described(node: Node, graph: Graph) -> dict[str, Any]:
    step: Any = node.step
    wide = {"width": width_of(node)} if any(map(is_wide, node.outputs)) else {}
    return {
        "step": type(step).__name__,
        "columns": [field.name for field in node.inputs],
        "outputs": [field.name for field in node.outputs],
        "bytes": learned_bytes(saved(node.learned)),
        "learned": step.facts(node, graph) | wide,
    }


def _size(n_bytes: int) -> str:
    n_bytes = int(float(f"{n_bytes:.3g}"))
    power = min((len(str(n_bytes)) - 1) // 3, 3)
    return f"{n_bytes / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB')[power]}"


def _text(value: Any, most: int = _MOST_ITEMS) -> str:
    if isinstance(value, dict):
        return ", ".join(f'"{printable(key, 40)}" ({_text(n)})' for key, n in value.items())
    if isinstance(value, list):
        if len(value) <= most:
            return ", ".join(map(_text, value))
        return f"{_text(value[: most // 2])}, ..., {_text(value[-1])} ({len(value):,} in all)"
    if isinstance(value, datetime.datetime):
        return str(value.replace(microsecond=0)).removesuffix(" 00:00:00")
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e6 else f"{value:.12g}"
    return f"{value:,}" if type(value) is int else printable(value, _WIDTH)
