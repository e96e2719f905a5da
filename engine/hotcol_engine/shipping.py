"""Fields and states as bytes, for other processes."""

import io
import pickle
import threading
from typing import Any

from hotcol_engine.graph import Field


class Context:
    """The fields of a pass, with all that their nodes have learned. A worker unpacks it once.

    In whatever is packed with it, a field is only its number, and unpacks to the same field.
    """

    def __init__(self, mentions: Any) -> None:
        """It holds the fields in `mentions`, and those that they come from."""
        import cloudpickle

        found: list[Field] = []

        class Finder(pickle.Pickler):
            def persistent_id(self, part: Any) -> int | None:
                found.extend([part] if isinstance(part, Field) else [])
                return 0 if isinstance(part, Field) else None

        Finder(io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(mentions)
        nodes = dict.fromkeys(field.node for field in found if field.node)
        nodes |= dict.fromkeys(earlier for node in nodes for earlier in node.ancestors())
        found += [field for node in nodes for field in (*node.inputs, *node.outputs)]
        self._fields: list[Field] | None = list(dict.fromkeys(found))
        self._packed, self._lock = cloudpickle.dumps(self._fields), threading.Lock()

    def __getstate__(self) -> bytes:
        return bytes(self._packed)

    def __setstate__(self, packed: bytes) -> None:
        self._fields, self._packed, self._lock = None, packed, threading.Lock()

    @property
    def fields(self) -> list[Field]:
        with self._lock:
            if self._fields is None:
                self._fields = pickle.loads(self._packed)
            return self._fields

    def pack(self, value: Any) -> bytes:
        numbers = {id(field): number for number, field in enumerate(self.fields)}

        class Packer(pickle.Pickler):
            def persistent_id(self, part: Any) -> int | None:
                return numbers[id(part)] if isinstance(part, Field) else None

        Packer(packed := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
        return packed.getvalue()

    def unpack(self, packed: bytes) -> Any:
        fields = self.fields

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, number: int) -> Field:
                return fields[number]

        return Unpacker(io.BytesIO(packed)).load()
