"""The ffnn command beside a Python script on polars and ONNX Runtime."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from . import peer_job, publish, report
from .cache import BUILD, CACHE, COMMAND, Array, cached, cached_rows, run
from .networks import GRID
from .race import Cell
from .report import Options, duration, megabytes
from .turns import Contestant, check_agreement, take_turns

JOB_ROWS = 1_000_000
JOB_THREADS = 2
# The command as pip installs it, which Parquet needs.
LAUNCHER = [sys.executable, BUILD / "python" / "launcher.py"]


def column_names(width: int) -> list[str]:
    return [f"x{index}" for index in range(width)]


def with_columns(model: Path, width: int) -> Path:
    """A copy of the model that binds its columns by name."""

    def write(path: Path) -> None:
        names = ",".join(column_names(width))
        run([COMMAND, "convert", model, "--columns", names, "-o", path])

    return cached(f"named-{model.name}", write)


def frame_of(x: Array) -> pl.DataFrame:
    return pl.from_numpy(x, column_names(x.shape[1]), orient="row")


class Script:
    """peer_job.py, already started, so that its jobs can be timed without Python's start-up."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def __call__(self, job: dict[str, object]) -> None:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(job, default=str), file=self.process.stdin, flush=True)
        if not self.process.stdout.readline():
            raise subprocess.CalledProcessError(self.process.wait(), self.process.args)

    def peak_memory(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


@contextmanager
def script(threads: int) -> Iterator[Script]:
    with subprocess.Popen(
        [sys.executable, peer_job.__file__, str(threads)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "POLARS_MAX_THREADS": str(threads)},
        text=True,
    ) as process:
        yield Script(process)


def script_start_up(modules: str) -> float:
    command = [sys.executable, "-c", f"import {modules}"]
    return take_turns({"python": (run, [command])}, 0, agree=False).time("python")


def read_scores(path: Path, width: int) -> Array:
    if path.suffix == ".npy":
        return np.asarray(np.load(path))
    if path.suffix == ".parquet":
        return pl.read_parquet(path)[:, -width:].to_numpy()
    return pl.read_csv(path, infer_schema=False)[:, -width:].cast(pl.Float32).to_numpy()


def score_command(model: Path, source: Path | str, threads: int, *flags: object) -> list[object]:
    return [COMMAND, "score", model, source, "--threads", threads, *flags]


def peak_memory(command: Sequence[object], feed: tuple[Path, int] | None = None) -> int:
    """Run a command, perhaps on a CSV file's rows repeated through a pipe. In bytes."""
    with tempfile.NamedTemporaryFile("r") as figure, tempfile.TemporaryFile("w+") as messages:
        # A child of this process would count our memory as its own; a child of time(1) does not.
        timed = list(map(str, ["time", "--format=%M", "--output", figure.name, *command]))
        with subprocess.Popen(
            timed, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=messages
        ) as process:
            if feed and process.stdin:
                send_rows(*feed, process.stdin)
        if process.returncode:
            messages.seek(0)
            raise subprocess.CalledProcessError(process.returncode, timed, stderr=messages.read())
        return 1024 * int(figure.read())


def send_rows(csv: Path, copies: int, pipe: IO[bytes]) -> None:
    with csv.open("rb") as file:
        header, size = len(file.readline()), csv.stat().st_size
        for offset in [0, *[header] * (copies - 1)]:
            while offset < size:
                offset += os.sendfile(pipe.fileno(), file.fileno(), offset, size - offset)


def job_rows() -> Path:
    """The test images, with a little noise so that no two rows are alike."""

    def make() -> Array:
        images = np.tile(np.load(GRID["tabular"].inputs()), (JOB_ROWS // 10_000, 1))
        noise = np.random.default_rng(0).standard_normal(images.shape, np.float32)
        return np.asarray(images + noise / 100)

    return cached_rows("job", make)


@dataclass(frozen=True)
class Table:
    """A million rows with an id, and the model that scores them."""

    name: str
    contents: str
    make: Callable[[], pl.DataFrame]
    model: Path
    peer_model: Path
    classes: int

    def file(self, suffix: str) -> Path:
        def write(path: Path) -> None:
            ids = pl.int_range(JOB_ROWS, eager=True).cast(pl.String).str.zfill(8).alias("id")
            frame = self.make().insert_column(0, ids)
            (frame.write_csv if suffix == ".csv" else frame.write_parquet)(path)

        return cached(self.name + suffix, write)


def numeric_table() -> Table:
    plain = GRID["tabular"].model()
    named = with_columns(plain, 49)
    return Table("job", "49 numbers", lambda: frame_of(np.load(job_rows())), named, plain, 10)


def text_table() -> Table:
    from . import frames  # Only these jobs need scikit-learn.

    def make() -> pl.DataFrame:
        return frames.plain_table(JOB_ROWS).with_columns(pl.col(frames.NUMBERS).cast(pl.Float32))

    model = cached("text.onnx", lambda path: path.write_bytes(frames.exported(frames.exportable())))
    return Table("text-job", "4 numbers and 3 texts", make, model, model, 2)


def job_for_peer(table: Table, source: Path, scratch: Path, way: str) -> dict[str, object]:
    files = {"model": table.peer_model, "source": source, "to": scratch / (way + source.suffix)}
    return {**files, "keep": ["id"], "streaming": way == "streaming"}


def report_job(
    name: str, table: Table, source: Path, cell: Cell, peaks: dict[str, int], scratch: Path
) -> None:
    expected = read_scores(scratch / f"ffnn{source.suffix}", table.classes)
    peers = {key: f"polars ({key}) + ONNX Runtime" for key in cell.times if key != "ffnn"}
    for key in peers:
        check_agreement(key, read_scores(scratch / (key + source.suffix), table.classes), expected)
    size = megabytes(source.stat().st_size)
    report.heading(f"{name}: 1,000,000 rows of an id and {table.contents} ({size}), two threads")
    names = peers | {"ffnn": "ffnn score"}
    report.table(
        ["Job", "Time", "Peak memory"],
        ([names[key], duration(cell.time(key)), megabytes(peaks[key])] for key in cell.times),
    )


def judge_job(
    name: str, cell: Cell, least: float, goal: float, peak: int, most: float
) -> list[str]:
    """Returns the job's row in the headline table."""
    ratio = cell.ratio()
    report.judge(f"{name} at least {least}× (goal {goal}×)", f"{ratio:.2f}×", ratio >= least)
    report.judge(f"{name} in at most {most} MB", megabytes(peak), peak <= most * 1e6)
    return [name, f"{ratio:.1f}×", f"{peak / 1e6:.0f} MB"]


def csv_job(options: Options, scratch: Path, has_text: bool) -> list[str]:
    table = text_table() if has_text else numeric_table()
    source, to = table.file(".csv"), scratch / "ffnn.csv"
    ours = score_command(table.model, source, JOB_THREADS, "--keep", "id", "-o", to)
    with script(JOB_THREADS) as whole, script(JOB_THREADS) as streaming:
        scripts = {"whole": whole, "streaming": streaming}
        contestants: dict[str, Contestant] = {"ffnn": (run, [ours])}
        for name, peer in scripts.items():
            contestants[name] = peer, [job_for_peer(table, source, scratch, name)]
        writes = {name: scratch / f"{name}.csv" for name in contestants}
        cell = take_turns(contestants, 12 * options.scale, agree=False, writes=writes)
        peaks = {"ffnn": peak_memory(ours)} | {k: v.peak_memory() for k, v in scripts.items()}
    report_job("CSV to CSV", table, source, cell, peaks, scratch)
    start_up = duration(script_start_up("onnxruntime, polars"))
    report.note(f"The scripts' times leave out {start_up} for starting Python and its imports.")
    least, goal = (2, 3) if has_text else (1.7, 2)
    return judge_job("CSV job" + " with text" * has_text, cell, least, goal, peaks["ffnn"], 64)


def parquet_job(options: Options, scratch: Path, has_text: bool) -> list[str]:
    """Both sides are whole processes, with their start-up."""
    table = text_table() if has_text else numeric_table()
    source, to = table.file(".parquet"), scratch / "ffnn.parquet"
    _, *arguments = score_command(table.model, source, JOB_THREADS, "--keep", "id", "-o", to)
    commands = {"ffnn": [*LAUNCHER, *arguments]}
    peer = ["env", f"POLARS_MAX_THREADS={JOB_THREADS}", sys.executable, peer_job.__file__]
    for way in ("whole", "streaming"):
        job = json.dumps(job_for_peer(table, source, scratch, way), default=str)
        commands[way] = [*peer, JOB_THREADS, job]
    contestants: dict[str, Contestant] = {name: (run, [commands[name]]) for name in commands}
    writes = {name: scratch / f"{name}.parquet" for name in commands}
    cell = take_turns(contestants, 12 * options.scale, agree=False, writes=writes)
    peaks = {name: peak_memory(command) for name, command in commands.items()}
    report_job("Parquet to Parquet", table, source, cell, peaks, scratch)
    return judge_job("Parquet job" + " with text" * has_text, cell, 1, 1.5, peaks["ffnn"], 256)


def piped_job() -> None:
    table = numeric_table()
    source, model = table.file(".csv"), table.model
    times, peaks = {}, {}
    for copies in (1, 10):
        start = time.perf_counter()
        command = score_command(model, "-", JOB_THREADS, "--keep", "id")
        peaks[copies] = peak_memory(command, (source, copies))
        times[copies] = time.perf_counter() - start
    report.heading("The CSV job from a pipe, with its output discarded")
    report.table(
        ["Rows", "Time", "Peak memory"],
        ([f"{n * JOB_ROWS:,}", duration(times[n]), megabytes(peaks[n])] for n in times),
    )
    growth = times[10] / times[1]
    report.judge("Ten times the rows within 11× the time", f"{growth:.1f}×", growth <= 11)
    met = peaks[10] <= min(64e6, 1.1 * peaks[1])
    report.judge("Ten times the rows in the same memory, to 10%", megabytes(peaks[10]), met)


def npy_job(options: Options, scratch: Path) -> None:
    from .python import bare_run  # Only this job needs the library in this process.

    model, x, result = GRID["tabular"].model(), np.load(job_rows()), scratch / "ffnn.npy"
    body = []
    for threads in options.thread_counts(1, 2):
        with bare_run(model, threads, [x]) as (call, arguments):
            command = score_command(model, job_rows(), threads, "-o", result)
            lanes: dict[str, Contestant] = {"score": (run, [command]), "run": (call, arguments)}
            cell = take_turns(lanes, 4 * options.scale, agree=False, writes={"score": result})
            check_agreement("ffnn score", np.load(result), call(arguments[0]))
        extra = cell.speedup("run", "score") - 1
        target = f".npy within 15% of ffnn_run, {report.threads(threads)}: {extra:+.0%}"
        times = [duration(cell.time(name)) for name in lanes]
        body.append([threads, *times, f"{extra:+.0%}", report.verdict(target, extra <= 0.15)])
    report.heading(".npy to .npy: 1,000,000 rows through tabular")
    report.table(["Threads", "ffnn score", "ffnn_run alone", "Extra", "Within 15%"], body)


def command(options: Options) -> None:
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        jobs: dict[str, Callable[[], list[str] | None]] = {
            "csv": partial(csv_job, options, Path(folder), False),
            "csv-text": partial(csv_job, options, Path(folder), True),
            "parquet": partial(parquet_job, options, Path(folder), False),
            "parquet-text": partial(parquet_job, options, Path(folder), True),
            "pipe": piped_job,
            "npy": partial(npy_job, options, Path(folder)),
        }
        headlines = [jobs[name]() for name in filter(options.wants, jobs)]
    if options.write:
        header = ["A million rows, two threads", "Their time ÷ ffnn's", "ffnn's peak memory"]
        publish.fill("jobs", report.markdown(header, filter(None, headlines)))
