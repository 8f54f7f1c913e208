"""Accuracy, memory, loading, growth with size, and tail latency."""

import mmap
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import onnx

from . import report
from .cache import BUILD, CACHE, cached, cached_rows, run
from .machine import instruction_sets
from .networks import GRID, Graph, normal_rows, random_chain, random_layers
from .race import NAMES, field_of, judge_worst, load_figures, ours, race, run_race
from .report import Options, duration, megabytes

# Ten times the size may cost this many times more, which allows for leaving the caches.
LINEAR_TIME, LINEAR_MEMORY = 15, 11


def accuracy(_: Options) -> None:
    """784-128-10 on all the test images, through an installed copy of the library."""
    network = GRID["mnist"]
    routes = {
        "automatic": "ffnn",
        "automatic, two threads": "ffnn:2",
        "BLAS only": "ffnn:1:blas",
        "reproducible": "ffnn:1:reproducible",
    }
    with tempfile.TemporaryDirectory(dir=CACHE) as prefix:
        run(["cmake", "--install", BUILD, "--prefix", prefix])
        folder = next(Path(prefix).rglob("libffnn.so*")).parent
        with mock.patch.dict(os.environ, LD_LIBRARY_PATH=str(folder)):
            entrants = ["onnxruntime", *routes.values()]
            errors = race(network.model(), network.inputs(), [10_000], entrants, 0)[10_000].errors
    report.heading("784-128-10 on the 10,000 test images, through the installed library")
    report.table(
        ["Route", "Largest difference from ONNX Runtime's probabilities", "Within 1e-5"],
        (
            [
                route,
                f"{errors[name]:.1e}",
                report.verdict(f"Accuracy, {route}", errors[name] <= 1e-5),
            ]
            for route, name in routes.items()
        ),
    )


def memory(options: Options) -> None:
    """What a model and its session add to a process."""
    threads = options.thread_counts(1, 2)
    body = []
    for name in filter(options.wants, GRID):
        network = GRID[name]
        entrants = [*map(ours, threads), "onnxruntime", "openvino"]
        figures = load_figures(network.model(), network.inputs(), entrants, "-r", 4096, rounds=1)
        used = [figures[entrant]["resident"] for entrant in entrants]
        limits = [1.25 * 4 * network.weights + 8e6 * count for count in threads]
        met = all(value <= limit for value, limit in zip(used, limits, strict=False))
        verdict = report.verdict(f"Resident memory of {name}", met)
        body.append([name, megabytes(4 * network.weights), *map(megabytes, used), verdict])
    report.heading("Resident memory added by loading a model and scoring 4096 rows")
    columns = [f"ffnn, {report.threads(count)}" for count in threads]
    limit = "1.25× the weights + 8 MB a thread"
    report.table(["Network", "Weights", *columns, "ONNX Runtime", "OpenVINO", limit], body)


def size(_: Options) -> None:
    """The stripped library, and how many copies of a large model's weights stay in memory."""
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        stripped = Path(folder) / "libffnn.so"
        run(["strip", "-o", stripped, BUILD / "lib" / "libffnn.so"])
        measures = [("Stripped `libffnn.so`, MB", stripped.stat().st_size / 1e6, 5.0, 3.0)]
    wide = GRID["wide"]
    models = {
        "wide (23 MB), 4096 rows": (wide.model(), wide.inputs(), wide.weights, 4096),
        "a 400 MB tanh network, 256 rows": (*chain_of(3163, 10), 10 * 3163**2, 256),
    }
    for kernels in instruction_sets():
        for name, (model, inputs, weights, rows) in models.items():
            figures = load_figures(model, inputs, ["ffnn"], "-r", rows, rounds=1)["ffnn"]
            title = f"{kernels}: resident memory ÷ the weights of {name}"
            measures.append((title, figures["resident"] / (4 * weights), 1.25, 1.05))
    report.heading("Size: less is better")
    report.targets(measures)


def load(options: Options) -> None:
    """From the file's name to the first row's answer, in a fresh process."""
    body, ratios = [], {}
    for name in filter(options.wants, GRID):
        network = GRID[name]
        figures = load_figures(network.model(), network.inputs(), ["ffnn", *NAMES])
        times = {entrant: figure["seconds"] for entrant, figure in figures.items()}
        ratios[name] = min(times["onnxruntime"], times["openvino"]) / times["ffnn"]
        shown = map(duration, times.values())
        body.append([name, *shown, report.ratio(ratios[name])])
    report.heading("Loading: from the file's name to the first row's answer")
    report.table(["Network", "ffnn", *NAMES.values(), "Ratio"], body)
    report.note(
        "Each library's start-up is left out. XNNPACK reads no model file: its time is for "
        "copying and packing weights already in memory, and the ratio leaves it out."
    )
    judge_worst("Loading against the peers", ratios, 1)


def embedding_table(rows: int) -> tuple[Path, Path]:
    def write(path: Path) -> None:
        graph = Graph()
        table = np.random.default_rng(0).standard_normal((rows, 8), np.float32)
        found = graph.add("Gather", table, graph.input("id", 1, onnx.TensorProto.INT64))
        onnx.save(graph.finish(graph.add("Flatten", found), 8), path)

    return cached(f"table-{rows}.onnx", write), cached_rows("ids", lambda: np.arange(8)[:, None])


def chain_of(width: int, layers: int) -> tuple[Path, Path]:
    return random_chain((width,) * (layers + 1), "Tanh", None), normal_rows(width, 2)


def deep_sets(items: int) -> tuple[Path, Path]:
    def write(path: Path) -> None:
        graph = Graph()
        x = graph.add("Reshape", graph.input("input", 16 * items), np.array([-1, items, 16]))
        for weights, bias in random_layers((16, 128, 128), "Relu"):
            x = graph.add("Relu", graph.add("Add", graph.add("MatMul", x, weights), bias))
        onnx.save(graph.finish(graph.add("ReduceSum", x, np.array([1]), keepdims=0), 128), path)

    return cached(f"deep-sets-{items}.onnx", write), normal_rows(16 * items, 2)


GROWTH: dict[str, Callable[[bool], tuple[Path, Path]]] = {
    "Weights, 40 to 400 MB": lambda large: chain_of(3163 if large else 1000, 10),
    "Nodes, 9000 to 90,000": lambda large: chain_of(8, 45_000 if large else 4500),
    "Columns, 1.6 to 16 million": lambda large: (
        random_chain((16_000_000 if large else 1_600_000, 1), "Tanh", None),
        normal_rows(16_000_000 if large else 1_600_000, 1),
    ),
    "Items in a set, 5000 to 50,000": lambda large: deep_sets(50_000 if large else 5000),
    "Embedding rows, 1 to 10 million": lambda large: embedding_table(10**7 if large else 10**6),
}


def best_load(model: Path, inputs: Path) -> dict[str, float]:
    """A virtual machine may hand idle memory back to its host, and a page is then many times
    slower to touch. The best of loads in quick succession reuses pages at every size."""
    return load_figures(model, inputs, ["ffnn"], rounds=9, pick=min)["ffnn"]


def first_touch(size: int) -> tuple[float, float]:
    """Seconds to write to each page of a new mapping: after a pause, and at best."""

    def touch() -> float:
        with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as pages:
            pages.madvise(mmap.MADV_HUGEPAGE)
            start = time.perf_counter()
            pages[:: mmap.PAGESIZE] = bytes(len(range(0, size, mmap.PAGESIZE)))
            return time.perf_counter() - start

    time.sleep(10)  # Linux reports free pages to the host a part at a time.
    times = [touch() for _ in range(4)]
    return times[0], min(times)


def linearity(options: Options) -> None:
    """Loading and running at one size and at ten times that size."""
    body = []

    def compare(name: str, times: list[float], peaks: list[float]) -> None:
        growth, peak = times[1] / times[0], peaks[1] / peaks[0]
        met = growth <= LINEAR_TIME and peak <= LINEAR_MEMORY
        body.append(
            [
                name,
                f"{' to '.join(map(duration, times))} ({growth:.1f}×)",
                f"{' to '.join(map(megabytes, peaks))} ({peak:.1f}×)",
                report.verdict(f"Linear growth: {name}", met),
            ]
        )

    for name in filter(options.wants, GROWTH):
        sizes = [best_load(*GROWTH[name](is_large)) for is_large in (False, True)]
        compare(name, [size["seconds"] for size in sizes], [size["peak"] for size in sizes])
    if options.wants("Rows"):
        files, counts = (GRID["tabular"].model(), GRID["tabular"].inputs()), (100_000, 1_000_000)
        times = [cell.time("ffnn") for cell in race(*files, counts, ["ffnn"], 0.5).values()]
        peaks = [load_figures(*files, ["ffnn"], "-r", n, rounds=1)["ffnn"]["peak"] for n in counts]
        compare("Rows in a call, 100,000 to 1,000,000 (with the output's memory)", times, peaks)
    report.heading("At ten times the size: loading and a first row, or one call")
    limits = f"Within {LINEAR_TIME}× the time and {LINEAR_MEMORY}× the memory"
    report.table(["What grows", "Time", "Peak memory", limits], body)
    cold, warm = map(duration, first_touch(640_000_000))
    report.note(
        "Each load is the best of nine. A first load also pays for memory that has lain idle: "
        f"without ffnn, touching 640 MB takes {cold} after a pause, and {warm} straight afterwards."
    )

    if options.wants("Weights"):
        model, inputs = chain_of(3163, 10)
        size = model.stat().st_size
        figures = load_figures(model, inputs, field_of([], chain=False), rounds=1)
        report.heading(f"Loading a model of {megabytes(size)}")
        report.table(
            ["Library", "To the first answer", "Peak memory", "Resident afterwards"],
            (
                [
                    NAMES.get(name, name),
                    duration(f["seconds"]),
                    *map(megabytes, (f["peak"], f["resident"])),
                ]
                for name, f in figures.items()
            ),
        )
        share = figures["ffnn"]["peak"] / size
        report.judge("Peak memory under 3× the file", f"{share:.2f}×", share < 3)


def latency(_: Options) -> None:
    """Percentiles of 100,000 single calls."""
    files = GRID["tiny"].model(), GRID["tiny"].inputs()
    figures = {name: run_race("-m", "latency", *files, name)[0] for name in ("ffnn", *NAMES)}
    report.heading("Latency of one row through tiny")
    report.table(
        ["Library", "p50", "p99.9"],
        ([NAMES.get(n, n), duration(f["p50"]), duration(f["p99.9"])] for n, f in figures.items()),
    )
    report.note(f"Each includes {duration(figures['ffnn']['clock'])} for reading the clock.")
