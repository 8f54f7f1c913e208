"""A small model for each form that the ONNX writer has, with answers that ffnn had no part in.

To freeze a new form, add a recipe here and run `./dev freeze`. That saves each model with a form
that no frozen file has yet, beside its answers, and never changes a file.
"""

import itertools
import json
import math
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx_tools import Graph, numbers, run_in_onnx_runtime, side_by_side
from test_version_1 import ANSWERS

import ffnn

HERE = Path(__file__).parent
X = np.float32([[0.5, -1.25, 2, 3.5], [-0.75, 1e-5, -2.5, 0.25], [0, 1.5, -0.5, -3]])
WHOLE = np.int64([[0, -3, 2, 7], [1, 5, -2, 4], [2, 2**24 + 1, 0, -1]])
TEXTS = np.array([["a", "São Paulo"], ["007", "a"], ["other", "007"]], object)
RECIPES = {}


@dataclass
class Case:
    model: ffnn.Model
    x: np.ndarray
    expected: np.ndarray
    labels: list | None = None


def recipe(make):
    RECIPES[make.__name__.replace("_", "-")] = make
    return make


def from_onnx(name, grow, x=X, opset=21):
    """grow(graph, input) gives the output, or a list. ONNX Runtime gives the answers."""

    def make():
        g = Graph(opset, ml_opset=4)
        made = grow(g, g.input("rows", x.shape[1], dtype=x.dtype))
        outputs = made if isinstance(made, list) else [made]
        answers = run_in_onnx_runtime(g.model(*outputs).SerializeToString(), x)
        return Case(g.load(*outputs), x, side_by_side(answers, len(x)))

    RECIPES[name] = make


def from_activation(text, formula, x=X):
    """The formula gives the answers, in float64."""

    def make():
        model = ffnn.Builder().input(x.shape[1]).activation(text, name="y").build()
        return Case(model, x, formula(np.float64(x)))

    RECIPES[re.sub(r"[_:.]", "-", text)] = make


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def norm(x, order):
    return np.linalg.norm(x, order, axis=1, keepdims=True)


erfc = np.vectorize(math.erfc)

# ---- Functions ----

from_activation("erfc", erfc)
from_activation("log1p", np.log1p, abs(X))
from_activation("expm1", np.expm1)
from_activation("identity", lambda x: x)
from_activation("square", np.square)
from_activation("truncate", np.trunc)
from_activation("gelu", lambda x: x * erfc(-x / 2**0.5) / 2)
from_activation(
    "gelu_tanh", lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2
)
from_activation("clip:-1:2", lambda x: x.clip(-1, 2))
from_activation("silu", lambda x: x * sigmoid(x))
from_activation("silu:1.5", lambda x: x * sigmoid(1.5 * x))
from_activation("selu:2:3", lambda x: 3 * np.where(x > 0, x, 2 * np.expm1(x)))
from_activation("hard_sigmoid:0.25:0.5", lambda x: (x / 4 + 0.5).clip(0, 1))
from_activation("l1_norm:6", lambda x: x / norm(x, 1).clip(6))
from_activation("l2_norm:4", lambda x: x / norm(x, 2).clip(4))
from_onnx("lp-normalization", lambda g, x: [g.LpNormalization(x, p=p) for p in (1, 2)])
from_onnx("softmax", lambda g, x: [g.Softmax(x), g.LogSoftmax(x)])
from_onnx("layer-norm", lambda g, x: g.LayerNormalization(x, numbers(4), numbers(4, seed=1)))
from_onnx("rms-norm", lambda g, x: g.RMSNormalization(x, numbers(4)), opset=23)
from_onnx("fmod", lambda g, x: g.Mod(x, 0.75, fmod=1))
from_onnx("prelu", lambda g, x: g.PRelu(x, numbers(4)))
from_onnx("choose", lambda g, x: g.Where(g.Less(x, 0.5), numbers(4), x))
from_onnx("reductions", lambda g, x: [g.ReduceMean(x, [1]), g.Neg(g.ArgMin(x, axis=1))])
from_onnx(
    "fill-nan",
    lambda g, x: g.Imputer(x, imputed_value_floats=[1.0, 2, 3, 4], replaced_value_float=np.nan),
    np.where(X < 0, np.nan, X),
)

# ---- Types ----

from_onnx("integer-relu", lambda g, x: g.Relu(g.Cast(x, to=TensorProto.INT32)), WHOLE[:2])
from_onnx("integer-square", lambda g, x: g.Mod(g.Pow(x, 2), 1000), WHOLE)
from_onnx("integer-sum", lambda g, x: g.Mod(g.ReduceSum(x, [1]), 1000), WHOLE)
from_onnx("short-integers", lambda g, x: g.Add(g.Cast(x, to=TensorProto.INT8), np.int8(125)), WHOLE)
from_onnx(
    "float16", lambda g, x: g.Floor(g.Mul(g.Cast(x, to=TensorProto.FLOAT16), np.float16(1.999)))
)
from_onnx("float64", lambda g, x: g.MatMul(g.Sub(x, np.full(4, 1e9)), np.eye(4) / 3), 1e9 + WHOLE)

# ---- Matrices and columns ----


def in_two_rows(g, x):
    return g.Reshape(x, [-1, 2, 2])


def shared_matrix(g, x):
    weights = g.constant(numbers(4, 4))
    return g.MatMul(g.Tanh(g.MatMul(x, weights)), weights)


def stack(g, x, dtype):
    return g.MatMul(g.Reshape(x, [-1, 2, 1, 2]), numbers(2, 2, 3).astype(dtype))


from_onnx("dense", lambda g, x: g.Gemm(x, numbers(4, 3), numbers(3)))
from_onnx("dense-transposed", lambda g, x: g.Gemm(x, numbers(3, 4), transB=1))
from_onnx("shared-matrix", shared_matrix)
from_onnx("grouped-dense", lambda g, x: g.MatMul(in_two_rows(g, x), numbers(2, 3)))
from_onnx("stacked-dense", lambda g, x: stack(g, x, np.float32))
from_onnx("stacked-dense-float64", lambda g, x: stack(g, x, np.float64), np.float64(X))
from_onnx(
    "stacked-dense-transposed",
    lambda g, x: g.Einsum(in_two_rows(g, x), numbers(2, 3, 2), equation="bgi,goi->bgo"),
)
from_onnx("grouped-softmax", lambda g, x: g.Softmax(in_two_rows(g, x)))
from_onnx("period", lambda g, x: g.Mul(in_two_rows(g, x), numbers(2)))
from_onnx("product", lambda g, x: g.MatMul(in_two_rows(g, x), in_two_rows(g, g.Abs(x))))
from_onnx(
    "columns", lambda g, x: g.Concat(g.Slice(x, [1], [3], [1]), g.Gather(x, [3, 0], axis=1), axis=1)
)
from_onnx("constant-rows", lambda g, x: g.Concat(x, g.Expand(numbers(4), g.Shape(x)), axis=1))

# ---- Quantised layers ----


def quantized(g, x, weights):
    rows = g.DequantizeLinear(g.QuantizeLinear(x, 0.25, np.uint8(12)), 0.25, np.uint8(12))
    return g.MatMul(rows, g.DequantizeLinear(weights, 0.5))


from_onnx("quantized-int8", lambda g, x: quantized(g, x, np.int8(numbers(4, 3) * 40)))
from_onnx("quantized-int16", lambda g, x: quantized(g, x, np.int16(numbers(4, 3) * 900)))
from_onnx("quantized-int32", lambda g, x: quantized(g, x, np.int32(numbers(4, 3) * 1e5)))

# ---- Look-ups ----


def codes(g, x):
    return g.LabelEncoder(x, keys_strings=["007", "a", "São Paulo"], values_int64s=[7, 1, 2])


def renamed(g, x):
    return codes(g, g.LabelEncoder(x, keys_strings=["other", "a"], values_strings=["a", "007"]))


def double_keys(g, x):
    keys = numpy_helper.from_array(np.array([0.1, 0.3]))
    return g.LabelEncoder(x, keys_tensor=keys, values_int64s=[4, 5])


from_onnx("embedding", lambda g, x: g.Gather(numbers(3, 2), x), WHOLE[:, :1])
from_onnx("integer-table", lambda g, x: g.Gather(np.int32([5, -6, 7]), x), WHOLE[:, :1])
from_onnx("one-hot", lambda g, x: g.OneHotEncoder(x, cats_int64s=[2, 0]), WHOLE[:, :1])
from_onnx(
    "one-hot-of-reals", lambda g, x: g.OneHotEncoder(x, cats_int64s=[2, 0]), np.float32([[0], [2]])
)
from_onnx(
    "integer-keys",
    lambda g, x: g.LabelEncoder(x, keys_int64s=[2**24 + 1, 2], values_floats=[0.5, 3]),
    WHOLE,
)
from_onnx("real-keys", lambda g, x: g.LabelEncoder(x, keys_floats=[0.5, 2], values_int64s=[4, 5]))
from_onnx("float64-keys", double_keys, np.array([[0.1, 0.3, np.float32(0.1)]]))
from_onnx("text-keys", codes, TEXTS)
from_onnx("text-table", renamed, TEXTS)
from_onnx(
    "text-constant", lambda g, x: codes(g, g.Where(g.Equal(x, TEXTS[0, :1]), TEXTS[1], x)), TEXTS
)


@recipe
def float64_keys_of_a_float32():
    """ONNX Runtime refuses the mixture."""
    g = Graph(21, ml_opset=4)
    keys = numpy_helper.from_array(np.array([0.1, 0.5]))
    g.LabelEncoder(g.input("rows", 2), keys_tensor=keys, values_int64s=[4, 5], default_int64=6)
    return Case(g.load(), np.float32([[0.1, 0.5]]), np.array([[6, 5]]))


# ---- Whole models ----


@recipe
def jacobian():
    w = numbers(4, 2)
    model = ffnn.Builder().input(4).activation("abs").activation("sqrt").dense(w).build()
    x = np.float64(X[:2])
    slopes = (np.sign(x) / (2 * abs(x) ** 0.5))[:, None] * w.T
    return Case(model.with_jacobian(), X[:2], np.c_[abs(x) ** 0.5 @ w, slopes.reshape(2, -1)])


@recipe
def decision():
    """Float32 cannot tell these scores apart, so the file's own choice decides the label."""
    x = 1e9 + np.array([[0.0, 1], [1, 0]])
    g = Graph()
    scores = g.Neg(g.input("rows", 2, dtype=np.float64))
    return Case(g.load(g.ArgMax(scores, axis=1), scores), x, -x, [0, 1])


def saved_again(name):
    """Version 1 spelled every value as a float32, which leaves reals where integers belong."""
    x, expected = ANSWERS[name]
    return Case(ffnn.load(HERE / "version-1" / f"{name}.onnx"), np.array(x), np.array(expected))


RECIPES |= {f"{name}-of-version-1": partial(saved_again, name) for name in ANSWERS}


@recipe
def repeated_outputs():
    model = ffnn.Builder().input(4, name="x").activation("relu", name="y").build()
    return Case(model.select("y", "x", "y"), X, np.c_[X.clip(0), X, X.clip(0)])


@recipe
def labels_and_threshold():
    model = ffnn.Builder().input(1).activation("sigmoid").build().with_columns(["size"])
    model = model.with_classes(["no", "yes"]).with_threshold(0.6)
    return Case(model, X[:, :1], sigmoid(np.float64(X[:, :1])), ["yes", "no", "no"])


@recipe
def precision():
    model = ffnn.Builder().input(4).dense(np.eye(4)).build()
    return Case(model.with_precision("int16"), X, X)


# ---- Freezing ----


def forms_in(data):
    """Each operator with its attributes, the marker in its name and what kinds of thing it reads,
    and each key of the description."""
    model = onnx.load_from_string(data)
    kinds = {
        tensor.name: f"{TensorProto.DataType.Name(tensor.data_type)}[{len(tensor.dims)}]"
        for tensor in model.graph.initializer
    }
    forms = set()
    for node in model.graph.node:
        marker = re.match(r"(ffnn~(\D.*?)\d+$)?", node.output[0])[2] or ""
        reads = ", ".join(kinds.get(name, "input") for name in node.input)
        attributes = sorted(attribute.name for attribute in node.attribute)
        forms.add(f"{node.op_type}~{marker}({reads}) {attributes}")
        kinds[node.output[0]] = node.op_type
    description = describe(model)
    return forms | {*description, *description["outputs"][0], f"version {description['version']}"}


def describe(model):
    return json.loads(next(entry.value for entry in model.metadata_props if entry.key == "ffnn"))


def frozen_answers():
    return sorted(HERE.glob("version-*/*.json"))


def unfrozen_forms(name, data):
    """The forms in `data` that no frozen file of that recipe has."""
    forms = forms_in(data)
    for path in HERE.glob(f"version-*/{name}.*onnx"):
        forms -= forms_in(path.read_bytes())
    return forms


def freeze(name, case):
    data = case.model.to_bytes()
    if not unfrozen_forms(name, data):
        return
    folder = HERE / f"version-{describe(onnx.load_from_string(data))['version']}"
    folder.mkdir(exist_ok=True)
    paths = (folder / f"{name}{f'.{i}' * (i > 1)}.onnx" for i in itertools.count(1))
    path = next(path for path in paths if not path.exists())
    path.write_bytes(data)
    answers = {
        "type": str(case.x.dtype),
        "input": case.x.tolist(),
        "expected": case.expected.tolist(),
        "labels": case.labels,
    }
    path.with_suffix(".json").write_text(json.dumps(answers) + "\n")
    print("Froze", path)


if __name__ == "__main__":
    for name, make in RECIPES.items():
        freeze(name, make())
