"""Derivatives from Python. tests/frameworks holds them against PyTorch's."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from networks import CITIES, Network, assert_close, city_model, onnx_model, remainder_model
from onnx import TensorProto
from onnx_tools import assert_saves_faithfully
from routes import ONE_ROW, ROUTES

import ffnn

NET = Network(5, 24, 3)
NAMED = NET.model.with_columns([*"abcde"]).with_classes(["cat", "dog", "fox"])


def differences(function, x, step=1e-6):
    """Rows x outputs x inputs, in float64."""
    x = np.asarray(x, np.float64)
    moves = np.eye(x.shape[1]) * step
    return np.stack([function(x + h) - function(x - h) for h in moves], axis=2) / (2 * step)


@pytest.mark.parametrize("widths", [(5, 24, 3), (2, 40, 40, 9), (70, 200, 130, 4), (4, 1)], ids=str)
@pytest.mark.parametrize("route", ["automatic", "blas", "reproducible"])
@pytest.mark.parametrize("rows", [0, 1, 300])
def test_a_networks_jacobian(widths, route, rows):
    net = Network(*widths, last="softmax" if widths[-1] > 1 else "identity", route=route)
    x = net.rows(rows, np.float32)
    assert_close(net.model.jacobian(x), differences(net.expected, x))


def test_outputs_are_chosen_by_position_or_name():
    x = NET.rows(7)
    expected = differences(NET.expected, x)
    fox = NAMED.outputs[0].name + "_fox"
    for outputs in 2, -1, np.int64(2), fox, [2], (fox,), np.array([2]), iter([2]):
        assert_close(NAMED.jacobian(x, outputs), expected[:, 2:])
    assert_close(NAMED.jacobian(x, outputs=[2, 0, 2]), expected[:, [2, 0, 2]])
    assert_close(NAMED.jacobian(x[0], range(2)), expected[:1, :2])


@pytest.mark.parametrize(
    ("outputs", "words"),
    [
        (3, "has 3 output columns"),
        (-4, "has 3 output columns"),
        ([], "no outputs"),
        ("wolf", "no output column is 'wolf'"),
        (1.0, "positions or names"),
        ([True, False, True], "positions or names"),
        (np.array([True, False, True]), "positions or names"),
    ],
)
def test_a_bad_choice_of_outputs_is_refused(outputs, words):
    NAMED.jacobian(NET.rows(1), 1)
    with pytest.raises(ffnn.ArgumentError, match=words):
        NAMED.jacobian(NET.rows(1), outputs)


@pytest.mark.parametrize("route", [*ROUTES.values(), *ONE_ROW.values()], ids=[*ROUTES, *ONE_ROW])
def test_every_kind_of_input_is_taken_and_text_gives_zero(route):
    expected = np.zeros((1, 1 + len(CITIES), 2))
    expected[0, 0, 0] = 1
    assert_close(city_model().jacobian(route(pa.table({"age": [3.5], "city": ["Oslo"]}))), expected)


def test_an_integer_column_gives_zero_unless_it_is_only_cast():
    assert_close(remainder_model().jacobian([[1234, 0.5]]), [[[0, 0], [0, 1]]])
    nodes = [("real", "Cast", "n", {"to": TensorProto.FLOAT}), ("out", "Mul", "real real", {})]
    model = onnx_model({"n": (np.int64, 1)}, nodes, 1)
    assert model.columns[0].kind == "real"
    assert_close(model.jacobian([[3]]), [[[6]]])


def test_a_model_with_nothing_to_derive_gives_zeros():
    model = onnx_model({"x": (np.float32, 2)}, [("out", "Floor", "x", {})], 2)
    assert_close(model.jacobian([[0.5, 1.5]]), np.zeros((1, 2, 2)))
    assert_saves_faithfully(model.with_jacobian(), np.float32([[0.5, 1.5]]))


def test_a_missing_value_spoils_only_its_own_row():
    x = NET.rows(3)
    expected = differences(NET.expected, x)
    x[1, 2] = expected[1] = np.nan
    assert_close(NET.model.jacobian(x), expected)


def test_the_derived_model_is_an_ordinary_one():
    x = NET.rows(50, np.float32)
    expected = np.hstack([NET.expected(x), differences(NET.expected, x).reshape(50, -1)])
    derived, frame = NAMED.with_jacobian(), pd.DataFrame(x, columns=[*"abcde"]).iloc[:, ::-1]
    scores = list(NAMED.score(frame))
    slopes = [f"d_{output}/d_{column}" for output in scores[1:] for column in "abcde"]
    for model in derived, assert_saves_faithfully(derived, x), pickle.loads(pickle.dumps(derived)):
        result = model.score(frame)
        assert list(result) == scores + slopes
        assert_close(result.iloc[:, 1:].to_numpy(), expected)
        assert np.array_equal(model.predict(x), NAMED.predict(x))

    one = pickle.loads(pickle.dumps(NAMED.with_jacobian(1)))
    assert list(one.score(frame)) == [scores[2], *slopes[5:10]]
    assert list(one.select("jacobian").score(frame)) == slopes[5:10]


def test_deriving_twice_gives_second_derivatives():
    rng = np.random.default_rng(0)
    first, second, x = rng.normal(size=(3, 8)), rng.normal(size=(8, 1)), rng.normal(size=(4, 3))
    model = ffnn.from_weights([first, second], [None, None], ["tanh", "identity"])

    def gradient(x):
        return (second.T / np.cosh(x @ first) ** 2) @ first.T

    assert_close(model.with_jacobian().jacobian(x, [1, 2, 3]), differences(gradient, x))


def test_threads_may_derive_one_model_at_once():
    net = Network(30, 100, 40)
    x = net.rows(600)
    expected = differences(net.expected, x)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda output: net.model.jacobian(x, output), range(40)))
    assert_close(np.hstack(parts), expected)
    assert_close(net.model.with_threads(3).jacobian(x), expected)


def test_too_many_derivatives_get_advice():
    model = onnx_model({"x": (np.float32, 5000)}, [("out", "Tanh", "x", {})], 5000)
    with pytest.raises(ffnn.Error, match="choose fewer outputs"):
        model.jacobian(np.zeros(5000))
    assert_close(model.jacobian(np.zeros(5000), 7), np.eye(1, 5000, 7)[None])
