"""The times that docs/guarantees.md promises. The tests check all else about these files."""

import importlib
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import ffnn

from . import report
from .cache import CACHE, COMMAND, ROOT
from .networks import GRID
from .report import Options, duration

# Quadratic would be 100 times. Leaving the cache costs the rest of the margin.
MOST_GROWTH = 40


def seconds_to_load(path: Path, layers: str | None = None) -> float:
    """Or to be refused."""
    start = time.process_time()
    with suppress(ffnn.Error):
        ffnn.load(path, layers=layers, threads=1)
    return time.process_time() - start


def seconds_to_score(model: Path, table: Path) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = used()
    subprocess.run([COMMAND, "score", model, table], capture_output=True)
    return used() - start


def answers(files: Any, path: Path, options: Options) -> Iterator[tuple[str, float]]:
    writers: dict[str, Callable[[Path], None]] = {
        write.__name__.replace("_", " "): write for write in [*files.PAST_A_LIMIT, *files.DEMANDING]
    }
    for way in files.HUGE_CONSTANTS:
        writers[f"a huge constant by {way}"] = partial(files.huge_constant, way=way)
    for name in filter(options.wants, writers):
        writers[name](path)
        yield name, seconds_to_load(path)
    for opening in files.RECORD_OPENINGS:
        if options.wants(name := f"a 65 MiB record that begins `{opening.decode()}`"):
            table = files.long_record(path.with_suffix(".csv"), opening)
            yield name, seconds_to_score(files.relus(path, 1), table)


def growths(files: Any, path: Path, options: Options) -> Iterator[tuple[str, float]]:
    def seconds(write: Callable[[Path, int], object], size: int) -> float:
        written = write(path, size)
        layers = written if isinstance(written, str) else None
        return min(seconds_to_load(path, layers) for _ in range(3))

    for write, size in files.GROWING:
        if options.wants(name := write.__name__.replace("_", " ")):
            yield name, seconds(write, 10 * size) / seconds(write, size)


def seconds_used_by_idle_workers() -> float:
    """In the first 0.3 s after a run."""
    model = ffnn.load(GRID["wide"].model(), threads=4)
    model(np.ones((256, model.input_width), np.float32))
    start = time.process_time()
    time.sleep(0.3)
    return time.process_time() - start


def limits(options: Options) -> None:
    sys.path.append(str(ROOT / "tests" / "safety"))
    files = importlib.import_module("demanding_files")
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        path = Path(folder) / "model"
        report.heading("CPU time to refuse or load a demanding file")
        report.table(
            ["File", "Time", "Under a second"],
            (
                [name, duration(seconds), report.verdict(f"Time for {name}", seconds < 1)]
                for name, seconds in answers(files, path, options)
            ),
        )
        report.heading("CPU time to load a file of ten times the size")
        report.table(
            ["File", "Time", f"Under {MOST_GROWTH}×"],
            (
                [name, f"{growth:.1f}×", report.verdict(f"Growth of {name}", growth < MOST_GROWTH)]
                for name, growth in growths(files, path, options)
            ),
        )
    if options.wants("idle"):
        idle = seconds_used_by_idle_workers()
        report.judge("Idle workers use under 30 ms of CPU after a run", duration(idle), idle < 0.03)
