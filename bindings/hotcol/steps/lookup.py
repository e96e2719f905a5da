"""Levels as their attributes, from a table that the user brings."""

import os
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from hotcol.frames.base import native
from hotcol.inputs import CSV, Input
from hotcol.options import as_json, check_choice, check_names, refuse
from hotcol.steps.base import Step
from hotcol_engine import zip_codes
from hotcol_engine.attributes import Attributes, keyed
from hotcol_engine.columns import NUMBERS, TEXT, Column, describe, kind_of
from hotcol_engine.encoding import encode_table
from hotcol_engine.errors import HotcolError, nearest, reading, show
from hotcol_engine.graph import VALUES, Choose, Field, Graph, Learned, Made, Node
from hotcol_engine.progress import Progress
from hotcol_engine.rows import UNKNOWN, Keys, Rows, Run
from hotcol_engine.selection import names_meant
from hotcol_engine.sources.csv.source import Expected
from hotcol_engine.sources.paths import table_suffix
from hotcol_engine.states.pool import States
from hotcol_engine.team import Team

_GEONAMES = [
    "country",
    "zip",
    "place",
    *(f"area{n}" for n in range(6)),
    "latitude",
    "longitude",
    "accuracy",
]


@dataclass(eq=False, repr=False)
class Joined(Step):
    """A step that learns a table: a column of distinct keys, and then their attributes."""

    gives, nullable = VALUES, True

    table: Any = None
    _: KW_ONLY
    unknown: str = "encode"

    def describe_options(self) -> dict[str, Any]:
        """Without the table, which is saved with what was learned."""
        return {"use": type(self).__name__, **as_json(self.get_params() | {"table": None})}

    def other_files(self) -> list[Any]:
        path = self.table.path if isinstance(self.table, CSV) else self.table
        return [path] if isinstance(path, str | os.PathLike) else []

    def restore(self, nodes: Sequence[Node]) -> None:
        self.table = nodes[0].learned["table"]

    def _check(self) -> None:
        check_choice(self, "unknown", UNKNOWN)

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        stem, fields = self.stem(node), list(self._table(node).schema)[1:]
        return [Made(f"{stem}_{field.name}", field.type, firm=False) for field in fields]

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        return {"table": self._table(node)}

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        table = node.learned["table"]
        attributes = self.__dict__.get("_attributes") or Attributes(table, rows.team)
        self.__dict__["_attributes"] = attributes
        codes = rows.codes(
            node.input, attributes.vocabulary, self.unknown, True, self._keys(node, rows)
        )
        return attributes.of(codes, rows.team)

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        return {"keys": len(node.learned["table"])}

    def _table(self, node: Node) -> pa.Table:
        if "table" in node.learned:
            return node.learned["table"]
        if "_checked_table" not in self.__dict__:
            if self.table is None:
                raise refuse(self, "table", "a table, or the path of one")
            table = self._read(node.input)
            for number, field in enumerate(table.schema):
                if self.dtype and number and kind_of(field.type) == NUMBERS:
                    table = table.set_column(number, field.name, self._cast(table[number]))
            self.__dict__["_checked_table"] = table
        return self.__dict__["_checked_table"]

    def _cast(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        try:
            return values.cast(self._type(""))
        except pa.ArrowInvalid:
            raise refuse(self, "dtype", "a type that holds the table's numbers") from None

    @abstractmethod
    def _read(self, field: Field) -> pa.Table: ...

    def _keys(self, node: Node, rows: Rows) -> Keys | None:
        return None


def _read_table(given: Any, expected: Expected, choose: Any) -> pa.Table:
    """The columns that `choose` picks from the names."""
    if isinstance(given, dict):
        with reading("the dict of columns in table="):
            given = pa.table({name: native(values) for name, values in given.items()})
    with Team() as team, closing(Input(given).open({}, expected, team, Progress())) as source:
        return encode_table(
            Run(source, team, Progress(), False), list(map(Field, choose(source.names)))
        )


@dataclass(eq=False, repr=False)
class Lookup(Joined):
    """A column <name>_<attribute> for each attribute that `table`, or the file of that name, has.

    `key` is the table's column of levels: by default the one named as the encoded column. `values`
    picks among the others. A key that stands twice is an error, unless `keep` is "first" or "last".
    The fit keeps the table. Missing values, and those that the table lacks, get missing attributes.

    >>> import pyarrow as pa
    >>> brands = pa.table({"brand": ["Acme", "Zenit"], "revenue": [120, 45]})
    >>> Lookup("brand", brands).fit_transform(pa.table({"brand": ["Zenit", "Nova"]})).to_pydict()
    {'brand_revenue': [45, None]}
    """

    _: KW_ONLY
    key: str | None = None
    values: str | Sequence[str] | None = None
    keep: str | None = None

    def _check(self) -> None:
        super()._check()
        self.values = check_names(self, "values")
        if not isinstance(self.key, str | None):
            raise refuse(self, "key", "a column's name")
        if self.keep is not None:
            check_choice(self, "keep", ("first", "last"))

    def inputs(self, choose: Choose) -> list[list[Field]]:
        if len(nodes := super().inputs(choose)) > 1 and self.key is None:
            raise refuse(self, "key", "the table's one column in which each of these is looked up")
        return nodes

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        field, keys = node.input, self._table(node).schema[0]
        if field.kind is None:
            field.type, field.kind = keys.type, kind_of(keys.type)
        if kind_of(keys.type) not in (field.kind, None):
            raise HotcolError(
                f"Lookup: column {show(field.name)} holds {describe(field.type)}, but the table's "
                f"key {show(keys.name)} holds {describe(keys.type)}. Give them one type "
                "(in a CSV file: types=, or --type)."
            )
        return super().outputs(node, states)

    def _read(self, field: Field) -> pa.Table:
        key = field.name if self.key is None else self.key

        def choose(names: list[str]) -> list[str]:
            if key not in names:
                raise HotcolError(
                    f"Lookup: the table has no column {show(key)}. Name its key in key= (an index "
                    "needs reset_index). "
                    f"{nearest(key, names)}"
                )
            others = [name for name in names if name != key]
            patterns = [own for own in self.values or ["*"] if own != key]
            chosen = names_meant(patterns, others, "Lookup: values")
            if not chosen:
                raise refuse(self, "values", "other columns than the key")
            return list(dict.fromkeys([key, *chosen]))

        expected = Expected([key, *(self.values or [])], {key: TEXT} if field.kind == TEXT else {})
        return keyed(_read_table(self.table, expected, choose), self.keep)


@dataclass(eq=False, repr=False)
class ZipEncoder(Joined):
    """The latitude and longitude of ZIP codes, from `table`: the path of a GeoNames postal file, or
    a table with the columns zip, latitude and longitude.

    It reads text and integers, ZIP+4, and codes that lost their zeros. One that the table lacks
    gets the centre of those with its first three digits. Any other is unseen, and gives missing.

    >>> import pyarrow as pa
    >>> places = pa.table({"zip": [2134, 2135], "latitude": [42, 43], "longitude": [-71, -72]})
    >>> typed = pa.table({"home": ["02134-1234", "2135", "02199", "none"]})
    >>> ZipEncoder("home", places).fit_transform(typed)["home_latitude"].to_pylist()
    [42.0, 43.0, 42.5, None]
    """

    any_kind = True

    def _check(self) -> None:
        super()._check()
        self._require_floats()

    def _read(self, field: Field) -> pa.Table:
        given, names = self.table, zip_codes.COLUMNS
        if isinstance(given, str | os.PathLike) and table_suffix(Path(given)) in (".txt", ""):
            given = CSV(given, names=_GEONAMES, types={"zip": "text"})

        def choose(found: list[str]) -> list[str]:
            if not set(names) <= set(found):
                raise refuse(self, "table", f"a GeoNames postal file, or have {', '.join(names)}")
            return [*names, *(["country"] if "country" in found else [])]

        return zip_codes.with_prefixes(_read_table(given, Expected(names), choose))

    def _keys(self, node: Node, rows: Rows) -> Keys:
        return cache(lambda: zip_codes.zips_of(rows.column(node.input), node.input.name, rows.team))
