"""Anything that holds real numbers, as a NumPy array."""

from decimal import Decimal
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np

from ._errors import ArgumentError
from ._library import Array

# For each input column that was a time in training, its NumPy type then.
TimeTypes = dict[int, str]

_TIME_ADVICE = (
    "; convert it to the numbers that the model was trained on, such as epoch seconds. If "
    "scikit-learn was fitted on it as it is, give from_sklearn() an example, which shows its unit"
)


def as_numbers(values: Any, what: str, time_type: str | None = None) -> Array:
    """An array of a real dtype, with NaN for each missing value. Copies only if it must.

    Text and times are refused, though NumPy would convert them: the unit or coding that it picks
    need not be the one the model was trained on. If that is known, as a `time_type` such as
    "datetime64[us]", times of any unit are counted in it.
    """
    # pandas would hand NumPy its own objects for a single time, or for times with a zone.
    if time_type is not None:
        has_zone = hasattr(getattr(values, "dtype", None), "tz")
        values = values.to_numpy(values.dtype.base) if has_zone else getattr(values, "asm8", values)
    array = _as_array(values, what)
    kind = array.dtype.kind
    if kind == "O":
        array = _unbox(array, what)
    elif time_type is not None and kind == np.dtype(time_type).kind:
        tick = np.ones((), time_type.replace("datetime", "timedelta"))
        elapsed = array - np.datetime64(0, "D") if kind == "M" else array
        array = np.asarray(elapsed / tick)
    elif kind not in "biuf" and not np.can_cast(array.dtype, np.float64):
        holds = "text" if kind in "SUT" else f"{array.dtype} values"
        advice = _TIME_ADVICE if kind in "mM" else ""
        raise ArgumentError(f"{what} holds {holds}, not real numbers{advice}")
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        return np.where(values.mask, np.nan, array)
    return array


def _as_array(values: Any, what: str) -> Array:
    try:
        # pyarrow would fill the nulls of a dictionary-encoded column with other rows' values.
        if hasattr(values, "chunks") and hasattr(getattr(values, "type", None), "index_type"):
            values = values.cast(values.type.value_type)
        # NumPy has no integers as wide as polars' widest.
        elif hasattr(values, "to_physical") and str(values.dtype).endswith("Int128"):
            values = np.array(values.to_list(), object)
        # PyTorch will not hand over a tensor that has a gradient, or a type that NumPy lacks.
        elif hasattr(type(values), "detach"):
            values = values.detach().cpu().to_dense()
            if values.is_floating_point() and values.itemsize < 4:
                values = values.float()
        return np.asarray(values)
    except MemoryError:
        raise
    except ValueError as error:
        raise ArgumentError(f"{what} is not a rectangular array: {error}") from None
    except Exception as error:
        raise ArgumentError(f"{what} cannot be read as an array: {error}") from error


def _unbox(array: Array, what: str) -> Array:
    for kind in set(map(type, array.flat)):
        if kind is not np.timedelta64 and issubclass(kind, (Real, Decimal, np.bool_, NoneType)):
            continue
        found = np.array([type(value) is kind for value in array.flat]).reshape(array.shape)
        if kind.__name__ not in ("NAType", "MaskedConstant"):
            raise ArgumentError(f"{what} holds {array[found][0]!r:.60}, which is not a number")
        array = np.where(found, np.nan, array)
    try:
        return array.astype(np.float64)
    except (OverflowError, ValueError) as error:
        raise ArgumentError(f"{what} holds a number that float64 cannot: {error}") from None
