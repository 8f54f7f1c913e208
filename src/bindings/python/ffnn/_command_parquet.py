"""The calls of src/cli/util/parquet.h, on pyarrow. Only the command's launcher loads this.

Arrow structures arrive as addresses. Nothing here knows of models or of the command's options.
"""

import json
import os
import re
from collections.abc import Iterator, MutableSequence, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

# Older versions can write past this buffer (apache/arrow GH-48311), so they go without one.
READ_BUFFER_BYTES = 1 << 16 if pa.cpp_version_info.major >= 24 else 0
BATCH_BYTES = 4 << 20
ROW_GROUP_BYTES = 8 << 20
# A column of ids soon passes this, and is then written plainly.
DICTIONARY_BYTES = 1 << 16


def import_batch(address: int, schema: pa.Schema) -> pa.RecordBatch:
    """A struct's rows, less those that are null."""
    rows = pa.Array._import_from_c(address, pa.struct(schema))
    if rows.null_count:
        # Not drop_null(), which lacks some types, such as string views.
        bits = f"{int.from_bytes(rows.buffers()[0], 'little'):b}"[::-1][: len(rows)]
        runs = (rows[run.start() : run.end()] for run in re.finditer("1+", bits))
        rows = pa.concat_arrays([rows[:0], *runs])
    return pa.RecordBatch.from_arrays([rows.field(i) for i in range(len(schema))], schema=schema)


def as_text(column: pa.Array) -> pa.Array:
    """What Arrow does not print, such as a list, becomes JSON."""
    if isinstance(column, pa.DictionaryArray):
        column = column.dictionary_decode()
    if "binary" in str(column.type).partition("<")[0].partition("[")[0]:
        return column.cast(pa.large_binary())
    if not isinstance(column, pa.ExtensionArray):
        try:
            return column.cast(pa.large_string())
        except pa.ArrowNotImplementedError:
            pass
    cells = [
        json.dumps(cell, ensure_ascii=False, default=str)
        if isinstance(cell, list | dict)
        else (None if cell is None else str(cell))
        for cell in column.to_pylist()
    ]
    return pa.array(cells, pa.large_string())


def read_batches(
    file: pq.ParquetFile, columns: Sequence[int], most_rows: int, threads: int
) -> Iterator[pa.RecordBatch]:
    schema = file.schema_arrow
    names = [schema.field(column).name for column in columns]
    wanted = dict.fromkeys(names)
    # pyarrow selects by name, and gives every column that has it.
    ranks = [schema.get_all_field_indices(n).index(c) for n, c in zip(names, columns, strict=True)]
    pa.set_cpu_count(threads)
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        # Not by the wanted columns' sizes: asking for a damaged one's aborts the process.
        rows = max(1, min(most_rows, BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)))
        # The command's own threads keep two cores busy.
        for batch in file.iter_batches(rows, [index], list(wanted), use_threads=threads > 2):
            find = batch.schema.get_all_field_indices
            if batch.num_rows:
                yield batch.select([find(n)[r] for n, r in zip(names, ranks, strict=True)])


class Library:
    file: pq.ParquetFile
    batches: Iterator[pa.RecordBatch]
    incoming: pa.Schema

    def __init__(self) -> None:
        self.writer: pq.ParquetWriter | None = None
        self.waiting: list[pa.RecordBatch] = []
        self.waiting_bytes = 0

    def open(self, descriptor: int, schema: int, rows: MutableSequence[int]) -> None:
        source = os.fdopen(descriptor, "rb", buffering=0, closefd=False)
        # Without these, a whole row group is read at once, however large.
        by_pages = {"buffer_size": READ_BUFFER_BYTES, "pre_buffer": False}
        self.file = pq.ParquetFile(source, page_checksum_verification=True, **by_pages)
        self.file.schema_arrow._export_to_c(schema)
        rows[0] = self.file.metadata.num_rows

    def select(self, columns: Sequence[int], count: int, rows: int, threads: int) -> None:
        self.batches = read_batches(self.file, columns[:count], rows, max(threads, 1))

    def read(self, address: int) -> None:
        if (batch := next(self.batches, None)) is not None:
            batch._export_to_c(address)

    def print(self, schema: int, address: int, text: int) -> None:
        batch = import_batch(address, pa.Schema._import_from_c(schema))
        columns = [as_text(column) for column in batch.columns]
        pa.RecordBatch.from_arrays(columns, batch.schema.names)._export_to_c(text)

    def begin(self, descriptor: int, schema: int) -> None:
        self.incoming = pa.Schema._import_from_c(schema)
        if self.writer is not None:
            return
        self.sink = os.fdopen(descriptor, "wb", closefd=False)
        # A later input may have gaps where the first cannot.
        fields = [field.with_nullable(True) for field in self.incoming]
        repetitive = [field.name for field in fields if not pa.types.is_floating(field.type)]
        self.writer = pq.ParquetWriter(
            self.sink,
            pa.schema(fields),
            use_dictionary=repetitive,
            dictionary_pagesize_limit=DICTIONARY_BYTES,
        )

    def write(self, address: int) -> None:
        assert self.writer is not None
        batch = import_batch(address, self.incoming)
        columns = [convert(*pair) for pair in zip(batch.columns, self.writer.schema, strict=True)]
        self.waiting.append(pa.RecordBatch.from_arrays(columns, schema=self.writer.schema))
        self.waiting_bytes += batch.get_total_buffer_size()
        if self.waiting_bytes >= ROW_GROUP_BYTES:
            self.write_row_group()

    def write_row_group(self) -> None:
        assert self.writer is not None
        table = pa.Table.from_batches(self.waiting, self.writer.schema)
        self.waiting, self.waiting_bytes = [], 0
        if table.num_rows:
            self.writer.write_table(table)

    def finish(self) -> None:
        assert self.writer is not None
        self.write_row_group()
        self.writer.close()
        self.sink.flush()


def convert(column: pa.Array, field: pa.Field) -> pa.Array:
    """A later input's kept column takes the first one's type, if no value changes by that."""
    if column.type == field.type:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), field.type)  # A writer can only guess an empty column's type.
    try:
        converted = column.cast(field.type)
        if converted.cast(column.type).equals(column):
            return converted
    except pa.ArrowException:
        pass
    raise ValueError(
        f"its column '{field.name}' holds {column.type}, which does not fit the first input's "
        f"{field.type}"
    )
