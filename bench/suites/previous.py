"""This build against an earlier one, both in one process, and two threads against one."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from . import report
from .cache import CACHE, ROOT, cached, run
from .cases import Case, every_case
from .machine import instruction_sets
from .race import PARITY, Cell, ours, race
from .report import Options

SECONDS = 0.15
# Among hundreds of brief races some lose by chance. They run again, this many times as long.
RERUN_FACTOR = 6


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


@dataclass(frozen=True)
class Result:
    group: str
    name: str
    ratios: dict[str, float]


def ratios_of(cell: Cell, options: Options) -> dict[str, float]:
    ratios = {}
    for count in options.thread_counts(1, 2):
        ratios[report.threads(count)] = cell.speedup(ours(count), f"previous:{count}")
        if count > 1:
            ratios[f"{report.threads(count)} against 1"] = cell.speedup(ours(count), "ffnn")
    return ratios


def measure(case: Case, library: Path, options: Options) -> Iterator[Result]:
    counts = sorted({1, *options.thread_counts(1, 2)})
    entrants = [name for count in counts for name in (f"previous:{count}", ours(count))]

    def race_for(seconds: float, *rows: int) -> dict[int, Cell]:
        files = case.model(), case.inputs()
        return race(*files, rows, entrants, seconds * options.scale, "-l", library)

    for rows, cell in race_for(SECONDS, *options.row_counts(*case.rows)).items():
        ratios = ratios_of(cell, options)
        if min(ratios.values()) < PARITY:
            ratios = ratios_of(race_for(SECONDS * RERUN_FACTOR, rows)[rows], options)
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
        f"{PARITY} is run again for {RERUN_FACTOR} times as long, and the second figure stands."
    )
