import datetime
import io
import sqlite3
from collections import deque
from contextlib import closing
from decimal import Decimal

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from networks import Network, assert_close, corpus_case
from routes import connect_to_duckdb

import ffnn

NET = Network(4, 12, 3)
NAMES = ["age", "height", "weight", "income"]
MODEL = NET.model.with_columns(NAMES)
# Shows exactly what reached the library.
ECHO = ffnn.Builder().input(2).activation("identity").build().with_columns(["a", "b"])


def in_two_chunks(columns):
    table = pa.table(columns)
    return pa.concat_tables([table[: len(table) // 2], table[len(table) // 2 :]])


TABLES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow table": in_two_chunks,
    "arrow batch": pa.record_batch,
    "narwhals": lambda columns: nw.from_native(pl.DataFrame(columns)),
    "dict": dict,
}
FROM_ARROW = {
    "pandas": pa.Table.to_pandas,
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "arrow": lambda table: table,
    "dict of arrow columns": lambda table: {name: table[name] for name in table.column_names},
}
each_table = pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
each_library = pytest.mark.parametrize("convert", FROM_ARROW.values(), ids=FROM_ARROW)
# Short pandas frames take another way than long ones.
short_and_long = pytest.mark.parametrize("repeats", [1, 1100])


def columns_of(x):
    return dict(zip(NAMES, np.ascontiguousarray(x.T), strict=True))


@each_table
@pytest.mark.parametrize("rows", [0, 1, 200, 270_000])
def test_columns_bind_by_name(make, rows):
    x = NET.rows(rows)
    columns, expected = columns_of(x), NET.expected(x)
    shuffled = {name: columns[name] for name in ("weight", "age", "income", "height")}
    with_others = {"id": np.full(rows, "007"), **shuffled, "target": np.zeros(rows)}
    for table in (columns, shuffled, with_others):
        assert_close(MODEL(make(table)), expected)


@each_table
def test_a_missing_column_is_named(make):
    columns = columns_of(NET.rows(2))
    columns["salary"] = columns.pop("income")
    with pytest.raises(ffnn.ArgumentError, match="income"):
        MODEL(make(columns))


def test_a_repeated_column_matters_only_if_the_model_uses_it():
    frame = pd.DataFrame([[1, 2, 3, 4]], columns=["x", "b", "x", "a"])
    assert ECHO(frame).tolist() == [[4, 2]]
    frame.columns = ["a", "b", "x", "a"]
    with pytest.raises(ffnn.ArgumentError, match=r"\ba\b"):
        ECHO(frame)


@pytest.mark.parametrize("dtype", [object, "string[python]", "string[pyarrow]", "category"])
def test_a_changed_header_is_bound_afresh(dtype):
    frame = pd.DataFrame([[1.0, 2.0]], columns=pd.Index(["a", "b"], dtype))
    assert ECHO(frame).tolist() == [[1, 2]]
    frame.columns = pd.Index(["b", "a"], dtype)
    assert ECHO(frame).tolist() == [[2, 1]]
    for extra in range(70):
        assert ECHO(pl.DataFrame({str(extra): [0], "b": [extra], "a": [1]})).tolist() == [
            [1, extra]
        ]


def test_the_names_that_skl2onnx_changed_still_bind():
    model, x, expected = corpus_case("sklearn-dataframe-columns")
    names = [f"{part} {side} (cm)" for part in ("sepal", "petal") for side in ("length", "width")]
    assert_close(model(pd.DataFrame(x, columns=names)[names[::-1]]), expected)


def test_integer_column_names_bind_as_text():
    model = ECHO.with_columns([1, 0])
    assert model(pd.DataFrame([[5, 6]])).tolist() == [[6, 5]]
    assert model(pd.Series([5, 6])).tolist() == [[6, 5]]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_without_names_columns_bind_by_position_and_the_count_must_match(make):
    x = NET.rows(3)
    with pytest.warns(UserWarning, match="by position: 'age' to 'income'") as caught:
        assert_close(NET.model(make(columns_of(x))), NET.expected(x))
    assert caught[0].filename == __file__
    with pytest.raises(ffnn.ArgumentError, match="has 5 columns and the model takes 4"):
        NET.model(make(columns_of(x) | {"id": [1, 2, 3]}))


@each_library
@short_and_long
@pytest.mark.parametrize(
    "column",
    [
        pa.array([1.5, None, 0]),
        pa.array([7, None, 0], pa.uint8()),
        pa.array([7, None, -2]),
        pa.array([True, False, True]),
        pa.array([True, None, False]),
        pa.array([Decimal("1.25"), None, Decimal(3)]),
        pa.array([30, None, 10]).dictionary_encode(),
        pa.nulls(3),
    ],
    ids=lambda column: str(column.type),
)
def test_numbers_of_any_type_arrive_with_nan_for_null(column, repeats, convert):
    table = pa.concat_tables([pa.table({"a": column, "b": [0.5, 1.5, 2.5]})] * repeats)
    expected = np.array([list(row.values()) for row in table.to_pylist()], float)
    assert_close(ECHO(convert(table)), expected)


@short_and_long
@pytest.mark.parametrize("dtype", ["Int64", "Float32", "boolean", "category", object, "Sparse"])
def test_pandas_own_dtypes_arrive_with_nan_for_na(dtype, repeats):
    missing = np.nan if dtype == "Sparse" else pd.NA
    column = pd.Series([1, missing, 0] * repeats, dtype=dtype)
    frame = pd.DataFrame({"a": column, "b": 2.0})
    assert_close(ECHO(frame), [[1, 2], [np.nan, 2], [0, 2]] * repeats)


@each_library
@short_and_long
@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.float64])
def test_a_float32_neighbour_does_not_round_a_timestamp(dtype, repeats, convert):
    model = ffnn.Builder().input(2).affine(mean=[1_700_000_000, 0]).build().with_columns(["t", "x"])
    columns = {"t": np.full(2 * repeats, 1_700_000_003, dtype), "x": np.ones(2 * repeats, "f4")}
    assert model(convert(pa.table(columns))).tolist() == [[3, 1]] * 2 * repeats


@each_library
@short_and_long
@pytest.mark.parametrize(
    "column",
    [
        pa.array(["1", "2"]),
        pa.array(["1", "2"]).dictionary_encode(),
        pa.array([datetime.datetime(2024, 1, 1)] * 2),
        pa.array([0, 1], pa.timestamp("s", "UTC")),
        pa.array([datetime.date(2024, 1, 1)] * 2),
        pa.array([datetime.timedelta(1)] * 2),
        pa.array([[1.0], [2.0]]),
        pa.array([[1.0], [2.0]], pa.list_(pa.float64(), 1)),
    ],
    ids=lambda column: str(column.type),
)
def test_text_times_and_lists_are_refused_by_name(column, repeats, convert):
    table = pa.concat_tables([pa.table({"a": [0.5, 1.5], "b": column})] * repeats)
    with pytest.raises(ffnn.ArgumentError, match="column 'b' holds"):
        ECHO(convert(table))


def test_a_csv_file_as_pandas_reads_it():
    frame = pd.read_csv(io.StringIO("\ufeffid, B ,A\nx1,TRUE,1\nx2,FALSE,\n"))
    assert_close(ECHO(frame), [[1, 1], [np.nan, 0]])


def test_a_lazy_frame_is_refused():
    with pytest.raises(ffnn.ArgumentError, match="collect"):
        ECHO(pl.LazyFrame({"a": [1], "b": [2]}))


def test_a_row_binds_by_name_however_it_is_held():
    frame = pd.DataFrame({"id": ["x"], "b": [2.0], "a": [1]})
    for row in (frame.iloc[0], frame.iloc[0].to_dict(), frame.to_records(), pd.Series([1, 2])):
        assert ECHO(row).tolist() == [[1, 2]]
    with pytest.raises(ffnn.ArgumentError, match=r"\ba\b"):
        ECHO(pd.Series({"b": 2, "c": 1}))


@pytest.mark.parametrize(
    "series", [pd.Series([1, 2], list("xy")), pl.Series([1, 2]), pa.array([1, 2])]
)
def test_a_series_is_a_column_if_the_model_takes_one_number(series):
    model = ffnn.Builder().input(1).activation("identity").build().with_columns(["a"])
    assert model(series).tolist() == [[1], [2]]


def test_a_null_reaches_the_models_imputer():
    model, x, expected = corpus_case("sklearn-regressor-imputer")
    assert np.isnan(x).any()
    assert_close(model(pl.DataFrame(x, orient="row").fill_nan(None)), expected)


@short_and_long
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("column", "neighbour"),
    [
        (pd.Categorical([1, None]), 1),
        (pd.Categorical([True, None]), True),
        (pd.arrays.SparseArray([1, np.nan], dtype=pd.SparseDtype(int, np.nan)), 1),
    ],
)
def test_a_null_stays_nan_in_a_frame_without_floats(column, neighbour, repeats):
    frame = pd.concat([pd.DataFrame({"a": column, "b": neighbour})] * repeats)
    assert_close(ECHO(frame), [[1, 1], [np.nan, 1]] * repeats)


@each_library
def test_a_single_row_is_checked_like_any_other(convert):
    assert ECHO(convert(pa.table({"b": [True], "a": [7]}))).tolist() == [[7, 1]]
    assert_close(ECHO(convert(pa.table({"a": pa.nulls(1, pa.int8()), "b": [2]}))), [[np.nan, 2]])
    for value in ("1", datetime.date(2024, 1, 1), datetime.timedelta(1)):
        with pytest.raises(ffnn.ArgumentError, match="column 'b' holds"):
            ECHO(convert(pa.table({"a": [0.5], "b": [value]})))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("rows", [1024, 4096, 4097])
def test_columns_any_distance_apart_arrive_whole(rows, dtype):
    x = np.random.default_rng(0).integers(1000, size=(rows, 100)).astype(dtype, order="F")
    echo = ffnn.Builder().input(100).activation("identity").build(threads=1)
    assert np.array_equal(echo(x), x)
    assert np.array_equal(echo(pd.DataFrame(x)), x)


SWAPPED = pd.DataFrame({"b": [2.0, 4.0], "a": [1.0, 3.0]})


def from_sqlite():
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        return database.execute("select 2 as b, 1 as a union all select 4, 3").fetchall()


LISTS_OF_ROWS = {
    "database rows": from_sqlite(),
    "a deque": deque(SWAPPED.itertuples(index=False)),
    "lists of one named tuple": [[row] for row in SWAPPED.itertuples(index=False)],
    "narwhals": [nw.from_native(row, series_only=True) for _, row in SWAPPED.iterrows()],
    "a categorical index": [
        row.set_axis(pd.CategoricalIndex(row.index)) for _, row in SWAPPED.iterrows()
    ],
    "series": [row for _, row in SWAPPED.iterrows()],
    "dicts": SWAPPED.to_dict("records"),
    "named tuples": list(SWAPPED.itertuples()),
    "named tuples without an index": list(SWAPPED.itertuples(index=False)),
    "records": list(SWAPPED.to_records()),
    "tables": [pl.from_pandas(SWAPPED[:1]), pa.table(SWAPPED[1:])],
    "a plain row first": [[1, 2], SWAPPED.iloc[1]],
}


@pytest.mark.parametrize("rows", LISTS_OF_ROWS.values(), ids=LISTS_OF_ROWS)
def test_rows_in_a_list_bind_by_name(rows):
    assert ECHO(rows).tolist() == [[1, 2], [3, 4]]
    assert ECHO(rows[1]).tolist() == [[3, 4]]


def test_a_bad_row_in_a_list_is_named():
    with pytest.raises(ffnn.ArgumentError, match=r"row 1: .*\ba\b"):
        ECHO([{"a": 1, "b": 2}, {"b": 2}])
    with pytest.raises(ffnn.ArgumentError, match="holds 2 rows"):
        ECHO([SWAPPED])


def test_rows_in_a_list_keep_their_masks():
    assert_close(ECHO(list(np.ma.array([[1, 2]], mask=[[1, 0]]))), [[np.nan, 2]])


@each_table
def test_a_table_given_for_one_input_binds_by_name(make):
    builder = ffnn.Builder().input(1, name="first").input(2, name="pair")
    model = builder.concatenate(["first", "pair"]).build().with_columns(["c", "a", "b"])
    pair = make(SWAPPED.to_dict("list"))
    assert model({"pair": pair, "first": [8, 9]}).tolist() == [[8, 1, 2], [9, 3, 4]]


def test_series_whose_indexes_differ_are_refused():
    assert ECHO(dict(SWAPPED[::-1].items())).tolist() == [[3, 4], [1, 2]]
    with pytest.raises(ffnn.ArgumentError, match="different indexes"):
        ECHO({"a": SWAPPED["a"], "b": SWAPPED["b"][::-1]})


@pytest.mark.parametrize("sequence", [tuple, list])
@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_matrix_for_each_input_is_not_taken_for_a_row(sequence, rows):
    model = ffnn.Builder().input(2, name="u").input(2, name="v").concatenate(["u", "v"]).build()
    x = NET.rows(rows)
    assert_close(model(sequence([x[:, :2], x[:, 2:]])), x)


def test_the_fields_of_a_polars_struct_bind_by_name():
    frame = pl.from_pandas(SWAPPED)
    assert ECHO(frame.to_struct()).tolist() == [[1, 2], [3, 4]]
    first = ffnn.from_weights([[[1], [0]]], [None], ["identity"]).with_columns(["a", "b"])
    scored = frame.select(pl.struct("b", "a").map_batches(first.predict, pl.Float32))
    assert scored.to_series().to_list() == [1, 3]


UNNAMED = ffnn.Builder().input(2).activation("identity").build()


@pytest.mark.parametrize(
    "x",
    [
        SWAPPED.iloc[0],
        next(SWAPPED.itertuples(index=False)),
        from_sqlite()[:1],
        pl.from_pandas(SWAPPED[:1]).to_struct(),
        {"input": SWAPPED[:1]},
    ],
    ids=lambda x: type(x).__name__,
)
def test_names_that_the_model_cannot_use_get_a_warning(x):
    with pytest.warns(UserWarning, match="bind by position"):
        assert UNNAMED(x).tolist() == [[2, 1]]


@pytest.mark.filterwarnings("error")
def test_a_header_that_a_library_made_up_gets_no_warning():
    x = np.array([[2.0, 1.0]])
    for table in (pd.DataFrame(x), pl.DataFrame(x, orient="row"), pd.Series(x[0])):
        assert UNNAMED(table).tolist() == [[2, 1]]


@each_library
@short_and_long
def test_a_null_among_float16_columns_is_missing(repeats, convert):
    column = pa.array(np.float16([1, 2] * repeats), mask=np.array([False, True] * repeats))
    table = pa.table({"a": column, "b": np.float16([3, 4] * repeats)})
    assert_close(ECHO(convert(table)), [[1, 3], [np.nan, 4]] * repeats)


def test_the_widest_integers_of_polars_are_numbers():
    frame = pl.DataFrame({"a": pl.Series([2**70, None], dtype=pl.Int128), "b": [1, 2]})
    for x in (frame, frame.to_dict()):
        assert_close(ECHO(x), [[2.0**70, 1], [np.nan, 2]])


def test_a_stream_that_fails_names_the_cause():
    def batches():
        yield pa.record_batch({"a": [1], "b": [2]})
        raise OSError("the disk is gone")

    schema = pa.schema({"a": pa.int64(), "b": pa.int64()})
    with pytest.raises(ffnn.ArgumentError, match="the disk is gone"):
        ECHO(pa.RecordBatchReader.from_batches(schema, batches()))


@pytest.mark.parametrize("columns", ["range a", "range a, 'x' b"])
def test_a_refused_query_leaves_its_connection_free(columns):
    connection = connect_to_duckdb()
    with pytest.raises(ffnn.ArgumentError, match="'b'") as caught:
        ECHO(connection.sql(f"select {columns} from range(3000000)"))
    assert caught.traceback
    assert connection.sql("select 1").fetchall() == [(1,)]


def test_a_null_struct_or_list_is_a_row_of_gaps():
    structs, lists = pa.array([{"b": 2, "a": 1}, None]), pa.array([[1, 2], None])
    arrays = pl.Series(lists).cast(pl.Array(pl.Int64, 2))
    in_pandas = pd.Series(structs, dtype=pd.ArrowDtype(structs.type))
    for x in (structs, in_pandas, lists, arrays, arrays.to_frame(), pa.table({"row": lists})):
        assert_close(ECHO(x), [[1, 2], [np.nan, np.nan]])


def test_arrow_memory_is_given_back():
    before = pa.total_allocated_bytes()
    table = pa.table({"a": range(5000), "b": range(5000)})
    for x in (
        table,
        table.to_reader(7),
        table.to_struct_array(),
        dict(zip("ab", table, strict=True)),
    ):
        assert ECHO(x)[-1].tolist() == [4999, 4999]
    del table, x
    assert pa.total_allocated_bytes() <= before


@pytest.mark.parametrize("rows", [1, 3000])
def test_arrow_columns_may_be_cut_in_different_places(rows):
    a, b = np.arange(rows), np.arange(rows) + 0.5
    # A boolean column has no tensor, so even one row is read as Arrow.
    for first in (a, a % 2 == 0):
        cut_a = pa.chunked_array([first[:0], first[: rows // 3], first[rows // 3 :]])
        cut_b = pa.chunked_array([b[: rows // 2], b[rows // 2 :], b[:0]])
        assert_close(ECHO(pa.table({"b": cut_b, "a": cut_a})), np.column_stack([first, b]))


def test_arrow_tables_that_take_turns_keep_their_own_order():
    straight, swapped = pa.table({"a": [1.0], "b": [2.0]}), pa.table({"b": [2.0], "a": [1.0]})
    for table in (straight, straight, swapped, swapped, straight, swapped):
        assert ECHO(table).tolist() == [[1, 2]]


@pytest.mark.parametrize("make", [pa.table, pa.record_batch])
def test_arrow_data_without_rows_may_have_any_types(make):
    empty = make({"a": pa.array([], pa.string()), "b": pa.array([], pa.float32())})
    assert ECHO(empty).shape == (0, 2)
