"""Ids from all over int64, hashed into embeddings ahead of a small network."""

import numpy as np
import onnx

from . import report
from .cache import Array, cached, cached_rows
from .networks import Graph
from .race import ours, race
from .report import Options
from .sweep_models import dense

ROWS = 1_000_000
BUCKETS = {"user": 100_003, "item": 10_007, "place": 1000}
EMBEDDING_WIDTH = 16


def hashed_ids() -> onnx.ModelProto:
    graph, random, parts = Graph(), np.random.default_rng(0), []
    for name, buckets in BUCKETS.items():
        table = random.standard_normal((buckets, EMBEDDING_WIDTH), np.float32)
        bucket = graph.add("Mod", graph.input(name, 1, onnx.TensorProto.INT64), np.array(buckets))
        parts.append(graph.add("Flatten", graph.add("Gather", table, bucket)))
    x = graph.add("Concat", *parts, axis=1)
    x = graph.add("Relu", dense(graph, x, len(BUCKETS) * EMBEDDING_WIDTH, 64))
    x = graph.add("Relu", dense(graph, x, 64, 32))
    return graph.finish(graph.add("Sigmoid", dense(graph, x, 32, 1)), 1)


def random_ids() -> Array:
    limits, shape = np.iinfo(np.int64), (ROWS, len(BUCKETS))
    return np.random.default_rng(1).integers(limits.min, limits.max, shape, endpoint=True)


def ids(options: Options) -> None:
    """ffnn_run_int64 beside ONNX Runtime, which takes the rows whole and in two sizes of piece."""
    model = cached("hashed-ids.onnx", lambda path: onnx.save(hashed_ids(), path))
    inputs = cached_rows("hashed-ids", random_ids, "<i8")
    threads, ways = options.thread_counts(1, 2), ("", ":pieces", ":whole")
    entrants = [f"onnxruntime:{count}{way}" for count in sorted({1, *threads}) for way in ways]
    entrants += map(ours, threads)
    cells = race(model, inputs, options.row_counts(ROWS), entrants, 6 * options.scale)
    body, measures = [], []
    for rows, cell in cells.items():
        for count in threads:
            job, name = f"{report.rows(rows)}, {report.threads(count)}", ours(count)
            time, ratio = report.duration(cell.time(name)), cell.ratio(name)
            body.append([job, time, cell.peer(name), report.ratio(ratio)])
            measures.append((f"Hashed ids, {job}", ratio, 1.5, 1.5))
    report.heading("Three int64 ids, hashed by remainder into embeddings of 16, then 48-64-32-1")
    report.table(["Job", "ffnn", "Peer", "Ratio"], body)
    report.targets(measures)
