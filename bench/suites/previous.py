"""This build against an earlier one, both in one process, and two threads against one."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from unittest import mock

from . import report
from .cache import CACHE, ROOT, cached, run
from .cases import Case, every_case
from .machine import instruction_sets
from .race import PARITY, Cell, ours, race
from .report import Options

SECONDS = 0.15
# Among hundreds of races some lose by chance: by where a process's pages land, or by what the other
# entrants leave in the cache. The two then race alone, in this many fresh processes.
RERUNS = 11


def library_at(commit: str) -> Path:
    """libffnn.so as that commit builds it."""

    def build(path: Path) -> None:
        print(f"Building {commit}...", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            source, built = Path(folder), Path(folder) / "build"
            run(["git", "-C", ROOT, "archive", "--output", source / "source.tar", commit])
            subprocess.run(["tar", "-xf", "source.tar"], cwd=source, check=True)
            run(["cmake", "-G", "Ninja", "-S", source, "-B", built, "-DFFNN_BUILD_CLI=OFF"])
            run(["cmake", "--build", built, "--target", "ffnn"])
            (built / "lib" / "libffnn.so").resolve().rename(path)

    name = run(["git", "-C", ROOT, "rev-parse", "--verify", f"{commit}^{{commit}}"]).strip()
    return cached(f"libffnn-{name}.so", build)


@contextmanager
def fresh_copies(previous: Path, folders: ExitStack) -> Iterator[Path]:
    """Both libraries on new pages of the file cache: on some, the same code runs a fifth slower.

    Yields the copy of `previous`. The copies last as long as `folders`, so no pages are reused.
    """
    folder = Path(folders.enter_context(tempfile.TemporaryDirectory(dir=CACHE)))
    search_path = os.environ["LD_LIBRARY_PATH"]
    candidates = (Path(place, "libffnn.so.0") for place in search_path.split(":"))
    shutil.copy(next(filter(Path.exists, candidates)), folder)
    with mock.patch.dict(os.environ, LD_LIBRARY_PATH=f"{folder}:{search_path}"):
        yield Path(shutil.copy(previous, folder))


@dataclass(frozen=True)
class Result:
    group: str
    name: str
    ratios: dict[str, float]


def pairs_of(options: Options) -> dict[str, tuple[str, str]]:
    """For each column, our entrant and the one that it is measured against."""
    pairs = {}
    for count in options.thread_counts(1, 2):
        pairs[report.threads(count)] = ours(count), f"previous:{count}"
        if count > 1:
            pairs[f"{report.threads(count)} against 1"] = ours(count), "ffnn"
    return pairs


def measure(case: Case, library: Path, options: Options) -> Iterator[Result]:
    pairs = pairs_of(options)

    def race_of(entrants: Sequence[str], previous: Path, *rows: int) -> dict[int, Cell]:
        files = case.model(), case.inputs()
        return race(*files, rows, entrants, SECONDS * options.scale, "-l", previous)

    def settle(cell: Cell, rows: int, pair: tuple[str, str]) -> float:
        if (ratio := cell.speedup(*pair)) >= PARITY:
            return ratio
        ratios = []
        with ExitStack() as folders:
            for _ in range(RERUNS):
                with fresh_copies(library, folders) as copy:
                    ratios.append(race_of(pair, copy, rows)[rows].speedup(*pair))
        return median(ratios)

    everyone = list(dict.fromkeys(name for pair in pairs.values() for name in reversed(pair)))
    for rows, cell in race_of(everyone, library, *options.row_counts(*case.rows)).items():
        ratios = {column: settle(cell, rows, pair) for column, pair in pairs.items()}
        yield Result(case.group, f"{case.name} at {report.rows(rows)}", ratios)


def show(results: list[Result]) -> None:
    columns = list(results[0].ratios)

    def summary(group: str, column: str) -> str:
        values = [result.ratios[column] for result in results if result.group == group]
        return f"{report.ratio(geometric_mean(values))} ({report.ratio(min(values))})"

    groups = dict.fromkeys(result.group for result in results)
    report.table(
        ["Geometric mean (worst)", *columns],
        ([group, *(summary(group, column) for column in columns)] for group in groups),
    )
    if losses := [result for result in results if min(result.ratios.values()) < PARITY]:
        report.table(
            [f"Cells below {PARITY}", *columns],
            ([loss.name, *map(report.ratio, loss.ratios.values())] for loss in losses),
        )


def previous(options: Options) -> None:
    """Every cell on and off the grid, and models with preprocessing."""
    library = library_at(options.previous)
    cases = [case for case in every_case() if options.wants(case.name)]
    measures = []
    for kernels in instruction_sets():
        results = [result for case in cases for result in measure(case, library, options)]
        if not results:
            return
        report.heading(f"{kernels}: the time of commit {options.previous} ÷ this build's")
        show(results)
        for column in results[0].ratios:
            value, name = min((result.ratios[column], result.name) for result in results)
            title = f"{kernels}, {column}: worst of {len(results)} cells ({name})"
            measures.append((title, value, PARITY, 1.0))
    report.targets(measures)
    report.note(
        "“Against 1” is this build's time on one thread ÷ its time on more. A cell below "
        f"{PARITY} is raced again, one against one, in {RERUNS} processes, and their median stands."
    )
