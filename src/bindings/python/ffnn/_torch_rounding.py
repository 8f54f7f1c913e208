"""Operators that torch.onnx writes inexactly, in terms of ones that it writes exactly.

It divides integers in float32, rounds a quotient or a logarithm twice, and rounds Python's floats
to float32 even beside float64. Each moves some ids or edges into another bucket.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch


def _constant(number: float, dtype: Any) -> Any:
    """A double is the sum of at most three float32 numbers, which the exporter leaves alone."""
    if dtype != torch.float64 or not _needs_double(number):
        return torch.full((), number, dtype=dtype)
    head = float(np.float32(number))
    return torch.full((), head, dtype=dtype) + _constant(number - head, dtype)


def _needs_double(number: Any) -> bool:
    single = torch.finfo(torch.float32)
    return (
        isinstance(number, (int, float))
        and single.tiny <= abs(number) <= single.max
        and float(np.float32(number)) != number
    )


def _scalar_tensor(number: Any, *, dtype: Any = None, **_: Any) -> Any:
    return _constant(number, dtype) if dtype == torch.float64 else NotImplemented


def _promoted(*operands: Any) -> list[Any]:
    dtype = torch.result_type(*operands)
    return [x.to(dtype) if isinstance(x, torch.Tensor) else _constant(x, dtype) for x in operands]


def _has_other_sign(rest: Any, divisor: Any) -> Any:
    return (rest != 0) & torch.logical_xor(rest < 0, divisor < 0)


def _remainder(dividend: Any, divisor: Any) -> Any:
    if not torch.result_type(dividend, divisor).is_floating_point:
        return NotImplemented
    dividend, divisor = _promoted(dividend, divisor)
    rest = torch.fmod(dividend, divisor)
    return torch.where(_has_other_sign(rest, divisor), rest + divisor, rest)


def _floor_divide(dividend: Any, divisor: Any) -> Any:
    if not torch.result_type(dividend, divisor).is_floating_point:
        return NotImplemented
    dividend, divisor = _promoted(dividend, divisor)
    rest = torch.fmod(dividend, divisor)
    quotient = (dividend - rest) / divisor
    return torch.where(_has_other_sign(rest, divisor), quotient - 1, quotient).round()


def _divide(dividend: Any, divisor: Any, *, rounding_mode: str | None) -> Any:
    if rounding_mode is None:
        return NotImplemented
    if torch.result_type(dividend, divisor).is_floating_point:
        return _floor_divide(dividend, divisor) if rounding_mode == "floor" else NotImplemented
    dividend, divisor = _promoted(dividend, divisor)
    floor = dividend // divisor
    if rounding_mode == "floor":
        return floor
    return floor + ((floor < 0) & (dividend % divisor != 0)).to(floor.dtype)


def _logarithm(base: int) -> Callable[[Any], Any]:
    def logarithm(x: Any) -> Any:
        dtype = torch.result_type(x, 1.0)
        return (x.double().log() / _constant(math.log(base), torch.float64)).to(dtype)

    return logarithm


_aten = torch.ops.aten
_EXACT_FORMS: dict[Any, Callable[..., Any]] = {
    _aten.div.Scalar_mode: _divide,
    _aten.div.Tensor_mode: _divide,
    _aten.floor_divide.default: _floor_divide,
    _aten.log10.default: _logarithm(10),
    _aten.log2.default: _logarithm(2),
    _aten.remainder.Scalar: _remainder,
    _aten.remainder.Scalar_Tensor: _remainder,
    _aten.remainder.Tensor: _remainder,
    _aten.scalar_tensor.default: _scalar_tensor,
}


def _is_inexact(node: Any) -> bool:
    if node.target == _aten.scalar_tensor.default:
        return node.kwargs.get("dtype") == torch.float64 and _needs_double(node.args[0])
    return node.target in _EXACT_FORMS


def made_exact(program: Any) -> Any:
    """A torch.export program without those operators, or None if it has none."""
    if not any(map(_is_inexact, program.graph.nodes)):
        return None
    return program.run_decompositions(dict(_EXACT_FORMS))
