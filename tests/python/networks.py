"""Seeded networks with a float64 forward pass to check against, and the exported corpus."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import ffnn

ROOT = Path(__file__).resolve().parents[2]
CORPUS = ROOT / "tests" / "models"

ACTIVATIONS = {
    "identity": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "softmax": lambda z: np.exp(z) / np.exp(z).sum(axis=1, keepdims=True),
    "log_softmax": lambda z: z - np.log(np.exp(z).sum(axis=1, keepdims=True)),
}


class Network:
    def __init__(self, *widths, last="softmax", **options):
        random = np.random.default_rng(1)
        self.weights = [random.normal(size=shape) / shape[0] ** 0.5 for shape in pairwise(widths)]
        self.biases = [random.normal(size=width) / 4 for width in widths[1:]]
        self.activations = ["relu"] * (len(widths) - 2) + [last]
        self.model = ffnn.from_weights(self.weights, self.biases, self.activations, **options)

    def rows(self, count, dtype=np.float64):
        return np.random.default_rng(2).normal(size=(count, len(self.weights[0]))).astype(dtype)

    def trace(self, x):
        values, a = {}, np.asarray(x, np.float64)
        layers = zip(self.weights, self.biases, self.activations, strict=True)
        for number, (weights, bias, activation) in enumerate(layers, start=1):
            z = values[f"z{number}"] = a @ weights + bias
            a = values[f"a{number}"] = ACTIVATIONS[activation](z)
        return values

    def expected(self, x):
        return self.trace(x)[f"a{len(self.weights)}"]


def assert_close(actual, expected):
    assert actual.dtype == np.float32
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-5)


def corpus_case(name):
    """The model, its input and its expected output."""
    folder = CORPUS / name
    layers = json.loads((folder / "case.json").read_text("utf-8")).get("layer_list")
    model = ffnn.load(folder / ("model.safetensors" if layers else "model.onnx"), layers=layers)
    return model, np.load(folder / "input.npy"), np.load(folder / "expected.npy")


def onnx_model(inputs, nodes, width, **constants):
    """From {name: (dtype, width)}, and nodes that end in a float matrix named "out"."""

    def matrix(name, dtype, columns):
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), [None, columns]
        )

    graph = helper.make_graph(
        [helper.make_node(op, reads.split(), [name], **given) for name, op, reads, given in nodes],
        "test",
        [matrix(name, *kind) for name, kind in inputs.items()],
        [matrix("out", np.float32, width)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
    return ffnn.load(helper.make_model(graph, opset_imports=opsets).SerializeToString())


def remainder_model(dtype=np.int64):
    """Gives id % 1000 and x."""
    nodes = [
        ("rest", "Mod", "id thousand", {}),
        ("real", "Cast", "rest", {"to": TensorProto.FLOAT}),
        ("out", "Concat", "real x", {"axis": 1}),
    ]
    return onnx_model({"id": (dtype, 1), "x": (np.float32, 1)}, nodes, 2, thousand=dtype(1000))


CITIES = ["Oslo", "São Paulo", "007", "7", "NA", " Oslo", "a name of more than twelve bytes"]


def city_model(strict=False):
    """Gives age, and the city one-hot. An unknown city is all zeros or, if strict, a bad row."""
    encoder = {"domain": "ai.onnx.ml", "cats_strings": CITIES, "zeros": int(not strict)}
    nodes = [
        ("hot", "OneHotEncoder", "city", encoder),
        ("flat", "Flatten", "hot", {}),
        ("out", "Concat", "age flat", {"axis": 1}),
    ]
    return onnx_model({"age": (np.float32, 1), "city": (object, 1)}, nodes, 1 + len(CITIES))


def city_scores(ages, cities):
    hot = [[isinstance(city, str) and city == known for known in CITIES] for city in cities]
    return np.column_stack([ages, np.reshape(hot, (-1, len(CITIES)))])
