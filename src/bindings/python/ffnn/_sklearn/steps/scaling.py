"""Steps that rescale or reshape each number, and their inverses for a regressor's target."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import special, stats

from ..._library import Array
from .. import functions
from ..columns import (
    Columns,
    Refusal,
    columns_of,
    note_edges,
    note_ranges,
    precision_of,
    rising_from,
)
from ..conversion import RELEASE, Conversion
from ..graph import DOUBLE, FLOAT, Value, join, where

# Operations in order, each with a number or one for each column.
Arithmetic = Sequence[tuple[str, Any]]

_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": lambda x, number: x + number,
    "-": lambda x, number: x - number,
    "*": lambda x, number: x * number,
    "/": lambda x, number: x / number,
    "at least": lambda x, number: x.clip(number, None),
    "at most": lambda x, number: x.clip(None, number),
}
_INVERSES = {"+": "-", "-": "+", "*": "/", "/": "*"}

# A power of zero is a logarithm, and so is this one, to the last bit.
_LEAST_POWER = 1e-19


def _calculate(arithmetic: Arithmetic, x: Any) -> Any:
    for operation, numbers in arithmetic:
        y = _OPERATIONS[operation](x, numbers)
        x = y if isinstance(y, Value) else y.astype(x.dtype)
    return x


def rescale(conversion: Conversion, columns: Columns, arithmetic: Arithmetic) -> Columns:
    rows = [
        (operation, np.broadcast_to(numbers, len(columns))) for operation, numbers in arithmetic
    ]
    each = ([(operation, row[i : i + 1]) for operation, row in rows] for i in range(len(columns)))
    result = _calculate(arithmetic, conversion.matrix(columns))
    return rising_from(columns, result, (partial(_calculate, own) for own in each))


def _undo(arithmetic: Arithmetic, x: Any) -> Any:
    return _calculate([(_INVERSES[o], n) for o, n in reversed(arithmetic) if o in _INVERSES], x)


def _arithmetic_of(step: Any) -> Arithmetic:
    if hasattr(step, "with_std"):
        parts = [("-", step.mean_, step.with_mean), ("/", step.scale_, step.with_std)]
    elif hasattr(step, "with_centering"):
        parts = [("-", step.center_, step.with_centering), ("/", step.scale_, step.with_scaling)]
    else:
        is_min_max, clips = hasattr(step, "feature_range"), getattr(step, "clip", False)
        low, high = step.feature_range if is_min_max else (-1, 1)
        parts = [("*" if is_min_max else "/", step.scale_, True)]
        parts += [("+", getattr(step, "min_", 0), is_min_max)]
        parts += [("at least", low, clips), ("at most", high, clips)]
    return [(operation, numbers) for operation, numbers, is_on in parts if is_on]


def scaler(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    arithmetic = _arithmetic_of(step)
    # Past the range seen in training too, where a scaler may clip.
    low, high = getattr(step, "feature_range", (-1, 1))
    ends = np.repeat([[1.5 * low - 0.5 * high], [1.5 * high - 0.5 * low]], len(columns), axis=1)
    note_ranges(columns, *_undo(arithmetic, ends))
    if hasattr(step, "with_std") and RELEASE >= (1, 8):
        # It rounds its own numbers to the input's type.
        dtype = np.result_type(*map(precision_of, columns))
        arithmetic = [(operation, numbers.astype(dtype)) for operation, numbers in arithmetic]
    if getattr(step, "clip", False):
        conversion.reject(conversion.matrix(columns).test("IsInf"))
    return rescale(conversion, columns, arithmetic)


def inverse_scaler(conversion: Conversion, step: Any, y: Value) -> Value:
    result: Value = _undo(_arithmetic_of(step), y)
    return result


def normalizer(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    return columns_of(functions.normalize(conversion.finite_matrix(columns), step.norm))


def tfidf(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    x = conversion.finite_matrix(columns)
    if step.sublinear_tf:
        x = where(x.equals(0), 0, x.apply("Log") + 1)
    if step.use_idf:
        x = x * step.idf_
    return columns_of(x if step.norm is None else functions.normalize(x, step.norm))


def polynomial_features(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    x = conversion.finite_matrix(columns)
    with_one = join([x, x[0] * 0 + 1])
    factors = np.full((len(step.powers_), max(1, step.powers_.sum(axis=1).max())), x.width)
    for row, powers in zip(factors, step.powers_, strict=True):
        row[: powers.sum()] = np.repeat(np.arange(x.width), powers)
    product = with_one[factors[:, 0]]
    for picked in factors.T[1:]:
        product = product * with_one[picked]
    return columns_of(product)


def _signed_powers(step: Any, x: Value) -> Value:
    """Yeo-Johnson's power is λ at or above zero, and 2 - λ below."""
    return where(x < 0, _nonzero(2 - step.lambdas_), _nonzero(step.lambdas_))


def _nonzero(powers: Array) -> Array:
    return np.where(abs(powers) < _LEAST_POWER, _LEAST_POWER, powers)


def power(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    x = conversion.matrix(columns)
    conversion.reject(x.test("IsInf"))
    if step.method == "box-cox":
        conversion.reject(x <= 0)
        powers = _nonzero(step.lambdas_)
        y = functions.expm1(x.apply("Log") * powers) / powers
    else:
        signed = _signed_powers(step, x)
        y = x.apply("Sign") * functions.expm1(functions.log1p(abs(x)) * signed) / signed
    for column in columns:
        note_edges(column, [-1 if step.method == "box-cox" else 0])
    result = rising_from(columns, y, (partial(_power_of, step, each) for each in step.lambdas_))
    return scaler(conversion, step._scaler, result) if step.standardize else result


def _power_of(step: Any, exponent: float, x: Array) -> Array:
    if step.method == "box-cox":
        return np.asarray(special.boxcox(x, exponent))
    # Older releases have a formula of their own, which rounds differently.
    return np.asarray(getattr(step, "_yeo_johnson_transform", stats.yeojohnson)(x, exponent))


def inverse_power(conversion: Conversion, step: Any, y: Value) -> Value:
    if step.standardize:
        y = inverse_scaler(conversion, step._scaler, y)
    if step.method == "box-cox":
        powers = _nonzero(step.lambdas_)
        return (functions.log1p(y * powers) / powers).apply("Exp")
    signed = _signed_powers(step, y)
    return y.apply("Sign") * functions.expm1(functions.log1p(abs(y) * signed) / signed)


def _operator(name: str) -> Callable[[Value], Value]:
    return lambda x: x.apply(name)


_RISING_FUNCTIONS: dict[Any, Callable[[Value], Value]] = {
    np.log: _operator("Log"),
    np.log2: lambda x: x.apply("Log") / np.log(2),
    np.log10: lambda x: x.apply("Log") / np.log(10),
    np.log1p: functions.log1p,
    np.exp: _operator("Exp"),
    np.exp2: lambda x: (x * np.log(2)).apply("Exp"),
    np.expm1: functions.expm1,
    np.sqrt: _operator("Sqrt"),
    np.cbrt: lambda x: x.apply("Sign") * abs(x) ** (1 / 3),
    np.tanh: _operator("Tanh"),
    np.arcsinh: lambda x: (
        x.apply("Sign") * functions.log1p(abs(x) + x * x / ((x * x + 1) ** 0.5 + 1))
    ),
    np.sinh: lambda x: (functions.expm1(x) - functions.expm1(-x)) * 0.5,
    np.floor: _operator("Floor"),
    np.ceil: _operator("Ceil"),
    np.sign: _operator("Sign"),
    special.expit: _operator("Sigmoid"),
    special.log1p: functions.log1p,
    special.expm1: functions.expm1,
}
_FUNCTIONS: dict[Any, Callable[[Value], Value]] = {
    **_RISING_FUNCTIONS,
    np.abs: abs,
    np.negative: lambda x: -x,
    np.square: lambda x: x * x,
    np.reciprocal: _operator("Reciprocal"),
    np.sin: _operator("Sin"),
    np.cos: lambda x: (x + np.pi / 2).apply("Sin"),
    special.logit: lambda x: (x / (1 - x)).apply("Log"),
}
_IDENTITIES = (None, np.asarray, np.array)


def _call(conversion: Conversion, function: Any, arguments: Any, x: Value) -> Value:
    if function is np.clip and set(arguments or ()) <= {"a_min", "a_max", "min", "max"}:
        bounds = {key.removeprefix("a_"): bound for key, bound in arguments.items()}
        return x.clip(bounds.get("min"), bounds.get("max"))
    name = getattr(function, "__name__", type(function).__name__)
    if not isinstance(function, np.ufunc) or function not in _FUNCTIONS:
        known = ", ".join(sorted({"clip", *(each.__name__ for each in _FUNCTIONS)}))
        raise Refusal(f"its function {name} is not one of NumPy's or SciPy's {known}")
    if arguments:
        raise Refusal(f"its function {name} has arguments")
    return _FUNCTIONS[function](x)


def function(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    if step.validate:
        conversion.finite_matrix(columns)
    if step.func in _IDENTITIES and not step.kw_args:
        return columns
    y = _call(conversion, step.func, step.kw_args, conversion.matrix(columns))
    # No step takes the logarithm of zero, say, though some could make a number of it.
    conversion.reject(y.test("IsInf"))
    if step.func in _RISING_FUNCTIONS:
        return rising_from(columns, y, [step.func] * len(columns))
    return columns_of(y)


def inverse_function(conversion: Conversion, step: Any, y: Value) -> Value:
    if step.inverse_func in _IDENTITIES:
        return y
    return _call(conversion, step.inverse_func, step.inv_kw_args, y)


def rounded_to(conversion: Conversion, columns: Columns, dtype: Any) -> Columns:
    if np.dtype(dtype) == DOUBLE:
        return columns
    if np.dtype(dtype) != FLOAT:
        raise Refusal(f"it casts to {np.dtype(dtype)}")
    rounding = [lambda x: x.astype(FLOAT).astype(DOUBLE)] * len(columns)
    return rising_from(columns, conversion.matrix(columns, FLOAT), rounding)


def cast(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    return rounded_to(conversion, columns, step.dtype)


def replacer(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    x = conversion.matrix(rounded_to(conversion, columns, step.dtype))
    return columns_of(where(x.equals(step.from_value), step.to_value, x))
