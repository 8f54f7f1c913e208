"""Functions that are defined interval by interval: bins, quantiles, splines, isotonic fits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._library import Array
from .columns import Columns, note_edges, trace_back
from .conversion import Conversion
from .functions import polynomial
from .graph import DOUBLE, INTEGER, Value


def after(x: Array | float) -> Array:
    """The next double: `>= after(x)` is `> x`."""
    return np.asarray(np.nextafter(np.asarray(x, DOUBLE), np.inf))


@dataclass(frozen=True)
class Intervals:
    """For each column, which interval its value is in. An edge belongs to the one above it."""

    # The column's number × stride + the interval's number.
    slots: Value
    stride: int

    def numbers(self) -> Value:
        return self.slots - np.arange(self.slots.width) * self.stride

    def select(self, tables: Sequence[Array]) -> Value:
        """From each column's table, the row for its interval. Rows go side by side."""
        tables = [np.asarray(table, DOUBLE).reshape(len(table), -1) for table in tables]
        rows = np.minimum(np.arange(self.stride), [[len(table) - 1] for table in tables])
        flat = np.concatenate([table[kept] for table, kept in zip(tables, rows, strict=True)])
        return self.slots.look_up(flat if flat.shape[1] > 1 else flat.ravel())


def locate(conversion: Conversion, columns: Columns, edges: Sequence[Array]) -> Intervals:
    """A binary search of each column in its own rising edges. NaN is in the first interval.

    The edges are moved back through the steps before, to the bit. So a value that scikit-learn
    finds exactly on an edge is on it here too, however differently a logarithm rounds.
    """
    if conversion.is_first_pass:
        return Intervals(conversion.matrix(columns).cast(INTEGER), 1)
    sources, moved = zip(*map(trace_back, columns, edges), strict=True)
    for source, found in zip(sources, moved, strict=True):
        note_edges(source, found)
    x = conversion.matrix(sources)
    stride = 1 << max(1, *map(len, moved)).bit_length()
    table = np.full((len(columns), stride), np.inf)
    for row, found in zip(table, moved, strict=True):
        row[: len(found)] = found
    # A run takes subnormal numbers for zero, and zero must stay below an edge just above it.
    table[table > 0] = table[table > 0].clip(np.finfo(DOUBLE).tiny)

    step = stride // 2
    slots = (x >= table[:, step - 1]).cast(INTEGER) + 2 * np.arange(len(columns))
    while step := step // 2:
        middles = table[:, step - 1 :: 2 * step].ravel()
        slots = slots * 2 + (x >= slots.look_up(middles)).cast(INTEGER)
    return Intervals(slots, stride)


@dataclass(frozen=True)
class Pieces:
    """Polynomials of one column: for each interval, in the distance from its origin."""

    edges: Array
    origins: Array
    # Intervals × powers, or intervals × powers × outputs.
    coefficients: Array

    @staticmethod
    def through(x: Array, y: Array) -> "Pieces":
        """Straight lines between points, level outside them. Where x repeats, y jumps."""
        x, y = np.asarray(x, DOUBLE), np.asarray(y, DOUBLE)
        run = np.diff(x)
        slopes = np.divide(np.diff(y), run, out=np.zeros(len(run)), where=run > 0)
        return Pieces(x, np.r_[x[0], x], np.c_[np.r_[y[0], y], np.r_[0, slopes, 0]])


def evaluate(conversion: Conversion, columns: Columns, pieces: Sequence[Pieces]) -> Value:
    """NaN and infinity give NaN."""
    intervals = locate(conversion, columns, [piece.edges for piece in pieces])
    offsets = conversion.matrix(columns) - intervals.select([piece.origins for piece in pieces])
    powers = range(pieces[0].coefficients.shape[1])
    terms = [intervals.select([piece.coefficients[:, n] for piece in pieces]) for n in powers]
    outputs = terms[0].width // len(columns)
    return polynomial(offsets[np.repeat(np.arange(len(columns)), outputs)], terms)
