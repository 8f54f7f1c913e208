"""Statuses, strings and structs across the boundary with C."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._errors import ArgumentError, Error, FileError, FormatError, UnsupportedError
from ._native import ffi, lib

__all__ = ["ffi", "lib"]

Array = NDArray[Any]
Matrix = NDArray[np.float32]
CData = Any

FLOATS = ffi.typeof("float[]")
DOUBLES = ffi.typeof("double[]")

_EXCEPTIONS: dict[int, type[Exception]] = {
    lib.FFNN_ERR_ARGUMENT: ArgumentError,
    lib.FFNN_ERR_MEMORY: MemoryError,
    lib.FFNN_ERR_IO: FileError,
    lib.FFNN_ERR_FORMAT: FormatError,
    lib.FFNN_ERR_UNSUPPORTED: UnsupportedError,
    lib.FFNN_ERR_LIMIT: UnsupportedError,
}


def check(status: int) -> None:
    if status:
        # A long message may be cut in the middle of a character.
        message = ffi.string(lib.ffnn_last_error()).decode(errors="replace")
        raise _EXCEPTIONS.get(status, Error)(message)


def text(pointer: CData) -> str:
    return str(ffi.string(pointer), "utf-8", "surrogateescape")


def version() -> str:
    return text(lib.ffnn_version())


def c_string(string: str | None) -> CData:
    if string is None:
        return ffi.NULL
    if not isinstance(string, str):
        raise TypeError(f"expected a string, not {string!r}")
    if "\0" in string:
        raise ArgumentError(f"{string!r} holds a NUL character")
    return ffi.new("char[]", string.encode("utf-8", "surrogateescape"))


def c_strings(strings: Iterable[object]) -> list[CData]:
    """For a `const char *const *` argument. Column names need not be strings in pandas."""
    if isinstance(strings, str):
        raise TypeError(f"expected a list of names, not the single string {strings!r}")
    return [c_string(str(string)) for string in strings]


def choose(what: str, name: str, choices: Mapping[Any, int]) -> int:
    if name not in choices:
        raise ArgumentError(f"unknown {what} {name!r}; choose from {', '.join(choices)}")
    return choices[name]


def new_struct(name: str) -> CData:
    """What the struct's _INIT macro gives in C."""
    return ffi.new(f"{name} *", {"size": ffi.sizeof(name)})


def new_model(function: Any, *arguments: object) -> CData:
    """Call a function whose last argument receives a model, and own that model."""
    result = ffi.new("ffnn_model **")
    check(function(*arguments, result))
    return ffi.gc(result[0], lib.ffnn_model_free)


def bytes_held(function: Any, handle: CData) -> int:
    result = ffi.new("size_t *")
    check(function(handle, result))
    return int(result[0])


def describe(kind: str, handle: CData, index: int) -> CData:
    """The info struct of a model's "input", "output", "layer" or "value"."""
    info = new_struct("ffnn_port_info" if kind in ("input", "output") else f"ffnn_{kind}_info")
    check(getattr(lib, f"ffnn_model_{kind}")(handle, index, info))
    return info


def describe_all(kind: str, handle: CData) -> list[CData]:
    count = getattr(lib, f"ffnn_model_{kind}_count")(handle)
    return [describe(kind, handle, index) for index in range(count)]


class Port(NamedTuple):
    """One input or output: a range of columns in the input or output matrix."""

    name: str
    offset: int
    width: int

    @property
    def columns(self) -> slice:
        return slice(self.offset, self.offset + self.width)


def column_names(handle: CData) -> list[str]:
    width = lib.ffnn_model_input_width(handle)
    return [text(lib.ffnn_model_column_name(handle, column)) for column in range(width)]


def ports(kind: str, handle: CData) -> tuple[Port, ...]:
    return tuple(Port(text(p.name), p.offset, p.width) for p in describe_all(kind, handle))
