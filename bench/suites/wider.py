"""Networks beyond a plain chain, at real sizes. Each is spelled as PyTorch's exporter spells it."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import onnx

from . import report
from .cache import Array, cached, cached_rows
from .networks import Graph, normal_rows, random_chain, random_layers
from .race import Cell, field_of, judge_worst, ours, race
from .report import Options
from .sweep_models import dense

ROWS = (1, 100, 10_000)
FEATURES = 30
MEMBERS = 32
ATOMS, ATOM_WIDTHS = 64, (32, 128, 128, 1)
DENSE_FEATURES, TABLES, TABLE_ROWS, EMBEDDING_WIDTH = 13, 26, 10_000, 16
QUANTISED_WIDTHS = (256, 512, 512, 10)


def normal(graph: Graph, *shape: int, scale: float = 1, mean: float = 0) -> Array:
    values = np.random.default_rng(len(graph.nodes)).normal(mean, scale, shape)
    return values.astype(np.float32)


def scalar(value: float) -> Array:
    return np.array(value, np.float32)


def axes(*values: int) -> Array:
    return np.array(values, np.int64)


def tabm() -> onnx.ModelProto:
    """Three blocks that share their weights, with scales and a bias for each member."""
    graph = Graph()
    x = graph.add("Unsqueeze", graph.input("input", FEATURES), axes(1))
    x = graph.add("Expand", x, axes(1, MEMBERS, 1))
    for weights, _ in random_layers((FEATURES, 256, 256, 256), "Relu"):
        inputs, outputs = weights.shape
        x = graph.add("Mul", x, normal(graph, MEMBERS, inputs, scale=0.2, mean=1))
        x = graph.add("MatMul", x, weights)
        x = graph.add("Mul", x, normal(graph, MEMBERS, outputs, scale=0.2, mean=1))
        x = graph.add("Relu", graph.add("Add", x, normal(graph, MEMBERS, outputs, scale=0.1)))
    x = graph.add("Transpose", x, perm=[1, 0, 2])
    x = graph.add("MatMul", x, normal(graph, MEMBERS, 256, 2, scale=1 / 16))
    x = graph.add("Add", graph.add("Transpose", x, perm=[1, 0, 2]), normal(graph, MEMBERS, 2))
    return graph.finish(graph.add("ReduceMean", x, axes(1), keepdims=0), 2)


def realmlp() -> onnx.ModelProto:
    """Smooth clipping, periodic embeddings, and three layers of 256 with a parametric Mish."""
    graph = Graph()
    add = graph.add

    def linear(x: str, inputs: int, outputs: int) -> str:
        x = add("Mul", add("MatMul", x, normal(graph, 1, inputs, outputs)), scalar(inputs**-0.5))
        return add("Add", x, normal(graph, 1, 1, outputs, scale=0.1))

    x = add("Unsqueeze", graph.input("input", FEATURES), axes(0))
    x = add("Add", x, normal(graph, 1, 1, FEATURES, scale=0.1))
    x = add("Mul", x, normal(graph, 1, 1, FEATURES, scale=0.1, mean=1))
    square = add("Mul", add("Pow", x, scalar(2)), scalar(1 / 9))
    x = add("Div", x, add("Sqrt", add("Add", square, scalar(1))))
    y = add("Unsqueeze", add("Transpose", x, perm=[0, 2, 1]), axes(3))
    y = add("MatMul", y, normal(graph, 1, FEATURES, 1, 16, scale=0.1))
    y = add("Cos", add("Add", add("Mul", y, scalar(2 * np.pi)), normal(graph, 1, FEATURES, 1, 16)))
    y = add("MatMul", y, normal(graph, 1, FEATURES, 16, 3, scale=0.25))
    y = add("Transpose", add("Add", y, normal(graph, 1, FEATURES, 1, 3)), perm=[0, 2, 1, 3])
    x = add("Concat", add("Reshape", y, axes(1, -1, 3 * FEATURES)), x, axis=-1)
    x = add("Mul", x, normal(graph, 1, 1, 4 * FEATURES, scale=0.1, mean=1))
    for inputs, outputs in pairwise((4 * FEATURES, 256, 256, 256)):
        x = linear(x, inputs, outputs)
        softplus = add("Where", add("Greater", x, scalar(20)), x, add("Softplus", x))
        change = add("Sub", add("Mul", x, add("Tanh", softplus)), x)
        x = add("Add", x, add("Mul", change, normal(graph, 1, 1, outputs, scale=0.1, mean=0.9)))
    x = add("Clip", linear(x, 256, 1), scalar(-10), scalar(10))
    return graph.finish(add("Gather", x, np.array(0)), 1)


def atoms() -> onnx.ModelProto:
    """One network for every atom, and the sum of their energies."""
    graph = Graph()
    x = graph.input("input", ATOMS * ATOM_WIDTHS[0])
    x = graph.add("Reshape", x, axes(-1, ATOMS, ATOM_WIDTHS[0]))
    for weights, bias in random_layers(ATOM_WIDTHS, "Tanh"):
        x = graph.add("Add", graph.add("MatMul", x, weights), bias)
        x = graph.add("Tanh", x) if len(bias) > 1 else x
    return graph.finish(graph.add("ReduceSum", x, axes(1), keepdims=0), 1)


def dlrm() -> onnx.ModelProto:
    """The sizes of the reference model for the Criteo Kaggle data, with shorter tables."""
    graph = Graph()

    def relu_layers(x: str, *widths: int) -> str:
        for inputs, outputs in pairwise(widths):
            x = graph.add("Relu", dense(graph, x, inputs, outputs))
        return x

    x = graph.input("dense", DENSE_FEATURES)
    ids = graph.input("ids", TABLES, onnx.TensorProto.INT64)
    vectors = [x := relu_layers(x, DENSE_FEATURES, 512, 256, 64, EMBEDDING_WIDTH)]
    for column in range(TABLES):
        table = normal(graph, TABLE_ROWS, EMBEDDING_WIDTH, scale=0.3)
        index = graph.add("Gather", ids, np.array(column), axis=1)
        vectors.append(graph.add("Gather", table, index))
    stack = graph.add("Concat", *(graph.add("Unsqueeze", v, axes(1)) for v in vectors), axis=1)
    dots = graph.add("MatMul", stack, graph.add("Transpose", stack, perm=[0, 2, 1]))
    pairs = np.transpose(np.tril_indices(len(vectors), -1))
    dots = graph.add("GatherND", graph.add("Transpose", dots, perm=[1, 2, 0]), pairs)
    x = graph.add("Concat", x, graph.add("Transpose", dots, perm=[1, 0]), axis=1)
    x = relu_layers(x, EMBEDDING_WIDTH + len(pairs), 512, 256)
    return graph.finish(graph.add("Sigmoid", dense(graph, x, 256, 1)), 1)


def dlrm_rows() -> Array:
    random, rows = np.random.default_rng(0), max(ROWS)
    ids = random.integers(TABLE_ROWS, size=(rows, TABLES))
    return np.hstack([random.normal(size=(rows, DENSE_FEATURES)), ids])


def write_quantised(path: Path) -> None:
    """ONNX Runtime's static quantisation, with its defaults."""
    from onnxruntime.quantization import CalibrationDataReader, quantize_static  # It is slow.

    batches = iter([{"input": np.load(normal_rows(QUANTISED_WIDTHS[0]))}])

    class Calibration(CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Array] | None:
            return next(batches, None)

    logging.disable(logging.WARNING)  # Its advice on preprocessing is for other models.
    quantize_static(random_chain(QUANTISED_WIDTHS, "Relu", None), path, Calibration())


def write_dynamic(path: Path) -> None:
    """ONNX Runtime's dynamic quantisation, with its defaults."""
    from onnxruntime.quantization import quantize_dynamic

    logging.disable(logging.WARNING)
    quantize_dynamic(random_chain(QUANTISED_WIDTHS, "Relu", None), path)


@dataclass(frozen=True)
class Job:
    write: Callable[[Path], None]
    inputs: Callable[[], Path]
    tolerance: float = 1e-4


def saving(make: Callable[[], onnx.ModelProto]) -> Callable[[Path], None]:
    return lambda path: onnx.save(make(), path)


JOBS = {
    "tabm": Job(saving(tabm), partial(normal_rows, FEATURES)),
    "realmlp": Job(saving(realmlp), partial(normal_rows, FEATURES)),
    "atoms": Job(saving(atoms), partial(normal_rows, ATOMS * ATOM_WIDTHS[0])),
    "dlrm": Job(saving(dlrm), partial(cached_rows, "dlrm", dlrm_rows)),
    # Two steps of its output.
    "quantised": Job(write_quantised, partial(normal_rows, QUANTISED_WIDTHS[0]), 0.12),
    # The peers take a whole batch's range, where ffnn takes each row's.
    "dynamic": Job(write_dynamic, partial(normal_rows, QUANTISED_WIDTHS[0]), 0.2),
}


def show(cells: dict[str, dict[int, Cell]], rows: Sequence[int], threads: int) -> None:
    def entry(cell: Cell) -> str:
        time = report.duration(cell.time(ours(threads)))
        return f"{report.ratio(cell.ratio(ours(threads)))} ({time}; {cell.peer(ours(threads))})"

    on = f"Wider networks, {report.threads(threads)}"
    report.heading(f"{on}: fastest peer's time ÷ ffnn's")
    report.table(
        ["Network", *map(report.rows, rows)],
        ([name, *map(entry, row.values())] for name, row in cells.items()),
    )
    flat = {f"{name} at {n}": cell for name, row in cells.items() for n, cell in row.items()}
    ratios = {key: cell.ratio(ours(threads)) for key, cell in flat.items()}
    judge_worst(f"{on}, against the peers", ratios)
    if threads > 1:
        gains = {key: cell.speedup(ours(threads), "ffnn") for key, cell in flat.items()}
        judge_worst(f"{on}, against one", gains)
    else:
        report.targets([(f"{on}, geometric mean", geometric_mean(ratios.values()), 1.5, 2)])


def wider(options: Options) -> None:
    rows, threads = options.row_counts(*ROWS), options.thread_counts(1, 2)
    entrants, cells = field_of(threads, chain=False), {}
    for name, job in JOBS.items():
        with report.carrying_on(name):
            if options.wants(name):
                files = cached(f"wider-{name}.onnx", job.write), job.inputs()
                cells[name] = race(*files, rows, entrants, options.scale, "-e", job.tolerance)
    for count in threads if cells else ():
        show(cells, rows, count)
