"""Jacobians against PyTorch's autograd in float64."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_in_torch import jacobian_in_torch
from onnx_tools import Graph, numbers

import ffnn

TESTS = Path(__file__).parents[1]
EXTRA = [Path(folder) for folder in os.environ.get("FFNN_EXTRA_MODELS", "").split(":") if folder]
CASES = [
    case.parent
    for root in (TESTS / "models", TESTS / "cases/text", TESTS / "cases/wider", *EXTRA)
    for case in sorted(root.glob("*/case.json"))
    if not json.loads(case.read_text()).get("refuse")
]
ROWS = 12


def assert_rows_close(actual, expected, tolerance=1e-4):
    """Each row to a share of its largest derivative, and with its infinities in place."""
    is_finite = np.isfinite(expected)
    assert np.array_equal(actual[np.isinf(expected)], expected[np.isinf(expected)])
    assert np.isfinite(actual[is_finite]).all()
    expected, actual = np.where(is_finite, expected, 0), np.where(is_finite, actual, 0)
    scales = np.abs(expected).max(axis=(1, 2), keepdims=True)
    np.testing.assert_array_less(np.abs(actual - expected) - tolerance * scales, 1e-6)


def assert_matches_torch(model, proto, x):
    """All outputs, one at a time, and so many that they must go forwards."""
    names = [port.name for port in model.outputs]
    values, expected = jacobian_in_torch(proto, x, names, model.inputs)
    np.testing.assert_allclose(model(x), values, 1e-3, 1e-3)
    assert_rows_close(model.jacobian(x), expected)
    assert_rows_close(model.jacobian(x, -1), expected[:, -1:])
    many = np.arange(model.input_width + 1) % model.output_width
    assert_rows_close(model.jacobian(x, many), expected[:, many])
    return expected


def read_rows(folder, model):
    if (folder / "input.npy").exists():
        return np.load(folder / "input.npy")[:ROWS]
    with (folder / "input.csv").open() as table:
        header, *rows = list(csv.reader(table))[: 1 + ROWS]
    places = [header.index(c.name) if c.name else i for i, c in enumerate(model.columns)]
    kinds = {"text": str, "integer": int, "real": lambda cell: float(cell or "nan")}
    readers = [(kinds[column.kind], at) for column, at in zip(model.columns, places, strict=True)]
    cells = [[read(row[at]) for read, at in readers] for row in rows]
    return np.array(cells, dtype=object)


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_the_corpus(folder):
    (path,) = (path for path in folder.glob("model.*") if path.suffix != ".data")
    case = json.loads((folder / "case.json").read_text())
    model = ffnn.load(path, layers=case.get("layer_list"), select=case.get("select"))
    # Loops, fusions and safetensors reach PyTorch as the plain operators that ffnn saves.
    is_plain = path.suffix == ".onnx" and folder.parent.name != "wider"
    proto = onnx.load(path) if is_plain else onnx.load_from_string(model.to_bytes())
    x = read_rows(folder, model)
    assert_matches_torch(model, proto, x)
    derived = model.with_jacobian()
    assert ffnn.load(derived.to_bytes())(x).tobytes() == derived(x).tobytes()


def check(build, x):
    """Before a dense layer, and after one that changes nothing."""
    x = np.array(x, np.float32)
    for is_late in False, True:
        g = Graph()
        value = g.input("batch", x.shape[1])
        if is_late and np.isfinite(x).all():
            value = g.MatMul(value, np.eye(x.shape[1], dtype=np.float32))
        build(g, value)
        expected = assert_matches_torch(g.load(), g.model(), x)
    return expected


def column(g, x, index):
    return g.Gather(x, [index], axis=1)


KINKS = {
    "relu": lambda g, x: g.Relu(x),
    "leaky_relu": lambda g, x: g.LeakyRelu(x, alpha=0.25),
    "prelu": lambda g, x: g.PRelu(x, column(g, x, 0)),
    "thresholded_relu": lambda g, x: g.ThresholdedRelu(x),
    "elu": lambda g, x: g.Elu(x, alpha=2.0),
    "selu": lambda g, x: g.Selu(x),
    "abs": lambda g, x: g.Abs(x),
    "clip": lambda g, x: g.Clip(x, 0.0, 3.0),
    "clip_below": lambda g, x: g.Clip(x, 0.0),
    "hard_sigmoid": lambda g, x: g.HardSigmoid(x, alpha=0.5),
    "hard_swish": lambda g, x: g.HardSwish(x),
    "max_with_zero": lambda g, x: g.Max(x, 0.0),
    "min": lambda g, x: g.Min(x, column(g, x, 1)),
    "reduce_max": lambda g, x: g.ReduceMax(x, [1]),
    "reduce_min": lambda g, x: g.ReduceMin(x, [1]),
    "reduce_product": lambda g, x: g.ReduceProd(x, [1]),
    "l1_length": lambda g, x: g.ReduceL1(x, [1]),
    "l2_length": lambda g, x: g.ReduceL2(x, [1]),
    "floor": lambda g, x: g.Add(g.Floor(x), g.Sign(x)),
    "power": lambda g, x: g.Pow(g.Abs(x), g.Abs(column(g, x, 2))),
    "cube": lambda g, x: g.Pow(x, 3.0),
}


@pytest.mark.parametrize("name", KINKS)
def test_kinks_follow_pytorch(name):
    check(KINKS[name], [[0, 0, 0], [1, 1, -1], [-3, 3, 3], [2, 0, 3], [0, -1, 0], [-1, -1, 2]])


ZERO_TIMES_INFINITY = {
    "root_of_relu": lambda g, x: g.Sqrt(g.Relu(x)),
    "log_of_clip": lambda g, x: g.Log(g.Clip(x, 0.0)),
    "root_of_a_choice": lambda g, x: g.Sqrt(g.Where(g.Greater(x, 0.0), x, 0.0)),
    "masked_softmax": lambda g, x: g.Softmax(g.Add(x, [0.0, -np.inf])),
    "far_out": lambda g, x: g.Add(g.Mish(g.Mul(x, 500.0)), g.Softplus(g.Mul(x, 500.0))),
}


@pytest.mark.parametrize("name", ZERO_TIMES_INFINITY)
def test_zero_times_infinity_is_no_nan(name):
    assert not np.isnan(check(ZERO_TIMES_INFINITY[name], [[0, 4], [-1, 1], [4, -2]])).any()


def test_an_infinite_slope_stays_with_its_own_input():
    g = Graph()
    x = g.input("batch", 2)
    g.Add(g.Sqrt(column(g, x, 0)), column(g, x, 1))
    assert assert_matches_torch(g.load(), g.model(), np.float32([[0, 4]])).tolist() == [
        [[np.inf, 1]]
    ]


def test_an_imputed_value_has_no_derivative():
    def build(g, x):
        filled = g.Imputer(x, imputed_value_floats=[2.0, 3.0], replaced_value_float=np.nan)
        g.Tanh(g.MatMul(g.Log(filled), numbers(2, 3)))

    expected = check(build, [[np.nan, 1], [2, np.nan], [1, 2]])
    assert not expected[0, :, 0].any() and expected[0, :, 1].all()


# ---- Random graphs, on values of batch x groups x columns ----

SMOOTH = "Tanh Sigmoid Softplus Softsign Elu Celu Selu Mish HardSwish Erf Sin Cos Atan Asinh Relu"


def add_random_node(g, rng, values):
    """Appends a (name, groups, columns)."""
    x, groups, columns = values[rng.integers(len(values)) if rng.random() < 0.3 else -1]
    alike = [value[0] for value in values if value[1:] == (groups, columns)]
    other, size = alike[rng.integers(len(alike))], int(rng.choice([1, 2, 5, 17]))
    axis = int(rng.integers(1, 3))

    def weights(*shape):
        return (rng.normal(size=shape) / np.sqrt(shape[-2])).astype(np.float32)

    def resized(length):
        return (length, columns) if axis == 1 else (groups, length)

    def reduced(operator):
        return getattr(g, operator)(x, [axis]), *resized(1)

    same = groups, columns
    makers = [
        lambda: (g.MatMul(x, weights(columns, size)), groups, size),
        lambda: (
            g.Einsum(x, weights(groups, columns, size), equation="ngc,gcs->ngs"),
            groups,
            size,
        ),
        lambda: (g.MatMul(g.Tanh(x), g.Transpose(other, perm=[0, 2, 1])), groups, groups),
        lambda: (g.Transpose(x, perm=[0, 2, 1]), columns, groups),
        lambda: (getattr(g, rng.choice(SMOOTH.split()))(x), *same),
        lambda: (getattr(g, rng.choice(["Add", "Sub", "Mul", "Max"]))(x, other), *same),
        lambda: (getattr(g, rng.choice(["Add", "Mul", "PRelu"]))(x, weights(1, columns)), *same),
        lambda: (g.Div(x, g.Add(g.ReduceL2(other, [axis]), 1.0)), *same),
        lambda: (g.Where(g.Greater(other, 0.25), x, g.Neg(other)), *same),
        lambda: (getattr(g, rng.choice(["Softmax", "LogSoftmax"]))(x, axis=axis), *same),
        lambda: (g.LayerNormalization(x, weights(1, columns)[0], epsilon=0.5), *same),
        lambda: reduced(rng.choice(["ReduceMean", "ReduceMax", "ReduceLogSumExp"])),
        lambda: (g.Gather(x, rng.integers(same[axis - 1], size=3), axis=axis), *resized(3)),
        lambda: (g.Concat(x, other, axis=axis), *resized(2 * same[axis - 1])),
    ]
    values.append(makers[rng.integers(len(makers))]())


@pytest.mark.parametrize("seed", range(100))
def test_random_graphs(seed):
    rng, g = np.random.default_rng(seed), Graph()
    groups, columns = int(rng.integers(1, 4)), int(rng.integers(1, 7))
    values = [(g.input("batch", groups, columns), groups, columns) for _ in range(1 + seed % 2)]
    for _ in range(rng.integers(2, 12)):
        add_random_node(g, rng, values)
    model = g.load()
    assert_matches_torch(model, g.model(), numbers(5, model.input_width, seed=seed))
