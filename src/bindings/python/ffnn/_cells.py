"""Columns as Arrow chunks, for what a matrix of floats cannot hold: text, and large integers."""

import math
from collections import defaultdict, deque
from decimal import Decimal
from itertools import count
from typing import Any

import numpy as np

from . import _arrow
from ._arrow import Chunk
from ._errors import ArgumentError
from ._library import Array
from ._numbers import as_array, as_numbers, as_rows, is_missing, is_polars_own, unwrap
from ._schema import EXACT_LIMIT, Kind


def as_cells(values: Any, what: str) -> Array:
    """An array that holds every value as it was given, if need be as Python objects."""
    if isinstance(values, (list, tuple, deque, str)):
        return as_array(values, what, object)
    for method in ("to_pylist", "to_list"):
        if hasattr(type(values), method):
            return as_array(getattr(values, method)(), what, object)
    cells = as_array(values, what)
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        return np.where(values.mask, np.array(None), cells.astype(object))
    return cells


def is_series(values: Any) -> bool:
    """Whether it is a column that as_chunks() reads in place, with its own notion of nulls."""
    kind = type(values)
    if hasattr(kind, "iloc"):
        return bool(values.ndim == 1)
    return _arrow.is_arrow(kind) and not hasattr(kind, "columns") and not is_polars_own(values)


def as_chunks(values: Any, kind: Kind, what: str) -> list[Chunk]:
    """One column, from a single value or any sequence."""
    if is_series(values):
        if hasattr(values, "iloc"):
            return pandas_chunks(values.array, kind, what)
        return list(_arrow.Stream(values).chunks())
    cells = as_rows(as_cells(values, what), 1, what)[:, 0]
    if kind == "text":
        return [_text_chunk(cells, what)]
    if kind == "integer" and cells.dtype.char in "Og":
        return _integer_chunks(cells, as_numbers(cells, what).astype(np.float64, copy=False))
    return [_arrow.numbers(as_numbers(cells, what))]


def pandas_chunks(array: Any, kind: Kind, what: str) -> list[Chunk]:
    """From one of pandas' arrays, or NumPy's."""
    dtype, is_numpy = array.dtype, type(array) is np.ndarray
    if is_numpy and kind != "text" and dtype.char in "?bBhHiIlLqQefd":
        return [_arrow.numbers(array)]
    if (
        kind == "text"
        and dtype.kind in "biuf"
        and (np.isnan(array) if is_numpy else array.isna()).all()
    ):
        # pandas gives a column of nothing but gaps the type of NaN.
        return [_arrow.dictionary(np.full(len(array), -1, np.int8), _arrow.strings([]))]
    if getattr(dtype, "storage", None) == "pyarrow":
        return list(_arrow.Stream(array.__arrow_array__()).chunks())
    if dtype.name == "category":
        entries = pandas_chunks(array.categories.array, kind, what)
        if len(entries) == 1:
            return [_arrow.dictionary(array.codes, entries[0])]
        return as_chunks(
            np.append(array.categories.to_numpy(object), np.nan)[array.codes], kind, what
        )
    if kind != "text" and hasattr(array, "__arrow_array__") and dtype.kind in "biuf":
        return [_arrow.numbers(array.to_numpy(dtype.numpy_dtype, na_value=0), array.isna())]
    # A sparse column of integers would become floats if it had gaps.
    return as_chunks(np.asarray(array, object if hasattr(array, "sp_values") else None), kind, what)


def _text_chunk(cells: Array, what: str) -> Chunk:
    """As a dictionary, so that each distinct value is checked and encoded once."""
    entries: dict[Any, int] = defaultdict(count().__next__)
    values = cells if cells.dtype.kind in "mM" else cells.tolist()
    try:
        indices = np.fromiter(map(entries.__getitem__, values), np.int64, len(cells))
    except TypeError as error:
        raise ArgumentError(f"{what} holds a value that is not text: {error}") from None
    return _arrow.dictionary(indices, _arrow.strings([_encode(value, what) for value in entries]))


def _encode(value: object, what: str) -> bytes | None:
    value = unwrap(value)
    if isinstance(value, str):
        return value.encode("utf-8", "surrogatepass")
    if isinstance(value, bytes):
        return value
    if is_missing(value):
        return None
    raise ArgumentError(f"{what} holds {value!r:.60}, and the model takes text there")


def _integer_chunks(cells: Array, rounded: Array) -> list[Chunk]:
    """Where no one type holds them all, as for 2**63 beside -1, each run of cells gets its own."""
    if not (abs(rounded) >= EXACT_LIMIT).any():
        return [_arrow.numbers(rounded)]
    is_null = np.isnan(rounded)
    if not np.isinf(rounded).any():
        given = [0 if null else unwrap(cell) for cell, null in zip(cells, is_null, strict=True)]
        whole = list(map(int, given))
        low, high = min(whole), max(whole)
        for limits in (np.iinfo(np.int64), np.iinfo(np.uint64)):
            if whole == given and limits.min <= low and high <= limits.max:
                return [_arrow.numbers(np.array(whole, limits.dtype), is_null)]
    if len(cells) == 1:
        # No integer type holds it, so it must not be rounded to a number that one does.
        return [_arrow.numbers(np.array([math.copysign(max(abs(rounded[0]), 2**64), rounded[0])]))]
    half = len(cells) // 2
    return [
        *_integer_chunks(cells[:half], rounded[:half]),
        *_integer_chunks(cells[half:], rounded[half:]),
    ]


def parse_numbers(texts: Array, what: str) -> Array:
    """What NumPy made of the numbers in an array that also holds text."""
    words: dict[str, object] = {"True": 1, "False": 0, "None": None}
    cells = np.empty(len(texts), object)
    for index, value in enumerate(texts.tolist()):
        try:
            cells[index] = words[value] if value in words else Decimal(value)
        except (ArithmeticError, TypeError):
            raise ArgumentError(f"{what} holds {value!r:.60}, which is not a number") from None
    return cells
