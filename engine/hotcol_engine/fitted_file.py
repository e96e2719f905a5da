"""The fitted file: an uncompressed zip of a JSON manifest and Arrow tables."""

import json
import zipfile
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from hotcol_engine.buffers import to_arrow, values_of
from hotcol_engine.errors import HotcolError, InputNotFoundError, reading
from hotcol_engine.graph import Field, Graph, Node, Step, saved
from hotcol_engine.storage import PathLike, Place, locate
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.keys import FAR

FORMAT, VERSION = "hotcol", 1
_MANIFEST = "manifest.json"
_STORED = {"vocabulary": Vocabulary, "array": np.ndarray, "table": pa.Table}


def _ipc(table: pa.Table) -> pa.Buffer:
    with pa.ipc.new_file(sink := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def write(path: Place, graph: Graph, estimator: dict[str, Any]) -> None:
    """`estimator` is the caller's JSON description of the graph's steps."""
    fields = graph.fields
    numbers = {field: number for number, field in enumerate(fields)}
    step_numbers = {id(step): number for number, step in enumerate(graph.steps)}
    members: dict[int, str] = {}
    with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:

        def stored(value: Any) -> Any:
            """What JSON cannot hold becomes a member of its own."""
            if id(value) not in members:
                members[id(value)] = name = f"tables/{len(members)}.arrow"
                archive.writestr(zipfile.ZipInfo(name), memoryview(_ipc(_as_table(value))))
            kind = next(kind for kind, type_ in _STORED.items() if isinstance(value, type_))
            return {
                "stored": kind,
                "in": members[id(value)],
                "shape": getattr(value, "shape", None),
            }

        types = [pa.field(field.name, field.type or pa.null()) for field in fields]
        archive.writestr(
            zipfile.ZipInfo("fields.arrow"),
            memoryview(_ipc(pa.Table.from_batches([], pa.schema(types)))),
        )
        nodes = [
            {
                "step": step_numbers[id(node.step)],
                "inputs": [numbers[field] for field in node.inputs],
                "n_outputs": len(node.outputs),
                "learned": saved(node.learned),
            }
            for node in graph.nodes
        ]
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "estimator": estimator,
            "n_inputs": len(graph.inputs),
            "kinds": [field.kind for field in fields],
            "nodes": nodes,
            "layout": [numbers[field] for field in graph.layout],
            "target": graph.target,
            "keep_others": graph.keep_others,
            "reading": graph.reading,
            "fingerprint": graph.fingerprint,
            "named": graph.named,
        }
        manifest = json.loads(json.dumps(manifest, default=stored))
        manifest["checksum"] = _checksum(archive, manifest)
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))


def _checksum(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> str:
    """Of all the contents. The zip's own sums are made anew by whatever edits it."""
    members = sorted(
        (own.filename, own.CRC) for own in archive.infolist() if own.filename != _MANIFEST
    )
    rest = {key: value for key, value in manifest.items() if key != "checksum"}
    return xxhash.xxh3_128_hexdigest(json.dumps([members, rest]).encode())


def _as_table(value: Any) -> pa.Table:
    if isinstance(value, pa.Table):
        return value
    if isinstance(value, Vocabulary):
        return value.to_table()
    return pa.Table.from_arrays([to_arrow(np.ascontiguousarray(value).reshape(-1))], ["value"])


def read(
    given: PathLike | Place, rebuild: Callable[[dict[str, Any]], tuple[Any, list[Step]]]
) -> tuple[Any, Graph]:
    """`rebuild` turns the caller's description back into an estimator and its steps."""
    with reading(path := locate(given)):
        if not path.is_file():
            raise InputNotFoundError(f"There is no fitted file {path}.")
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise ValueError("it is compressed")
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] != FORMAT:
                raise ValueError("it has another format")
            if manifest["version"] <= VERSION:
                checksum = _checksum(archive, manifest)
                estimator, steps = rebuild(manifest["estimator"])
                graph = _graph(archive, manifest, steps)
                if manifest.get("checksum", checksum) != checksum:  # the first release wrote none
                    raise ValueError("it was edited")
                graph.origins = frozenset([checksum.encode()])
                return estimator, graph
    except MemoryError:
        raise
    except Exception as error:  # whatever a damaged file trips
        raise HotcolError(
            f"{path} is not a fitted file of hotcol, or is damaged ({error})."
        ) from error
    raise HotcolError(
        f"{path} has format version {manifest['version']}, and this hotcol reads up to {VERSION}. "
        "Upgrade hotcol."
    )


def _graph(archive: zipfile.ZipFile, manifest: dict[str, Any], steps: list[Step]) -> Graph:
    def table(name: str) -> pa.Table:
        found = pa.ipc.open_file(pa.py_buffer(archive.read(name))).read_all()
        found.validate(full=True)
        return found

    loaded: dict[str, Any] = {}

    def restored(entry: Any) -> Any:
        if isinstance(entry, list):
            return list(map(restored, entry))
        if not isinstance(entry, dict):
            return entry
        if "stored" not in entry:
            return _with_right_sizes({key: restored(value) for key, value in entry.items()})
        if (name := entry["in"]) not in loaded:
            loaded[name] = _from_table(entry["stored"], table(name), entry["shape"])
        return loaded[name]

    schema = table("fields.arrow").schema
    fields = [
        Field(f.name, None, f.type, k) for f, k in zip(schema, manifest["kinds"], strict=True)
    ]
    made, nodes = manifest["n_inputs"], []
    inputs = {field.name: field for field in fields[:made]}
    for entry in manifest["nodes"]:
        own, outputs = (
            [fields[n] for n in entry["inputs"]],
            fields[made : made + entry["n_outputs"]],
        )
        if not all(0 <= number < made for number in entry["inputs"]):
            raise ValueError("a step reads a later one")
        nodes.append(Node(steps[entry["step"]], own, outputs, restored(entry["learned"])))
        for field in outputs:
            field.node = nodes[-1]
        made += len(outputs)
        if "held" in (learned := nodes[-1].learned):  # only in a job's checkpoint
            learned["_held"] = learned.pop("held")
        _verify(nodes[-1])
    layout = [fields[number] for number in manifest["layout"]]
    rest = (manifest[key] for key in ("target", "keep_others", "reading", "fingerprint", "named"))
    return Graph(steps, inputs, nodes, layout, *rest)


def _verify(node: Node) -> None:
    step, types = node.step, [field.type for field in node.outputs]
    if not step.verify(node) or [made.type for made in step.outputs(node, None) or []] != types:
        raise ValueError(f"what a {type(step).__name__} learned does not fit its outputs")


def _from_table(kind: str, table: pa.Table, shape: list[int]) -> Any:
    if kind != "array":
        return table if kind == "table" else _vocabulary(table)
    array = table[0].combine_chunks()
    dtype = {"int32": "i4", "uint32": "u4", "uint64": "u8", "float": "f4", "double": "f8"}[
        str(array.type)
    ]
    return values_of(array, dtype).reshape(shape).copy()


def _vocabulary(table: pa.Table) -> Vocabulary:
    if table.schema.types != [pa.large_binary(), pa.int8()] or any(
        c.null_count for c in table.columns
    ):
        raise ValueError("a vocabulary has the wrong types")
    for batch in table.to_batches():
        tags, lengths = (
            values_of(batch["tag"], "i1"),
            values_of(pc.binary_length(batch["key"]), "i8"),
        )
        if ((tags > 0) | (tags < FAR - 2) | ((tags < 0) & (lengths != 8))).any():
            raise ValueError("a vocabulary has a malformed key")
    return Vocabulary.from_table(table)


def _with_right_sizes(learned: dict[str, Any]) -> dict[str, Any]:
    """Kernels index these tables by code without a check."""
    if vocabulary := learned.get("vocabulary"):
        arrays = (value for value in learned.values() if isinstance(value, np.ndarray))
        if any(len(array) != vocabulary.n_codes for array in arrays):
            raise ValueError("a table does not match its vocabulary")
    return learned
