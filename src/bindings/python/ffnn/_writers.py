"""Kept columns and results, put together as each library's table."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._library import Array
from ._records import as_mapping
from ._tables import ArrowReader, PandasReader, PolarsReader, Reader


class Labels(NamedTuple):
    """A column of labels, as each row's index among the distinct ones."""

    distinct: Array
    indices: Array


Results = dict[str, Array | Labels]

# From a table, the positions of its kept columns, its rows to keep if not all, the results for
# those rows, and which of them are blank if any may be. A blank row's scores are already NaN.
Writer = Callable[[Any, list[int], Array | None, Results, Array | None], Any]

_NULLABLE_IN_PANDAS = {"i": "Int64", "b": "boolean"}


def _to_pandas(
    table: Any, kept: list[int], rows: Array | None, results: Results, is_blank: Array | None
) -> Any:
    import pandas

    def labels(column: Labels) -> Any:
        dtype = None if is_blank is None else _NULLABLE_IN_PANDAS.get(column.distinct.dtype.kind)
        indices = column.indices if is_blank is None else np.where(is_blank, -1, column.indices)
        return pandas.Series(column.distinct, dtype=dtype).array.take(indices, allow_fill=True)

    left = table.take(kept, axis=1)
    left = left if rows is None else left.take(rows)
    columns = {name: labels(c) if isinstance(c, Labels) else c for name, c in results.items()}
    right = pandas.DataFrame(columns, left.index, copy=False)
    return pandas.concat([left, right], axis=1) if kept else right


def _to_polars(
    table: Any, kept: list[int], rows: Array | None, results: Results, is_blank: Array | None
) -> Any:
    import polars

    columns = [table.to_series(position) for position in kept]
    columns = columns if rows is None else [column.gather(rows) for column in columns]
    for name, values in results.items():
        if isinstance(values, Labels):
            column = polars.Series(name, values.distinct).gather(values.indices)
        else:
            column = polars.Series(name, values)
        if is_blank is not None and is_blank.any():
            column = column.scatter(np.flatnonzero(is_blank), None)
        columns.append(column)
    return polars.DataFrame(columns)


def _to_arrow(
    table: Any, kept: list[int], rows: Array | None, results: Results, is_blank: Array | None
) -> Any:
    import pyarrow

    fields = [table.schema.field(position) for position in kept]
    columns = [table.column(position) for position in kept]
    columns = columns if rows is None else [_take(column, rows) for column in columns]
    for name, values in results.items():
        columns.append(arrow_column(values, is_blank))
        fields.append(pyarrow.field(name, columns[-1].type))
    kind = pyarrow.Table if isinstance(table, pyarrow.Table) else pyarrow.RecordBatch
    return kind.from_arrays(columns, schema=pyarrow.schema(fields))


def _take(column: Any, rows: Array) -> Any:
    import pyarrow

    try:
        return column.take(rows)
    except NotImplementedError:
        # pyarrow cannot pick rows from every type, such as string views, but it can slice any.
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else []
        slices = [column[:0], *(column[run[0] : run[-1] + 1] for run in runs)]
        chunks = [chunk for part in slices for chunk in getattr(part, "chunks", [part])]
        return pyarrow.concat_arrays(chunks or [pyarrow.nulls(0, column.type)])


def arrow_column(values: Array | Labels, is_null: Array | None) -> Any:
    import pyarrow

    if isinstance(values, Labels):
        return pyarrow.array(values.distinct).take(pyarrow.array(values.indices, mask=is_null))
    return pyarrow.array(values, mask=is_null)


def _to_dict(
    table: Any, kept: list[int], rows: Array | None, results: Results, is_blank: Array | None
) -> Any:
    columns: dict[object, Any] = {}
    if kept and isinstance(table, list):
        table = {name: [row.get(name) for row in table] for name in table[0]}
    mapping = as_mapping(table) or {}
    names = list(mapping)
    for name in (names[position] for position in kept):
        values = mapping[name]
        if isinstance(values, (str, bytes)) or not hasattr(values, "__len__"):
            values = [values]  # The dict is one row.
        columns[name] = values if rows is None else _pick(values, rows)
    for name, values in results.items():
        if isinstance(values, Labels):
            values = values.distinct[values.indices]
            if is_blank is not None:
                values = np.where(is_blank, np.array(None), values.astype(object))
        columns[name] = values
    return columns


def _pick(values: Any, rows: Array) -> Any:
    if isinstance(values, (list, tuple)):
        return [values[row] for row in rows]
    # pandas would take the rows for labels, and pyarrow has no such indexing.
    is_indexable = not (hasattr(values, "iloc") or hasattr(values, "to_pylist"))
    return values[rows] if is_indexable else values.take(rows)


_WRITERS: dict[type, Writer] = {
    PandasReader: _to_pandas,
    PolarsReader: _to_polars,
    ArrowReader: _to_arrow,
}


def writer_for(reader: Reader | None) -> Writer:
    if reader is None or type(reader) in _WRITERS:
        return _WRITERS.get(type(reader), _to_dict)

    def write(table: Any, *arguments: Any) -> Any:
        columns = zip(reader.header(table), reader.columns(table), strict=True)
        return _to_dict(dict(columns), *arguments)

    return write
