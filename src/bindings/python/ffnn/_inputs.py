"""What callers pass, as matrices with the model's columns in the model's order."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ._errors import ArgumentError, warn
from ._library import Array, CData, Port, c_strings, check, column_names, ffi, lib, new_model, ports
from ._numbers import TimeTypes, as_numbers
from ._tables import Reader, reader_for

# A row count, and matrices that hold those rows in order.
Slabs = tuple[int, Iterable[Array]]
# Some columns of a dict: what to call them, as they were passed, and as a matrix.
_Part = tuple[str, Any, Array]

_REMEMBERED_HEADERS = 32


class Inputs:
    def __init__(self, handle: CData, time_types: TimeTypes) -> None:
        self._handle = handle
        self.time_types = time_types
        self.width: int = lib.ffnn_model_input_width(handle)
        self.has_names = bool(lib.ffnn_model_column_name(handle, 0))
        self._bindings: dict[Sequence[object], list[int] | None] = {}
        # Enough rows to repay the calls made for each column; few enough to bound the copy.
        self._slab_rows = max(4096, (1 << 20) // self.width)

    def read(self, x: Any) -> Array | Slabs:
        """One matrix, or slabs for what may be too large to convert at once."""
        kind: type = type(x)
        reader = reader_for(kind)
        if reader is not None:
            return self._table(reader, x)
        if isinstance(x, Mapping):
            return self._mapping(x)
        if isinstance(x, (np.ndarray, np.void)) and x.dtype.names:
            return self._mapping({name: x[name] for name in x.dtype.names})
        if kind is not list and kind is not tuple:
            if hasattr(kind, "to_native"):
                return self.read(x.to_native())
            if (fields := _struct_fields(x)) is not None:
                return self.read(fields)
            if names := _field_names(x):
                if self.has_names:
                    return self._columns(names, list(x))
                _warn_of_unused(names)
        if isinstance(x, (list, tuple, deque)):
            # A matrix for each input, as PyTorch and Keras take them.
            if len(x) == len(self._ports) > 1 and all(getattr(m, "ndim", 0) > 1 for m in x):
                return _side_by_side(list(map(self._input, self._ports, x)))
            if _holds_labels_or_masks(x):
                return self._rows(x)
        if hasattr(x, "tocsr"):
            return self._sparse(x.tocsr()) if x.ndim == 2 else self.read(x.toarray())
        return as_rows(as_numbers(self._labelled_row(x), "the input"), self.width)

    def bind(self, header: Sequence[object]) -> list[int] | None:
        """Where each of the model's columns is in a header; None if the header is just those."""
        if not self.has_names:
            if len(header) != self.width:
                raise ArgumentError(
                    f"the table has {len(header)} columns and the model takes {self.width}. The "
                    "model has no column names: pass just its columns, in order, or use "
                    "with_columns()"
                )
            _warn_of_unused(header)
            return None
        try:
            return self._bindings[header]
        except KeyError:
            pass
        found = ffi.new("size_t[]", self.width)
        check(lib.ffnn_model_bind_columns(self._handle, c_strings(header), len(header), found))
        positions = list(found)
        if len(self._bindings) >= _REMEMBERED_HEADERS:
            self._bindings.clear()
        binding = None if positions == list(range(len(header))) else positions
        self._bindings[header] = binding
        return binding

    def _table(self, reader: Reader, table: Any) -> Slabs:
        header = reader.header(table)
        order = self.bind(header)
        if order is not None and (len(header) != self.width or self.time_types):
            table, order = reader.take(table, order), None
        rows = len(table)
        if self.time_types:
            return rows, (reader.matrix_with_times(table, self.time_types),)
        if order is None and 0 < rows <= self._slab_rows:
            return rows, (reader.matrix(table),)

        def convert() -> Iterator[Array]:
            for start in range(0, rows, self._slab_rows):
                stop = min(start + self._slab_rows, rows)
                part = table if stop - start == rows else reader.slice(table, start, stop)
                matrix = reader.matrix(part)
                yield matrix if order is None else matrix[:, order]

        return rows, convert()

    def _matrix(self, x: Any) -> Array:
        data = self.read(x)
        if isinstance(data, tuple):
            return np.concatenate([np.empty((0, self.width)), *data[1]])
        return data

    def _rows(self, rows: Sequence[Any]) -> Array:
        """One by one, since NumPy would drop their labels and masks."""
        matrix = np.empty((len(rows), self.width))
        for index, row in enumerate(rows):
            try:
                part = self._matrix(row)
            except ArgumentError as error:
                raise ArgumentError(f"row {index}: {error}") from None
            if len(part) != 1:
                raise ArgumentError(f"item {index} of the list holds {len(part)} rows, not one")
            matrix[index] = part[0]
        return matrix

    def _sparse(self, matrix: Any) -> Slabs:
        rows, step = matrix.shape[0], max(1, (1 << 20) // self.width)
        parts = (matrix[start : start + step].toarray() for start in range(0, rows, step))
        return rows, (as_rows(as_numbers(part, "the input"), self.width) for part in parts)

    def _labelled_row(self, x: Any) -> Any:
        """A pandas Series whose index holds column names is a row; anything else is as it was."""
        if not hasattr(x, "iloc"):
            return x
        is_text = x.index.inferred_type in ("string", "mixed", "mixed-integer", "categorical")
        if not self.has_names:
            if is_text and self.width > 1:
                _warn_of_unused(tuple(x.index))
            return x
        if self.width == 1 and not is_text:
            return x
        try:
            order = self.bind(tuple(map(str, x.index)))
        except ArgumentError:
            if self.width > 1 and is_text:
                raise
            return x
        x = x if order is None else x.iloc[order]
        return self._in_order(x.index, x.tolist()) if self.time_types else x

    @cached_property
    def _ports(self) -> tuple[Port, ...]:
        return ports("input", self._handle)

    def _mapping(self, x: Mapping[Any, Any]) -> Array:
        """Keys name the model's inputs or, failing that, its columns."""
        missing = [port.name for port in self._ports if port.name not in x]
        if not missing:
            return _side_by_side([self._input(port, x[port.name]) for port in self._ports])
        if not self.has_names:
            raise ArgumentError(f"missing inputs {missing}; the dict has {list(x)}")
        return self._columns(tuple(map(str, x)), list(x.values()))

    def _input(self, port: Port, values: Any) -> _Part:
        what = f"input {port.name!r}"
        kind: type = type(values)
        if port.width > 1 and (kind is not np.ndarray or values.dtype.names):
            try:
                return what, values, self._inputs_of_ports[port]._matrix(values)
            except ArgumentError as error:
                raise ArgumentError(f"{what}: {error}") from None
        numbers = as_numbers(values, what, self.time_types.get(port.offset))
        return what, values, as_rows(numbers, port.width, what)

    @cached_property
    def _inputs_of_ports(self) -> dict[Port, "Inputs"]:
        """What binds a table to one input's share of the named columns."""
        names, result = column_names(self._handle) if self.has_names else None, {}
        for port in self._ports:
            created = ffi.new("ffnn_builder **")
            check(lib.ffnn_builder_create(created))
            with ffi.gc(created[0], lib.ffnn_builder_free) as builder:
                check(lib.ffnn_builder_input(builder, ffi.NULL, port.width))
                if names:
                    own = c_strings(names[port.columns])
                    check(lib.ffnn_builder_columns(builder, own, port.width))
                times = {column - port.offset: kind for column, kind in self.time_types.items()}
                result[port] = Inputs(new_model(lib.ffnn_builder_build, builder), times)
        return result

    def _columns(self, header: Sequence[object], values: Sequence[Any]) -> Array:
        order = self.bind(header)
        if order is not None:
            header, values = [header[i] for i in order], [values[i] for i in order]
        return self._in_order(header, values)

    def _in_order(self, names: Iterable[object], values: Sequence[Any]) -> Array:
        """From a number or a sequence for each of the model's columns."""
        if {float, int, bool}.issuperset(map(type, values)):
            with suppress(OverflowError):
                return np.array([values], np.float64)
        parts = []
        for index, (name, column) in enumerate(zip(names, values, strict=True)):
            what = f"column {name!r}"
            numbers = as_numbers(column, what, self.time_types.get(index))
            parts.append((what, column, as_rows(numbers, 1, what)))
        return _side_by_side(parts)


def _struct_fields(x: Any) -> Any:
    """The table in a polars Series of structs; None for anything else."""
    return x.struct.unnest() if hasattr(getattr(x, "dtype", None), "to_schema") else None


def _field_names(row: Any) -> tuple[object, ...]:
    """Of a named tuple, or a row from Spark or a database; empty for anything else."""
    names = getattr(row, "_fields", None) or getattr(row, "__fields__", None)
    if names is None and hasattr(type(row), "keys") and not hasattr(row, "iloc"):
        names = row.keys()
    return tuple(names) if names and hasattr(row, "__getitem__") else ()


def _holds_labels_or_masks(items: Sequence[Any]) -> bool:
    """Whether NumPy would drop something in making an array of a list."""
    if any(map(_has_labels_or_mask, set(map(type, items)))):
        return True
    first = items[0] if items else None
    return isinstance(first, list) and _holds_labels_or_masks(first[:1])


@lru_cache(maxsize=64)
def _has_labels_or_mask(kind: type) -> bool:
    is_record = issubclass(kind, (np.void, tuple)) and kind is not tuple
    has_labels = any(hasattr(kind, name) for name in ("keys", "_fields", "columns", "to_native"))
    return is_record or has_labels or kind.__name__ == "MaskedArray"


def _warn_of_unused(header: Sequence[object]) -> None:
    """For a model without column names, unless the header is what a library makes up."""
    if not _is_default_header(header):
        warn(
            f"the model has no column names, so columns bind by position: {header[0]!r} to "
            f"{header[-1]!r}. Name them with with_columns(), or pass an array"
        )


@lru_cache(maxsize=_REMEMBERED_HEADERS)
def _is_default_header(header: Sequence[object]) -> bool:
    names = enumerate(map(str, header))
    return all(name in (f"{i}", f"column_{i}", f"field_{i}", f"f{i}") for i, name in names)


def _side_by_side(parts: list[_Part]) -> Array:
    if len(parts) == 1:
        return parts[0][2]
    if len({len(matrix) for _, _, matrix in parts}) > 1:
        counts = {len(matrix): what for what, _, matrix in reversed(parts)}
        sizes = ", ".join(f"{what} has {rows}" for rows, what in counts.items())
        raise ArgumentError(f"the row counts differ: {sizes}")
    # pandas would pair these rows by label, and NumPy by position.
    indexed = [(w, x.index) for w, x, matrix in parts if hasattr(x, "iloc") and len(matrix) > 1]
    for what, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise ArgumentError(
                f"{indexed[0][0]} and {what} have different indexes: align them, or pass arrays"
            )
    return np.concatenate([matrix for _, _, matrix in parts], axis=1)


def as_rows(array: Array, width: int, what: str = "the input") -> Array:
    """An array as rows x width. One dimension is a single row, or a column if the width is 1."""
    shape = array.shape
    if len(shape) == 2 and shape[1] == width:
        return array
    if len(shape) > 2 and math.prod(shape[1:]) == width:
        return array.reshape(shape[0], width)
    if len(shape) < 2 and (array.size == width or width == 1):
        return array.reshape(-1, width)
    raise ArgumentError(f"{what} has shape {shape}, but the model takes rows of {width} numbers")
