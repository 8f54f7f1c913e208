"""The Rust crate and Spark, each timed by a program of its own."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from . import report
from .cache import BUILD, CACHE, ROOT, run
from .command import frame_of
from .networks import GRID
from .race import Cell
from .report import Options, duration

SPARK_FILES = 4


@cache
def rust_program() -> Path:
    """The first build compiles tract, which takes some minutes."""
    settings = {"CARGO_TARGET_DIR": str(CACHE / "cargo"), "FFNN_LIB_DIR": str(BUILD / "lib")}
    manifest = ROOT / "bench" / "rust" / "Cargo.toml"
    build = ["cargo", "build", "--release", "--locked", "--manifest-path", str(manifest)]
    subprocess.run(build, check=True, env=os.environ | settings)
    return CACHE / "cargo" / "release" / "ffnn-bench"


def race_in_rust(
    model: Path,
    inputs: Path,
    rows: int,
    threads: int,
    seconds: float,
    peer_model: Path | None = None,
    tolerance: float = 1e-4,
) -> Cell:
    for_peer = peer_model or model, tolerance
    program = ["env", f"ORT_DYLIB_PATH={CACHE / 'lib' / 'libonnxruntime.so.1'}", rust_program()]
    output = run([*program, model, inputs, rows, threads, seconds, *for_peer])
    return Cell.from_json(json.loads(output))


def rust(options: Options) -> None:
    body = []
    for name in filter(options.wants, ("tiny", "tabular", "ranker")):
        network = GRID[name]
        for rows in options.row_counts(1, 4096):
            cell = race_in_rust(network.model(), network.inputs(), rows, 1, 0.5 * options.scale)
            times = [duration(cell.time(key)) for key in ("ffnn", "ffnn-c", "tract", "onnxruntime")]
            body.append([name, rows, *times, report.ratio(cell.ratio())])
    report.heading("From Rust, one thread")
    report.table(
        ["Network", "Rows", "ffnn crate", "C API", "tract", "ort crate", "Fastest peer ÷ crate"],
        body,
    )


@dataclass(frozen=True)
class SparkJob:
    model: Path
    peer_model: Path
    table: pl.DataFrame
    tolerance: float = 1e-4


def race_on_spark(
    jobs: Sequence[SparkJob], executors: int, seconds: float, *others: str
) -> list[Cell]:
    """`others` are more of spark_job.py's contestants."""
    with tempfile.TemporaryDirectory(dir=CACHE) as work:
        arguments = []
        for index, job in enumerate(jobs):
            folder = Path(work, str(index))
            (folder / "input").mkdir(parents=True)
            parts = job.table.with_row_index("id").iter_slices(-(-len(job.table) // SPARK_FILES))
            for number, part in enumerate(parts):
                part.write_parquet(folder / "input" / f"{number}.parquet", compression="snappy")
            files = {"model": job.model, "peer_model": job.peer_model, "work": folder}
            settings = {"tolerance": job.tolerance, "seconds": seconds, "others": others}
            arguments.append(files | settings)
        program = [sys.executable, ROOT / "bench" / "spark_job.py"]
        output = run([*program, executors, json.dumps(arguments, default=str)])
    return list(map(Cell.from_json, json.loads(output.splitlines()[-1])))


def spark(options: Options) -> None:
    network = GRID["tabular"]
    for rows in options.row_counts(1_000_000):
        table = frame_of(np.resize(np.load(network.inputs()), (rows, network.widths[0])))
        job = SparkJob(network.model(), network.model(), table)
        (cell,) = race_on_spark([job], 2, 8 * options.scale, "nothing")
        titles = {"ffnn": "ffnn", "onnxruntime": "ONNX Runtime", "nothing": "No model"}
        report.heading(f"On Spark: tabular, {rows:,} rows of Parquet, two executors of one core")
        report.table(
            ["Job", "Time", "÷ ffnn's"],
            (
                [title, duration(cell.time(name)), f"{cell.speedup('ffnn', name):.2f}"]
                for name, title in titles.items()
            ),
        )
        report.note(
            "With no model, Spark still reads the rows, sends them to Python and writes results "
            "of the same size. That time is Spark's own."
        )
