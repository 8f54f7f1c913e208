"""Tables, and matrices of any dtype and layout, through a model's sessions."""

import operator
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrow import Chunk, Slab, Slabs
from ._errors import ArgumentError
from ._library import (
    DOUBLES,
    FLOATS,
    Array,
    CData,
    Matrix,
    bytes_held,
    check,
    choose,
    describe_all,
    ffi,
    lib,
    new_struct,
    text,
)
from ._numbers import TIME_ADVICE
from ._schema import CodedMatrix

Route = Literal["automatic", "blas", "reproducible"]

FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)
INT64 = np.dtype(np.int64)

# A byte for each row: 1 if it is bad.
Flags = bytearray | memoryview

_ROUTES = {
    "automatic": lib.FFNN_ROUTE_AUTOMATIC,
    "blas": lib.FFNN_ROUTE_BLAS,
    "reproducible": lib.FFNN_ROUTE_REPRODUCIBLE,
}

# Work is counted in multiply-adds. Python sees Ctrl-C only between calls to C, so a call gets a
# few tenths of a second of it. Below _SOLO_WORK, waking a worker costs more than it saves.
_CALL_WORK = 1 << 34
_SOLO_WORK = 1 << 20
_WORK_PER_VALUE = 32

# Input that needs converting goes through a buffer that stays in cache.
_BUFFER_BYTES = 1 << 19
_FEWEST_BUFFER_ROWS = 512
_CACHE_LINE = 64
_CLASHING_STRIDE = 2048

# Bound once: a look-up costs a noticeable share of a one-row call.
_empty = np.empty
_address = ffi.from_buffer
_run = lib.ffnn_run
_find_bad_rows = lib.ffnn_find_bad_rows
_BYTES = ffi.typeof("uint8_t[]")

# For each dtype that C reads: the call, the C array type and the ffnn_matrix_type.
_ENTRIES: dict[np.dtype[Any], tuple[Callable[..., int], CData, int]] = {
    FLOAT32: (lib.ffnn_run_strided, FLOATS, lib.FFNN_MATRIX_FLOAT),
    FLOAT64: (lib.ffnn_run_double, DOUBLES, lib.FFNN_MATRIX_DOUBLE),
    INT64: (lib.ffnn_run_int64, ffi.typeof("int64_t[]"), lib.FFNN_MATRIX_INT64),
}


class BadRows(NamedTuple):
    """The rows whose scores should not be used, and what is wrong with the first."""

    mask: NDArray[np.bool_]
    reason: str

    def error(self, rows_before: int = 0) -> ArgumentError:
        rows = np.flatnonzero(self.mask)
        others = f" (and {len(rows) - 1} more)" if len(rows) > 1 else ""
        return ArgumentError(f"row {rows_before + rows[0]}{others} has no score: {self.reason}")


class SessionOptions(NamedTuple):
    """How a model runs. `load` documents the fields."""

    threads: int | None
    route: Route
    max_tile_rows: int | None


class Runner:
    """Lends each call a session of its own.

    list.pop() and append() are atomic, so there is no lock to be held across a fork. A child
    inherits only the idle sessions in the lists, and may use those.
    """

    def __init__(self, handle: CData, options: SessionOptions) -> None:
        threads, route, tallest = self.options = options
        if threads is not None and not 1 <= operator.index(threads) < 1 << 31:
            raise ArgumentError(f"threads is {threads}; give 1 or more, or None for all CPUs")
        if tallest is not None and not 1 <= operator.index(tallest) < 1 << 32:
            raise ArgumentError(f"max_tile_rows is {tallest}; give 1 or more, or None")
        self._route_code = choose("route", route, _ROUTES)
        self._handle = handle
        self._input_width: int = lib.ffnn_model_input_width(handle)
        self.output_width: int = lib.ffnn_model_output_width(handle)

        row_work = sum(layer.inputs * layer.outputs for layer in describe_all("layer", handle))
        row_work += _WORK_PER_VALUE * sum(value.width for value in describe_all("value", handle))
        self._call_rows = max(16, _CALL_WORK // row_work)
        self._one_step_rows = min(self._call_rows, _FEWEST_BUFFER_ROWS)
        # Small calls take sessions without workers, so a server's threads start none.
        self._solo_rows = self._call_rows if threads == 1 else _SOLO_WORK // row_work
        cached_rows = max(_BUFFER_BYTES // (8 * self._input_width), _FEWEST_BUFFER_ROWS)
        self._short_rows = min(self._solo_rows, self._call_rows, cached_rows)
        self._solo_sessions: list[CData] = []
        self._team_sessions: list[CData] = []

    def run_packed(self, x: Matrix, rows: int) -> Matrix:
        """The short way, for aligned float32 rows with no gaps."""
        out = _empty((rows, self.output_width), FLOAT32)
        if rows > self._solo_rows:
            self.run(x.reshape(rows, -1), out)
            return out
        # _borrow(), spelled out: calling it adds 2% to one row through a small model.
        idle = self._solo_sessions
        try:
            session = idle.pop()
        except IndexError:
            session = self._new_session(1)
        status = _run(session, _address(FLOATS, x), rows, _address(FLOATS, out))
        idle.append(session)
        if status:
            check(status)
        return out

    def run_matrix(self, x: Array, flags: Flags | None = None) -> Matrix:
        """Into a new matrix. A few rows that C can read as they are skip run()'s layers."""
        rows, entry, layout = len(x), _ENTRIES.get(x.dtype), x.flags
        out = _empty((rows, self.output_width), FLOAT32)
        if not (entry and rows <= self._short_rows and layout.c_contiguous and layout.aligned):
            self.run(x, out, flags)
            return out
        session = self._borrow(self._solo_sessions, 1)
        function, numbers, kind = entry
        source, scores = _address(numbers, x), _address(FLOATS, out)
        status = function(session, source, 0, rows, scores, 0)
        self._solo_sessions.append(session)
        if flags is not None and not status:
            status = _find_bad_rows(
                self._handle, source, kind, 0, rows, scores, _address(_BYTES, flags)
            )
        if status:
            check(status)
        return out

    def run(self, x: Slab, out: Matrix, flags: Flags | None = None) -> None:
        """`out` must pass has_plain_rows(), and not overlap `x`. For a table or with `flags`, it
        must have no gaps either."""
        rows = len(out)
        if rows <= self._solo_rows:
            idle, threads = self._solo_sessions, 1
        else:
            idle, threads = self._team_sessions, self.options.threads or lib.FFNN_THREADS_ALL
        session = self._borrow(idle, threads)
        if type(x) is Chunk:
            self._run_table(session, x, out, flags)
        else:
            self._run_array(session, x, out, flags)
        # After an exception, the session is freed with its last reference instead.
        idle.append(session)

    def run_slabs(
        self, slabs: Slabs, visit: Callable[[Slab, Matrix], None] | None = None
    ) -> Matrix:
        """All their scores as one matrix. `visit`, if given, runs each slab in place of run()."""
        rows, pieces = slabs
        result = _empty((rows or 0, self.output_width), FLOAT32)
        outs, start = [], 0
        try:
            for slab in pieces:
                stop = start + len(slab)
                if rows is None:
                    outs.append(_empty((stop - start, self.output_width), FLOAT32))
                (visit or self.run)(slab, outs[-1] if rows is None else result[start:stop])
                start = stop
        finally:
            if isinstance(pieces, Generator):
                pieces.close()
        if rows is not None and start != rows:
            raise ArgumentError(f"the table says that it has {rows} rows, and gives {start}")
        return outs[0] if len(outs) == 1 else np.concatenate(outs) if outs else result

    def run_and_flag(self, data: Array | Slabs) -> tuple[Matrix, BadRows | None]:
        if not isinstance(data, tuple):
            flags = bytearray(len(data))
            scores = self.run_matrix(data, flags)
            if 1 not in flags:
                return scores, None
            return scores, BadRows(np.frombuffer(flags, bool), self._explain(data, flags.index(1)))

        all_flags: list[bytearray] = []
        reasons: list[str] = []

        # A stream's batch is gone once the next is read, so its bad row is explained at once.
        def visit(slab: Slab, out: Matrix) -> None:
            all_flags.append(flags := bytearray(len(out)))
            self.run(slab, out, flags)
            if not reasons and 1 in flags:
                reasons.append(self._explain(slab, flags.index(1)))

        scores = self.run_slabs(data, visit)
        if not reasons:
            return scores, None
        return scores, BadRows(np.frombuffer(b"".join(all_flags), bool), reasons[0])

    def _explain(self, x: Slab, row: int) -> str:
        session, reason = self._new_session(1), ffi.new("const char **")
        if isinstance(x, Chunk):
            with self._bind(session, x) as table:
                check(lib.ffnn_table_explain_row(table, x.array, row, reason, ffi.NULL))
            return text(reason[0])
        values = np.array(x[row], _type_to_run(x.dtype))
        cells = ffi.NULL
        if isinstance(x, CodedMatrix):
            cells = [
                ffi.new("char[]", cell.encode("utf-8", "surrogatepass").replace(b"\0", b"?"))
                if isinstance(cell, str)
                else ffi.NULL
                for cell in x.rows[row]
            ]
        kind = _ENTRIES[values.dtype][2]
        check(lib.ffnn_explain_row(session, _address(values), kind, cells, reason, ffi.NULL))
        return text(reason[0])

    def _bind(self, session: CData, x: Chunk) -> CData:
        positions = self._in_order if x.positions is None else ffi.new("size_t[]", x.positions)
        result = ffi.new("ffnn_table **")
        status = lib.ffnn_table_bind(session, x.schema, positions, len(positions), result)
        if status and (name := x.time_column()) is not None:
            raise ArgumentError(f"column {name!r} holds times, not real numbers{TIME_ADVICE}")
        check(status)
        return ffi.gc(result[0], lib.ffnn_table_free)

    @cached_property
    def _in_order(self) -> CData:
        return ffi.new("size_t[]", list(range(self._input_width)))

    def _run_table(self, session: CData, x: Chunk, out: Matrix, flags: Flags | None) -> None:
        rows, step = len(out), self._call_rows * lib.ffnn_session_threads(session)
        scores = _address(FLOATS, out)
        is_bad = None if flags is None else _address(_BYTES, flags)
        with self._bind(session, x) as table:
            for start in range(0, rows, step):
                part = x.slice(start, min(start + step, rows))
                own_flags = ffi.NULL if is_bad is None else is_bad + start
                own_scores = scores + start * self.output_width
                check(lib.ffnn_table_run(table, part.array, own_scores, own_flags))

    def _run_array(self, session: CData, x: Any, out: Matrix, flags: Flags | None) -> None:
        dtype = x.dtype
        wanted = dtype if dtype in _ENTRIES else _type_to_run(dtype)
        is_ready = wanted is dtype and has_plain_rows(x)
        if len(x) <= self._one_step_rows:
            self._call(session, x if is_ready else np.array(x, wanted, order="C"), out, flags)
        else:
            self._run_in_steps(session, x, out, flags, None if is_ready else wanted)

    def _run_in_steps(
        self,
        session: CData,
        x: Array,
        out: Matrix,
        flags: Flags | None,
        convert_to: np.dtype[Any] | None,
    ) -> None:
        rows, width = x.shape
        threads = lib.ffnn_session_threads(session)
        step = self._call_rows * threads
        buffer = staging = None
        if flags is not None and threads == 1:
            # Looking for bad rows reads the input again, which should then still be in cache.
            step = min(step, max(_BUFFER_BYTES // (width * x.itemsize), _FEWEST_BUFFER_ROWS))
        if convert_to is not None:
            fits = _BUFFER_BYTES // (width * convert_to.itemsize)
            step = min(step, max(fits, _FEWEST_BUFFER_ROWS) * threads)
            buffer = _empty((min(step, rows), width), convert_to)
            # The columns of a frame of, say, 4096 rows all fall in the same few cache sets, and
            # gathering rows from them is five times slower than from a copy at another spacing.
            if width > 16 and x.strides[1] % _CLASHING_STRIDE == 0:
                lines = (len(buffer) * buffer.itemsize // _CACHE_LINE + 1) | 1
                staging = _empty((width, lines * _CACHE_LINE // buffer.itemsize), convert_to).T
        for start in range(0, rows, step):
            part = x[start : start + step]
            for copy in (staging, buffer):
                if copy is not None:
                    copy[: len(part)] = part
                    part = copy[: len(part)]
            own_flags = None if flags is None else memoryview(flags)[start : start + step]
            self._call(session, part, out[start : start + step], own_flags)

    def _call(self, session: CData, x: Array, out: Matrix, flags: Flags | None) -> None:
        function, numbers, kind = _ENTRIES[x.dtype]
        rows, x_stride, out_stride = len(x), 0, 0
        # A strided matrix has no buffer to take the address of, but its first row has.
        if not x.flags.c_contiguous:
            x, x_stride = x[0], x.strides[0] // x.itemsize
        if not out.flags.c_contiguous:
            out, out_stride = out[0], out.strides[0] // out.itemsize
        source, scores = _address(numbers, x), _address(FLOATS, out)
        status = function(session, source, x_stride, rows, scores, out_stride)
        if flags is not None and not status:
            is_bad = _address(_BYTES, flags)
            status = _find_bad_rows(self._handle, source, kind, x_stride, rows, scores, is_bad)
        if status:
            check(status)

    def idle_bytes(self) -> int:
        """Of the sessions that no call is using. Each is borrowed while it is measured."""
        total = 0
        for idle in (self._solo_sessions, self._team_sessions):
            borrowed = []
            with suppress(IndexError):
                while True:
                    borrowed.append(idle.pop())
            total += sum(bytes_held(lib.ffnn_session_bytes, session) for session in borrowed)
            idle.extend(borrowed)
        return total

    def _borrow(self, idle: list[CData], threads: int) -> CData:
        try:
            return idle.pop()
        except IndexError:
            return self._new_session(threads)

    def _new_session(self, threads: int) -> CData:
        options = new_struct("ffnn_session_options")
        options.threads = threads
        options.route = self._route_code
        options.max_tile_rows = self.options.max_tile_rows or 0
        result = ffi.new("ffnn_session **")
        check(lib.ffnn_session_create(self._handle, options, result))
        return ffi.gc(result[0], lib.ffnn_session_free)


def has_plain_rows(matrix: Array) -> bool:
    """Whether C can address the matrix with a pointer and a row stride."""
    flags = matrix.flags
    if flags.c_contiguous:
        return flags.aligned
    size = matrix.itemsize
    row_step, column_step = matrix.strides
    width: int = matrix.shape[1]
    is_dense = column_step == size or width == 1
    return flags.aligned and is_dense and row_step >= width * size and row_step % size == 0


def _type_to_run(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind == "i" and dtype.itemsize == 8:
        return INT64
    # Float32 holds every value of the narrower types, but not every 32-bit integer.
    return FLOAT64 if dtype.itemsize > (4 if dtype.kind == "f" else 2) else FLOAT32
