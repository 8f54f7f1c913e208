"""Rows that have no answer: those that score NaN, and those that hold an infinity."""

import math

import numpy as np
from numpy.typing import NDArray

from ._library import Array, Matrix, ffi, lib

FLOAT32_MAX = float(np.finfo(np.float32).max)

_reaches_float_limit = lib.reaches_float_limit
_address = ffi.from_buffer


def find_bad_rows(x: Array, scores: Matrix) -> NDArray[np.bool_] | None:
    """A flag for each row; None if no row is bad.

    A saturating function turns a number that float32 cannot hold into a confident score, so the
    input is looked at too.
    """
    if not scores.size:
        return None
    # argmax() stops at a NaN, and costs a fraction of isnan().any() on a few rows.
    if not math.isnan(scores.item(scores.argmax())) and not _may_overflow(x):
        return None
    is_bad = np.asarray(np.isnan(scores).any(axis=1))
    if x.dtype.kind == "f":
        is_bad |= np.fmax.reduce(x, axis=1) > np.float64(FLOAT32_MAX)
        is_bad |= np.fmin.reduce(x, axis=1) < -np.float64(FLOAT32_MAX)
    return is_bad if is_bad.any() else None


def _may_overflow(x: Array) -> bool:
    dtype, flags = x.dtype, x.flags
    if dtype.kind != "f":
        return False
    if flags.forc and flags.aligned and dtype.char in "fd" and dtype.isnative:
        buffer = _address(x if flags.c_contiguous else x.T)
        return bool(_reaches_float_limit(buffer, x.size, dtype.itemsize))
    return max(float(np.fmax.reduce(x, None)), -float(np.fmin.reduce(x, None))) >= FLOAT32_MAX
