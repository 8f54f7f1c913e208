"""The grid's seven networks, trained on Fashion-MNIST (Zalando Research, MIT licence)."""

import gzip
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .cache import Array, cached, cached_rows

DATASET = Path("/usr/share/datasets/fashion-mnist")
SIDE = 28
BATCH = 512

Layers = list[tuple[Array, Array]]


@dataclass(frozen=True)
class Network:
    name: str
    widths: tuple[int, ...]
    activation: str
    epochs: int

    @property
    def weights(self) -> int:
        return sum(inputs * outputs for inputs, outputs in pairwise(self.widths))

    def model(self) -> Path:
        def write(path: Path) -> None:
            onnx.save(chain(train(self), self.activation, "Softmax"), path)

        return cached(f"{self.name}.onnx", write)

    def layers(self) -> Layers:
        """The trained weights, as inputs × outputs, and biases."""
        constants = [numpy_helper.to_array(t) for t in onnx.load(self.model()).graph.initializer]
        return [(w.T.copy(), b) for w, b in zip(constants[::2], constants[1::2], strict=True)]

    def describe(self) -> tuple[list[float], float]:
        """The share of zeros going into each layer, and the accuracy, on 1000 test images."""
        x, zeros = np.load(self.inputs())[:1000], []
        for weights, bias in self.layers():
            zeros.append(float(np.mean(x == 0)))
            z = x @ weights + bias
            x = activate(z, self.activation)
        return zeros, float(np.mean(z.argmax(axis=1) == labels("t10k")[:1000]))

    def inputs(self) -> Path:
        """The 10,000 test images."""
        return cached_rows(f"images-{self.widths[0]}", lambda: images("t10k", self.widths[0]))


GRID = {
    network.name: network
    for network in (
        Network("tiny", (16, 32, 32, 10), "Relu", 4),
        Network("policy", (49, 64, 64, 10), "Tanh", 4),
        Network("tabular", (49, 256, 128, 64, 10), "Relu", 2),
        Network("mnist", (784, 128, 10), "Relu", 3),
        Network("ranker", (196, 1024, 512, 256, 10), "Relu", 1),
        Network("dense", (196, 512, 512, 512, 10), "Tanh", 1),
        Network("wide", (784, 2048, 2048, 10), "Relu", 1),
    )
}


def read_idx(name: str, header: int) -> Array:
    return np.frombuffer(gzip.decompress((DATASET / name).read_bytes()), np.uint8, offset=header)


def labels(part: str) -> Array:
    return read_idx(f"{part}-labels-idx1-ubyte.gz", 8)


def images(part: str, width: int) -> Array:
    """Pixels / 255 at full width; otherwise average-pooled and standardised."""
    side = math.isqrt(width)

    def pooled(which: str) -> Array:
        pixels = read_idx(f"{which}-images-idx3-ubyte.gz", 16).astype(np.float32) / 255
        blocks = pixels.reshape(-1, side, SIDE // side, side, SIDE // side)
        return np.asarray(blocks.mean(axis=(2, 4))).reshape(-1, width)

    if side == SIDE:
        return pooled(part)
    training = pooled("train")
    return np.asarray((pooled(part) - training.mean(axis=0)) / training.std(axis=0))


def random_layers(widths: Sequence[int], activation: str, seed: int = 0) -> Layers:
    """Weights scaled so that values keep their size from layer to layer."""
    random = np.random.default_rng(seed)
    gain = 1 if activation == "Tanh" else 2
    return [
        (
            random.standard_normal((inputs, outputs), np.float32) * math.sqrt(gain / inputs),
            random.standard_normal(outputs, np.float32) * 0.01,
        )
        for inputs, outputs in pairwise(widths)
    ]


def activate(z: Array, activation: str) -> Array:
    return np.asarray(np.tanh(z) if activation == "Tanh" else np.maximum(z, 0))


def gradients(layers: Layers, activation: str, x: Array, classes: Array) -> list[Array]:
    """Of the mean cross-entropy, for each layer's weights and then its bias."""
    values = [x]
    for weights, bias in layers[:-1]:
        values.append(activate(values[-1] @ weights + bias, activation))
    logits = values[-1] @ layers[-1][0] + layers[-1][1]
    delta = np.exp(logits - logits.max(axis=1, keepdims=True))
    delta /= delta.sum(axis=1, keepdims=True)
    delta[np.arange(len(x)), classes] -= 1
    delta /= len(x)
    result: list[Array] = []
    for (weights, _), value in zip(reversed(layers), reversed(values), strict=True):
        result[:0] = [value.T @ delta, delta.sum(axis=0)]
        if value is not x:
            delta = (delta @ weights.T) * (1 - value**2 if activation == "Tanh" else value > 0)
    return result


def train(network: Network) -> Layers:
    """Plain Adam with its usual constants, and nothing that encourages zeros."""
    print(f"Training {network.name}...", file=sys.stderr)
    x, classes = images("train", network.widths[0]), labels("train")
    layers = random_layers(network.widths, network.activation)
    state = [(p, np.zeros_like(p), np.zeros_like(p)) for layer in layers for p in layer]
    random = np.random.default_rng(1)
    order = np.concatenate([random.permutation(len(x)) for _ in range(network.epochs)])
    for step, batch in enumerate(np.array_split(order, len(order) // BATCH), 1):
        rate = 1e-3 * math.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        slopes = gradients(layers, network.activation, x[batch], classes[batch])
        for (parameter, mean, square), slope in zip(state, slopes, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.001 * (slope * slope - square)
            parameter -= rate * mean / (np.sqrt(square) + 1e-8)
    return layers


class Graph:
    """An ONNX model under construction. Each call adds a node and returns its value's name."""

    def __init__(self) -> None:
        self.inputs: list[onnx.ValueInfoProto] = []
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def input(self, name: str, width: int, kind: int = onnx.TensorProto.FLOAT) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["batch", width]))
        return name

    def constant(self, value: Array) -> str:
        self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def add(self, operator: str, *operands: str | Array, **attributes: object) -> str:
        names = [o if isinstance(o, str) else self.constant(o) for o in operands]
        node = helper.make_node(operator, names, [f"v{len(self.nodes)}"])
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self.nodes.append(node)
        return str(node.output[0])

    def dense(self, x: str, layer: tuple[Array, Array]) -> str:
        """As PyTorch exports it."""
        return self.add("Gemm", x, layer[0].T, layer[1], transB=1)

    def activate(self, activation: str, x: str) -> str:
        if activation == "Silu":
            return self.add("Mul", x, self.add("Sigmoid", x))
        return self.add(activation, x)

    def finish(self, output: str, width: int) -> onnx.ModelProto:
        port = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, ["batch", width])
        graph = helper.make_graph(self.nodes, "network", self.inputs, [port], self.constants)
        return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])


def chain(layers: Layers, activation: str, last: str | None) -> onnx.ModelProto:
    """Dense layers with `activation` between them and `last` after them."""
    graph = Graph()
    value = graph.input("input", len(layers[0][0]))
    for layer in layers[:-1]:
        value = graph.activate(activation, graph.dense(value, layer))
    value = graph.dense(value, layers[-1])
    return graph.finish(graph.add(last, value) if last else value, len(layers[-1][1]))


def random_chain(widths: Sequence[int], activation: str, last: str | None) -> Path:
    """A cached, untrained network."""
    shape = "-".join(f"{width}x{len(list(run))}" for width, run in groupby(widths))

    def write(path: Path) -> None:
        onnx.save(chain(random_layers(widths, activation), activation, last), path)

    return cached(f"random-{shape}-{activation}-{last}.onnx", write)


def normal_rows(width: int, rows: int = 8192) -> Path:
    """A cached matrix with no zeros."""
    random = np.random.default_rng(2)
    return cached_rows(f"normal-{rows}x{width}", lambda: random.standard_normal((rows, width)))
