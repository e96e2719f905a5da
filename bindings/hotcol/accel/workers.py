"""Each batch that joblib sends to another process takes the settings along."""

from typing import Any

from hotcol.accel import libraries, patching


class _Accelerated:
    """A worker is reused, also after `uninstall`, so it is patched only for the batch."""

    def __init__(self, settings: patching.Settings, make: Any, arguments: Any) -> None:
        self._settings, self._batch = settings, make(*arguments)

    def __call__(self) -> Any:
        before = libraries.switch(self._settings)
        try:
            return self._batch()
        finally:
            libraries.switch(before)

    def __len__(self) -> int:
        return len(self._batch)


def patch() -> None:
    from joblib.parallel import BatchedCalls

    original = BatchedCalls.__reduce__
    patching.replace(
        BatchedCalls, "__reduce__", lambda own: (_Accelerated, (patching.settings, *original(own)))
    )
