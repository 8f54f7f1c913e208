"""An ONNX model in float64, with PyTorch computing whatever depends smoothly on a real input.

Such values are tensors. All others are NumPy arrays, which ONNX's reference evaluator computes.
"""

import functools
import math

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch.nn import functional

REALS = {onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16}
JUMPS = {"ArgMax", "ArgMin", "Binarizer", "Equal", "Greater", "GreaterOrEqual", "IsNaN", "Less"}
JUMPS |= {"LabelEncoder", "LessOrEqual", "OneHotEncoder", "Shape", "Size"}


def doubles(numbers):
    return torch.tensor(numbers, dtype=torch.float64)


def reduction(function):
    def run(x, listed=None, axes=None, keepdims=1, noop_with_empty_axes=0):
        for axis in sorted(np.mod(axes if listed is None else listed.tolist(), x.ndim))[::-1]:
            x = function(x, int(axis), keepdim=bool(keepdims))
        return x

    return run


def gemm(a, b, c=0, alpha=1, beta=1, transA=0, transB=0):
    return alpha * (a.T if transA else a) @ (b.T if transB else b) + beta * c


def gather(x, indices, axis=0):
    return x[(slice(None),) * (axis % x.ndim) + (indices,)]


def take_slice(x, starts, ends, axes=None, steps=None):
    for i, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        axis, step = i if axes is None else int(axes[i]), 1 if steps is None else int(steps[i])
        x = gather(x, list(range(x.shape[axis])[start:end:step]), axis)
    return x


def split(x, sizes=None, axis=0, num_outputs=None):
    return x.chunk(num_outputs, axis) if sizes is None else x.split(sizes.tolist(), axis)


def reshape(x, shape, allowzero=0):
    return x.reshape([size or x.shape[i] for i, size in enumerate(shape.tolist())])


def unsqueeze(x, listed=None, axes=None):
    axes = axes or listed.tolist()
    return x.reshape(np.expand_dims(np.empty(x.shape), tuple(axes)).shape)


def clip(x, min=None, max=None):
    return x.clamp(*(None if bound is None else float(bound) for bound in (min, max)))


def layer_norm(x, scale, bias=0, axis=-1, epsilon=1e-5, stash_type=1):
    return functional.layer_norm(x, x.shape[axis:], eps=epsilon) * scale + bias


def batch_norm(x, scale, bias, mean, variance, epsilon=1e-5, **_):
    return functional.batch_norm(x, mean, variance, scale, bias, eps=epsilon)


def linear_classifier(x, coefficients, intercepts, post_transform, **_):
    z = x @ doubles(coefficients).reshape(len(intercepts), -1).T + doubles(intercepts)
    return None, {"SOFTMAX": z.softmax(1), "LOGISTIC": z.sigmoid(), "NONE": z}[post_transform]


SAME_NAME = "Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Div Erf Exp Floor Log MatMul"
SAME_NAME += " Mul Neg Pow Reciprocal Relu Round Sigmoid Sign Sin Sinh Sqrt Sub Tan Tanh Where"
OPERATORS = {name: getattr(torch, name.lower()) for name in SAME_NAME.split()} | {
    "ArrayFeatureExtractor": lambda x, columns: x[..., columns.ravel()],
    "BatchNormalization": batch_norm,
    "Cast": lambda x, **_: x,
    "Celu": functional.celu,
    "Clip": clip,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Einsum": lambda *operands, equation: torch.einsum(equation, *operands),
    "Elu": functional.elu,
    "Expand": lambda x, shape: x * torch.ones(shape.tolist()),
    "FeatureVectorizer": lambda *parts, inputdimensions: torch.cat(parts, 1),
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Gather": gather,
    "Gelu": functional.gelu,
    "Gemm": gemm,
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: functional.hardtanh(alpha * x + beta, 0, 1),
    "HardSwish": functional.hardswish,
    "Identity": lambda x: x,
    "Imputer": lambda x, imputed_value_floats, **_: x.where(x == x, doubles(imputed_value_floats)),
    "LayerNormalization": layer_norm,
    "LeakyRelu": lambda x, alpha=0.01: functional.leaky_relu(x, alpha),
    "LinearClassifier": linear_classifier,
    "LogSoftmax": lambda x, axis=-1: x.log_softmax(axis),
    "LpNormalization": lambda x, axis=-1, p=2: functional.normalize(x, p, axis),
    "Max": lambda *operands: functools.reduce(torch.maximum, operands),
    "Min": lambda *operands: functools.reduce(torch.minimum, operands),
    "Mish": functional.mish,
    "Mod": lambda a, b, fmod: torch.fmod(a, b),
    "Normalizer": lambda x, norm: functional.normalize(x, {"L1": 1, "L2": 2}[norm]),
    "PRelu": lambda x, slope: torch.where(x > 0, x, x * slope),
    "ReduceL1": reduction(lambda x, axis, keepdim: x.norm(1, axis, keepdim)),
    "ReduceL2": reduction(lambda x, axis, keepdim: x.norm(2, axis, keepdim)),
    "ReduceLogSumExp": reduction(torch.logsumexp),
    "ReduceMax": reduction(torch.amax),
    "ReduceMean": reduction(torch.mean),
    "ReduceMin": reduction(torch.amin),
    "ReduceProd": reduction(torch.prod),
    "ReduceSum": reduction(torch.sum),
    "Reshape": reshape,
    "Scaler": lambda x, offset, scale: (x - doubles(offset)) * doubles(scale),
    "Selu": lambda x, **_: functional.selu(x),
    "Slice": take_slice,
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Softplus": functional.softplus,
    "Softsign": functional.softsign,
    "Split": split,
    "Squeeze": lambda x, listed=None, axes=None: x.squeeze(axes or listed.tolist()),
    "ThresholdedRelu": lambda x, alpha=1: functional.threshold(x, alpha, 0),
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": unsqueeze,
}


def widened(array):
    return array.astype(np.float64) if array.dtype.kind == "f" else array


def run_node(node, operands, opsets):
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    attributes = {k: v.decode() if isinstance(v, bytes) else v for k, v in attributes.items()}
    is_jump = node.op_type in JUMPS or (node.op_type == "Cast" and attributes["to"] not in REALS)
    if is_jump or not any(map(torch.is_tensor, operands)):
        arrays = [x.detach().numpy() if torch.is_tensor(x) else x for x in operands]
        feeds = {name: x for name, x in zip(node.input, arrays, strict=True) if name}
        ports = ([onnx.ValueInfoProto(name=n) for n in names] for names in (feeds, node.output))
        graph = helper.make_graph([node], "node", *ports)
        return map(widened, ReferenceEvaluator(graph, opsets).run(None, feeds))
    if node.op_type == "Split":
        attributes["num_outputs"] = len(node.output)
    tensors = [torch.tensor(x) if isinstance(x, np.ndarray | np.generic) else x for x in operands]
    result = OPERATORS[node.op_type](*tensors, **attributes)
    return result if isinstance(result, tuple) else [result]


def outputs_of(model, inputs, names, rows):
    """The named values, side by side. Only the nodes that they need are run."""
    values = {each.name: widened(numpy_helper.to_array(each)) for each in model.graph.initializer}
    values |= inputs | {"": None}
    makers = {name: node for node in model.graph.node for name in node.output}
    opsets = {each.domain: each.version for each in model.opset_import}

    def value(name):
        if name not in values:
            node = makers[name]
            results = run_node(node, [value(operand) for operand in node.input], opsets)
            values.update(zip(node.output, results, strict=True))
        return values[name]

    def scores(name):
        has_labels = name in makers and makers[name].op_type == "ZipMap"
        return torch.as_tensor(value(makers[name].input[0] if has_labels else name))

    return torch.hstack([scores(name).reshape(rows, -1) for name in names])


def jacobian_in_torch(model, x, names, ports):
    """The outputs and their Jacobian. `ports` are ffnn's inputs, for their places in `x`."""
    types = {each.name: each.type.tensor_type for each in model.graph.input}
    shapes = {port.name: [size.dim_value for size in types[port.name].shape.dim] for port in ports}
    # The batch is fixed at 1, or has no axis.
    one_at_a_time = any(np.prod(shapes[port.name]) == port.width for port in ports)
    if one_at_a_time and len(x) > 1:
        rows = [jacobian_in_torch(model, row[None], names, ports) for row in x]
        return tuple(map(np.concatenate, zip(*rows, strict=True)))

    numbers = [[0 if isinstance(cell, str) else cell for cell in row] for row in x.tolist()]
    leaf, inputs = doubles(numbers).requires_grad_(), {}
    for port in ports:
        declared = types[port.name]
        shape = shapes[port.name]
        if np.prod(shape) != port.width:
            shape = [len(x), *shape[1:]]
        dtype = helper.tensor_dtype_to_np_dtype(declared.elem_type)
        is_real = declared.elem_type in REALS
        columns = leaf[:, port.columns] if is_real else x[:, port.columns].astype(dtype)
        inputs[port.name] = columns.reshape(shape)
    y = outputs_of(model, inputs, names, len(x)) + leaf[:, :0].sum()
    rows = [torch.autograd.grad(column.sum(), leaf, retain_graph=True)[0] for column in y.T]
    return y.detach().numpy(), torch.stack(rows, 1).numpy()
