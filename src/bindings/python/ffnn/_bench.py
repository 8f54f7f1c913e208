"""Model.bench(): each precision's speed, and how far it moves the outputs."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain, cycle, islice
from statistics import median
from time import perf_counter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from ._arrow import Chunk, Slab, Slabs
from ._errors import ArgumentError
from ._library import FLOATS, Array, Matrix, check, ffi, lib, new_struct
from ._runner import FLOAT32, BadRows, Runner

if TYPE_CHECKING:
    from ._model import Model

Precision = Literal["float32", "int16", "int8"]

PRECISIONS: dict[Precision, int] = {
    "float32": lib.FFNN_PRECISION_FLOAT32,
    "int16": lib.FFNN_PRECISION_INT16,
    "int8": lib.FFNN_PRECISION_INT8,
}

# The input is scored in parts of at most this many rows and scores. The first part is timed.
_PART_ROWS, _PART_SCORES = 4096, 1 << 22
_SINGLE_ROWS = 256
_SECONDS, _LEAST_TURNS = 0.3, 3
# A turn spans enough calls to dwarf the reading of the clock and the refilling of the caches.
_SHORTEST_TURN = 2e-3


class Trial(NamedTuple):
    """One precision's figures. Changes are from float32."""

    seconds_for_one_row: float
    rows_per_second: float
    largest_change: float
    changed_labels: float | None  # The share of rows; None if the model has no classes.


class Bench(dict[str, Trial]):
    """A `Trial` for each precision's name. It prints as a table."""

    rows: int
    bad_rows: int  # Left out, and not among `rows`.
    batch_rows: int  # In each call behind `rows_per_second`.
    largest_output: float

    def __repr__(self) -> str:
        base = self["float32"]
        heading = "Precision              One row          Rows a second  Largest change"
        lines = [heading + "  Labels that change" * (base.changed_labels is not None)]
        for name, trial in self.items():
            one, many = trial.seconds_for_one_row, trial.rows_per_second
            line = f"{name:9} {one * 1e6:9.2f} us ({base.seconds_for_one_row / one:.2f}x)"
            line += f" {many:14,.0f} ({many / base.rows_per_second:.2f}x)"
            if trial is not base:
                line += f" {trial.largest_change:15.3g}"
                if (share := trial.changed_labels) is not None:
                    line += f"  {100 * share:.3g}% ({_rows(round(share * self.rows))})"
            lines.append(line)
        left_out = f" (and {self.bad_rows:,} bad, left out)" * (self.bad_rows > 0)
        return "\n".join(
            [
                f"On {_rows(self.rows)}{left_out}, up to {self.batch_rows:,} a call",
                *lines,
                f"Changes are from float32, whose largest output is {self.largest_output:.3g}.",
            ]
        )


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _cut(slab: Slab, start: int, rows: int) -> Slab:
    stop = min(start + rows, len(slab))
    if isinstance(slab, Chunk):
        return slab.slice(start, stop)
    return slab if stop - start == len(slab) else np.asarray(slab[start:stop])


def _parts(data: Array | Slabs, rows: int) -> Generator[Slab, None, None]:
    """Each lasts only until the next is read."""
    slabs = data[1] if isinstance(data, tuple) else (data,)
    try:
        for slab in slabs:
            yield from (_cut(slab, start, rows) for start in range(0, len(slab), rows))
    finally:
        if isinstance(slabs, Generator):
            slabs.close()


def _time_calls(runners: Sequence[Runner], batches: Sequence[Slab]) -> list[float]:
    """Each runner's seconds a call. They take turns, so that a slow spell falls on all alike."""
    out = np.empty((len(batches[0]), runners[0].output_width), FLOAT32)

    def turn(runner: Runner, inputs: Iterator[Slab], calls: int) -> float:
        start = perf_counter()
        for batch in islice(inputs, calls):
            runner.run(batch, out)
        return (perf_counter() - start) / calls

    inputs = cycle(batches)
    calls = [int(_SHORTEST_TURN / min(turn(r, inputs, 1), turn(r, inputs, 1))) + 1 for r in runners]
    turns: list[list[float]] = []
    deadline = perf_counter() + _SECONDS
    while len(turns) < _LEAST_TURNS or perf_counter() < deadline:
        turns.append([turn(r, inputs, count) for r, count in zip(runners, calls, strict=True)])
    return [median(times) for times in zip(*turns, strict=True)]


class _Comparison:
    """One way to run the model, and how far its scores have been from the reference."""

    def __init__(self, model: "Model", runner: Runner) -> None:
        self._handle, self._runner = model._handle, runner
        self.total = new_struct("ffnn_changes")

    def add(self, part: Slab, reference: Matrix, bad: BadRows | None) -> None:
        scores = np.empty_like(reference)
        self._runner.run(part, scores)
        matrices = ffi.from_buffer(FLOATS, reference), ffi.from_buffer(FLOATS, scores)
        is_bad = ffi.NULL if bad is None else ffi.from_buffer("uint8_t[]", bad.mask)
        check(lib.ffnn_compare_scores(self._handle, *matrices, is_bad, len(part), self.total))


def _both_ways(model: "Model") -> list[_Comparison]:
    """A layer may take a shorter arithmetic for one row than for a batch."""
    row_by_row = Runner(model._handle, model._runner.options._replace(max_tile_rows=1))
    return [_Comparison(model, runner) for runner in (model._runner, row_by_row)]


def bench(model: "Model", x: Any) -> Bench:
    models = [model.with_precision(name) for name in PRECISIONS]
    runners = [each._runner for each in models]
    comparisons = [[], *map(_both_ways, models[1:])]
    part_rows = min(_PART_ROWS, max(_PART_SCORES // model.output_width, 1))
    result, rows, first_reason = Bench(), 0, None
    one_row = batch = None
    with closing(_parts(model._inputs.read(x), part_rows)) as parts:
        for part in parts:
            rows += len(part)
            data = (len(part), [part]) if isinstance(part, Chunk) else part
            reference, bad = runners[0].run_and_flag(data)
            if bad is not None:
                first_reason = first_reason or bad.reason
            for comparison in chain.from_iterable(comparisons):
                comparison.add(part, reference, bad)
            if batch is None:
                singles = [_cut(part, row, 1) for row in range(min(len(part), _SINGLE_ROWS))]
                one_row, batch = _time_calls(runners, singles), _time_calls(runners, [part])
                result.batch_rows = len(part)

    if one_row is None or batch is None:
        raise ArgumentError("there are no rows to time")
    total = comparisons[-1][0].total
    if not total.rows:
        raise ArgumentError(f"every row is bad; the first: {first_reason}")
    result.rows, result.bad_rows = total.rows, rows - total.rows
    result.largest_output = total.largest_output
    for name, one, many, ways in zip(PRECISIONS, one_row, batch, comparisons, strict=True):
        change = max((way.total.largest_change for way in ways), default=0.0)
        labels = max((way.total.changed_labels for way in ways), default=0)
        share = None if model.classes_ is None else labels / total.rows
        result[name] = Trial(one, result.batch_rows / many, change, share)
    return result
