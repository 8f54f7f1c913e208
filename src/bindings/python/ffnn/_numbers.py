"""Anything that holds real numbers, as a NumPy array."""

import math
from datetime import date, timedelta
from decimal import Decimal
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np

from ._errors import ArgumentError
from ._library import Array

# For each input column that was a time in training, its NumPy type then.
TimeTypes = dict[int, str]

# The types of polars that neither NumPy nor Arrow has.
POLARS_OWN_TYPES = frozenset(("Int128", "UInt128", "Object"))

TIME_ADVICE = (
    "; convert it to the numbers that the model was trained on, such as epoch seconds. If "
    "scikit-learn was fitted on it as it is, give from_sklearn() an example, which shows its unit"
)


def as_numbers(values: Any, what: str, time_type: str | None = None) -> Array:
    """An array of a real dtype, with NaN for each missing value. Copies only if it must.

    Text and times are refused, though NumPy would convert them: the unit or coding that it picks
    need not be the one the model was trained on. If that is known, as a `time_type` such as
    "datetime64[us]", times of any unit are counted in it.
    """
    if type(values) is np.ndarray and values.dtype.kind in "biuf":
        return values
    # pandas would hand NumPy its own objects for a single time, or for times with a zone.
    if time_type is not None:
        dtype = getattr(values, "dtype", None)
        if hasattr(dtype, "pyarrow_dtype"):
            values = values.array.__arrow_array__()
        elif hasattr(dtype, "tz"):
            values = values.to_numpy(values.dtype.base)
        values = getattr(values, "asm8", values)
    array = as_array(values, what)
    kind = array.dtype.kind
    if kind == "O":
        array = _unbox(array, what)
    elif time_type is not None and kind == np.dtype(time_type).kind:
        tick = np.ones((), time_type.replace("datetime", "timedelta"))
        elapsed = array - np.datetime64(0, "D") if kind == "M" else array
        array = np.asarray(elapsed / tick)
    elif kind not in "biuf" and not np.can_cast(array.dtype, np.float64):
        holds = "text" if kind in "SUT" else f"{array.dtype} values"
        advice = TIME_ADVICE if kind in "mM" else ""
        raise ArgumentError(f"{what} holds {holds}, not real numbers{advice}")
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        return np.where(values.mask, np.nan, array)
    return array


def as_array(values: Any, what: str, dtype: type | None = None) -> Array:
    """np.asarray(), where the library that holds the values would lose some or refuse."""
    if type(values) is np.ndarray:
        return values
    try:
        if type(values) is list:
            return np.asarray(values, dtype)
        # NumPy would take the bytes of pyarrow's scalar string for numbers.
        if hasattr(type(values), "as_py"):
            values, dtype = values.as_py(), object
        # pyarrow would fill the nulls of a dictionary-encoded column with other rows' values.
        elif hasattr(values, "chunks") and hasattr(getattr(values, "type", None), "index_type"):
            values = values.cast(values.type.value_type)
        elif is_polars_own(values):
            values, dtype = values.to_list(), object
        # PyTorch will not hand over a tensor that has a gradient, or a type that NumPy lacks.
        elif hasattr(type(values), "detach"):
            values = values.detach().cpu().to_dense()
            if values.is_floating_point() and values.itemsize < 4:
                values = values.float()
        return np.asarray(values, dtype)
    except MemoryError:
        raise
    except ValueError as error:
        raise ArgumentError(f"{what} is not a rectangular array: {error}") from None
    except Exception as error:
        raise ArgumentError(f"{what} cannot be read as an array: {error}") from error


def as_rows(array: Array, width: int, what: str = "the input") -> Array:
    """An array as rows x width. One dimension is a single row, or a column if the width is 1."""
    shape = array.shape
    if len(shape) == 2 and shape[1] == width:
        return array
    if len(shape) > 2 and math.prod(shape[1:]) == width:
        return array.reshape(shape[0], width)
    if len(shape) < 2 and (array.size == width or width == 1):
        return array.reshape(-1, width)
    raise ArgumentError(f"{what} has shape {shape}, but the model takes rows of {width} numbers")


def is_polars_series(values: Any) -> bool:
    return hasattr(type(values), "n_chunks") and hasattr(type(values), "dtype")


def is_polars_own(values: Any) -> bool:
    return is_polars_series(values) and str(values.dtype) in POLARS_OWN_TYPES


def is_missing(value: object) -> bool:
    if isinstance(value, (float, np.floating)):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "MaskedConstant")


def unwrap(value: Any) -> Any:
    """The Python value in a scalar of pyarrow, or in an array or tensor of no dimensions."""
    if hasattr(value, "as_py"):
        return value.as_py()
    is_array = getattr(value, "shape", None) == () and not isinstance(value, np.generic)
    if is_array and hasattr(value, "mask") and value.mask:
        return None
    return (
        value.item() if is_array and getattr(value.dtype, "kind", "") not in ("m", "M") else value
    )


def _unbox(array: Array, what: str) -> Array:
    if not all(map(_is_number_type, set(map(type, array.flat)))):
        cells = (_number(value, what) for value in array.flat)
        array = np.fromiter(cells, object, array.size).reshape(array.shape)
    try:
        return array.astype(np.float64)
    except (OverflowError, ValueError) as error:
        raise ArgumentError(f"{what} holds a number that float64 cannot: {error}") from None


def _is_number_type(kind: type) -> bool:
    return kind is not np.timedelta64 and issubclass(kind, (Real, Decimal, np.bool_, NoneType))


def _number(value: object, what: str) -> object:
    if type(value) is float or type(value) is int:
        return value
    value = unwrap(value)
    if is_missing(value):
        return None
    if not _is_number_type(type(value)):
        advice = TIME_ADVICE if isinstance(value, (date, timedelta)) else ""
        raise ArgumentError(f"{what} holds {value!r:.60}, which is not a number{advice}")
    return value
