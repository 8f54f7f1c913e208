"""Integers are exact over all of int64 and uint64. Python's own % gives the expected values."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from networks import assert_close, onnx_model, remainder_model
from onnx import TensorProto
from routes import ONE_ROW, ROUTES

import ffnn

IDS = {
    np.int64: [2**63 - 1, -(2**63), 2**53 + 1, -(2**53) - 1, 2**24 + 1, 123456789, 0, -7],
    np.uint64: [2**64 - 1, 2**63 + 5, 2**63 - 1, 2**53 + 1, 123456789, 0],
}
MODELS = {dtype: remainder_model(dtype) for dtype in IDS}
SIGNED = MODELS[np.int64]
each_type = pytest.mark.parametrize("dtype", IDS)


def table_of(ids, dtype):
    return pa.table({"id": pa.array(ids, pa.from_numpy_dtype(dtype)), "x": [0.5] * len(ids)})


def remainders(ids):
    return [np.nan if value is None else value % 1000 for value in ids]


def assert_remainders(actual, ids):
    np.testing.assert_array_equal(actual[:, 0], remainders(ids))


@each_type
@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
@pytest.mark.parametrize("gaps", [[], [None]])
@pytest.mark.parametrize("repeats", [1, 700])
def test_every_route_keeps_every_digit(repeats, gaps, route, dtype):
    ids = (IDS[dtype] + gaps) * repeats
    actual = MODELS[dtype](route(table_of(ids, dtype)))
    assert_remainders(actual, ids)
    assert actual[0, 1] == 0.5


@each_type
@pytest.mark.parametrize("route", ONE_ROW.values(), ids=ONE_ROW)
def test_one_row_keeps_every_digit(route, dtype):
    for value in IDS[dtype]:
        assert MODELS[dtype](route(table_of([value], dtype))).tolist() == [[value % 1000, 0.5]]


@each_type
@pytest.mark.parametrize("repeats", [1, 700])
@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        np.asfortranarray,
        np.ndarray.tolist,
        list,
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: x.astype(np.longdouble),
        lambda x: np.ma.array(x),
        scipy.sparse.csr_matrix,
        lambda x: pd.DataFrame(x, columns=["id", "x"]),
        lambda x: pd.DataFrame({"x": np.float32(x[:, 1]), "id": x[:, 0]}),
        lambda x: pd.DataFrame({"x": x[:, 1], "id": pd.Categorical(x[:, 0])}),
        lambda x: (x[:, :1], np.float32(x[:, 1:])),
        lambda x: {"x": np.int8(x[:, 1]), "id": x[:, 0]},
        lambda x: np.rec.fromarrays([np.float64(x[:, 1]), x[:, 0]], names="x,id"),
        lambda x: pl.Series(x),
        lambda x: pa.table({"row": list(x)}),
    ],
)
def test_arrays_of_integers_keep_every_digit(convert, repeats, dtype):
    ids = IDS[dtype] * repeats
    actual = MODELS[dtype](convert(np.array([[value, 3] for value in ids], dtype)))
    assert_close(actual, [[rest, 3] for rest in remainders(ids)])


def test_an_int64_array_is_read_in_place():
    x, out = np.ones((200_000, 3), np.int64)[:, :2], np.empty((200_000, 2), np.float32)
    SIGNED(x, out=out)
    tracemalloc.start()
    SIGNED(x, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000


@pytest.mark.parametrize(
    ("dtype", "unfit"),
    [
        (np.int64, [2.5, 2**63, -(2**63) - 1, 2**70, Decimal("9007199254740993.5"), np.inf]),
        (np.uint64, [2.5, -1, -(2**60), 2**64]),
    ],
)
def test_what_the_type_cannot_hold_spoils_only_its_own_row(dtype, unfit):
    model, good = MODELS[dtype], IDS[dtype][0]
    for value in unfit:
        ids = [good, value, 3.0, Decimal(good), np.array(good, dtype)]
        actual = model({"id": ids, "x": [0] * 5})
        assert_remainders(actual, [good, None, 3, good, good])
        assert np.isnan(model([value, 0])[0, 0])
        with pytest.raises(ffnn.ArgumentError, match=r"row 1 .*column 'id' holds"):
            model.predict({"id": ids, "x": [0] * 5})


def test_the_widest_integers_of_a_library_keep_every_digit():
    ids = [2**63 - 1, None, -(2**53) - 1]
    wide = pl.DataFrame({"id": pl.Series(ids, dtype=pl.Int128), "x": 0.5})
    for table in (wide, wide.cast({"id": pl.Decimal(38, 0)}).to_arrow()):
        assert_remainders(SIGNED(table), ids)


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_a_wide_input_of_integers_keeps_every_digit_beside_one_of_floats(route):
    nodes = [
        ("rest", "Mod", "ids thousand", {}),
        ("real", "Cast", "rest", {"to": TensorProto.FLOAT}),
        ("out", "Concat", "real x", {"axis": 1}),
    ]
    inputs = {"ids": (np.int64, 2), "x": (np.float32, 1)}
    model = onnx_model(inputs, nodes, 3, thousand=1000).with_columns(["a", "b", "c"])
    table = pa.table({"a": [2**62 + 1, 5], "b": [7, -(2**62) - 1], "c": [0.5, 1.5]})
    expected = [[(2**62 + 1) % 1000, 7, 0.5], [5, (-(2**62) - 1) % 1000, 1.5]]
    assert model(route(table)).tolist() == expected
    pair = pl.from_arrow(table.select(["b", "a"]))
    assert model({"ids": pair, "x": [0.5, 1.5]}).tolist() == expected


def test_kinds_are_readable():
    assert SIGNED.columns == (("id", "integer", ()), ("x", "real", ()))
