"""What callers pass, as matrices or Arrow tables with the model's columns in the model's order.

Input that cannot be taken whole is split into parts, each of some consecutive columns. They are
joined into a matrix where that loses nothing, and otherwise into a table.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ._arrow import (
    Chunk,
    Slab,
    Slabs,
    Stream,
    as_list_table,
    is_arrow_data,
    is_flat_list,
    side_by_side,
)
from ._cells import as_cells, as_chunks, is_series, parse_numbers
from ._errors import ArgumentError
from ._library import Array, CData, Port, c_string, ports
from ._numbers import TimeTypes, as_numbers, as_rows
from ._records import Named, as_mapping, holds_labels_or_masks, labelled_row
from ._schema import Binder, Header, Schema
from ._tables import Reader, as_native, reader_for

# Up to this many rows, coding text in Python costs less than making a table.
_FEW_TEXT_ROWS = 32
# Beyond this many, making a table costs less than converting columns that it could read in place.
_FEW_ROWS = 4096


class _Part(NamedTuple):
    values: Any  # As they were passed.
    first: int
    width: int
    what: str
    name: object = None  # In the caller's header.


class Inputs:
    def __init__(self, handle: CData, time_types: TimeTypes) -> None:
        self._handle = handle
        self.time_types = time_types
        self.schema = Schema(handle)
        self.width = self.schema.width
        self.bind = self.schema.bind

    def read(self, x: Any) -> Array | Slabs:
        """One matrix, or slabs for a table and for what may be too large to convert at once."""
        kind: type = type(x)
        if kind is list or kind is tuple:
            if len(x) == self.width and (matrix := self.schema.plain_rows([x])) is not None:
                return matrix
        elif kind is not dict and not isinstance(x, tuple):
            if (reader := reader_for(kind)) is not None:
                return self._table(reader, x)
            if (native := as_native(x)) is not x:
                return self.read(native)
            if is_arrow_data(x) and (slabs := self._stream(x)) is not None:
                return slabs
            if hasattr(x, "tocsr"):
                return self._sparse(x.tocsr()) if x.ndim == 2 else self.read(x.toarray())
        named = self._named(x, self.schema)
        if named is None:
            return self._join(self._split_unnamed(x, self.schema))
        values = named[1]
        if type(values[0]) is np.ndarray and all(map(_holds_one_value, values)):
            values = [array.item() for array in values]
        matrix = self.schema.plain_rows([values])
        return self._join(_column_parts(named, self.schema)) if matrix is None else matrix

    # ---- What is taken whole ----

    def _table(self, reader: Reader, table: Any) -> Array | Slabs:
        header = reader.header(table)
        if len(header) == 1 < self.width:
            (column,) = reader.columns(table)
            if is_arrow_data(column) and is_flat_list(Stream(column).schema):
                return self.read(column)
        order = self.bind(header)
        data = None if self.time_types else reader.read(table, order, self.schema)
        if data is None:
            return self._join(_column_parts(_table_columns(reader, table, order), self.schema))
        return data

    def _stream(self, x: Any) -> Slabs | None:
        """For Arrow data whose rows are structs or lists; None for any other."""
        stream = Stream(x)
        try:
            if not stream.is_table:
                if not is_flat_list(stream.schema):
                    return None
                return None, map(as_list_table, stream.chunks())
            header = stream.header
            if len(header) == 1 and is_flat_list(stream.schema.children[0]):
                return None, stream.chunks([0])
            if self.time_types:
                return None, self._batches_with_times(stream)
            return None, stream.chunks(self.bind(header))
        except ArgumentError:
            stream.close()
            raise

    def _batches_with_times(self, stream: Stream) -> Iterator[Slab]:
        import pyarrow

        for batch in pyarrow.RecordBatchReader.from_stream(stream):
            data = self.read(batch)
            yield from data[1] if isinstance(data, tuple) else (data,)

    def _sparse(self, matrix: Any) -> Slabs:
        def convert() -> Iterator[Slab]:
            step = max(1, (1 << 20) // self.width)
            for start in range(0, matrix.shape[0], step):
                data = self.read(matrix[start : start + step].toarray())
                yield from data[1] if isinstance(data, tuple) else (data,)

        return matrix.shape[0], convert()

    # ---- Splitting ----

    @cached_property
    def _ports(self) -> tuple[Port, ...]:
        return ports("input", self._handle)

    @cached_property
    def _port_names(self) -> tuple[tuple[str, ...], frozenset[str]]:
        names = tuple(port.name for port in self._ports)
        return names, frozenset(names)

    def _named(self, x: Any, binder: Binder) -> Named | None:
        """A value or a sequence for each of the binder's columns, if `x` names them."""
        kind = type(x)
        if kind is list or kind is tuple:
            return None
        if (mapping := x if kind is dict else as_mapping(x)) is not None:
            # Keys name the model's inputs or, failing that, its columns.
            names, wanted = self._port_names
            if binder is self.schema and mapping.keys() >= wanted:
                return (names, [mapping[n] for n in names]) if len(names) == self.width else None
            if not binder.has_names:
                missing = [name for name in names if name not in mapping]
                raise ArgumentError(f"missing inputs {missing}; the dict has {list(mapping)}")
            header: Header = tuple(map(str, mapping))
            values: Sequence[Any] = list(mapping.values())
        elif (row := labelled_row(x, binder)) is not None:
            header, values = row
        else:
            return None
        order = binder.bind(header)
        if order is None:
            return header, values
        return [header[i] for i in order], [values[i] for i in order]

    def _split(self, x: Any, binder: Binder) -> list[_Part]:
        x = as_native(x)
        kind: type = type(x)
        if (reader := reader_for(kind)) is not None:
            order = binder.bind(reader.header(x))
            return _column_parts(_table_columns(reader, x, order), binder)
        named = self._named(x, binder)
        return self._split_unnamed(x, binder) if named is None else _column_parts(named, binder)

    def _split_unnamed(self, x: Any, binder: Binder) -> list[_Part]:
        if isinstance(x, (list, tuple, deque)):
            # A matrix for each input, as PyTorch and Keras take them.
            is_each = binder is self.schema and len(x) == len(self._ports) > 1
            if is_each and all(getattr(matrix, "ndim", 0) > 1 for matrix in x):
                return self._input_parts(x)
            if holds_labels_or_masks(x):
                x = [self._row(row, index, binder) for index, row in enumerate(x)]
        elif (mapping := x if type(x) is dict else as_mapping(x)) is not None:
            return self._input_parts([mapping[port.name] for port in self._ports])
        return [_Part(x, binder.first, binder.width, binder.what)]

    def _input_parts(self, inputs: Iterable[Any]) -> list[_Part]:
        parts = []
        for index, (port, values) in enumerate(zip(self._ports, inputs, strict=True)):
            what = f"input {port.name!r}"
            if port.width == 1 or (type(values) is np.ndarray and values.dtype.kind != "V"):
                parts.append(_Part(values, port.offset, port.width, what))
                continue
            try:
                parts += self._split(values, self.schema.binder_for(index))
            except ArgumentError as error:
                raise ArgumentError(f"{what}: {error}") from None
        return parts

    def _row(self, row: Any, index: int, binder: Binder) -> Sequence[Any]:
        """One item of a list as plain values, since NumPy would drop its labels and masks."""
        try:
            named = None if hasattr(type(row), "columns") else self._named(row, binder)
            if named is not None and self.schema.are_plain(named[1]):
                return named[1]
            parts = self._split(row, binder) if named is None else _column_parts(named, binder)
            blocks = [self._cells(part) for part in parts]
            if not self.schema.texts:
                for part, block in zip(parts, blocks, strict=True):
                    as_numbers(block, part.what)
        except ArgumentError as error:
            raise ArgumentError(f"row {index}: {error}") from None
        for block in blocks:
            if len(block) != 1:
                raise ArgumentError(f"item {index} of the list holds {len(block)} rows, not one")
        return [cell for block in blocks for cell in block[0]]

    # ---- Joining ----

    def _join(self, parts: list[_Part]) -> Array | Slabs:
        schema = self.schema
        if not schema.texts and not (len(parts) > 1 and _are_long_series(parts)):
            blocks = list(map(self._numbers, parts))
            if len(parts) == 1:
                if not schema.integers or schema.is_exact(blocks[0]):
                    return blocks[0]
            elif _count_rows(parts, map(len, blocks)) <= _FEW_ROWS or not schema.integers:
                matrix = np.concatenate(blocks, axis=1)
                if schema.is_exact(matrix):
                    return matrix
        return self._join_as_table(parts)

    def _join_as_table(self, parts: list[_Part]) -> Array | Slabs:
        blocks = [None if self._is_series(part) else self._cells(part) for part in parts]
        pairs = list(zip(parts, blocks, strict=True))
        rows = _count_rows(parts, [len(part.values if b is None else b) for part, b in pairs])
        if self.schema.texts and 0 < rows <= _FEW_TEXT_ROWS:
            cells = [b.tolist() for b in blocks if b is not None and b.dtype.kind not in "mM"]
            if len(cells) == len(parts):
                values = [list(chain.from_iterable(row)) for row in zip(*cells, strict=True)]
                if (matrix := self.schema.plain_rows(values)) is not None:
                    return matrix
        names, columns = [], []
        for part, block in pairs:
            for column in range(part.first, part.first + part.width):
                name = self.schema.names[column] if part.name is None else str(part.name)
                names.append(c_string(name))
                columns.append(self._chunks(part, block, column))
        return rows, side_by_side(names, columns)

    def _is_series(self, part: _Part) -> bool:
        return part.width == 1 and part.first not in self.time_types and is_series(part.values)

    def _numbers(self, part: _Part) -> Array:
        time_type = self.time_types.get(part.first) if part.width == 1 else None
        return as_rows(as_numbers(part.values, part.what, time_type), part.width, part.what)

    def _cells(self, part: _Part) -> Array:
        if part.width == 1 and part.first in self.time_types:
            return self._numbers(part)
        return as_rows(as_cells(part.values, part.what), part.width, part.what)

    def _chunks(self, part: _Part, block: Array | None, column: int) -> list[Chunk]:
        kind, what = self.schema.kinds[column], part.what
        if block is None:
            return as_chunks(part.values, kind, what)
        cells = block[:, column - part.first]
        if part.width > 1:
            name = self.schema.names[column]
            what = f"column {column} (counting from 0)" if name is None else f"column {name!r}"
            has_text = "text" in self.schema.kinds[part.first : part.first + part.width]
            if cells.dtype.kind in "UT" and kind != "text" and has_text:
                cells = parse_numbers(cells, what)
        return as_chunks(cells, kind, what)


def _holds_one_value(x: Any) -> bool:
    """As in a feed for ONNX Runtime. item() would turn a time into a number."""
    return type(x) is np.ndarray and x.size == 1 and x.dtype.kind in "biufOU"


def _table_columns(reader: Reader, table: Any, order: list[int] | None) -> Named:
    table = table if order is None else reader.take(table, order)
    return reader.header(table), list(reader.columns(table))


def _column_parts(named: Named, binder: Binder) -> list[_Part]:
    columns = enumerate(zip(*named, strict=True), binder.first)
    return [_Part(values, i, 1, f"column {name!r}", name) for i, (name, values) in columns]


def _are_long_series(parts: list[_Part]) -> bool:
    """Then they are best read in place."""
    if type(parts[0].values) is np.ndarray:
        return False
    return all(p.width == 1 and is_series(p.values) and len(p.values) > _FEW_ROWS for p in parts)


def _count_rows(parts: list[_Part], lengths: Iterable[int]) -> int:
    """The parts' common length. Raises unless their rows pair up."""
    counts: dict[int, str] = {}
    for part, length in zip(parts, lengths, strict=True):
        counts.setdefault(length, part.what)
    if len(counts) > 1:
        sizes = ", ".join(f"{what} has {rows}" for rows, what in counts.items())
        raise ArgumentError(f"the row counts differ: {sizes}")
    (rows,) = counts
    # pandas would pair these rows by label, and NumPy by position.
    indexed = [part for part in parts if hasattr(part.values, "iloc")] if rows > 1 else []
    for part in indexed[1:]:
        if not part.values.index.equals(indexed[0].values.index):
            raise ArgumentError(
                f"{indexed[0].what} and {part.what} have different indexes: align them, or pass "
                "arrays"
            )
    return rows
