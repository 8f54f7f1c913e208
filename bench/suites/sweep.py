"""Models that nothing was tuned on, through every interface, sorted by ratio."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import openvino
import pandas as pd

import ffnn

from . import report
from .cache import CACHE, Array
from .command import beside_script, column_names, script, script_start_up, with_columns
from .peer_job import PIECE_ROWS, WHOLE_ROWS, feeder, in_pieces, session_for
from .programs import race_in_rust
from .race import Cell, field_of, judge_worst, load_figures, ours, race
from .report import Options, duration
from .sweep_models import MODELS, Model
from .turns import Contestant, batches, take_turns

ROWS = (1, 100, 100_000)
THREADS = (1, 2)


@dataclass(frozen=True)
class Result:
    rows: int
    threads: int
    time: float
    peer: str
    ratio: float


def result_of(cell: Cell, rows: int, threads: int, entrant: str = "ffnn") -> Result:
    return Result(rows, threads, cell.time(entrant), cell.peer(entrant), cell.ratio(entrant))


def entrants_for(model: Model, rows: int, entrants: list[str]) -> list[str]:
    return [name for name in entrants if model.suits_openvino(rows) or "openvino" not in name]


def through_c(model: Model, options: Options) -> Iterator[Result]:
    threads, seconds = options.thread_counts(*THREADS), 0.4 * options.scale
    for rows in options.row_counts(*ROWS):
        entrants = entrants_for(model, rows, field_of(threads, model.is_chain))
        cells = race(
            model.file(), model.inputs(), [rows], entrants, seconds, "-p", model.peer_file()
        )
        yield from (result_of(cells[rows], rows, count, ours(count)) for count in threads)


def python_peers(model: Model, rows: int, threads: int) -> dict[str, Callable[[Array], Any]]:
    session = session_for(str(model.peer_file()), threads)
    feed = feeder(session)
    peers = {f"onnxruntime:{threads}": lambda x: session.run(None, feed(x))[0]}
    if model.suits_openvino(rows) and (rows <= WHOLE_ROWS or rows % PIECE_ROWS == 0):
        core = openvino.Core()
        graph = core.read_model(model.peer_file())
        count = rows if rows <= WHOLE_ROWS else PIECE_ROWS
        graph.reshape({port.name: [count, port.shape[1]] for port in session.get_inputs()})
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        request = core.compile_model(graph, "CPU", settings).create_infer_request()
        peers[f"openvino:{threads}"] = lambda x: request.infer(feed(x), share_inputs=True)[0]
    if rows > WHOLE_ROWS:
        return {name: partial(in_pieces, score) for name, score in peers.items()}
    return peers


def through_python(kind: str, model: Model, options: Options) -> Iterator[Result]:
    threads, names = options.thread_counts(*THREADS), column_names(model.width)
    path = with_columns(model.file(), model.width) if kind == "dataframe" else model.file()
    pool = np.load(model.inputs()).astype(np.float32 if kind == "array" else np.float64)

    def on_frames(score: Callable[[Array], Any]) -> Callable[[Any], Any]:
        # The peers trust the columns' order, which is quicker than binding them by name.
        return lambda frame: score(frame.to_numpy())

    for rows in options.row_counts(*ROWS):
        inputs: list[Any] = batches(pool, rows)
        if kind == "dataframe":
            inputs = [pd.DataFrame(x, columns=names) for x in inputs[:64]]
        lanes: dict[str, Contestant] = {}
        for count in threads:
            for name, score in python_peers(model, rows, count).items():
                lanes[name] = on_frames(score) if kind == "dataframe" else score, inputs
            lanes[ours(count)] = ffnn.load(path, threads=count), inputs
        cell = take_turns(lanes, 0.3 * options.scale)
        yield from (result_of(cell, rows, count, ours(count)) for count in threads)


start_up_for = cache(script_start_up)


def through_command(suffix: str, model: Model, options: Options) -> Iterator[Result]:
    start_up = start_up_for("onnxruntime, polars" if suffix == ".csv" else "onnxruntime")
    files = with_columns(model.file(), model.width), model.peer_file()
    for threads in options.thread_counts(*THREADS):
        with script(threads) as peer:
            for rows in options.row_counts(*ROWS):
                x = batches(np.load(model.inputs()), rows)[0]
                cell = beside_script(peer, *files, x, suffix, threads, 0.1 * options.scale)
                job, time = cell.time("script"), cell.time("ffnn")
                shown = f"Script {duration(job)} + {duration(start_up)} to start"
                yield Result(rows, threads, time, shown, (job + start_up) / time)


def through_rust(model: Model, options: Options) -> Iterator[Result]:
    for rows in options.row_counts(*ROWS):
        for threads in options.thread_counts(*THREADS):
            cell = race_in_rust(model.file(), model.inputs(), rows, threads, 0.15 * options.scale)
            if "tract" not in cell.times:
                report.note(f"tract cannot run {model.name}, so Rust has no peer for it.")
                return
            yield result_of(cell, rows, threads)


INTERFACES: dict[str, Callable[[Model, Options], Iterator[Result]]] = {
    "c": through_c,
    "command-csv": partial(through_command, ".csv"),
    "command-npy": partial(through_command, ".npy"),
    "python-array": partial(through_python, "array"),
    "python-float64": partial(through_python, "float64"),
    "python-dataframe": partial(through_python, "dataframe"),
    "rust": through_rust,
}


def sweep(options: Options) -> None:
    results = []
    for name, model in MODELS.items():
        for interface, measure in INTERFACES.items():
            if options.wants(f"{name}/{interface}"):
                with report.carrying_on(f"{name}/{interface}"):
                    results += [(name, interface, result) for result in measure(model, options)]
    results.sort(key=lambda item: item[2].ratio)

    report.heading("The sweep: fastest peer's time ÷ ffnn's, by interface")
    groups = {key: [r.ratio for _, name, r in results if name == key] for key in INTERFACES}
    report.table(
        ["Interface", "Cells", "Worst", "Geometric mean"],
        (
            [key, len(ratios), report.ratio(min(ratios)), report.ratio(geometric_mean(ratios))]
            for key, ratios in groups.items()
            if ratios
        ),
    )
    report.heading("The sweep's cells, worst first")
    report.table(
        ["Model", "Interface", "Rows", "Threads", "ffnn", "Fastest peer", "Ratio"],
        (
            [name, interface, r.rows, r.threads, duration(r.time), r.peer, report.ratio(r.ratio)]
            for name, interface, r in results
        ),
    )
    report.note("OpenVINO cannot load pipeline, nor residual for one row, and is left out there.")
    ratios = {
        f"{n}/{i}, {report.rows(r.rows)}, {report.threads(r.threads)}": r.ratio
        for n, i, r in results
    }
    judge_worst("The sweep against the peers", ratios)


def handling(options: Options) -> None:
    """Loading, saving, selecting and tracing the sweep's models."""
    body, ratios = [], {}
    for name in filter(options.wants, MODELS):
        model = MODELS[name]
        entrants = entrants_for(model, 1, field_of([], chain=False))
        figures = load_figures(model.file(), model.inputs(), entrants, "-p", model.peer_file())
        load = Cell({entrant: [figure["seconds"]] for entrant, figure in figures.items()})
        ratios[name] = load.ratio()
        loaded = ffnn.load(model.file(), threads=1)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            lanes: dict[str, Contestant] = {
                "save": (loaded.save, [Path(folder, "saved.onnx")]),
                "select": (loaded.select, ["a1", "z2"]),
                "trace": (loaded.trace, batches(np.load(model.inputs()), 1)),
            }
            cell = take_turns(lanes, 0.3 * options.scale, agree=False)
        times = [duration(cell.time(key)) for key in lanes]
        body.append(
            [name, duration(load.time("ffnn")), load.peer(), report.ratio(load.ratio()), *times]
        )
    report.heading("Loading the sweep's models in C; saving, selecting and tracing in Python")
    header = ["Model", "Load", "Fastest peer", "Ratio", "Save to disk", "Select", "Trace a row"]
    report.table(header, body)
    judge_worst("Loading the sweep's models against the peers", ratios, 1)
