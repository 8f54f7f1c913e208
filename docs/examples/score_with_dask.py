"""Score a Parquet data set with Dask: score_with_dask.py MODEL INPUT OUTPUT_FOLDER"""

import sys

import dask.dataframe as dd

import ffnn

# Dask runs one task on each CPU, so each call keeps to one thread.
model = ffnn.load(sys.argv[1], threads=1)
frame = dd.read_parquet(sys.argv[2])
keep = list(frame.columns)
# Without `meta`, Dask would try the model on made-up rows, whose text it may not know.
meta = model.score(frame.head(0), keep=keep)
frame.map_partitions(model.score, keep=keep, meta=meta).to_parquet(sys.argv[3])
