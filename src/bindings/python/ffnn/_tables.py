"""Data frames as NumPy matrices.

narwhals reads any column of any library, but takes a millisecond over a row that the network
scores in a microsecond. So each common library first gets the chance to convert plain numeric
columns in one call of its own.
"""

import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ._errors import ArgumentError
from ._library import Array
from ._numbers import TimeTypes, as_numbers


class Reader:
    """For the tables of any library that narwhals knows."""

    def header(self, table: Any) -> Sequence[object]:
        """The column names, in a form that can be hashed."""
        return tuple(self._wrap(table).columns)

    def take(self, table: Any, positions: list[int]) -> Any:
        return self._wrap(table)[:, positions].to_native()

    def slice(self, table: Any, start: int, stop: int) -> Any:
        return self._wrap(table)[start:stop].to_native()

    def time_types(self, table: Any) -> TimeTypes:
        """The NumPy type of each column that holds times or durations."""
        columns = enumerate(self._wrap(table).iter_columns())
        return {i: str(c.to_numpy().dtype) for i, c in columns if c.dtype.is_temporal()}

    def matrix(self, table: Any) -> Array:
        """All columns, or an error that names one which is not numeric."""
        return self.matrix_with_times(table, {})

    def matrix_with_times(self, table: Any, time_types: TimeTypes) -> Array:
        import narwhals.stable.v2 as nw

        frame = self._wrap(table)
        matrix = np.empty(frame.shape, np.float64, order="F")
        for index, column in enumerate(frame.iter_columns()):
            # With nulls, booleans would come out as Python objects; so would any decimal.
            plain = column.cast(nw.Float64) if column.dtype in (nw.Boolean, nw.Decimal) else column
            is_native = plain.dtype in (nw.Categorical, nw.Int128, nw.UInt128)
            values = plain.to_native() if is_native else plain.to_numpy()
            values = as_numbers(values, f"column {column.name!r}", time_types.get(index))
            if values.ndim != 1:
                raise ArgumentError(f"column {column.name!r} holds arrays, not single numbers")
            matrix[:, index] = values
        return matrix

    def _wrap(self, table: Any) -> Any:
        import narwhals.stable.v2 as nw

        try:
            return nw.from_native(table, eager_only=True)
        except TypeError as error:
            raise ArgumentError(f"a {type(table).__name__} cannot be read as a table") from error


class _PandasReader(Reader):
    # Up to this many rows, asking for the dtypes first would be a large share of a call.
    _FEW_ROWS = 2048

    def __init__(self) -> None:
        self._latest: tuple[Any, Sequence[object]] = (None, ())

    def header(self, table: Any) -> Sequence[object]:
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

    def slice(self, table: Any, start: int, stop: int) -> Any:
        return table.iloc[start:stop]

    def matrix(self, table: Any) -> Array:
        if len(table) <= self._FEW_ROWS:
            matrix = self._blindly(table)
            if matrix.dtype.kind == "f":
                return matrix
            if matrix.dtype.kind in "biu":
                # A null in a categorical or sparse column has been cast to an integer.
                return np.asarray(table.to_numpy(np.float64))
            try:
                return as_numbers(matrix, "the table")
            except ArgumentError:
                return super().matrix(table)
        dtypes = set(table.dtypes.tolist())
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            return super().matrix(table)
        return np.asarray(table.to_numpy(np.result_type(*dtypes)))

    @np.errstate(invalid="ignore")
    def _blindly(self, table: Any) -> Array:
        matrix: Array = table.to_numpy()
        return matrix


class _PolarsReader(Reader):
    # Up to this many cells, writing rows on one thread beats polars' workers writing columns.
    _FEW_CELLS = 1 << 15

    def __init__(self, polars: Any) -> None:
        integers = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
        self._plain = {getattr(polars, name) for name in ("Float32", "Float64", *integers)}

    def header(self, table: Any) -> Sequence[object]:
        return tuple(table.columns)

    def take(self, table: Any, positions: list[int]) -> Any:
        names = table.columns
        return table[[names[position] for position in positions]]

    def slice(self, table: Any, start: int, stop: int) -> Any:
        return table.slice(start, stop - start)

    def matrix(self, table: Any) -> Array:
        rows, width = table.shape
        # A row's Python values show their types for less than the dtypes cost.
        if rows == 1 and {float, int, bool}.issuperset(map(type, row := table.row(0))):
            return np.array([row], np.float64)
        # to_numpy() would turn a date among floats into a number without a word.
        if not self._plain.issuperset(map(type, table.dtypes)):
            return super().matrix(table)
        matrix: Array = table.to_numpy(order="c" if rows * width <= self._FEW_CELLS else "fortran")
        return matrix


class _ArrowReader(Reader):
    """For a Table or a RecordBatch."""

    def __init__(self, pyarrow: Any) -> None:
        self._pyarrow = pyarrow

    def header(self, table: Any) -> Sequence[object]:
        return tuple(table.schema.names)

    def take(self, table: Any, positions: list[int]) -> Any:
        return table.select(positions)

    def slice(self, table: Any, start: int, stop: int) -> Any:
        return table.slice(start, stop - start)

    def matrix(self, table: Any) -> Array:
        batches = table.to_batches() if isinstance(table, self._pyarrow.Table) else [table]
        if len(batches) > 1:
            batches = table.combine_chunks().to_batches()
        try:
            (batch,) = batches
            matrix: Array = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        except (TypeError, ValueError, NotImplementedError, AttributeError):
            return super().matrix(table)
        # Some versions write 0 for a null in a tensor of float16.
        return super().matrix(table) if matrix.dtype == np.float16 else matrix

    def _wrap(self, table: Any) -> Any:
        return super()._wrap(self._pyarrow.table(table))


@lru_cache(maxsize=64)
def reader_for(kind: type) -> Reader | None:
    """The reader of a type of table; None for anything else. Imports no library."""
    pandas, polars, pyarrow = map(sys.modules.get, ("pandas", "polars", "pyarrow"))
    if pandas and issubclass(kind, pandas.DataFrame):
        return _PandasReader()
    if polars and issubclass(kind, polars.DataFrame):
        return _PolarsReader(polars)
    if pyarrow and issubclass(kind, (pyarrow.Table, pyarrow.RecordBatch)):
        return _ArrowReader(pyarrow)
    if hasattr(kind, "collect") or hasattr(kind, "compute"):
        raise ArgumentError(f"a {kind.__name__} is lazy: collect or compute it first")
    # Any other table is bound by name too, or refused by narwhals: never read by position.
    return Reader() if hasattr(kind, "columns") else None
