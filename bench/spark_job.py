"""spark_job.py EXECUTORS JOBS

Times Spark jobs, Parquet to Parquet on executors of one core, that give each row its scores and any
class: through ffnn.spark, and through ONNX Runtime inside the same mapInArrow.
JOBS is a JSON list of the arguments of race(). The last line printed is JSON: the seconds that each
job took.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession, types

import ffnn
import ffnn.spark

# A job's time moves by a fifth from one run to the next, so short ones get more rounds.
FEWEST_ROUNDS, RUNS_A_TURN = 4, 2
TYPES = {"tensor(float)": np.float32, "tensor(int64)": np.int64, "tensor(string)": object}


def with_scores(frame: Any, score: Callable[[Any], Any], has_classes: bool) -> Any:
    """`score` turns a batch into a matrix."""
    schema = types.StructType(list(frame.schema.fields))
    if has_classes:
        schema.add("prediction", types.LongType())
    schema.add("scores", types.ArrayType(types.FloatType()))

    def append(batches: Iterator[Any]) -> Iterator[Any]:
        for batch in batches:
            scores = score(batch)
            offsets = np.arange(0, scores.size + 1, scores.shape[1], dtype=np.int32)
            results = [pa.array(scores.argmax(1))] if has_classes else []
            results.append(pa.ListArray.from_arrays(offsets, scores.ravel()))
            yield pa.RecordBatch.from_arrays([*batch.columns, *results], names=schema.names)

    return frame.mapInArrow(append, schema)


def with_onnxruntime(frame: Any, model: bytes, names: list[str], has_classes: bool) -> Any:
    shared = frame.sparkSession.sparkContext.broadcast({"model": model})

    def score(batch: Any) -> Any:
        import onnxruntime

        # A worker keeps a broadcast value from task to task, so it makes one session.
        if "session" not in shared.value:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            shared.value["session"] = onnxruntime.InferenceSession(shared.value["model"], options)
        session = shared.value["session"]
        ports = session.get_inputs()
        if len(ports) == 1:
            parts = [batch.select(names).to_tensor(null_to_nan=True).to_numpy()]
        else:
            parts = [batch[port.name].to_numpy(False)[:, None] for port in ports]
        feed = {p.name: np.asarray(x, TYPES[p.type]) for p, x in zip(ports, parts, strict=True)}
        return session.run(None, feed)[0]

    return with_scores(frame, score, has_classes)


def race(
    spark: Any,
    model: str,
    peer_model: str,
    work: str,
    tolerance: float,
    seconds: float,
    others: list[str],
) -> dict[str, Any]:
    """`work` has a folder "input". `others` may name "nothing", a job that makes up its scores.

    Rounds go on until ffnn's timed jobs have taken `seconds`.
    """
    frame, loaded = spark.read.parquet(f"{work}/input"), ffnn.load(model)
    names, width = frame.columns[1:], loaded.output_width
    has_classes = getattr(loaded, "classes_", None) is not None
    prediction = "prediction" if has_classes else None
    jobs = {
        "ffnn": ffnn.spark.score(frame, loaded, columns=names, prediction=prediction),
        "onnxruntime": with_onnxruntime(frame, Path(peer_model).read_bytes(), names, has_classes),
    }
    if "nothing" in others:
        jobs["nothing"] = with_scores(
            frame,
            lambda batch: np.random.default_rng().random((len(batch), width), np.float32),
            has_classes,
        )

    def run(name: str) -> float:
        job, start = jobs[name], time.perf_counter()
        results = job.select("id", *job.columns[len(frame.columns) :])
        results.write.parquet(f"{work}/{name}", "overwrite")
        return time.perf_counter() - start

    times: dict[str, list[float]] = {name: [] for name in jobs}
    for number in count():
        # The JVM goes on getting faster, so nobody may always be last.
        for name in list(jobs)[:: -1 if number % 2 else 1]:
            run(name)  # Workers drop a model when another job runs, and this loads it again.
            times[name] += [run(name) for _ in range(RUNS_A_TURN if number else 0)]
        if number >= FEWEST_ROUNDS and number % 2 == 0 and sum(times["ffnn"]) > seconds:
            break

    tables = (pq.read_table(f"{work}/{name}").sort_by("id") for name in ("ffnn", "onnxruntime"))
    ours, theirs = (table["scores"].combine_chunks() for table in tables)
    np.testing.assert_allclose(ours.flatten(), theirs.flatten(), atol=tolerance)
    return {name: {"times": each} for name, each in times.items()}


def main(executors: int, jobs: list[dict[str, Any]]) -> None:
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    spark = (
        SparkSession.builder.master(f"local-cluster[{executors},1,1024]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", False)
        .config("spark.ui.showConsoleProgress", False)
        .getOrCreate()
    )
    results = [race(spark, **job) for job in jobs]
    spark.stop()
    print(json.dumps(results))


if __name__ == "__main__":
    main(int(sys.argv[1]), json.loads(sys.argv[2]))
