"""A bar for a call from Python that turns out to be long."""

import sys
import threading
import time
from typing import Any

from hotcol_engine.progress import Progress

PATIENCE = 2.0  # seconds


class LateBar(Progress):
    """On the standard error stream. Unless `wanted` says, only a terminal or a notebook gets it."""

    def __init__(self, label: str, total: int, wanted: bool | None) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._label, self._total = label, total
        self._wanted = watched if wanted is None else wanted
        self._done, self._started, self._lock = 0.0, time.monotonic(), threading.Lock()
        self._bar: Any = None

    def __enter__(self) -> LateBar:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, n_rows: float) -> None:
        with self._lock:
            self._done += n_rows
            if self._wanted and not self._bar and time.monotonic() - self._started >= PATIENCE:
                from rich import console, progress

                self._bar = progress.Progress(console=console.Console(stderr=True))
                self._task = self._bar.add_task(self._label, total=self._total)
                self._bar.start()
            if self._bar:
                self._bar.update(self._task, completed=round(self._done, 6))
