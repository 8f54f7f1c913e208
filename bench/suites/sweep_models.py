"""Models unlike the grid's, untrained but for the scikit-learn one, with inputs for them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import polars as pl

from .cache import COMMAND, Array, cached, cached_rows, run
from .networks import Graph, chain, random_layers
from .peer_model import scores_only

POOL_ROWS = 8192
CATEGORIES, CATEGORY_COLUMNS = 1000, 6


def dense(graph: Graph, x: str, inputs: int, outputs: int) -> str:
    return graph.dense(x, random_layers((inputs, outputs), "Tanh", len(graph.nodes))[0])


def residual() -> onnx.ModelProto:
    graph = Graph()
    random = np.random.default_rng(0)

    def normalised(x: str) -> str:
        scale, bias = random.standard_normal((2, 128), np.float32) / 10
        return graph.add("LayerNormalization", x, scale + 1, bias)

    x = dense(graph, graph.input("input", 40), 40, 128)
    for _ in range(2):
        hidden = graph.add("Gelu", dense(graph, normalised(x), 128, 256))
        x = graph.add("Add", x, dense(graph, hidden, 256, 128))
    return graph.finish(graph.add("Softmax", dense(graph, normalised(x), 128, 5)), 5)


def swiglu() -> onnx.ModelProto:
    graph = Graph()
    x = graph.input("input", 96)
    gate, up = dense(graph, x, 96, 264), dense(graph, x, 96, 264)
    hidden = graph.add("Mul", graph.add("Mul", gate, graph.add("Sigmoid", gate)), up)
    x = graph.add("Add", x, dense(graph, hidden, 264, 96))
    return graph.finish(dense(graph, x, 96, 8), 8)


def embeddings() -> onnx.ModelProto:
    graph = Graph()
    categories = graph.input("categories", CATEGORY_COLUMNS, onnx.TensorProto.INT64)
    tables = np.random.default_rng(0).standard_normal(
        (CATEGORY_COLUMNS, CATEGORIES, 12), np.float32
    )
    parts = [
        graph.add("Gather", table, graph.add("Gather", categories, np.array(column), axis=1))
        for column, table in enumerate(tables)
    ]
    x = graph.add("Concat", *parts, graph.input("numbers", 13), axis=1)
    x = graph.add("Relu", dense(graph, x, CATEGORY_COLUMNS * 12 + 13, 200))
    x = graph.add("Relu", dense(graph, x, 200, 80))
    return graph.finish(graph.add("Sigmoid", dense(graph, x, 80, 1)), 1)


def pipeline(inputs: Path, imputes: bool) -> onnx.ModelProto:
    from skl2onnx import to_onnx
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.impute import SimpleImputer
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    x = np.load(inputs)
    classifier = MLPClassifier((100, 50), max_iter=5, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        steps = make_pipeline(*[SimpleImputer()] * imputes, StandardScaler(), classifier)
        steps.fit(x, np.nan_to_num(x[:, :4]).argmax(axis=1))
    model: onnx.ModelProto = to_onnx(steps, x[:1])
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    return model


def with_categories(x: Array) -> None:
    size = len(x), CATEGORY_COLUMNS
    x[:, :CATEGORY_COLUMNS] = np.random.default_rng(0).integers(CATEGORIES, size=size)


def with_gaps(x: Array) -> None:
    x[:] = np.where(np.random.default_rng(0).random(x.shape) < 0.05, np.nan, 20 + 5 * x)


@dataclass(frozen=True)
class Model:
    name: str
    width: int
    build: Callable[[], onnx.ModelProto]
    alter_inputs: Callable[[Array], None] = lambda _: None
    is_chain: bool = False
    suits_openvino: Callable[[int], bool] = lambda rows: True
    many: int = 100_000  # rows in a large cell
    kind: str = "<f4"  # of its inputs
    texts: Callable[[], pl.DataFrame] | None = None  # its inputs, if no matrix holds them
    precision: str = "float32"
    tolerance: float = 1e-4
    conversion: tuple[str, ...] = ()  # flags for `ffnn convert`
    build_for_peers: Callable[[], onnx.ModelProto] | None = None

    def file(self) -> Path:
        if not self.conversion and self.precision == "float32":
            return cached(f"sweep-{self.name}.onnx", lambda path: onnx.save(self.build(), path))
        source = replace(self, conversion=(), precision="float32").file()
        command = [COMMAND, "convert", source, *self.conversion, "--precision", self.precision]
        return cached(f"sweep-{self.name}-converted.onnx", lambda path: run([*command, "-o", path]))

    def peer_file(self) -> Path:
        def write(path: Path) -> None:
            onnx.save((self.build_for_peers or self.build)(), path)
            onnx.save(scores_only(path), path)

        return cached(f"sweep-{self.name}-peer.onnx", write)

    def inputs(self) -> Path:
        def make() -> Array:
            x = np.random.default_rng(3).standard_normal((POOL_ROWS, self.width))
            x = x.astype(np.result_type(self.kind, np.int64))
            self.alter_inputs(x)
            return x

        return cached_rows(f"sweep-{self.name}", make, self.kind)


def plain(activation: str, *widths: int) -> Callable[[], onnx.ModelProto]:
    return lambda: chain(random_layers(widths, activation), activation, None)


MODELS: dict[str, Model] = {
    model.name: model
    for model in (
        # OpenVINO 2026.5 crashes while compiling this one for a single row.
        Model("residual", 40, residual, suits_openvino=lambda rows: rows > 1, many=8000),
        Model("swiglu", 96, swiglu, many=8000),
        Model("embeddings", CATEGORY_COLUMNS + 13, embeddings, with_categories, many=20_000),
        # It has none of the operators that skl2onnx uses for preprocessing.
        Model(
            "pipeline",
            30,
            lambda: pipeline(MODELS["pipeline"].inputs(), imputes=True),
            with_gaps,
            suits_openvino=lambda rows: False,
        ),
        Model("elu-policy", 48, plain("Elu", 48, 512, 256, 128, 12), is_chain=True, many=8000),
        Model("wide-4096", 40, plain("Relu", 40, 4096, 6), is_chain=True, many=8000),
    )
}
SCALER: Model = Model("scaler", 30, lambda: pipeline(SCALER.inputs(), imputes=False))
