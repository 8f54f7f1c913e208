"""An ONNX graph of matrices, written with Python's operators."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from .._library import Array
from . import protobuf

FLOAT, DOUBLE, INTEGER, BOOLEAN, TEXT = map(np.dtype, ("f4", "f8", "i8", "?", "O"))

# The loader makes no selectable value of a name that begins so.
_UNNAMED = "ffnn~"
_serial_numbers = count()


@dataclass(eq=False)
class Value:
    """Rows × `width`, and how it is computed. Only what an output needs is ever written.

    The other operand of an arithmetic operator is a value, a number or a row of numbers.
    """

    operator: str  # Empty for an input.
    operands: Sequence["Value | Array"]
    width: int
    dtype: np.dtype[Any]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    serial: int = field(default_factory=_serial_numbers.__next__)

    # Makes NumPy leave `array * value` to __rmul__.
    __array_ufunc__ = None

    def apply(self, operator: str, **attributes: Any) -> "Value":
        return Value(operator, [self], self.width, self.dtype, attributes)

    def test(self, operator: str) -> "Value":
        return Value(operator, [self], self.width, BOOLEAN)

    def cast(self, dtype: np.dtype[Any]) -> "Value":
        if dtype == self.dtype:
            return self
        return Value("Cast", [self], self.width, dtype, {"to": protobuf.element_type(dtype)})

    def reduce(self, operator: str) -> "Value":
        return Value(operator, [self, np.array([1], INTEGER)], 1, self.dtype)

    def sum(self) -> "Value":
        return self if self.width == 1 else self.reduce("ReduceSum")

    def argmax(self) -> "Value":
        return Value("ArgMax", [self], 1, INTEGER, {"axis": 1})

    def clip(self, low: Any = None, high: Any = None) -> "Value":
        result = self if low is None else combine("Max", self, low)
        return result if high is None else combine("Min", result, high)

    def equals(self, other: Any) -> "Value":
        return combine("Equal", self, other, BOOLEAN)

    def look_up(self, table: Array) -> "Value":
        """Each of these indices as its number, or row of numbers, in a table."""
        found = Value("Gather", [table, self], self.width * table[0].size, table.dtype)
        return found if table.ndim == 1 else found.apply("Flatten", axis=1)

    def __getitem__(self, columns: Any) -> "Value":
        picked = np.atleast_1d(np.arange(self.width, dtype=INTEGER)[columns])
        if np.array_equal(picked, np.arange(self.width)):
            return self
        return Value("Gather", [self, picked], len(picked), self.dtype, {"axis": 1})

    def __matmul__(self, weights: Any) -> "Value":
        weights = weights.toarray() if hasattr(weights, "toarray") else weights
        matrix = np.asarray(weights, self.dtype).reshape(self.width, -1)
        return Value("MatMul", [self, matrix], matrix.shape[1], self.dtype)

    def __add__(self, other: Any) -> "Value":
        return combine("Add", self, other)

    def __sub__(self, other: Any) -> "Value":
        return combine("Sub", self, other)

    def __rsub__(self, other: Any) -> "Value":
        return combine("Sub", other, self)

    def __mul__(self, other: Any) -> "Value":
        return combine("Mul", self, other)

    def __truediv__(self, other: Any) -> "Value":
        return combine("Div", self, other)

    def __pow__(self, other: Any) -> "Value":
        return combine("Pow", self, other)

    def __neg__(self) -> "Value":
        return self.apply("Neg")

    def __abs__(self) -> "Value":
        return self.apply("Abs")

    def __gt__(self, other: Any) -> "Value":
        return combine("Greater", self, other, BOOLEAN)

    def __ge__(self, other: Any) -> "Value":
        return combine("GreaterOrEqual", self, other, BOOLEAN)

    def __lt__(self, other: Any) -> "Value":
        return combine("Less", self, other, BOOLEAN)

    def __le__(self, other: Any) -> "Value":
        return combine("LessOrEqual", self, other, BOOLEAN)

    __radd__ = __add__
    __rmul__ = __mul__


def _in_one_type(operands: Sequence[Any]) -> tuple[list[Value | Array], int, np.dtype[Any]]:
    """Also their width when broadcast, and that type: the widest among the values."""
    dtypes = [x.dtype for x in operands if isinstance(x, Value)]
    dtype = np.result_type(*dtypes) if dtypes else DOUBLE
    alike = [x.cast(dtype) if isinstance(x, Value) else np.asarray(x, dtype) for x in operands]
    return alike, max(x.width if isinstance(x, Value) else x.size for x in alike), dtype


def combine(operator: str, left: Any, right: Any, dtype: np.dtype[Any] | None = None) -> Value:
    operands, width, shared = _in_one_type([left, right])
    return Value(operator, operands, width, shared if dtype is None else dtype)


def where(condition: Value, if_true: Any, if_false: Any) -> Value:
    operands, width, dtype = _in_one_type([if_true, if_false])
    return Value("Where", [condition, *operands], max(width, condition.width), dtype)


def join(parts: Iterable[Value]) -> Value:
    """Side by side."""
    values = list(parts)
    if len(values) == 1:
        return values[0]
    operands, _, dtype = _in_one_type(values)
    return Value("Concat", operands, sum(value.width for value in values), dtype, {"axis": 1})


def total(terms: Iterable[Value]) -> Value:
    first, *others = terms
    return sum(others, first)


def serialize(
    inputs: Mapping[str, Value], outputs: Mapping[str, Value], metadata: Mapping[str, str]
) -> bytes:
    outputs = {name: value.apply("Identity") for name, value in outputs.items()}
    needed, waiting = set(inputs.values()), list(outputs.values())
    while waiting:
        if (value := waiting.pop()) not in needed:
            needed.add(value)
            waiting += [operand for operand in value.operands if isinstance(operand, Value)]

    names = {value: name for name, value in (*inputs.items(), *outputs.items())}
    nodes: list[bytes] = []
    constants: list[bytes] = []

    def name_of(operand: Value | Array) -> str:
        if isinstance(operand, Value):
            return names[operand]
        name = f"{_UNNAMED}constant{len(constants)}"
        constants.append(protobuf.tensor(name, operand))
        return name

    # A value is made after its operands, so this is an order in which the nodes can run.
    for value in sorted(needed - set(inputs.values()), key=lambda value: value.serial):
        name = names.setdefault(value, f"{_UNNAMED}{len(nodes)}")
        operands = map(name_of, value.operands)
        nodes.append(protobuf.node(value.operator, operands, name, value.attributes))

    def ports(values: Mapping[str, Value]) -> list[bytes]:
        return [protobuf.port(name, value.dtype, value.width) for name, value in values.items()]

    return protobuf.model(nodes, constants, ports(inputs), ports(outputs), metadata)
