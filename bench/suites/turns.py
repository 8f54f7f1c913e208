"""The timing core for Python callables. Its method is that of race/timing.c."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from .cache import Array
from .race import Cell, threads_of

MIN_ROUNDS, MAX_ROUNDS = 3, 201
TURN, THREADED_TURN, LONG_CALL = 1e-3, 8e-3, 30e-3

# A function, and the arguments that it takes in rotation, one a call.
Contestant = tuple[Callable[[Any], Any], Sequence[Any]]
Prepare = Callable[[Any], Any]


def batches(pool: Array, rows: int) -> list[Array]:
    count = min(1024, max(2, 8192 // rows))
    return [pool.take(range(i * rows, (i + 1) * rows), axis=0, mode="wrap") for i in range(count)]


def wait_for_workers() -> None:
    """Until no other thread of this process is spinning."""
    deadline = time.monotonic() + 10
    while sum(map(is_running, Path("/proc/self/task").iterdir())) > 1:
        if time.monotonic() > deadline:
            raise TimeoutError("a contestant's workers never sleep")


def is_running(task: Path) -> bool:
    try:
        return ") R " in (task / "stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


class Lane:
    def __init__(self, name: str, contestant: Contestant, prepare: Prepare | None) -> None:
        self.function = contestant[0]
        self.arguments: Iterator[Any] = cycle(contestant[1])
        if prepare:
            self.arguments = map(prepare, self.arguments)
        self.preparing = 0.0  # Seconds so far.
        self.threaded = threads_of(name) > 1
        self.best = math.inf
        self.times: list[float] = []

    def run_for(self, seconds: float) -> float:
        function = self.function
        before = time.perf_counter()
        arguments = list(islice(self.arguments, int(seconds / self.best) + 1))
        start = time.perf_counter()
        for argument in arguments:
            function(argument)
        each = (time.perf_counter() - start) / len(arguments)
        self.preparing += start - before
        self.best = min(self.best, each)
        return each

    def take_turn(self) -> None:
        seconds = THREADED_TURN if self.threaded else TURN
        for _ in range(2):
            if self.best < LONG_CALL:
                self.run_for(seconds / 4)
        self.times.append(self.run_for(seconds))
        if self.threaded:
            wait_for_workers()


def take_turns(
    contestants: Mapping[str, Contestant],
    seconds: float,
    agree: bool = True,
    writes: Mapping[str, Path] | None = None,
    tolerance: float = 1e-4,
    prepare: Prepare | None = None,
) -> Cell:
    """With `agree`, each contestant's first answer must be the first contestant's.

    The file that a contestant `writes` is removed before its turn: replacing one is slower.
    `prepare` makes each call's argument anew from the one given, while the clocks are stopped.
    """
    lanes = {name: Lane(name, contestant, prepare) for name, contestant in contestants.items()}
    expected = None
    for name, lane in lanes.items():
        argument = next(lane.arguments)
        start = time.perf_counter()
        answer = lane.function(argument)
        lane.best = time.perf_counter() - start
        wait_for_workers()
        if agree:
            answer = np.array(answer).ravel()
            expected = answer if expected is None else expected
            check_agreement(name, answer, expected, tolerance)
    order, end = list(lanes), time.monotonic() + seconds
    for number in range(MAX_ROUNDS):
        preparing = sum(lane.preparing for lane in lanes.values())
        if number >= MIN_ROUNDS and time.monotonic() > end + preparing:
            break
        for name in order:
            if writes and name in writes:
                writes[name].unlink()
            lanes[name].take_turn()
        order.reverse()
    return Cell({name: lane.times for name, lane in lanes.items()})


def check_agreement(name: str, actual: Array, expected: Array, tolerance: float = 1e-4) -> None:
    np.testing.assert_allclose(
        actual, expected, tolerance, tolerance, equal_nan=False, err_msg=name
    )
