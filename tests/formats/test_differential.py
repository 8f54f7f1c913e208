"""Seeded random graphs against ONNX Runtime.

A tame graph keeps its rows apart, and must load. A wild one applies the same operators to any
axis, the batch included: it may be refused, but if it loads it must give the same answer.
"""

import math
import os

import numpy as np
import onnx
import pytest
from onnx_tools import Graph, assert_saves_faithfully, run_in_onnx_runtime, side_by_side
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

import ffnn

GRAPHS = int(os.environ.get("FFNN_RANDOM_GRAPHS", "400"))
TOLERANCE = 2e-4
INVALID = (
    onnx.shape_inference.InferenceError,
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.RuntimeException,
)
ACTIVATIONS = {
    6: "Relu Sigmoid Tanh Softplus Softsign Neg Abs Identity Selu Elu LeakyRelu HardSigmoid",
    7: "Sin Cos Atan",
    9: "Erf Shrink Asinh",
    12: "Celu",
    14: "HardSwish",
    18: "Mish",
    20: "Gelu",
    24: "Swish",
}


class RandomGraph:
    def __init__(self, seed, is_wild):
        self.random = np.random.default_rng(seed)
        self.is_wild = is_wild
        self.graph = Graph(self.choose([9, 10, 11, 12, 13, 17, 18, 21, 24]))
        # Batch sizes that equal a feature width are the ones that can mislead.
        self.rows = self.choose([1, 2, 3, 4])
        self.is_fixed = self.rows == 1 or self.choose([False, True])
        self.shapes, self.arrays = {}, []
        for _ in range(self.choose([1, 1, 2])):
            features = [self.choose([1, 2, 3, 4, 6]) for _ in range(self.choose([1, 1, 1, 2, 3]))]
            self.arrays.append(self.numbers(self.rows, *features))
            self.shapes[self.graph.input(self.rows, *features)] = [self.rows, *features]

    def choose(self, items):
        return items[self.random.integers(len(items))]

    def numbers(self, *shape):
        return self.random.normal(size=shape).astype(np.float32)

    def axis(self, x):
        rank = len(self.shapes[x])
        axis = int(self.random.integers(0 if self.is_wild else 1, rank))
        return axis - rank * (self.graph.opset >= 11 and self.choose([0, 1]))

    def with_axes(self, op_type, x, axes, since=13, **attributes):
        add = getattr(self.graph, op_type)
        if self.graph.opset >= since:
            return add(x, axes, **attributes)
        return add(x, axes=axes, **attributes)

    def partner(self, x):
        """Something that broadcasts with x."""
        shape = self.shapes[x]
        first = 0 if self.is_wild else 1
        if self.choose([False, True]):
            return self.choose([name for name, other in self.shapes.items() if other == shape])
        tail = shape[self.random.integers(first, len(shape) + 1) :]
        return self.numbers(*(self.choose([1, length, length]) for length in tail))

    def flat(self, x):
        if self.is_wild:
            return x, self.shapes[x][-1]
        return self.graph.Flatten(x), math.prod(self.shapes[x][1:])

    def add_activation(self, g, x):
        names = [n for since, line in ACTIVATIONS.items() if since <= g.opset for n in line.split()]
        name = self.choose(names)
        has_alpha = name in ("Selu", "Elu", "LeakyRelu", "HardSigmoid", "Celu", "Swish")
        return getattr(g, name)(x, **({"alpha": 0.7} if has_alpha and self.choose([0, 1]) else {}))

    def add_positive_function(self, g, x):
        positive = g.Add(g.Sigmoid(x), 0.5)
        name = self.choose(["Sqrt", "Log", "Exp", "Reciprocal", "Pow", "Div"])
        extra = {"Pow": [self.choose([2.0, 3.0, -0.5])], "Div": [g.Exp(g.Tanh(x))]}.get(name, [])
        return getattr(g, name)(positive, *extra)

    def add_function_on_an_interval(self, g, x):
        name = self.choose(["Tan", "Asin", "Acos", "Sinh", "Cosh", "Acosh", "Atanh"])
        inside = g.Mul(g.Tanh(x), 0.9)
        return getattr(g, name)(g.Add(inside, 2.0) if name == "Acosh" else inside)

    def add_arithmetic(self, g, x):
        name = self.choose(["Add", "Sub", "Mul", "Min", "Max", "Sum", "Mean", "PRelu"])
        operands = [x, self.partner(x)]
        return getattr(g, name)(*operands[:: 1 if name == "PRelu" else self.choose([1, -1])])

    def add_clip(self, g, x):
        if g.opset < 11:
            return g.Clip(x, min=-0.4, max=0.9)
        return g.Clip(x, *self.choose([(-0.4,), ("", 0.9), (-0.4, 0.9), (0.9, -0.4)]))

    def add_where(self, g, x):
        mask = g.Greater(x, 0.123)
        other = g.Less(x, 0.789)
        mask = self.choose([mask, g.Not(mask), g.And(mask, other), g.Xor(mask, other)])
        return g.Where(mask, self.partner(x), self.partner(x))

    def add_integers(self, g, x):
        whole = g.Cast(g.Add(g.Mul(g.Tanh(x), 50.1), 0.123), to=onnx.TensorProto.INT64)
        name = self.choose(["Div", "Mod"] if g.opset >= 10 else ["Div"])
        result = getattr(g, name)(whole, self.choose([3, -7, 41]))
        return g.Cast(result, to=onnx.TensorProto.FLOAT)

    def add_embedding(self, g, x):
        indices = g.Cast(g.Add(g.Mul(g.Tanh(x), 2.7), 0.123), to=onnx.TensorProto.INT64)
        return g.Gather(self.numbers(3, 2), indices)

    def add_dense(self, g, x):
        x, inputs = self.flat(x)
        outputs = self.choose([1, 2, 3, 4, 19])
        weights = self.numbers(inputs, outputs) / np.float32(math.sqrt(inputs))
        bias = self.numbers(*self.choose([(outputs,), (1, outputs), ()]))
        spelling = self.choose(range(5))
        if spelling == 0:
            return g.Gemm(x, weights, bias, alpha=0.5, beta=-2.0)
        if spelling == 1:
            return g.Gemm(x, weights.T, bias, transB=1)
        if spelling == 2:
            return g.Transpose(g.MatMul(weights.T, g.Transpose(x)))
        return g.MatMul(x, g.Transpose(weights.T) if spelling == 3 else weights)

    def add_quantization(self, g, x):
        if g.opset < 13:
            return g.Tanh(x)
        axis = self.axis(x)
        shape = self.choose([(), (self.shapes[x][axis],)])
        zero_point = self.random.integers(0, 100, shape).astype(self.choose([np.uint8, np.int8]))
        parameters = abs(self.numbers(*shape)) / 9 + np.float32(0.05), zero_point
        return g.DequantizeLinear(
            g.QuantizeLinear(x, *parameters, axis=axis), *parameters, axis=axis
        )

    def add_quantized_dense(self, g, x):
        if g.opset < 13:
            return g.Tanh(x)
        x, inputs = self.flat(x)
        weights = self.random.integers(0, 256, (inputs, self.choose([1, 3, 4]))).astype(np.uint8)
        sums = g.MatMulInteger(
            g.QuantizeLinear(x, 0.07, np.uint8(99)), weights, np.uint8(99), np.uint8(120)
        )
        return g.Mul(g.Cast(sums, to=onnx.TensorProto.FLOAT), 5e-4 / math.sqrt(inputs))

    def add_gather_nd(self, g, x):
        shape = self.shapes[x]
        if g.opset < 12 or len(shape) < 2:
            return g.Tanh(x)
        # The batch goes last, unless the graph is wild.
        order = np.roll(np.arange(len(shape)), 0 if self.is_wild and self.choose([0, 1]) else -1)
        lengths = [shape[axis] for axis in order[: self.random.integers(1, len(shape))]]
        indices = np.stack([self.random.integers(-n, n, 3) for n in lengths], -1)
        taken = g.GatherND(g.Transpose(x, perm=order.tolist()), indices)
        return g.Transpose(
            taken, perm=np.roll(np.arange(len(shape) - len(lengths) + 1), 1).tolist()
        )

    def add_triangle(self, g, x):
        if g.opset < 14 or len(self.shapes[x]) < (2 if self.is_wild else 3):
            return g.Tanh(x)
        return g.Trilu(x, self.choose([-1, 0, 1]), upper=self.choose([0, 1]))

    def add_sequence(self, g, x):
        if g.opset < 11:
            return g.Tanh(x)
        parts = g.SequenceInsert(
            g.SequenceConstruct(x, g.Tanh(x)), g.Neg(x), self.choose([0, -1, 2])
        )
        parts = g.SequenceErase(parts, self.choose([0, -1]))
        return g.ConcatFromSequence(parts, axis=self.axis(x), new_axis=self.choose([0, 1]))

    def add_softmax(self, g, x):
        return getattr(g, self.choose(["Softmax", "LogSoftmax"]))(x, axis=self.axis(x))

    def add_dense_on_groups(self, g, x):
        """Some leading axes have weights of their own."""
        shape = self.shapes[x]
        own = [self.choose([1, n]) for n in shape[0 if self.is_wild else 1 : -2]]
        outputs, scale = self.choose([1, 2, 3, 19]), np.float32(math.sqrt(max(shape[-2:])))
        if len(shape) > (1 if self.is_wild else 2) and self.choose([0, 0, 1]):
            return g.MatMul(self.numbers(*own, outputs, shape[-2]) / scale, x)
        return g.MatMul(x, self.numbers(*own, shape[-1], outputs) / scale)

    def add_members_first(self, g, x):
        """The batch axis moves inwards, and may merge with the one before it."""
        members, width = self.shapes[x][min(1, len(self.shapes[x]) - 1)], self.choose([2, 5])
        inputs = max(math.prod(self.shapes[x][1:]) // members, 1)
        y = g.Transpose(g.Reshape(g.Tanh(x), [0, members, inputs]), perm=[1, 0, 2])
        y = g.Add(g.MatMul(y, self.numbers(members, inputs, width)), self.numbers(members, 1, 1))
        if self.choose([0, 1]):
            y = g.Gemm(g.Reshape(g.Tanh(y), [-1, width]), self.numbers(width, 3), self.numbers(3))
            y = g.Reshape(y, self.choose([[members, -1, 3], *[[-1, members, 3]] * self.is_wild]))
        return g.Transpose(y, perm=[1, 0, 2])

    def add_product(self, g, x):
        rank = len(self.shapes[x])
        if rank < (2 if self.is_wild else 3):
            return g.Mul(x, g.Tanh(x))
        other = g.Transpose(g.Tanh(x), perm=[*range(rank - 2), rank - 1, rank - 2])
        return g.MatMul(*[g.Sigmoid(x), other][:: self.choose([1, -1])])

    def add_einsum(self, g, x):
        if g.opset < 12:
            return g.Identity(x)
        lengths = dict(zip("abcd", self.shapes[x], strict=False))
        own, fixed = "".join(lengths), "" if self.is_wild else "a"
        if self.choose([0, 1]):
            other = g.Tanh(x)
            labels = "".join(k if k in fixed else self.choose([k, k, k.upper()]) for k in own)
        else:
            lengths["z"] = self.choose([1, 3])
            labels = [k for k in lengths if k not in fixed and (k == "z" or self.choose([0, 1]))]
            labels = "".join(self.random.permutation(labels))
            other = self.numbers(*(lengths[k] for k in labels))
        free = self.random.permutation(sorted(set(own + labels) - set(fixed)))
        kept = fixed + "".join(free[: self.choose([1, 2, 3])])
        return g.Div(g.Einsum(g.Tanh(x), other, equation=f"{own},{labels}->{kept}"), 4.0)

    def add_normalization(self, g, x):
        shape = self.shapes[x]
        if g.opset >= 17 and self.choose([0, 1]):
            axis = self.axis(x)
            name = self.choose(["LayerNormalization", "RMSNormalization"][: 1 + (g.opset >= 23)])
            return getattr(g, name)(x, self.numbers(*shape[axis:]), axis=axis, epsilon=0.01)
        scale, bias, mean, deviation = self.numbers(4, shape[1] if len(shape) > 1 else 1)
        return g.BatchNormalization(x, scale, bias, mean, deviation**2 + 0.5, epsilon=0.01)

    def add_reduction(self, g, x):
        name = self.choose(["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSumExp"])
        keeps = self.choose([0, 1]) if self.is_wild or len(self.shapes[x]) > 2 else 1
        since = 13 if name == "Sum" else 18
        return self.with_axes("Reduce" + name, g.Tanh(x), [self.axis(x)], since, keepdims=keeps)

    def add_reshape(self, g, x):
        shape = self.shapes[x]
        width = math.prod(shape[1:])
        factor = self.choose([n for n in range(1, width + 1) if width % n == 0])
        targets = [[-1, factor, width // factor], [0, -1], [0, factor, -1]]
        targets += [[shape[0], width]] * self.is_fixed
        targets += [[-1], [factor, -1], [-1, factor], [-1, 2], [1, -1, width]] * self.is_wild
        if self.choose([0, 0, 1]):
            return g.Reshape(x, g.Concat(g.Gather(g.Shape(x), [0]), [factor, -1], axis=0))
        return g.Reshape(x, self.choose(targets))

    def add_transpose(self, g, x):
        first = 0 if self.is_wild else 1
        order = self.random.permutation(np.arange(first, len(self.shapes[x])))
        return g.Transpose(x, perm=[0] * first + order.tolist())

    def add_unsqueeze(self, g, x):
        axis = self.axis(x) % len(self.shapes[x])
        longer = self.with_axes("Unsqueeze", x, [axis])
        return self.with_axes("Squeeze", longer, [axis]) if self.choose([0, 1]) else longer

    def add_slice(self, g, x):
        axis = self.axis(x)
        start = int(self.random.integers(self.shapes[x][axis]))
        if g.opset < 10:
            return g.Slice(x, starts=[start], ends=[2**31 - 1], axes=[axis])
        end, step = self.choose([(start + 2, 1), (2**63 - 1, 2), (-(2**63), -1), (-99, -2)])
        return g.Slice(x, [start], [end], [axis], [step])

    def add_gather(self, g, x):
        axis = self.axis(x)
        length = self.shapes[x][axis]
        indices = self.random.integers(-length, length, self.choose([(1,), (3,), (2, 2)]))
        return g.Gather(x, indices, axis=axis)

    def add_concat(self, g, x):
        axis = self.axis(x)
        joined = g.Concat(x, g.Tanh(x), g.Expand(self.partner(x), g.Shape(x)), axis=axis)
        counted = {"num_outputs": 3} if g.opset >= 18 else {}
        return self.choose([joined, *g.Split(joined, axis=axis, outputs=3, **counted)])

    def add_tile(self, g, x):
        repeats = [1] * len(self.shapes[x])
        repeats[self.axis(x)] = 2
        return g.Tile(x, repeats)

    def add_pad(self, g, x):
        pads = np.zeros((2, len(self.shapes[x])), np.int64)
        pads[:, self.axis(x)] = self.choose([(1, 0), (0, 2), (1, 1)])
        if g.opset < 11:
            return g.Pad(x, pads=pads.ravel().tolist(), value=0.5)
        return g.Pad(x, pads.ravel(), 0.5)

    def grow(self):
        steps = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        steps += [self.add_dense, self.add_activation, self.add_arithmetic] * 2
        for _ in range(self.random.integers(1, 5 if self.is_wild else 10)):
            small = [n for n, s in self.shapes.items() if 0 < len(s) < 5 and 0 < math.prod(s) < 900]
            result = self.choose(steps)(self.graph, self.choose(small[-2:]))
            inferred = onnx.shape_inference.infer_shapes(
                self.graph.model(result), strict_mode=True, data_prop=True
            )
            shape = [d.dim_value for d in inferred.graph.output[0].type.tensor_type.shape.dim]
            if not shape or 0 in shape:
                shape = list(self.run(result)[0].shape)
            self.shapes[result] = shape
        for port in self.graph.inputs * (not self.is_fixed):
            port.type.tensor_type.shape.dim[0].dim_param = "rows"
        return list(self.shapes)[-self.choose([1, 2]) :]

    def run(self, *outputs):
        return run_in_onnx_runtime(self.graph.model(*outputs).SerializeToString(), *self.arrays)

    def with_batch_first(self, actual, ports, expected):
        """An output may have its batch in a middle axis; nothing but the numbers tells which."""

        def best(array, ours):
            axes = [axis for axis in range(1, array.ndim - 1) if array.shape[axis] == self.rows]
            ways = [array, *(np.moveaxis(array, axis, 0) for axis in axes)]
            return min(ways, key=lambda way: np.abs(way.ravel() - ours.ravel()).max())

        pairs = zip(expected, ports, strict=True)
        return [best(array, actual[:, port.columns]) for array, port in pairs]

    def check(self, model, expected):
        # A fixed column that a dense layer takes whole is one row.
        is_column = self.is_fixed and all(array.shape[1:] == (1,) for array in self.arrays)
        rows = 1 if is_column and model.input_width > len(self.arrays) else self.rows
        x = side_by_side(self.arrays, rows)
        if self.is_wild and not is_column:
            expected = self.with_batch_first(model(x), model.outputs, expected)
        expected = side_by_side(expected, rows)
        np.testing.assert_allclose(model(x), expected, TOLERANCE, TOLERANCE)
        assert_saves_faithfully(model, x, TOLERANCE)


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_a_row_wise_graph_loads_and_agrees(seed):
    made = RandomGraph(seed, is_wild=False)
    outputs = made.grow()
    made.check(made.graph.load(*outputs), made.run(*outputs))


def test_any_graph_agrees_or_is_refused():
    agreed = refused = 0
    for seed in range(2 * GRAPHS):
        made = RandomGraph(seed, is_wild=True)
        try:
            outputs = made.grow()
            expected = made.run(*outputs)
        except INVALID:
            continue
        try:
            model = made.graph.load(*outputs)
        except (ffnn.UnsupportedError, ffnn.FormatError):
            refused += 1
            continue
        print("seed", seed)
        made.check(model, expected)
        agreed += 1
    assert min(agreed, refused) > GRAPHS / 4
