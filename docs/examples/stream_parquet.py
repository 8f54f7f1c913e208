"""Score a Parquet file of any size in bounded memory: stream_parquet.py MODEL INPUT OUTPUT"""

import os
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import ffnn

model = ffnn.load(sys.argv[1])
source, target = pq.ParquetFile(sys.argv[2]), Path(sys.argv[3])
batches = pa.RecordBatchReader.from_batches(source.schema_arrow, source.iter_batches())
scored = model.score(batches, keep=batches.schema.names)

# Written aside and then moved, so that a failure leaves no partial result.
with tempfile.TemporaryDirectory(dir=target.parent) as folder:
    draft = Path(folder, target.name)
    with pq.ParquetWriter(draft, scored.schema) as writer:
        for batch in scored:
            writer.write_batch(batch)
    os.replace(draft, target)
