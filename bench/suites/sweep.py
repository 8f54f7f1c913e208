"""Models apart from the grid's, through every interface, sorted by ratio."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import openvino
import polars as pl
import pyarrow as pa

import ffnn

from . import publish, report
from .cache import CACHE, Array, run
from .command import (
    LAUNCHER,
    Script,
    frame_of,
    read_scores,
    score_command,
    script,
    script_start_up,
    with_columns,
)
from .peer_job import (
    PIECE_ROWS,
    WHOLE_ROWS,
    column_feeder,
    feeder,
    in_pieces,
    session_for,
    takes_columns,
)
from .precision import everybody, quantised
from .programs import SparkJob, race_in_rust, race_on_spark
from .race import Cell, field_of, judge_worst, load_figures, ours, race
from .report import Options, duration
from .sweep_features import FEATURES
from .sweep_models import MODELS, Model
from .turns import Contestant, Prepare, batches, check_agreement, take_turns

THREADS = (1, 2)
SPARK_ROWS = (200_000, 2000)
# For each race. A model that outgrows the core's cache can run three times as slowly for a few
# rounds, when other machines on the host are busy, so the median needs many more than that.
SECONDS, SPARK_SECONDS = 1.5, 16
CLOSE_RATIO, CLOSE_SECONDS = 1.3, 8

Scorer = Callable[[Any], Any]


@dataclass(frozen=True)
class Result:
    rows: int
    threads: int
    time: float
    peer: str
    ratio: float


def result_of(cell: Cell, rows: int, threads: int, entrant: str = "ffnn") -> Result:
    return Result(rows, threads, cell.time(entrant), cell.peer(entrant), cell.ratio(entrant))


def settled(
    race_for: Callable[[float], Cell], own: dict[int, str], rows: int, options: Options
) -> list[Result]:
    """A race that is close or lost is run again for longer. That result stands, even if worse.

    `own` has our entrant for each thread count.
    """
    cell = race_for(SECONDS * options.scale)
    if min(map(cell.ratio, own.values())) < CLOSE_RATIO:
        cell = race_for(CLOSE_SECONDS * options.scale)
    return [result_of(cell, rows, threads, name) for threads, name in own.items()]


def entrants_for(model: Model, rows: int, entrants: list[str]) -> list[str]:
    return [name for name in entrants if model.suits_openvino(rows) or "openvino" not in name]


def tables_for(model: Model, rows: int, count: int = 64) -> list[pl.DataFrame]:
    pool = model.texts() if model.texts else frame_of(np.load(model.inputs()))
    positions = batches(np.arange(len(pool)), rows)[:count]
    # Rebuilt through Arrow, so that a table holds no text but its own.
    return [pl.DataFrame(pool[at].to_arrow()) for at in positions]


def named_file(model: Model) -> Path:
    return with_columns(model.file(), model.width)


def fastest_peer_file(model: Model) -> Path:
    return quantised(model.peer_file()) if model.precision == "int8" else model.peer_file()


def through_c(model: Model, options: Options) -> Iterator[Result]:
    threads = options.thread_counts(*THREADS)
    entrants = [name for name in field_of(threads, model.is_chain) if not name.startswith("ffnn")]
    files = ["-p", model.peer_file()]
    if model.precision == "int8":
        entrants = [name for name in everybody(max(threads)) if not name.startswith("ffnn")]
        files += ["-q", fastest_peer_file(model)]
    own = {count: ours(count, model.precision) for count in threads}

    def race_for(rows: int, seconds: float) -> Cell:
        field = [*entrants_for(model, rows, entrants), *own.values()]
        return race(model.file(), model.inputs(), [rows], field, seconds, *files)[rows]

    for rows in options.row_counts(1, 100, model.many):
        yield from settled(partial(race_for, rows), own, rows, options)


@cache
def in_openvino(model: Model, rows: int, threads: int, hint: str | None) -> Any:
    core = openvino.Core()
    graph = core.read_model(model.peer_file())
    shapes = {port.any_name: port.partial_shape[1].get_length() for port in graph.inputs}
    graph.reshape({name: [rows, width] for name, width in shapes.items()})
    settings: dict[str, object] = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    settings |= {"INFERENCE_PRECISION_HINT": hint} if hint else {}
    return core.compile_model(graph, "CPU", settings).create_infer_request()


in_onnxruntime = cache(session_for)


def as_matrix(table: Any) -> Any:
    if isinstance(table, pa.Table):  # Its own to_tensor() is slower on a table's first use.
        return table.to_batches()[0].to_tensor().to_numpy()
    return table.to_numpy()


def python_peers(model: Model, rows: int, threads: int, on_tables: bool) -> dict[str, Scorer]:
    session = in_onnxruntime(str(model.peer_file()), threads)
    by_name = on_tables and takes_columns(session)
    feed = column_feeder(session) if by_name else feeder(session)
    peers: dict[str, Scorer] = {f"onnxruntime:{threads}": lambda x: session.run(None, feed(x))[0]}
    hints: dict[str, str | None] = {"openvino": "f32"}
    if model.precision == "int8":
        short = in_onnxruntime(str(fastest_peer_file(model)), threads)
        peers[f"onnxruntime-int8:{threads}"] = lambda x: short.run(None, feed(x))[0]
        hints["openvino-default"] = None

    def inferring(request: Any) -> Scorer:
        return lambda x: request.infer(feed(x), share_inputs=True)[0]

    if model.suits_openvino(rows) and (rows <= WHOLE_ROWS or rows % PIECE_ROWS == 0):
        for name, hint in hints.items():
            request = in_openvino(model, rows if rows <= WHOLE_ROWS else PIECE_ROWS, threads, hint)
            peers[f"{name}:{threads}"] = inferring(request)

    def whole(score: Scorer) -> Scorer:
        each = partial(in_pieces, score) if rows > WHOLE_ROWS else score
        # The peers trust the columns' order, which is quicker than binding them by name.
        return (lambda table: each(as_matrix(table))) if on_tables and not by_name else each

    return {name: whole(score) for name, score in peers.items()}


def through_python(
    model: Model,
    options: Options,
    on_tables: bool,
    inputs_for: Callable[[int], list[Any]],
    prepare: Prepare | None = None,
) -> Iterator[Result]:
    loaded = ffnn.load(named_file(model) if on_tables else model.file())
    own = {count: ours(count, model.precision) for count in options.thread_counts(*THREADS)}
    for rows in options.row_counts(1, 100, model.many):
        inputs = inputs_for(rows)
        lanes: dict[str, Contestant] = {}
        for count, name in own.items():
            peers = python_peers(model, rows, count, on_tables)
            lanes |= {peer: (score, inputs) for peer, score in peers.items()}
            lanes[name] = loaded.with_threads(count), inputs
        race_for = partial(take_turns, lanes, tolerance=model.tolerance, prepare=prepare)
        yield from settled(race_for, own, rows, options)


def on_arrays(kind: type | None, model: Model, options: Options) -> Iterator[Result]:
    pool: Array = np.asarray(np.load(model.inputs()), kind)
    return through_python(model, options, False, partial(batches, pool))


def on_tables(convert: Scorer, model: Model, options: Options) -> Iterator[Result]:
    return through_python(model, options, True, lambda n: list(map(convert, tables_for(model, n))))


def on_arrow_tables(model: Model, options: Options) -> Iterator[Result]:
    """Each is new, since pyarrow caches checks on a table, which flatters its second use."""
    return through_python(model, options, True, partial(tables_for, model), pl.DataFrame.to_arrow)


start_up_for = cache(script_start_up)


def write_table(table: pl.DataFrame, path: Path) -> None:
    if path.suffix == ".npy":
        np.save(path, table.to_numpy(order="c"))
    elif path.suffix == ".parquet":
        table.write_parquet(path)
    else:
        with pa.output_stream(path) as stream:  # It compresses as the name says.
            stream.write(table.fill_nan(None).write_csv().encode())


def through_command(format_: str, model: Model, options: Options) -> Iterator[Result]:
    """From a file to another of the same kind, but not compressed."""
    suffix = Path(f"name.{format_}").suffixes[0]
    start_up = start_up_for("onnxruntime" if suffix == ".npy" else "onnxruntime, polars")
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        writes = {name: Path(folder, name + suffix) for name in ("ffnn", "script")}
        for rows in options.row_counts(100, model.many):
            source = Path(folder, f"in.{format_}")
            write_table(tables_for(model, rows, 1)[0], source)
            job = {"model": fastest_peer_file(model), "source": source, "to": writes["script"]}
            job_in_full = {**job, "keep": [], "streaming": False}
            for threads in options.thread_counts(*THREADS):
                command = score_command(named_file(model), source, threads, "-o", writes["ffnn"])
                command[:1] = LAUNCHER if suffix == ".parquet" else command[:1]
                lanes: dict[str, Contestant] = {
                    "ffnn": (run, [command]),
                    "script": (running_script(threads), [job_in_full]),
                }
                cell = take_turns(lanes, 0, agree=False, writes=writes)
                expected = read_scores(writes["script"], 0)
                scores = read_scores(writes["ffnn"], expected.shape[1])
                check_agreement("ffnn score", scores, expected, model.tolerance)
                theirs, time = cell.time("script"), cell.time("ffnn")
                shown = f"Script {duration(theirs)} + {duration(start_up)} to start"
                yield Result(rows, threads, time, shown, (theirs + start_up) / time)


scripts = ExitStack()


@cache
def running_script(threads: int) -> Script:
    return scripts.enter_context(script(threads))


def through_rust(model: Model, options: Options) -> Iterator[Result]:
    files, seconds = (model.file(), model.inputs()), SECONDS * options.scale
    refused_by_tract: set[str] = set()
    for rows in options.row_counts(1, min(model.many, 8000)):
        for threads in options.thread_counts(*THREADS):
            results = []
            for peer_file in dict.fromkeys((model.peer_file(), fastest_peer_file(model))):
                cell = race_in_rust(*files, rows, threads, seconds, peer_file, model.tolerance)
                if "tract" not in cell.times:
                    refused_by_tract.add(peer_file.name)
                results.append(result_of(cell, rows, threads, ours(threads)))
            yield min(results, key=lambda result: result.ratio)
    for name in sorted(refused_by_tract):
        report.note(f"tract cannot run {name}, which leaves the ort crate.")


INTERFACES: dict[str, Callable[[Model, Options], Iterator[Result]]] = {
    "c": through_c,
    **{
        f"command-{format_}": partial(through_command, format_)
        for format_ in ("npy", "csv", "csv.gz", "csv.zst", "parquet")
    },
    "python-array": partial(on_arrays, None),
    "python-float64": partial(on_arrays, np.float64),
    "python-pandas": partial(on_tables, pl.DataFrame.to_pandas),
    "python-polars": partial(on_tables, pl.DataFrame.clone),
    "python-pyarrow": on_arrow_tables,
    "rust": through_rust,
}
# A model's features decide nothing in how a file is read, so a few stand for the rest there.
FOR_FILES = ("text-10", "text-100000", "ids", "int8")


def is_swept(model: Model, interface: str) -> bool:
    if interface in ("command-csv.gz", "command-csv.zst", "command-parquet"):
        return model.name in FOR_FILES
    if interface in ("python-polars", "python-pyarrow", "spark"):
        return model.name in FEATURES
    if interface == "python-float64":
        return model.name in MODELS
    return not model.texts or interface in ("c", "command-csv", "python-pandas", "rust")


def through_spark(models: list[Model], options: Options) -> Iterator[tuple[str, Result]]:
    """All models in one session, which takes long to start. A thread is an executor."""
    for rows in options.row_counts(*SPARK_ROWS) if models else ():
        jobs = [
            SparkJob(named_file(m), fastest_peer_file(m), tables_for(m, rows, 1)[0], m.tolerance)
            for m in models
        ]
        for executors in options.thread_counts(*THREADS):
            cells = race_on_spark(jobs, executors, SPARK_SECONDS * options.scale)
            for model, cell in zip(models, cells, strict=True):
                yield model.name, result_of(cell, rows, executors)


def sweep(options: Options) -> None:
    def chosen(interface: str) -> list[Model]:
        models = (MODELS | FEATURES).values()
        return [
            m for m in models if is_swept(m, interface) and options.wants(f"{m.name}/{interface}")
        ]

    results = []
    with scripts:
        for interface, measure in INTERFACES.items():
            for model in chosen(interface):
                with report.carrying_on(f"{model.name}/{interface}"):
                    results += [(model.name, interface, r) for r in measure(model, options)]
    running_script.cache_clear()
    with report.carrying_on("spark"):
        results += [(name, "spark", r) for name, r in through_spark(chosen("spark"), options)]
    results.sort(key=lambda item: item[2].ratio)

    report.heading("The sweep: fastest peer's time ÷ ffnn's, by interface")
    groups = {
        key: [r.ratio for _, name, r in results if name == key] for key in (*INTERFACES, "spark")
    }
    header = ["Interface", "Cells", "Worst", "Geometric mean"]
    summary = {
        key: [key, len(ratios), report.ratio(min(ratios)), report.ratio(geometric_mean(ratios))]
        for key, ratios in groups.items()
        if ratios
    }
    report.table(header, summary.values())
    if options.write:  # The command's small jobs are mostly their peer's start-up.
        calls = (row for key, row in summary.items() if not key.startswith("command"))
        publish.fill("interfaces", report.markdown(header, calls))
    report.heading("The sweep's cells, worst first")
    report.table(
        ["Model", "Interface", "Rows", "Threads", "ffnn", "Fastest peer", "Ratio"],
        (
            [name, interface, r.rows, r.threads, duration(r.time), r.peer, report.ratio(r.ratio)]
            for name, interface, r in results
        ),
    )
    report.note("OpenVINO cannot run pipeline, text or ids, nor residual for one row.")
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
