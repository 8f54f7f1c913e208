"""Arrow's C data interface: reading any library's streams, and wrapping NumPy arrays.

It takes the place of pyarrow or nanoarrow, which a user of pandas or NumPy need not have.
"""

import ctypes
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from ._errors import ArgumentError
from ._library import Array, CData, ffi, lib, text

_SCHEMA = ffi.typeof("struct ArrowSchema *")
_ARRAY = ffi.typeof("struct ArrowArray *")
_STREAM = ffi.typeof("struct ArrowArrayStream *")
_BUFFERS = ffi.typeof("const void *[]")
_RELEASE_SCHEMA = ffi.addressof(lib, "release_schema")
_RELEASE_ARRAY = ffi.addressof(lib, "release_array")

# NumPy's one-letter codes, and Arrow's. A NumPy boolean is a byte.
_NUMBER_FORMATS = {
    np.dtype(dtype): ffi.new("char[]", code.encode())
    for dtype, code in zip("?bBhHiIqQefd", "CcCsSiIlLefg", strict=True)
}
_STRING_FORMAT = ffi.new("char[]", b"U")
_STRUCT_FORMAT = ffi.new("char[]", b"+s")

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Chunk:
    """Consecutive rows of a column, or of a table.

    For a table, `positions` says which of its columns feed the model; None takes them in order.
    """

    __slots__ = ("array", "owners", "positions", "schema")

    def __init__(
        self, schema: CData, array: CData, owners: object, positions: list[int] | None = None
    ) -> None:
        self.schema, self.array, self.positions = schema, array, positions
        self.owners = owners  # Whatever holds the memory that the structs point at.

    def time_column(self) -> str | None:
        """The name of the first of a table's bound columns that holds times, if any does."""
        for position in self.positions or range(self.schema.n_children):
            column = self.schema.children[position]
            if text(column.format).startswith("t") and column.name:
                return text(column.name)
        return None

    def __len__(self) -> int:
        return int(self.array.length)

    def slice(self, start: int, stop: int) -> "Chunk":
        if stop - start == self.array.length:
            return self
        array = ffi.new(_ARRAY, self.array[0])
        array.offset += start
        array.length = stop - start
        array.null_count = -1 if array.null_count else 0
        return Chunk(self.schema, array, self, self.positions)


Slab = Array | Chunk
# A row count, if it is known, and matrices or tables that hold those rows in order.
Slabs = tuple[int | None, Iterable[Slab]]


def is_arrow(kind: type) -> bool:
    return hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "__arrow_c_array__")


def is_arrow_data(x: Any) -> bool:
    """pandas offers any Series as Arrow, by converting it, and only if pyarrow is installed."""
    kind = type(x)
    if hasattr(kind, "iloc") and x.ndim == 1:
        return hasattr(x.dtype, "pyarrow_dtype") and is_arrow(kind)
    return is_arrow(kind)


def is_flat_list(schema: CData) -> bool:
    is_list = schema.n_children == 1 and text(schema.format) != "+s"
    return bool(is_list and not schema.children[0].n_children)


class Stream:
    """The chunks of anything that has Arrow's PyCapsule interface. They can be read once.

    A source that `is_one_batch` is exported as an array, in less than half of a stream's time.
    """

    def __init__(self, source: Any, is_one_batch: bool = False) -> None:
        self._stream = None
        try:
            if not is_one_batch and hasattr(source, "__arrow_c_stream__"):
                self._capsules = source.__arrow_c_stream__()
                self._stream = _open(self._capsules, _STREAM, b"arrow_array_stream")
            else:
                self._capsules = source.__arrow_c_array__()
                self.schema = _open(self._capsules[0], _SCHEMA, b"arrow_schema")
                self._array = _open(self._capsules[1], _ARRAY, b"arrow_array")
        except MemoryError:
            raise
        except Exception as error:
            raise ArgumentError(f"the {type(source).__name__} cannot be read: {error}") from error
        if self._stream is not None:
            self.schema = self._receive(self._stream.get_schema, _SCHEMA)
        if not self.schema.release:
            raise ArgumentError("the Arrow data has already been consumed")

    @property
    def is_table(self) -> bool:
        return text(self.schema.format) == "+s"

    @property
    def header(self) -> tuple[str, ...]:
        children = ffi.unpack(self.schema.children, self.schema.n_children)
        return tuple(text(child.name) if child.name else "" for child in children)

    def chunks(self, positions: list[int] | None = None) -> Iterator[Chunk]:
        if self._stream is None:
            yield Chunk(self.schema, self._array, None, positions)
            return
        try:
            while (array := self._receive(self._stream.get_next, _ARRAY)).release:
                yield Chunk(self.schema, array, None, positions)
        finally:
            self.close()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Hands the stream on to another library."""
        return self._capsules

    def close(self) -> None:
        """Without waiting to be collected: a database may hold its connection until then."""
        if self._stream is not None:
            _release(self._stream)

    def _receive(self, getter: CData, kind: CData) -> CData:
        stream: CData = self._stream
        if not stream.release:
            raise ArgumentError("the Arrow stream has already been consumed")
        result = ffi.new(kind)
        if code := getter(stream, result):
            message = stream.get_last_error(stream)
            raise ArgumentError(f"the Arrow stream failed: {text(message) if message else code}")
        return ffi.gc(result, _release)


def _open(capsule: object, kind: CData, name: bytes) -> CData:
    """A pointer that keeps the capsule alive."""
    return ffi.gc(ffi.cast(kind, _capsule_pointer(capsule, name)), lambda _: capsule)


def _release(struct: CData) -> None:
    if struct.release:
        struct.release(struct)


def _chunk(code: CData, rows: int, is_null: Array | None, *data: Array | bytes) -> Chunk:
    nulls = 0 if is_null is None else int(np.count_nonzero(is_null))
    validity = ffi.NULL
    if is_null is not None and nulls:
        validity = ffi.from_buffer(np.packbits(~is_null, bitorder="little"))
    pointers = [validity, *map(ffi.from_buffer, data)]
    buffers = ffi.new(_BUFFERS, pointers)
    schema = ffi.new(_SCHEMA, {"format": code, "release": _RELEASE_SCHEMA})
    array = ffi.new(_ARRAY, (rows, nulls, 0, len(pointers), 0, buffers))
    array.release = _RELEASE_ARRAY
    return Chunk(schema, array, (pointers, buffers))


def numbers(values: Array, is_null: Array | None = None) -> Chunk:
    """In place, if the vector is contiguous and of one of Arrow's types."""
    flags = values.flags
    if not (values.dtype in _NUMBER_FORMATS and flags.c_contiguous and flags.aligned):
        dtype = values.dtype.newbyteorder("=")
        values = np.array(values, dtype if dtype in _NUMBER_FORMATS else np.float64)
    return _chunk(_NUMBER_FORMATS[values.dtype], len(values), is_null, values)


def strings(values: Sequence[bytes | None]) -> Chunk:
    is_null = np.array([value is None for value in values], bool)
    present = [value or b"" for value in values]
    offsets = np.fromiter(accumulate(map(len, present), initial=0), np.int64, len(values) + 1)
    return _chunk(_STRING_FORMAT, len(values), is_null, offsets, b"".join(present))


def dictionary(indices: Array, entries: Chunk) -> Chunk:
    """A negative index is a null."""
    chunk = numbers(indices, indices < 0)
    chunk.schema.dictionary, chunk.array.dictionary = entries.schema, entries.array
    chunk.owners = (chunk.owners, entries)
    return chunk


def as_list_table(column: Chunk) -> Chunk:
    """A column of lists as a table, in which it stands for whole rows."""
    table = _struct([ffi.NULL], [column], len(column))
    table.positions = [0]
    return table


def side_by_side(names: Sequence[CData], columns: Sequence[Sequence[Chunk]]) -> Iterator[Chunk]:
    """Columns of one length as a table, which is cut wherever one of them is."""
    if all(len(column) == 1 for column in columns) and (rows := len(columns[0][0])):
        yield _struct(names, [column[0] for column in columns], rows)
        return
    sources = [filter(None, column) for column in columns]
    current = [next(source, None) for source in sources]
    while len(chunks := [chunk for chunk in current if chunk]) == len(columns):
        rows = min(map(len, chunks))
        yield _struct(names, [chunk.slice(0, rows) for chunk in chunks], rows)
        current = [
            chunk.slice(rows, len(chunk)) if len(chunk) > rows else next(source, None)
            for chunk, source in zip(chunks, sources, strict=True)
        ]


def _struct(names: Sequence[CData], children: list[Chunk], rows: int) -> Chunk:
    named = [ffi.new(_SCHEMA, child.schema[0]) for child in children]
    for schema, name in zip(named, names, strict=True):
        schema.name = name
    schemas = ffi.new("struct ArrowSchema *[]", named)
    arrays = ffi.new("struct ArrowArray *[]", [child.array for child in children])
    table = _chunk(_STRUCT_FORMAT, rows, None)
    table.schema.n_children = table.array.n_children = len(children)
    table.schema.children, table.array.children = schemas, arrays
    table.owners = (table.owners, names, children, named, schemas, arrays)
    return table
