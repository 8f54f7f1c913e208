"""The sweep's models for text, ids, grouped layers, shorter precisions and derivatives."""

from collections.abc import Callable
from functools import partial

import numpy as np
import onnx
import polars as pl
from onnx import TensorProto, helper

from .cache import Array
from .networks import Graph, chain, random_layers
from .sweep_models import Model, dense, plain

TABLE_ROWS = 100_000
NUMBERS = 5
ID_BUCKETS = (250_007, 40_009, 1009, 53)
GRADIENT_WIDTHS = (24, 112, 112, 1)


def head(graph: Graph, parts: list[str], width: int) -> onnx.ModelProto:
    x = graph.add("Relu", dense(graph, graph.add("Concat", *parts, axis=1), width, 48))
    model = graph.finish(graph.add("Softmax", dense(graph, x, 48, 3)), 3)
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 4))
    return model


def embedded(graph: Graph, index: str, rows: int) -> str:
    table = np.random.default_rng(rows).standard_normal((rows, 12), np.float32)
    return graph.add("Flatten", graph.add("Gather", table, index))


def categories(count: int) -> list[str]:
    """Of 4 to 24 bytes."""
    stems = ("sku", "Zürich", "north-east district")
    return [f"{stems[index % 3]}{index}" for index in range(count)]


def addresses(count: int) -> list[str]:
    """Of 33 to 81 bytes, alike at both ends."""
    return [
        f"https://shop.example/{'outdoor/' * (index % 6)}{index * 7919}/index.html"
        for index in range(count)
    ]


Texts = Callable[[int], list[str]]


def with_text(columns: int, count: int, texts: Texts) -> onnx.ModelProto:
    """A few categories are one-hot, and many are embedded."""
    graph, parts, is_few = Graph(), [], count < 100
    for column in range(columns):
        text = graph.input(f"x{column}", 1, TensorProto.STRING)
        if is_few:
            code = graph.add("OneHotEncoder", text, cats_strings=texts(count))
        else:
            pairs = {"keys_strings": texts(count), "values_int64s": range(1, count + 1)}
            code = graph.add("LabelEncoder", text, **pairs, default_int64=0)
        graph.nodes[-1].domain = "ai.onnx.ml"
        parts.append(graph.add("Flatten", code) if is_few else embedded(graph, code, count + 1))
    parts += [graph.input(f"x{columns + index}", 1) for index in range(NUMBERS)]
    return head(graph, parts, columns * (count if is_few else 12) + NUMBERS)


def distinct_texts(count: int) -> int:
    """A few cells are in no category."""
    return count + 1 + count // 100


def text_table(columns: int, count: int, texts: Texts) -> pl.DataFrame:
    random, known = np.random.default_rng(4), pl.Series(texts(distinct_texts(count)))
    cells = [known.gather(random.integers(len(known), size=TABLE_ROWS)) for _ in range(columns)]
    cells += map(pl.Series, random.standard_normal((NUMBERS, TABLE_ROWS), np.float32))
    return pl.DataFrame({f"x{index}": column for index, column in enumerate(cells)})


def text_model(name: str, columns: int, count: int, texts: Texts = categories) -> Model:
    build = partial(with_text, columns, count, texts)
    table = partial(text_table, columns, count, texts)

    def with_positions(x: Array) -> None:
        """For the C timing program, which looks each category's text up."""
        x[:, :columns] = np.random.default_rng(4).integers(
            distinct_texts(count), size=(len(x), columns)
        )

    width = columns + NUMBERS
    return Model(name, width, build, with_positions, suits_openvino=lambda rows: False, texts=table)


def hashed() -> onnx.ModelProto:
    graph, parts = Graph(), []
    for column, buckets in enumerate(ID_BUCKETS):
        ids = graph.input(f"x{column}", 1, TensorProto.INT64)
        parts.append(embedded(graph, graph.add("Mod", ids, np.array(buckets)), buckets))
    return head(graph, parts, 12 * len(ID_BUCKETS))


def with_ids(x: Array) -> None:
    x[:] = np.random.default_rng(5).integers(1 << 62, size=x.shape)


def deep_set() -> onnx.ModelProto:
    """One network for each of ten items, pooled by their maximum."""
    graph = Graph()
    x = graph.add("Reshape", graph.input("input", 60), np.array([-1, 10, 6]))
    for weights, bias in random_layers((6, 40, 24), "Relu"):
        x = graph.add("Relu", graph.add("Add", graph.add("MatMul", x, weights), bias))
    x = graph.add("ReduceMax", x, np.array([1]), keepdims=0)
    return graph.finish(dense(graph, graph.add("Tanh", dense(graph, x, 24, 56)), 56, 4), 4)


def gradient_by_hand() -> onnx.ModelProto:
    """The output and its gradient, with the backward pass written out for the peers."""
    graph, (*hidden, last) = Graph(), random_layers(GRADIENT_WIDTHS, "Tanh")
    values = [graph.input("input", GRADIENT_WIDTHS[0])]
    for layer in hidden:
        values.append(graph.add("Tanh", graph.dense(values[-1], layer)))
    output, change = graph.dense(values[-1], last), graph.constant(last[0].T)
    for (weights, _), value in zip(reversed(hidden), reversed(values), strict=False):
        slope = graph.add("Sub", np.ones(1, np.float32), graph.add("Mul", value, value))
        change = graph.add("MatMul", graph.add("Mul", slope, change), weights.T)
    return graph.finish(graph.add("Concat", output, change, axis=1), 1 + GRADIENT_WIDTHS[0])


def short(precision: str, tolerance: float) -> Model:
    def build() -> onnx.ModelProto:
        return chain(random_layers((72, 320, 160, 7), "Relu"), "Relu", "Softmax")

    return Model(
        precision, 72, build, is_chain=True, precision=precision, tolerance=tolerance, many=20_000
    )


FEATURES = {
    model.name: model
    for model in (
        text_model("text-10", 7, 10),
        text_model("text-100000", 2, 100_000),
        text_model("text-long", 3, 30_000, addresses),
        # OpenVINO computes int64 remainders in 32 bits.
        Model("ids", len(ID_BUCKETS), hashed, with_ids, suits_openvino=lambda _: False, kind="<i8"),
        Model("grouped", 60, deep_set, many=20_000),
        short("int16", 2e-3),
        short("int8", 0.1),
        Model(
            "jacobian",
            GRADIENT_WIDTHS[0],
            plain("Tanh", *GRADIENT_WIDTHS),
            conversion=("--jacobian",),
            build_for_peers=gradient_by_hand,
            many=20_000,
        ),
    )
}
