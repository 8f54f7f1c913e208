"""with_precision() and bench()."""

import copy
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from networks import CITIES, Network, city_model
from routes import ROUTES

import ffnn

NET = Network(96, 256, 128, 10, route="reproducible", threads=1)
PRECISIONS = ["float32", "int16", "int8"]


@pytest.fixture(autouse=True)
def brief_timing(monkeypatch):
    monkeypatch.setattr("ffnn._bench._SECONDS", 0)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_copies_and_derived_models_keep_the_precision(precision, tmp_path):
    model, x = NET.model.with_precision(precision), NET.rows(50)
    model.save(tmp_path / "model.onnx")
    for same in (
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
        ffnn.load(tmp_path / "model.onnx", route="reproducible"),
        model.with_threads(2).with_columns(range(96)).with_classes(range(10)).select("a3"),
    ):
        assert same.precision == precision
        np.testing.assert_array_equal(same(x), model(x))
    assert (precision in repr(model)) == (precision != "float32")
    assert NET.model.precision == "float32"
    assert model.with_precision("float32").to_bytes() == NET.model.to_bytes()


def test_an_unknown_precision_is_refused():
    with pytest.raises(ffnn.ArgumentError, match="'half'; choose from float32, int16, int8"):
        NET.model.with_precision("half")


@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, pd.DataFrame])
def test_bench_finds_what_scoring_changes(wrap):
    model, x = NET.model.with_columns(range(96)), NET.rows(10_000)
    x[[3, 9000], 7] = np.nan, np.inf
    good = np.delete(x, [3, 9000], axis=0)
    result = model.with_precision("int8").bench(wrap(x))
    assert list(result) == PRECISIONS
    assert (result.rows, result.bad_rows) == (len(good), 2)
    assert result.largest_output == model(good).max()
    for precision, trial in result.items():
        shorter = model.with_precision(precision)
        assert trial.largest_change == abs(np.float64(shorter(good)) - model(good)).max()
        assert trial.changed_labels == np.mean(shorter.predict(good) != model.predict(good))
        assert trial.seconds_for_one_row > 0 and trial.rows_per_second > 0
    assert repr(result).startswith("On 9,998 rows (and 2 bad, left out)")
    assert f"{result['int8'].largest_change:.3g}" in repr(result).splitlines()[4]


@pytest.mark.parametrize("rows", [9, 60])
@pytest.mark.parametrize("route", ROUTES)
def test_bench_takes_any_input(route, rows):
    cities = [CITIES[i % 3] if i != 4 else "Rome" for i in range(rows)]
    table = pa.table({"age": np.arange(rows, dtype=float), "city": cities})
    result = city_model(strict=True).bench(ROUTES[route](table))
    assert (result.rows, result.bad_rows, result.largest_output) == (rows - 1, 1, rows - 1)
    assert result["int8"].changed_labels is None and "Labels" not in repr(result)


def test_bench_needs_a_good_row():
    with pytest.raises(ffnn.ArgumentError, match="no rows"):
        NET.model.bench(NET.rows(0))
    with pytest.raises(ffnn.ArgumentError, match=r"every row is bad; the first: .*'Rome'"):
        city_model(strict=True).bench({"age": 3, "city": "Rome"})
