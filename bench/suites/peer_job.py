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


def takes_columns(session: onnxruntime.InferenceSession) -> bool:
    """Whether each column is an input of its own, under the column's name."""
    ports = session.get_inputs()
    return len(ports) > 1 and all(port.shape[1] == 1 for port in ports)


def column_feeder(session: onnxruntime.InferenceSession) -> Callable[[Any], dict[str, Array]]:
    """Turns a table of pandas, polars or pyarrow into such inputs."""
    kinds = {port.name: TYPES[port.type] for port in session.get_inputs()}
    return lambda table: {
        name: np.asarray(table[name].to_numpy(), kind).reshape(-1, 1)
        for name, kind in kinds.items()
    }


def in_pieces(score: Callable[[Any], Array], x: Any) -> Array:
    """Faster than one call on a huge batch, whose intermediate values leave the caches."""
    if len(x) <= WHOLE_ROWS:
        return score(x)
    return np.concatenate([score(x[i : i + PIECE_ROWS]) for i in range(0, len(x), PIECE_ROWS)])


def job(threads: int, model: str, source: str, to: str, keep: list[str], streaming: bool) -> None:
    session = session_for(model, threads)
    ports, scores_name = session.get_inputs(), session.get_outputs()[-1].name

    def score(feed: Callable[[Any], dict[str, Array]], x: Any) -> Array:
        return in_pieces(lambda piece: session.run([scores_name], feed(piece))[0], x)

    if source.endswith(".npy"):
        np.save(to, score(feeder(session), np.load(source, mmap_mode="r")))
        return

    import polars as pl  # So that the start-up of a .npy job does not include it.

    def scored(frame: pl.DataFrame) -> pl.DataFrame:
        if takes_columns(session):
            scores = score(column_feeder(session), frame)
        else:
            scores = score(feeder(session), frame.drop(keep).to_numpy())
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

    if takes_columns(session):
        kinds = {np.float32: pl.Float32(), np.int64: pl.Int64(), object: pl.String()}
        inputs = {port.name: kinds[TYPES[port.type]] for port in ports}
    else:
        inputs = {f"x{index}": pl.Float32() for index in range(sum(p.shape[1] for p in ports))}
    schema = dict.fromkeys(keep, pl.String()) | inputs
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
