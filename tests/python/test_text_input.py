import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from networks import CITIES, assert_close, city_model, city_scores, onnx_model
from routes import ONE_ROW, ROUTES

import ffnn

LENIENT, STRICT = city_model(), city_model(strict=True)
STRANGERS = ["", "oslo", "Oslo ", "07", "7.0", "nan", "Sa\u0303o Paulo", "Oslo\0", None]

each_route = pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
few_and_many = pytest.mark.parametrize("repeats", [1, 300])


def table_of(cities):
    return pa.table({"age": np.arange(len(cities)) + 0.5, "city": pa.array(cities, pa.string())})


@each_route
@few_and_many
def test_text_is_matched_exactly_by_every_route(repeats, route):
    cities = (CITIES + STRANGERS) * repeats
    # pandas compares categories only as far as a NUL.
    cities = [
        city for city in cities if city != "Oslo\0" or route is not ROUTES["pandas categories"]
    ]
    table = table_of(cities)
    assert_close(LENIENT(route(table)), city_scores(table["age"], cities))


@pytest.mark.parametrize("route", ONE_ROW.values(), ids=ONE_ROW)
def test_one_row_may_hold_text(route):
    for city in CITIES + STRANGERS:
        assert_close(LENIENT(route(table_of([city]))), city_scores([0.5], [city]))


@each_route
@few_and_many
def test_a_bad_row_is_named_with_its_column_and_value(repeats, route):
    good = CITIES * repeats
    table = table_of([*good, "Rome", "Oslo", "Bex"])
    assert np.isnan(STRICT(route(table))).any(axis=1).tolist() == [False] * len(good) + [1, 0, 1]
    message = rf"row {len(good)} \(and 1 more\) has no score: column 'city' holds 'Rome'"
    with pytest.raises(ffnn.ArgumentError, match=message):
        STRICT.predict(route(table))


@pytest.mark.parametrize("route", ONE_ROW.values(), ids=ONE_ROW)
def test_one_bad_row_is_named_with_its_column_and_value(route):
    with pytest.raises(ffnn.ArgumentError, match=r"row 0 .*column 'city' holds 'Rome'"):
        STRICT.predict(route(table_of(["Rome"])))


@few_and_many
@pytest.mark.parametrize(
    "gap", [None, np.nan, np.float32("nan"), pd.NA, pa.scalar(None, pa.string())]
)
def test_every_kind_of_gap_is_missing(gap, repeats):
    cities = np.empty(2, object)
    cities[0], cities[1] = "Oslo", gap
    columns = {"age": [1, 2] * repeats, "city": np.tile(cities, repeats)}
    with pytest.raises(ffnn.ArgumentError, match=r"row 1 .*'city' .*missing"):
        STRICT.predict(columns)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(["7", None, "Oslo"], dtype="str"),
        pd.Series(["7", None, "Oslo"], dtype="string[pyarrow]"),
        pd.Series(["7", None, "Oslo"], dtype=pd.CategoricalDtype(["x", "Oslo", "7"], True)),
        pd.Series(["7", None, "Oslo"], dtype=pd.SparseDtype(object)),
        pl.Series(["7", None, "Oslo"], dtype=pl.Categorical),
        pl.Series(["7", None, "Oslo"], dtype=pl.Enum(["Oslo", "x", "7"])),
        pl.Series(["7", None, "Oslo"], dtype=pl.Object),
        pa.array(["7", None, "Oslo"], pa.string_view()),
        pa.array(["7", None, "Oslo"], pa.large_string()),
        np.array(["7", "?", "Oslo"]),
        np.array(["7", None, "Oslo"], np.dtypes.StringDType(na_object=None)),
    ],
    ids=lambda column: f"{type(column).__module__}-{getattr(column, 'dtype', None) or column.type}",
)
def test_each_librarys_types_of_text(column):
    columns = {"city": column, "age": [1, 2, 3]}
    make = {pd.Series: pd.DataFrame, pl.Series: pl.DataFrame}.get(type(column), dict)
    for x in (columns, make(columns)):
        assert_close(LENIENT(x), city_scores([1, 2, 3], ["7", None, "Oslo"]))


@few_and_many
def test_an_array_of_strings_holds_its_numbers_as_text(repeats):
    x = np.array([[1.5, "007"], [np.nan, "7"], [True, "Oslo"]] * repeats)
    expected = city_scores([1.5, np.nan, 1] * repeats, x[:, 1])
    np.testing.assert_array_equal(LENIENT(x)[:, 0], expected[:, 0])
    assert_close(LENIENT(x)[::3], expected[::3])
    with pytest.raises(ffnn.ArgumentError, match="column 'age' holds 'Oslo'"):
        LENIENT(np.array([["Oslo", 1.5]]))


@each_route
@few_and_many
def test_a_number_is_neither_text_nor_a_code(repeats, route):
    table = pa.table({"age": [1.0, 2.0] * repeats, "city": [7, 0] * repeats})
    with pytest.raises(ffnn.ArgumentError, match="'city' holds"):
        LENIENT(route(table))


@pytest.mark.parametrize("gap", [None, np.nan])
def test_floats_stand_for_text_only_if_all_are_missing(gap):
    def table(cities):
        return pa.table({"age": [1.0] * 600, "city": pa.array(cities, pa.float64())})

    assert_close(LENIENT(table([gap] * 600)), city_scores([1.0] * 600, [None] * 600))
    with pytest.raises(ffnn.ArgumentError, match="'city' holds numbers"):
        LENIENT(table([gap] * 599 + [0.0]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_an_array_of_numbers_does_not_stand_for_text(dtype):
    for method in (LENIENT, LENIENT.predict):
        with pytest.raises(ffnn.ArgumentError, match=r"'city' holds 7.*takes text"):
            method(np.array([[30, 7]], dtype))


@each_route
def test_text_is_not_a_number(route):
    with pytest.raises(ffnn.ArgumentError, match="'age' holds"):
        LENIENT(route(pa.table({"age": ["1", "2"], "city": ["7", "7"]})))


@few_and_many
def test_a_column_that_pandas_read_with_nothing_but_gaps_is_missing_text(repeats):
    frame = pd.read_csv(io.StringIO("age,city\n" + "1,\n2,\n" * repeats))
    assert_close(LENIENT(frame), city_scores(frame["age"], [None] * len(frame)))


def test_no_rows_give_no_scores():
    table = table_of([])
    for x in (table, pl.from_arrow(table), table.to_pandas(), table.to_pydict(), table.to_reader()):
        assert LENIENT(x).shape == (0, 1 + len(CITIES))


def test_a_pickle_keeps_the_kinds_and_categories():
    model = pickle.loads(pickle.dumps(STRICT))
    age, city = model.columns
    assert age == ("age", "real", ())
    assert (city.name, city.kind, sorted(city.categories)) == ("city", "text", sorted(CITIES))
    assert_close(model([1, "007"]), city_scores([1], ["007"]))


def test_a_large_vocabulary_finds_each_text_among_gaps_and_strangers():
    keys = [f"{'a long common stem ' * (i % 2)}{i}" for i in range(6000)]
    encoder = {"keys_strings": keys, "values_floats": np.arange(6000.0), "default_float": -1.0}
    nodes = [("out", "LabelEncoder", "text", {"domain": "ai.onnx.ml", **encoder})]
    model = onnx_model({"text": (object, 1)}, nodes, 1).with_columns(["text"])
    cells = [None if i % 7 == 0 else key + "?" * (i % 11 == 0) for i, key in enumerate(keys)]
    expected = [-1 if i % 7 == 0 or i % 11 == 0 else i for i in range(6000)]
    assert model(pa.table({"text": cells})).ravel().tolist() == expected


@pytest.mark.parametrize("padding", [0, 5000])
def test_texts_of_any_length_are_told_apart_by_any_byte(padding):
    texts = ["a" * at + "b" + "a" * (size - at - 1) for size in range(1, 70) for at in range(size)]
    texts += ["a" * size for size in range(1, 70)]
    for known in 0, 1:
        keys = texts[known::2] + [str(i) for i in range(padding)]
        values = {"values_floats": np.arange(float(len(keys))), "default_float": -1.0}
        encoder = {"domain": "ai.onnx.ml", "keys_strings": keys, **values}
        nodes = [("out", "LabelEncoder", "text", encoder)]
        model = onnx_model({"text": (object, 1)}, nodes, 1).with_columns(["text"])
        expected = [i // 2 if i % 2 == known else -1 for i in range(len(texts))]
        assert model(pa.table({"text": texts})).ravel().tolist() == expected


def test_pandas_works_without_its_private_way_to_the_columns(monkeypatch):
    cities = ["7", None, "Oslo", "Rome"] * 1000
    frame = pd.DataFrame({"city": cities, "age": np.arange(4000)})
    expected = city_scores(frame["age"], cities)
    monkeypatch.delattr(pd.DataFrame, "_iter_column_arrays", raising=False)
    assert_close(city_model()(frame), expected)


def test_pandas_works_without_pyarrow():
    program = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from networks import assert_close, city_model, city_scores
cities = ["7", None, "Oslo", "Rome"] * 1000
for dtype in (object, "string", "category"):
    frame = pd.DataFrame({"city": pd.Series(cities, dtype=dtype), "age": pd.array([3] * 4000)})
    assert_close(city_model()(frame), city_scores(frame["age"], cities))
    scored = city_model().score(frame, keep="city")
    assert scored["city"].equals(frame["city"]) and (scored["out_0"] == 3).all()
"""
    subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parent, check=True)
