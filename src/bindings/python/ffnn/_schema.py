"""A model's input columns: their names and kinds, and where a header has them."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from types import NoneType
from typing import Any, Literal, NamedTuple

import numpy as np

from ._errors import ArgumentError, warn
from ._library import Array, CData, c_strings, check, column_names, describe, ffi, lib, text

Kind = Literal["real", "integer", "text"]
Header = Sequence[object]

# From here up, a float64 may be a rounded integer.
EXACT_LIMIT = 2**53

_KINDS: dict[int, Kind] = {
    lib.FFNN_COLUMN_REAL: "real",
    lib.FFNN_COLUMN_INTEGER: "integer",
    lib.FFNN_COLUMN_TEXT: "text",
}
_REMEMBERED_HEADERS = 32
_PLAIN_TYPES = frozenset((float, int, bool, NoneType, np.float64, np.float32, np.int64, np.bool_))
_PLAIN_TYPES_OR_TEXT = _PLAIN_TYPES | {str}
_NOT_PLAIN = object()


class Column(NamedTuple):
    """One input column. `categories` is the text that the model knows, in a text column."""

    name: str | None
    kind: Kind
    categories: tuple[str, ...]


class CodedMatrix(np.ndarray[Any, Any]):
    """A matrix with codes for text. It remembers the values, so that an error can quote them."""

    rows: Sequence[Sequence[Any]]


class _Codes(dict[str, int]):
    """A text column's codes. Only categories are remembered, so the model bounds its size."""

    def __init__(self, handle: CData, column: int) -> None:
        self._handle, self._column = handle, column

    def __missing__(self, value: str) -> int:
        data = value.encode("utf-8", "surrogatepass")
        code: int = lib.ffnn_model_category_code(self._handle, self._column, data, len(data))
        if code >= 0:
            self[value] = code
        return code

    def of_other(self, value: object) -> object:
        """For a value that is not exactly a str: None if it is missing."""
        if type(value) is np.str_:
            return self[str(value)]
        return None if value is None or (type(value) is float and value != value) else _NOT_PLAIN


class Binder:
    """Finds a model's columns in headers: all of them, or those of one input."""

    def __init__(self, handle: CData, input_index: int | None = None) -> None:
        self._handle = handle
        self.first: int = 0
        self.width: int = lib.ffnn_model_input_width(handle)
        self.what = "the input"
        self._find = partial(lib.ffnn_model_bind_columns, handle)
        if input_index is not None:
            port = describe("input", handle, input_index)
            self.first, self.width = port.offset, port.width
            self.what = f"input {text(port.name)!r}"
            self._find = partial(lib.ffnn_model_bind_input, handle, input_index)
        self.has_names = bool(lib.ffnn_model_column_name(handle, 0))
        self._bindings: dict[Header, list[int] | None] = {}
        self._latest: tuple[Header | None, list[int] | None] = (None, None)

    def bind(self, header: Header) -> list[int] | None:
        """Where each of the columns is in a header; None if the header is just those."""
        if not self.has_names:
            if len(header) != self.width:
                raise ArgumentError(
                    f"the table has {len(header)} columns and the model takes {self.width}. The "
                    "model has no column names: pass just its columns, in order, or use "
                    "with_columns()"
                )
            warn_of_unused(header)
            return None
        # Some readers give the same tuple while its names last, and a wide one is slow to hash.
        latest, binding = self._latest
        if header is latest:
            return binding
        try:
            binding = self._bindings[header]
        except KeyError:
            binding = self._bind_anew(header)
        self._latest = (header, binding)
        return binding

    def _bind_anew(self, header: Header) -> list[int] | None:
        found = ffi.new("size_t[]", self.width)
        check(self._find(c_strings(header), len(header), found))
        positions = list(found)
        if len(self._bindings) >= _REMEMBERED_HEADERS:
            self._bindings.clear()
        binding = None if positions == list(range(len(header))) else positions
        self._bindings[header] = binding
        return binding


class Schema(Binder):
    """All of a model's columns."""

    def __init__(self, handle: CData) -> None:
        super().__init__(handle)
        self.kinds = [_KINDS[lib.ffnn_model_column_kind(handle, i)] for i in range(self.width)]
        self.texts = [i for i, kind in enumerate(self.kinds) if kind == "text"]
        self.integers = [i for i, kind in enumerate(self.kinds) if kind == "integer"]
        self._codes = [(column, _Codes(handle, column)) for column in self.texts]
        self._input_binders: dict[int, Binder] = {}

    @cached_property
    def names(self) -> Sequence[str | None]:
        return column_names(self._handle) if self.has_names else [None] * self.width

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(map(Column, self.names, self.kinds, map(self._categories, range(self.width))))

    def _categories(self, column: int) -> tuple[str, ...]:
        count = lib.ffnn_model_category_count(self._handle, column)
        return tuple(text(lib.ffnn_model_category(self._handle, column, i)) for i in range(count))

    def binder_for(self, input_index: int) -> Binder:
        if input_index not in self._input_binders:
            self._input_binders[input_index] = Binder(self._handle, input_index)
        return self._input_binders[input_index]

    def is_exact(self, matrix: Array) -> bool:
        """Whether a matrix that NumPy made of mixed values is sure to have rounded no integer."""
        if not self.integers or matrix.dtype.kind in "bi" or not matrix.size:
            return True
        # Most matrices hold no large number at all. These calls are quick, and stop at a NaN.
        flat = matrix.ravel("K")
        if flat.item(flat.argmin()) > -EXACT_LIMIT and flat.item(flat.argmax()) < EXACT_LIMIT:
            return True
        return not (abs(matrix[:, self.integers]) >= np.float64(EXACT_LIMIT)).any()

    def are_plain(self, values: Sequence[Any]) -> bool:
        """Whether each is a single value that needs no converting."""
        return (_PLAIN_TYPES_OR_TEXT if self.texts else _PLAIN_TYPES).issuperset(map(type, values))

    def plain_rows(self, rows: Sequence[Sequence[Any]]) -> Array | None:
        """The short way for a few rows of Python values; None unless all are plain ones."""
        coded = []
        for row in rows:
            if self.texts:
                row = list(row)
                for column, codes in self._codes:
                    value = row[column]
                    row[column] = codes[value] if type(value) is str else codes.of_other(value)
            if not _PLAIN_TYPES.issuperset(map(type, row)):
                return None
            for column in self.integers:
                if (value := row[column]) and (value >= EXACT_LIMIT or value <= -EXACT_LIMIT):
                    return None
            coded.append(row)
        try:
            matrix = np.array(coded, np.float64)
        except OverflowError:
            return None
        if not self.texts:
            return matrix
        with_values = matrix.view(CodedMatrix)
        with_values.rows = rows
        return with_values


def warn_of_unused(header: Header) -> None:
    """For a model without column names, unless the header is what a library makes up."""
    if not _is_default(header):
        warn(
            f"the model has no column names, so columns bind by position: {header[0]!r} to "
            f"{header[-1]!r}. Name them with with_columns(), or pass an array"
        )


@lru_cache(maxsize=_REMEMBERED_HEADERS)
def _is_default(header: Header) -> bool:
    names = enumerate(map(str, header))
    return all(name in (f"{i}", f"column_{i}", f"field_{i}", f"f{i}") for i, name in names)
