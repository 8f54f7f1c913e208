"""Functions that ONNX lacks, in operators that it has. Each passes NaN on."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._library import Array
from .graph import FLOAT, Value, where

# A QuantileTransformer keeps probabilities this far from 0 and 1.
NORMAL_TAIL = 1e-7
# The fit is then within 1e-10 of the normal quantile.
_NORMAL_DEGREE = 12


def log1p(x: Value) -> Value:
    rounded = x + 1
    return rounded.apply("Log") - (rounded - 1 - x) / rounded


def expm1(x: Value) -> Value:
    return (x * 0.5).apply("Tanh") * (x.apply("Exp") + 1)


def log_sigmoid(x: Value) -> Value:
    return x.clip(high=0) - log1p((-abs(x)).apply("Exp"))


def polynomial(x: Value, coefficients: Sequence[Any]) -> Value:
    """Of degree 1 or more, with the constant term first."""
    result: Value = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        result = result * x + coefficient
    return result


def normal_cdf(x: Value) -> Value:
    # ONNX Runtime has no Erf for doubles.
    return ((x / math.sqrt(2)).cast(FLOAT).apply("Erf") + 1) * 0.5


@cache
def _normal_quantile_fit() -> Array:
    """The quantile's magnitude is close to a polynomial in log(-log(tail))."""
    domain = np.log(-np.log([0.5, NORMAL_TAIL]))
    fit = np.polynomial.Chebyshev.interpolate(
        lambda u: -ndtri(np.exp(-np.exp(u))), _NORMAL_DEGREE, domain
    )
    return np.asarray(fit.convert(kind=np.polynomial.Polynomial).coef)


def normal_quantile(p: Value) -> Value:
    tail = p.clip(high=1 - p).clip(NORMAL_TAIL)
    magnitude = polynomial((-tail.apply("Log")).apply("Log"), list(_normal_quantile_fit()))
    return (p - 0.5).apply("Sign") * magnitude


def normalize(x: Value, norm: str, smallest: float = 10 * np.finfo(float).eps) -> Value:
    """Each row over its norm, unless that is below `smallest`."""
    if norm == "max":
        size = abs(x).reduce("ReduceMax")
    else:
        size = x.reduce({"l1": "ReduceL1", "l2": "ReduceL2"}[norm])
    return x / where(size < smallest, 1, size)
