"""Seeded random graphs of integer arithmetic, casts, comparisons and look-ups.

Their inputs are large or on a boundary, and every result must be exact. ONNX Runtime is the oracle,
and ONNX's reference evaluator where the two differ or the first lacks an operator for a type.
"""

import os
import subprocess

import numpy as np
import onnx
import pytest
from instruction_sets import AVAILABLE
from onnx.reference import ReferenceEvaluator
from onnx_tools import COMMAND, Graph, element_type, run_in_onnx_runtime, side_by_side
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

import ffnn

GRAPHS = int(os.environ.get("FFNN_RANDOM_GRAPHS", "400"))
ROWS, WIDTH = 37, 3
INTEGERS = [np.int64] * 4 + [np.int32, np.int32, np.int16, np.int8, np.uint8, np.uint32, np.uint64]
REALS = [np.float32, np.float32, np.float64, np.float64, np.float16]
LACKS_OPERATOR = (runtime.NotImplemented, runtime.InvalidGraph)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


class TypedGraph:
    """Knows each value, so that it can aim at boundaries and avoid what ONNX leaves undefined."""

    def __init__(self, seed, given):
        self.random = np.random.default_rng(seed)
        self.graph = Graph(21, ml_opset=4)
        self.arrays, self.given, self.values = [], [], {}
        for _ in range(self.choose([1, 2, 3])):
            dtype = self.choose(INTEGERS if given == "int64" else INTEGERS + REALS * 2)
            numbers = self.numbers_as(given, dtype)
            self.given.append(numbers)
            self.arrays.append(numbers.astype(dtype))
            self.values[self.graph.input("rows", WIDTH, dtype=dtype)] = self.arrays[-1]

    def choose(self, items):
        return items[self.random.integers(len(items))]

    def integers(self, dtype, *shape):
        limits = np.iinfo(dtype)
        edges = [s * 2**k + d for k in (7, 24, 31, 53, 63) for s in (1, -1) for d in (-1, 0, 1)]
        pool = [n for n in [*edges, *range(-4, 5)] if limits.min <= n <= limits.max]
        pool = np.array([*pool, limits.max], dtype)
        anywhere = self.random.integers(limits.min, limits.max, shape, dtype)
        anywhere >>= self.random.integers(0, limits.bits, shape).astype(dtype)
        return np.where(self.random.random(shape) < 0.5, self.random.choice(pool, shape), anywhere)

    def reals(self, *shape):
        """Prices, whole numbers, timestamps and their neighbours, as doubles."""
        pool = [0.0, -0.0, 0.5, 2.5, -1.5, 1e-45, -1e-40, 2**24 + 1, 1.7e9 + 0.25, 0.1, 0.3, 0.53]
        prices = self.random.integers(-999, 999, shape) / 100
        x = np.where(self.random.random(shape) < 0.3, self.random.choice(pool, shape), prices)
        return np.where(self.random.random(shape) < 0.1, np.nextafter(x, 9), x)

    def numbers_as(self, given, dtype):
        """An input, as the type in which ffnn gets it holds it."""
        if np.dtype(dtype).kind == "f":
            x = self.reals(ROWS, WIDTH)
            x = np.where(np.isfinite(x.astype(dtype)), x, 1)
            return x.astype(np.float32) if given == "float" else x
        x = self.integers(dtype, ROWS, WIDTH)
        if given in ("float", "double"):
            rounded = x.astype(np.float32 if given == "float" else np.float64)
            return np.where(
                rounded < np.float64(np.iinfo(dtype).max), rounded, rounded.dtype.type(1)
            )
        return np.where(x < 2**63 - 1, x, x.dtype.type(1)) if dtype == np.uint64 else x

    def constant(self, dtype):
        shape = self.choose([(), (WIDTH,)])
        if np.dtype(dtype).kind == "f":
            return np.asarray(self.random.choice([100, 0.01, 3, -7, 0.1, 0.5], shape), dtype)
        small = self.random.choice([1, 2, 3, 5, 7, 100, -3], shape).astype(dtype)
        return np.asarray(self.choose([small, small, self.integers(dtype, *shape)]), dtype)

    def partner(self, x):
        """A name or an array of the same type, and its numbers."""
        own = self.values[x]
        alike = [n for n, v in self.values.items() if v.dtype == own.dtype]
        kind = self.choose(["value", "constant", "constant", "own element"])
        if kind == "value":
            name = self.choose(alike)
            return name, self.values[name]
        array = (
            self.constant(own.dtype) if kind == "constant" else np.asarray(self.choose(own.flat))
        )
        return array, array

    def any_of(self, kinds):
        names = [n for n, v in self.values.items() if v.dtype.kind in kinds]
        return self.choose(names[-3:]) if names else None

    def grow_arithmetic(self, g):
        x = self.any_of("iuf")
        other, numbers = self.partner(x)
        name = self.choose(["Add", "Sub", "Mul", "Mul", "Div", "Mod", "Mod", "Min", "Max"])
        if name in ("Div", "Mod") and ((numbers == 0) | (numbers == -1)).any():
            return None
        is_real = numbers.dtype.kind == "f"
        fmod = {"fmod": 1 if is_real else self.choose([0, 1])} if name == "Mod" else {}
        return getattr(g, name)(x, other, **fmod)

    def grow_function(self, g):
        x = self.any_of("if")
        if x and self.values[x].dtype.kind == "f":
            return getattr(g, self.choose(["Floor", "Ceil", "Round", "Sign", "Abs", "Neg"]))(x)
        return x and getattr(g, self.choose(["Neg", "Abs", "Sign"]))(x)

    def grow_power(self, g):
        x = self.any_of("i")
        if not x or self.values[x].itemsize < 4:
            return None
        return g.Pow(x, np.array(self.choose([0, 2, 3, 5]), self.values[x].dtype))

    def grow_clip(self, g):
        x = self.any_of("iuf")
        limits = np.sort(self.random.choice(self.values[x].ravel(), 2))
        return g.Clip(x, np.asarray(limits[0]), np.asarray(limits[1]))

    def grow_cast(self, g):
        x = self.any_of("iufb")
        own, dtype = self.values[x], self.choose([*INTEGERS, *REALS, np.bool_])
        if own.dtype.kind == "f" and np.dtype(dtype).kind in "iu":
            limits, wide = np.iinfo(dtype), own.astype(np.float64)
            if not ((wide > limits.min) & (wide < limits.max)).all():
                return None
        # A double that goes to float16 is rounded once or twice, as each runtime pleases.
        if dtype == np.float16 and own.itemsize > 4:
            return None
        return g.Cast(x, to=element_type(dtype))

    def grow_comparison(self, g):
        x = self.any_of("iuf")
        name = self.choose(["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"])
        return getattr(g, name)(x, self.partner(x)[0])

    def grow_logic(self, g):
        mask, x = self.any_of("b"), self.any_of("iuf")
        if not mask or self.choose([0, 1]):
            return mask and g.Where(mask, x, self.partner(x)[0])
        return getattr(g, self.choose(["And", "Or", "Xor"]))(g.Not(mask), self.any_of("b"))

    def grow_reduction(self, g):
        x = self.any_of("if")
        own = self.values.get(x)
        if x is None or (own.dtype.kind == "i" and own.itemsize < 4):
            return None
        name = self.choose(["Max", "Min", "ArgMax", "ArgMin"] + ["Sum"] * (own.dtype == np.int64))
        if name.startswith("Arg"):
            found = getattr(g, name)(x, axis=1, select_last_index=self.choose([0, 1]))
            return g.Add(found, np.arange(WIDTH))
        return g.Expand(getattr(g, "Reduce" + name)(x, [1]), g.Shape(x))

    def grow_product(self, g):
        x = self.any_of("i")
        if not x or self.values[x].dtype != np.int64:
            return None
        return g.MatMul(x, self.integers(np.int64, WIDTH, WIDTH))

    def grow_columns(self, g):
        x = self.any_of("iufb")
        other = self.choose([n for n, v in self.values.items() if v.dtype == self.values[x].dtype])
        return g.Gather(g.Concat(x, other, axis=1), self.random.integers(0, 6, WIDTH), axis=1)

    def grow_embedding(self, g):
        x = self.any_of("iu")
        table = self.choose([self.integers(np.int64, 11), self.reals(11), np.arange(11)])
        return x and g.Gather(table, g.Mod(g.Cast(x, to=onnx.TensorProto.INT64), 11))

    def grow_encoder(self, g):
        x = self.any_of("if")
        own = self.values.get(x)
        if x is None or own.dtype not in (np.int64, np.float32, np.float64):
            return None
        keys = self.random.permutation(np.unique(own + own.dtype.type(0)))[:9]
        if own.dtype == np.int64 and self.choose([0, 1]):
            hot = g.OneHotEncoder(x, cats_int64s=keys.tolist())
            return g.Cast(g.ArgMax(hot, axis=2, keepdims=0), to=onnx.TensorProto.INT32)
        tensors = {"keys": keys, "values": self.integers(np.int64, len(keys)), "default": [-5]}
        return g.LabelEncoder(
            x,
            **{
                f"{k}_tensor": onnx.numpy_helper.from_array(np.array(v)) for k, v in tensors.items()
            },
        )

    def reference(self, *outputs):
        feeds = {port.name: a for port, a in zip(self.graph.inputs, self.arrays, strict=True)}
        return ReferenceEvaluator(self.graph.model(*outputs)).run(None, feeds)

    def observe(self, g, x):
        """Small numbers from which the value can be told exactly."""
        own = self.values[x]
        if own.dtype.kind == "f":
            tests = [
                getattr(g, test)(x, np.asarray(n))
                for n in own.flat[:9]
                for test in ("Less", "Equal")
            ]
            return [g.Cast(test, to=onnx.TensorProto.FLOAT) for test in tests]
        whole = g.Cast(x, to=onnx.TensorProto.INT64)
        rests = [g.Mod(whole, prime) for prime in (65521, 65519, 65497, 65479, 65449)]
        return [g.Cast(rest, to=onnx.TensorProto.FLOAT) for rest in rests]

    def grow(self):
        g = self.graph
        steps = [getattr(self, name) for name in dir(self) if name.startswith("grow_")]
        steps += [self.grow_arithmetic, self.grow_cast] * 3
        for _ in range(self.random.integers(2, 12)):
            count = len(g.nodes)
            name = self.choose(steps)(g)
            result = name and self.reference(name)[0]
            if name and np.isfinite(result).all():
                self.values[name] = result
            else:
                del g.nodes[count:]
        return [seen for x in list(self.values)[-3:] for seen in self.observe(g, x)]

    def oracle(self, outputs):
        """The answer, and whether ONNX Runtime gives it too."""
        expected = side_by_side(self.reference(*outputs), ROWS)
        try:
            theirs = run_in_onnx_runtime(
                self.graph.model(*outputs).SerializeToString(), *self.arrays
            )
        except LACKS_OPERATOR:
            return expected, False
        return expected, np.array_equal(side_by_side(theirs, ROWS), expected)


def through_the_command(model, tmp_path, name):
    model.save(tmp_path / "model.onnx")
    paths = [tmp_path / "model.onnx", tmp_path / name, "-o", tmp_path / "scores.npy"]
    subprocess.run([COMMAND, "score", "-q", *paths], check=True)
    return np.load(tmp_path / "scores.npy")


def score(model, made, given, tmp_path):
    if given in ("float", "double", "int64"):
        dtype = {"float": np.float32, "double": np.float64, "int64": np.int64}[given]
        x = np.hstack([array.astype(dtype) for array in made.given])
        np.save(tmp_path / "input.npy", x)
        np.testing.assert_array_equal(through_the_command(model, tmp_path, "input.npy"), model(x))
        np.testing.assert_array_equal(model(x[5]), model(x)[5:6])
        return model(x)
    if given == "inputs":
        return model({port.name: x for port, x in zip(model.inputs, made.given, strict=True)})
    rows = zip(*(column.tolist() for array in made.given for column in array.T), strict=True)
    header = ",".join(f"c{i}" for i in range(model.input_width))
    (tmp_path / "input.csv").write_text(
        "\n".join([header, *(",".join(map(repr, r)) for r in rows)])
    )
    return through_the_command(model, tmp_path, "input.csv")


WAYS = ["float", "double", "int64", "inputs", "csv"]


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_every_result_is_exact(seed, tmp_path, monkeypatch):
    given = WAYS[seed % len(WAYS)]
    monkeypatch.setenv("FFNN_ISA", AVAILABLE[seed % len(AVAILABLE)])
    made = TypedGraph(seed, given)
    outputs = made.grow()
    expected, runtime_agrees = made.oracle(outputs)
    model = made.graph.load(*outputs)
    np.testing.assert_array_equal(score(model, made, given, tmp_path), expected)

    saved = model.to_bytes()
    onnx.checker.check_model(saved, full_check=True)
    declared = [
        port.type.tensor_type.elem_type for port in onnx.load_from_string(saved).graph.input
    ]
    assert declared == [element_type(array.dtype) for array in made.arrays]
    np.testing.assert_array_equal(score(ffnn.load(saved), made, given, tmp_path), expected)
    if runtime_agrees and all(value.dtype != np.float16 for value in made.values.values()):
        theirs = run_in_onnx_runtime(saved, *made.arrays)
        np.testing.assert_array_equal(side_by_side(theirs, ROWS), expected)


def test_onnx_runtime_is_the_oracle_for_most_graphs():
    graphs = [TypedGraph(seed, "inputs") for seed in range(60)]
    assert sum(made.oracle(made.grow())[1] for made in graphs) > 30
