"""What differs between the libraries of data frames.

A table goes to C as Arrow, whole or column by column. That takes tens of microseconds to set up,
for a row that the network scores in one, so each library first gets the chance of a shorter way.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from ._arrow import Slabs, Stream, is_arrow, side_by_side
from ._cells import pandas_chunks
from ._errors import ArgumentError
from ._library import Array, c_string
from ._numbers import POLARS_OWN_TYPES, TimeTypes, as_numbers, is_polars_series
from ._schema import Header, Schema

# Where a table has each of the model's columns; None if it has just those, in order.
Order = list[int] | None


class Reader:
    """For the tables of any library that narwhals knows."""

    # Up to this many rows, setting up a table would be a large share of a call.
    _FEW_ROWS = 1024

    def header(self, table: Any) -> Header:
        """The column names, in a form that can be hashed."""
        return tuple(self._wrap(table).columns)

    def take(self, table: Any, positions: list[int]) -> Any:
        return self._wrap(table)[:, positions].to_native()

    def columns(self, table: Any) -> Iterable[Any]:
        return [column.to_native() for column in self._wrap(table).iter_columns()]

    def time_types(self, table: Any) -> TimeTypes:
        """The NumPy type of each column that holds times or durations."""
        columns = enumerate(self._wrap(table).iter_columns())
        return {i: str(c.to_numpy().dtype) for i, c in columns if c.dtype.is_temporal()}

    def read(self, table: Any, order: Order, schema: Schema) -> Array | Slabs | None:
        """The model's input; None if it must be read column by column."""
        rows, width = table.shape
        # Columns that the model does not read would be converted too.
        has_others = order is not None and width != schema.width
        if rows == 1 and not (has_others and width > 4 * schema.width):
            matrix = self._only_row(table, order, schema)
            if matrix is not None:
                return matrix
        if order is not None and has_others:
            return self.read(self.take(table, order), None, schema)
        if 0 < rows <= self._FEW_ROWS and not schema.texts:
            matrix = self._few_rows(table, schema)
            if matrix is not None:
                matrix = matrix if order is None else matrix[:, order]
                if not schema.integers or schema.is_exact(matrix):
                    return matrix
        return self._slabs(table, rows, order, schema)

    def _only_row(self, table: Any, order: Order, schema: Schema) -> Array | None:
        return None

    def _few_rows(self, table: Any, schema: Schema) -> Array | None:
        """All columns through one call of the library's own, if they are plain numbers."""
        return None

    def _slabs(self, table: Any, rows: int, order: Order, schema: Schema) -> Slabs | None:
        return None

    def _wrap(self, table: Any) -> Any:
        import narwhals.stable.v2 as nw

        try:
            return nw.from_native(table, eager_only=True)
        except TypeError as error:
            raise ArgumentError(f"a {type(table).__name__} cannot be read as a table") from error


class PandasReader(Reader):
    _FEW_ROWS = 2048

    def __init__(self) -> None:
        self._latest: tuple[Any, Header] = (None, ())

    def header(self, table: Any) -> Header:
        columns = table.columns
        if getattr(columns.dtype, "storage", None) != "pyarrow":
            return tuple(columns.tolist())
        # Making Python strings of the names would cost more than scoring a row.
        labels = columns.array.__arrow_array__()
        known, names = self._latest
        if known is None or not labels.equals(known):
            names = tuple(labels.to_pylist())
            self._latest = (labels, names)
        return names

    def take(self, table: Any, positions: list[int]) -> Any:
        return table.take(positions, axis=1)

    def columns(self, table: Any) -> Iterable[Any]:
        return [column for _, column in table.items()]

    def _only_row(self, table: Any, order: Order, schema: Schema) -> Array | None:
        if not schema.texts:
            return None
        return _plain_row(table.to_numpy(object)[0].tolist(), order, schema)

    def _few_rows(self, table: Any, schema: Schema) -> Array | None:
        matrix = self._unchecked_matrix(table)
        if matrix.dtype.kind == "f":
            return matrix
        if matrix.dtype.kind in "biu":
            if schema.integers and all(type(array) is np.ndarray for array in _arrays_of(table)):
                return matrix
            # A null in a categorical or sparse column has been cast to an integer.
            return np.asarray(table.to_numpy(np.float64))
        try:
            return as_numbers(matrix, "the table")
        except ArgumentError:
            return None

    @np.errstate(invalid="ignore")
    def _unchecked_matrix(self, table: Any) -> Array:
        matrix: Array = table.to_numpy()
        return matrix

    def _slabs(self, table: Any, rows: int, order: Order, schema: Schema) -> Slabs | None:
        """A Series for each column would cost more than a matrix, where one loses nothing."""
        if schema.texts:
            return self._in_place(table, rows, order, schema)
        dtypes = set(table.dtypes.tolist())
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            return None
        if schema.integers and any(dtype.char in "lLqQg" for dtype in dtypes):
            return self._in_place(table, rows, order, schema)
        return rows, self._matrices(table, order, np.result_type(*dtypes))

    def _in_place(self, table: Any, rows: int, order: Order, schema: Schema) -> Slabs:
        header, arrays = self.header(table), _arrays_of(table)
        names, columns = [], []
        for position, kind in zip(order or range(len(arrays)), schema.kinds, strict=True):
            name = header[position]
            names.append(c_string(str(name)))
            columns.append(pandas_chunks(arrays[position], kind, f"column {name!r}"))
        return rows, side_by_side(names, columns)

    def _matrices(self, table: Any, order: Order, dtype: np.dtype[Any]) -> Iterator[Array]:
        rows, width = table.shape
        # Enough rows to repay the calls made for each column; few enough to bound the copy.
        step = max(4096, (1 << 20) // width)
        for start in range(0, rows, step):
            part = table if rows <= step else table.iloc[start : start + step]
            matrix = np.asarray(part.to_numpy(dtype))
            yield matrix if order is None else matrix[:, order]


def _arrays_of(frame: Any) -> list[Any]:
    """What holds each of a DataFrame's columns."""
    # The public way makes a Series for each, which takes ten times as long.
    if hasattr(type(frame), "_iter_column_arrays"):
        return list(frame._iter_column_arrays())
    return [column.array for _, column in frame.items()]


class PolarsReader(Reader):
    # Up to this many cells, writing rows on one thread beats polars' workers writing columns.
    _FEW_CELLS = 1 << 15

    def __init__(self, polars: Any) -> None:
        integers = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
        self._plain_types = {getattr(polars, name) for name in ("Float32", "Float64", *integers)}
        self._own_types = {getattr(polars, name, None) for name in POLARS_OWN_TYPES}

    def header(self, table: Any) -> Header:
        return tuple(table.columns)

    def take(self, table: Any, positions: list[int]) -> Any:
        names = table.columns
        return table[[names[position] for position in positions]]

    def columns(self, table: Any) -> Iterable[Any]:
        return list(table.get_columns())

    def _only_row(self, table: Any, order: Order, schema: Schema) -> Array | None:
        # A row's Python values show their types for less than the dtypes cost.
        return _plain_row(table.row(0), order, schema)

    def _few_rows(self, table: Any, schema: Schema) -> Array | None:
        # to_numpy() would turn a date among floats into a number without a word.
        if not self._plain_types.issuperset(map(type, table.dtypes)):
            return None
        is_small = table.height * table.width <= self._FEW_CELLS
        matrix: Array = table.to_numpy(order="c" if is_small else "fortran")
        return matrix

    def _slabs(self, table: Any, rows: int, order: Order, schema: Schema) -> Slabs | None:
        if not self._own_types.isdisjoint(map(type, table.dtypes)):
            return None
        return rows, Stream(table).chunks(order)


class ArrowReader(Reader):
    """For a Table or a RecordBatch of pyarrow."""

    # Joining batches that are shorter than this costs less than a call for each.
    _FEWEST_BATCH_ROWS = 512

    def __init__(self, pyarrow: Any) -> None:
        self._pyarrow = pyarrow
        self._latest: tuple[list[str], Header] = ([], ())

    def header(self, table: Any) -> Header:
        # The names are new strings each time, and comparing those is quicker than hashing them.
        # Schema.equals() is slower on a schema that it has not met.
        names = table.schema.names
        known, header = self._latest
        if names != known:
            header = tuple(names)
            self._latest = (names, header)
        return header

    def take(self, table: Any, positions: list[int]) -> Any:
        return table.select(positions)

    def columns(self, table: Any) -> Iterable[Any]:
        return list(table.columns)

    def _few_rows(self, table: Any, schema: Schema) -> Array | None:
        if schema.integers:  # The tensor would hold them as floats.
            return None
        try:
            # A Table's own to_tensor() first asks each column for its device, which is slower.
            (batch,) = self._batches(table)
            matrix: Array = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        except (TypeError, ValueError, NotImplementedError, AttributeError):
            return None
        # Some versions write 0 for a null in a tensor of float16.
        return None if matrix.dtype.char == "e" else matrix

    def _slabs(self, table: Any, rows: int, order: Order, schema: Schema) -> Slabs | None:
        if rows > 1 and isinstance(table, self._pyarrow.Table):
            is_fragmented = (table.column(0).num_chunks - 1) * self._FEWEST_BATCH_ROWS > rows
            table = table.combine_chunks() if is_fragmented else table
        streams = (Stream(batch, is_one_batch=True) for batch in self._batches(table) if rows)
        return rows, (chunk for stream in streams for chunk in stream.chunks(order))

    def _batches(self, table: Any) -> list[Any]:
        return table.to_batches() if isinstance(table, self._pyarrow.Table) else [table]

    def _wrap(self, table: Any) -> Any:
        return super()._wrap(self._pyarrow.table(table))


def _plain_row(values: Any, order: Order, schema: Schema) -> Array | None:
    return schema.plain_rows([values if order is None else [values[i] for i in order]])


def _reader_for(kind: type) -> Reader | None:
    """The reader of a type of table in memory; None for anything else. Imports no library."""
    pandas, polars, pyarrow = map(sys.modules.get, ("pandas", "polars", "pyarrow"))
    if pandas and issubclass(kind, pandas.DataFrame):
        return PandasReader()
    if polars and issubclass(kind, polars.DataFrame):
        return PolarsReader(polars)
    if pyarrow and issubclass(kind, (pyarrow.Table, pyarrow.RecordBatch)):
        return ArrowReader(pyarrow)
    if hasattr(kind, "collect") or hasattr(kind, "compute"):
        raise ArgumentError(f"a {kind.__name__} is lazy: collect or compute it first")
    # Any other table is bound by name too, or refused by narwhals: never read by position.
    return Reader() if hasattr(kind, "columns") and not is_arrow(kind) else None


reader_for: Callable[[type], Reader | None] = lru_cache(maxsize=64)(_reader_for)


def as_native(x: Any) -> Any:
    """The table or series inside a wrapper; anything else as it is."""
    kind = type(x)
    if hasattr(kind, "to_native"):
        return as_native(x.to_native())
    if is_polars_series(x) and hasattr(x.dtype, "to_schema"):  # It holds structs.
        return x.struct.unnest()
    if hasattr(kind, "scanner"):  # A dataset of pyarrow.
        return x.scanner().to_reader()
    return x.to_reader() if hasattr(kind, "scan_batches") else x
