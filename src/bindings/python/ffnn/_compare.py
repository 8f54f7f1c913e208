"""What the converters share: their optional imports, and the check against the original."""

import importlib.util

import numpy as np

from ._errors import UnsupportedError
from ._library import Array

# Far above float32's rounding through a deep network, and far below a wrong conversion.
TOLERANCE = 1e-3


def require(extra: str, *modules: str) -> None:
    missing = [module for module in modules if importlib.util.find_spec(module) is None]
    if missing:
        packages = " ".join(missing).replace("sklearn", "scikit-learn")
        raise ModuleNotFoundError(
            f"ffnn.from_{extra} needs {' and '.join(missing)}, from ffnn's '{extra}' extra: "
            f"pip install {packages}",
            name=missing[0],
        )


def agreement(actual: Array, expected: Array, tolerance: float = TOLERANCE) -> Array:
    """For each number of a converted model's output, whether it is the original's."""
    finite = np.where(np.isfinite(expected), abs(expected), 0)
    # An output near zero may be a difference of large terms, so allow for its column's size.
    allowed = tolerance * (finite + 0.1 * np.maximum(finite.max(axis=0), 0.1 * finite.max()))
    with np.errstate(invalid="ignore"):
        agree = (abs(actual - expected) <= allowed) | (actual == expected)
    return np.asarray(agree | (np.isnan(actual) & np.isnan(expected)))


def compare(actual: Array, expected: Array, tolerance: float = TOLERANCE) -> None:
    """Raise unless a converted model's output is the original's."""
    if actual.shape != expected.shape:
        raise UnsupportedError(
            f"the converted model gives shape {actual.shape}, and the original {expected.shape}"
        )
    if not np.isfinite(expected).any():
        raise UnsupportedError("the original gives no finite output for the example to check")
    agree = agreement(actual, expected, tolerance)
    if not agree.all():
        row, column = np.argwhere(~agree)[0]
        raise UnsupportedError(
            f"the converted model differs from the original: in row {row}, output {column} is "
            f"{actual[row, column]:.7g} and should be {expected[row, column]:.7g}"
        )
