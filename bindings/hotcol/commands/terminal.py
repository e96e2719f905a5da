"""What the command line shows while it works, and when it is done. Users' text stays text."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

from hotcol.job import Report
from hotcol.plan import Plan
from hotcol.plan_file import noted
from hotcol.text import escaped
from hotcol_engine.outputs.local import abandon
from hotcol_engine.progress import Progress
from hotcol_engine.selection import as_names
from hotcol_engine.storage import shown

_MOST_UNSEEN_LINES = 50
_GRACE = 0.6  # seconds


def say(message: object, file: Any = None) -> None:
    """Print a line with control characters escaped, so that none can steer the terminal."""
    text = "\n".join(map(escaped, str(message).split("\n")))
    file = file or sys.stderr
    print(
        text.encode(file.encoding or "utf-8", "backslashreplace").decode(file.encoding or "utf-8"),
        file=file,
        flush=True,
    )


def stop_promptly() -> None:
    """Ctrl-C and its kin unwind the job. If a compilation or a read holds that up, the process
    just ends, which costs no output.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    sender, receiver = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.fileno())

    def watch() -> None:
        with sender:
            while signal.getsignal(receiver.recv(1)[0]) != signal.default_int_handler:
                pass
            time.sleep(_GRACE)
            abandon()
            os._exit(130)

    threading.Thread(target=watch, daemon=True).start()


class _CompileNotice(event.Listener):
    def __init__(self) -> None:
        self._first = threading.Lock()

    def on_start(self, _: Any) -> None:
        if self._first.acquire(blocking=False):
            say("Compiling kernels for this machine. Later runs reuse them.")

    def on_end(self, _: Any) -> None:
        pass


class _Bars(Progress):
    """A bar for each pass."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self.bars = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TextColumn("{task.completed:,.0f} rows"),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=Console(stderr=True),
            refresh_per_second=5,
        )

    def start(self, label: str, n_rows: int | None) -> None:
        self.finish()
        self._task = self.bars.add_task(label, total=n_rows)

    def advance(self, n_rows: float) -> None:
        self.bars.advance(self._task, n_rows)

    def finish(self) -> None:
        for task in self.bars.tasks[-1:]:
            self.bars.update(task.id, total=round(task.completed), completed=round(task.completed))


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Bars on a terminal, and anywhere a notice if kernels must be compiled."""
    with event.install_listener("numba:compile", _CompileNotice()):
        if not sys.stderr.isatty():
            yield Progress()
            return
        own = _Bars()
        with own.bars:
            yield own
            own.finish()


def tell_choice(plan: Plan) -> None:
    lines = [
        f"{noted(type(step).__name__, as_names(step.columns), 12)}\n    {why}"
        for step, why in plan.reasons.items()
    ]
    lines += [noted(*note, 12) for note in plan.notes]
    say(
        "\n  ".join(
            ["Chose from the data (`hotcol suggest` prints this as a plan to edit):", *lines]
        ),
        sys.stdout,
    )


def summarise(report: Report, output: str) -> None:
    say(
        f"Wrote {report.rows:,} rows and {report.columns:,} columns to {shown(output)} "
        f"in {report.seconds:.1f} s ({report.rows / report.seconds:,.0f} rows/s).",
        sys.stdout,
    )
    if report.resumed:
        say(f"An earlier run had written {report.resumed:,} of them.", sys.stdout)
    unseen = sorted(
        ((n, name) for name, n in report.unseen.items() if n), key=lambda pair: -pair[0]
    )
    say("Unseen values:" if unseen else "Unseen values: none.", sys.stdout)
    encoded = report.rows - report.resumed
    for n_rows, name in unseen[:_MOST_UNSEEN_LINES]:
        say(
            f"  {escaped(name)}: {n_rows:,} rows ({n_rows / encoded:.2%})",
            sys.stdout,
        )
    if len(unseen) > _MOST_UNSEEN_LINES:
        say(f"  and fewer in {len(unseen) - _MOST_UNSEEN_LINES:,} more columns", sys.stdout)
