"""Every way to pass the same rows, each made from a pyarrow table."""

from collections import namedtuple
from itertools import pairwise

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest


def connect_to_duckdb():
    return pytest.importorskip("duckdb").connect()


def as_lists(table):
    return [list(row.values()) for row in table.to_pylist()]


def as_objects(table):
    return pd.DataFrame(as_lists(table), columns=table.column_names, dtype=object)


def as_nullable(table):
    dtypes = {
        pa.int64(): pd.Int64Dtype(),
        pa.uint64(): pd.UInt64Dtype(),
        pa.float64(): pd.Float64Dtype(),
        pa.string(): pd.StringDtype("python"),
    }
    return table.to_pandas(types_mapper=dtypes.get)


def as_masked(column):
    filler = "?" if column.type == pa.string() else 0
    return np.ma.array(np.asarray(column.fill_null(filler)), mask=np.asarray(column.is_null()))


def as_named_tuples(table):
    row = namedtuple("Row", table.column_names[::-1])
    return [row(**values) for values in table.to_pylist()]


def cut(column, *places):
    edges = [0, *(min(place, len(column)) for place in places), len(column)]
    return pa.chunked_array([column[a:b].combine_chunks() for a, b in pairwise(edges)], column.type)


def cut_unevenly(table):
    return {name: cut(table[name], i + 1, 2 * i + 3) for i, name in enumerate(table.column_names)}


def shuffled(table):
    extra = pa.array([[1]] * len(table), pa.list_(pa.int8()))
    return table.select(table.column_names[::-1]).append_column("other", extra)


def mapped(table, function):
    return {name: function(table[name]) for name in table.column_names}


ROUTES = {
    "arrow table": shuffled,
    "arrow batch": lambda table: table.combine_chunks().to_batches()[0],
    "arrow slice": lambda table: pa.concat_tables([table[-1:], table]).combine_chunks()[1:],
    "arrow chunks": lambda table: pa.table(cut_unevenly(table)),
    "arrow dictionaries": lambda table: pa.table(mapped(table, lambda c: c.dictionary_encode())),
    "arrow structs": lambda table: shuffled(table).to_struct_array(),
    "arrow reader": lambda table: shuffled(table).to_reader(max_chunksize=3),
    "arrow dataset": lambda table: pyarrow.dataset.dataset(shuffled(table)),
    "duckdb": lambda table: connect_to_duckdb().from_arrow(shuffled(table)),
    "polars": lambda table: pl.from_arrow(shuffled(table)),
    "polars structs": lambda table: pl.from_arrow(shuffled(table)).to_struct(),
    "narwhals": lambda table: nw.from_native(pl.from_arrow(table)),
    "pandas on arrow": lambda table: shuffled(table).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas nullable": lambda table: as_nullable(shuffled(table)),
    "pandas objects": as_objects,
    "pandas categories": lambda table: as_nullable(table).astype("category"),
    "dict of lists": pa.Table.to_pydict,
    "dict of masked arrays": lambda table: mapped(table, as_masked),
    "dict of arrow columns": cut_unevenly,
    "dict of polars series": lambda table: pl.from_arrow(table).to_dict(),
    "dict of pandas series": lambda table: dict(as_nullable(table).items()),
    "lists": as_lists,
    "tuples": lambda table: tuple(map(tuple, as_lists(table))),
    "dicts": lambda table: shuffled(table).to_pylist(),
    "arrow scalars": lambda table: list(table.to_struct_array()),
    "named tuples": as_named_tuples,
    "series": lambda table: [row for _, row in as_objects(table).iterrows()],
    "object array": lambda table: np.array(as_lists(table), object),
    "structured array": lambda table: as_objects(table).to_records(index=False),
}

ONE_ROW = {
    "dict": lambda table: table.to_pylist()[0],
    "list": lambda table: as_lists(table)[0],
    "named tuple": lambda table: as_named_tuples(table)[0],
    "series": lambda table: as_objects(table).iloc[0],
    "object array": lambda table: np.array(as_lists(table)[0], object),
    "feed": lambda table: mapped(table, lambda column: np.array([column.to_pylist()], object)),
    "record": lambda table: as_objects(table).to_records(index=False)[0],
    **{f"{name} of one": route for name, route in ROUTES.items()},
}
