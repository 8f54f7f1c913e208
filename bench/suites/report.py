"""Markdown output, verdicts on targets, and the options that suites share."""

import re
import subprocess
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

missed: list[str] = []
failed: list[str] = []

Target = tuple[str, float, float, float]


@dataclass(frozen=True)
class Options:
    only: Sequence[str]
    rows: Sequence[int]
    threads: Sequence[int]
    scale: float
    write: bool
    previous: str

    def wants(self, name: str) -> bool:
        return not self.only or any(re.search(pattern, name) for pattern in self.only)

    def row_counts(self, *usual: int) -> Sequence[int]:
        return self.rows or usual

    def thread_counts(self, *usual: int) -> Sequence[int]:
        return self.threads or usual


@contextmanager
def carrying_on(name: str) -> Iterator[None]:
    """If this fails, say so now and in the exit status, but keep the other results."""
    try:
        yield
    except subprocess.CalledProcessError as error:
        failed.append(name)
        print(f"{name} failed in: {' '.join(map(str, error.cmd))}", file=sys.stderr)
        print(error.stderr or "", end="", file=sys.stderr)
    except Exception:
        failed.append(name)
        traceback.print_exc()


def heading(text: str) -> None:
    print(f"### {text}\n", flush=True)


def note(text: str) -> None:
    print(f"{text}\n", flush=True)


def markdown(header: Sequence[str], body: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *body]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines) + "\n"


def table(header: Sequence[str], body: Iterable[Sequence[object]]) -> None:
    print(markdown(header, body), end="", flush=True)


def verdict(target: str, met: bool) -> str:
    """A table cell. A miss is listed again at the end of the run."""
    if not met:
        missed.append(target)
    return "met" if met else "**missed**"


def judge(target: str, figure: str, met: bool) -> None:
    note(f"{target}: {figure}, {verdict(f'{target}: {figure}', met)}.")


def targets(measures: Iterable[Target]) -> None:
    """Each has a name, figure, limit and goal. A goal below the limit means less is better."""

    def row(name: str, value: float, must: float, goal: float) -> list[object]:
        sign = -1 if goal < must else 1
        outcome = verdict(f"{name}: {value:.2f}, against {must}", sign * value >= sign * must)
        reached_goal = goal != must and sign * value >= sign * goal
        goal_text = goal if goal != must else ""
        return [name, f"{value:.2f}", must, goal_text, outcome + ", goal too" * reached_goal]

    table(["Measure", "Figure", "Must reach", "Goal", "Verdict"], (row(*m) for m in measures))


def ratio(value: float) -> str:
    """A peer's time over ours, in bold where we lose."""
    return f"{value:.2f}" if round(value, 2) >= 1 else f"**{value:.2f}**"


def duration(seconds: float) -> str:
    for unit, size in (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def megabytes(count: float) -> str:
    return f"{count / 1e6:.1f} MB"


def rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows" if count > 9999 else f"{count} rows"


def threads(count: int) -> str:
    return f"{count} thread{'s' * (count > 1)}"
