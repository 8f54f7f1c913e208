"""A scoring job as a careful user writes it today, with polars or NumPy, and ONNX Runtime.

Run as a program with a thread count, it does a job for each JSON line that it reads, or
just the one in its next argument.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]
WHOLE_ROWS, PIECE_ROWS = 10_000, 4000
TYPES = {"tensor(float)": np.float32, "tensor(int64)": np.int64, "tensor(string)": object}


def session_for(model: str | bytes, threads: int = 1) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def feeder(session: onnxruntime.InferenceSession) -> Callable[[Array], dict[str, Array]]:
    """Turns one matrix, of any type and layout, into the model's inputs."""
    ports, end = [], 0
    for port in session.get_inputs():
        start, end = end, end + port.shape[1]
        ports.append((port.name, slice(start, end), TYPES[port.type]))
    if len(ports) == 1:
        name, _, kind = ports[0]
        return lambda x: {name: np.ascontiguousarray(x, kind)}
    return lambda x: {name: np.ascontiguousarray(x[:, at], kind) for name, at, kind in ports}


def in_pieces(score: Callable[[Array], Array], x: Array) -> Array:
    """Faster than one call on a huge batch, whose intermediate values leave the caches."""
    if len(x) <= WHOLE_ROWS:
        return score(x)
    return np.concatenate([score(x[i : i + PIECE_ROWS]) for i in range(0, len(x), PIECE_ROWS)])


def job(threads: int, model: str, source: str, to: str, keep: list[str], streaming: bool) -> None:
    session = session_for(model, threads)
    ports = session.get_inputs()
    texts = [port.name for port in ports if port.type == "tensor(string)"]
    feed = feeder(session)

    def score(x: Array) -> Array:
        return in_pieces(lambda piece: session.run(None, feed(piece))[0], x)

    if source.endswith(".npy"):
        np.save(to, score(np.load(source, mmap_mode="r")))
        return

    import polars as pl  # So that the start-up of a .npy job does not include it.

    def score_by_name(frame: pl.DataFrame) -> Array:
        columns = {port.name: frame[port.name].to_numpy().reshape(-1, 1) for port in ports}
        return np.asarray(session.run(["probabilities"], columns)[0])

    def scored(frame: pl.DataFrame) -> pl.DataFrame:
        if texts:
            scores = np.concatenate(list(map(score_by_name, frame.iter_slices(PIECE_ROWS))))
        else:
            scores = score(frame.drop(keep).to_numpy())
        labels = [pl.Series("label", scores.argmax(axis=1))] if keep else []
        return pl.DataFrame([*frame.select(keep), *labels, *pl.from_numpy(scores, orient="row")])

    if source.endswith(".parquet"):
        if streaming:
            result = scored(pl.read_parquet(source, n_rows=1)).schema
            frames = pl.scan_parquet(source).map_batches(scored, schema=result, streamable=True)
            frames.sink_parquet(to, compression="snappy")
        else:
            scored(pl.read_parquet(source)).write_parquet(to, compression="snappy")
        return

    with open(source) as file:
        names = file.readline().rstrip().split(",")
    schema = {name: pl.String() if name in keep + texts else pl.Float32() for name in names}
    if streaming:
        result = scored(pl.read_csv(source, schema=schema, n_rows=1)).schema
        frames = pl.scan_csv(source, schema=schema)
        frames.map_batches(scored, schema=result, streamable=True).sink_csv(to)
    else:
        scored(pl.read_csv(source, schema=schema)).write_csv(to)


if __name__ == "__main__":
    for line in sys.argv[2:] or sys.stdin:
        job(int(sys.argv[1]), **json.loads(line))
        print(flush=True)
