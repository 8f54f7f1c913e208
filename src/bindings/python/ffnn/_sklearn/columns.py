"""The columns that pass between steps, and what the steps reveal about the input's columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._library import Array
from .graph import DOUBLE, Value

# What a step does to one column, in NumPy and to the bit. It never decreases.
Rising = Callable[[Array], Array]


class Refusal(Exception):
    """Why a step cannot be converted. Whoever catches it adds the step's name."""


@dataclass(eq=False)
class Feature:
    """One column of the estimator's input."""

    name: str
    dtype: np.dtype[Any] = DOUBLE
    is_used: bool = False
    # scikit-learn keeps float32 input in float32, which moves its edges.
    precision: np.dtype[Any] = DOUBLE
    # Whether scikit-learn was fitted on Python objects here.
    holds_objects: bool = False
    has_float32_categories: bool = False
    # What a null stands for. scikit-learn tells None from NaN, and tables do not.
    null: float | None = np.nan
    # For the rows that the conversion is checked on.
    categories: dict[Any, None] = field(default_factory=dict)
    markers: dict[str, None] = field(default_factory=dict)
    centre: float = 0
    edges: list[float] = field(default_factory=list)
    typical_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Column:
    value: Value
    index: int
    # Set while this still is a column of the input.
    feature: Feature | None = None
    # Imputers' markers and fill values, in order. They are applied by the step that reads the
    # column, as only that knows whether it holds numbers or text.
    fills: tuple[tuple[Any, Any], ...] = ()
    # Set if this is a rising function of one other column.
    parent: "tuple[Column, Rising] | None" = None
    # Set if this is 1 where those codes are that number, and 0 elsewhere.
    flags: tuple[Value, int] | None = None

    @property
    def null(self) -> float | None:
        return np.nan if self.feature is None else self.feature.null

    def filled(self, item: Any) -> Any:
        for marker, fill in self.fills:
            item = fill if matches(marker, item) else item
        return item


Columns = Sequence[Column]


def columns_of(value: Value) -> Columns:
    return [Column(value, index) for index in range(value.width)]


def rising_from(parents: Columns, value: Value, functions: Iterable[Rising]) -> Columns:
    pairs = enumerate(zip(parents, functions, strict=True))
    return [Column(value, index, parent=pair) for index, pair in pairs]


def is_pandas_na(item: Any) -> bool:
    return type(item).__name__ == "NAType"


def is_null(item: Any) -> bool:
    return item is None or is_pandas_na(item) or bool(item != item)


def matches(marker: Any, item: Any) -> bool:
    """Whether an imputer's `missing_values` covers an item."""
    if is_null(marker) and is_null(item):
        return is_pandas_na(marker) or (marker is None) == (item is None)
    return not is_null(marker) and not is_null(item) and bool(marker == item)


def first_reaching(function: Rising, targets: Array, dtype: np.dtype[Any] = DOUBLE) -> Array:
    """For each target, the least double at which the function is that or more; else infinity.

    The function works in `dtype`.
    """

    def as_double(rank: Array) -> Array:
        return np.asarray(np.copysign(abs(rank).view(DOUBLE), rank))

    # Doubles of one sign are in the order of their bits.
    high = np.full(len(targets), np.inf).view(np.int64)
    low = -high
    while (high - 1 > low).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        is_reached = function(as_double(middle).astype(dtype)).astype(dtype) >= targets
        low, high = np.where(is_reached, low, middle), np.where(is_reached, middle, high)
    return as_double(high)


def trace_back(column: Column, edges: Any, past_fills: bool = False) -> tuple[Column, Array]:
    """The earliest column that this one is a rising function of, and where it reaches the edges."""
    edges, dtype = np.asarray(edges, DOUBLE), precision_of(column)
    if dtype != DOUBLE:
        edges = first_reaching(lambda x: x, edges, dtype)
    while column.parent is not None and (past_fills or not column.fills):
        column, function = column.parent
        edges = first_reaching(function, edges, dtype)
    return column, edges


def precision_of(column: Column) -> np.dtype[Any]:
    """The type that scikit-learn computes a column in."""
    feature = feature_behind(column)
    return DOUBLE if feature is None else feature.precision


def feature_behind(column: Column) -> Feature | None:
    return column.feature if column.parent is None else feature_behind(column.parent[0])


def note_edges(column: Column, edges: Any) -> None:
    """Have the check try these values of a column, and their neighbours."""
    source, found = trace_back(column, edges, past_fills=True)
    if source.feature is not None:
        source.feature.edges += found.tolist()


def note_ranges(columns: Columns, lows: Any, highs: Any) -> None:
    """Have the check draw its rows from about these ranges, unless an earlier step gave some."""
    for column, low, high in zip(columns, lows, highs, strict=True):
        feature = feature_behind(column)
        if feature is not None and feature.typical_range is None:
            _, (low, high) = trace_back(column, [low, high], past_fills=True)
            if is_ordinary(low) and is_ordinary(high):
                feature.typical_range = (low, high)


def is_ordinary(number: Any) -> Any:
    """Whether float32 layers can take a number: even its square must not overflow."""
    return abs(number) < np.sqrt(np.finfo(np.float32).max)
