"""On real executors in processes of their own, all on the loopback interface."""

import os
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from documents import code_blocks
from networks import CITIES, ROOT, Network, assert_close, city_model, city_scores, remainder_model
from pyspark.errors import PythonException
from pyspark.sql import SparkSession
from spark_spy import Spy

import ffnn
import ffnn.spark

NET = Network(3, 16, 3, route="reproducible")
MODEL = NET.model.with_columns(["a", "b.x", "c"]).with_classes(["low", "mid", "high"])


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        session = (
            SparkSession.builder.master("local-cluster[2,1,1024]")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.ui.enabled", False)
            .config("spark.task.maxFailures", 1)
            .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
            .getOrCreate()
        )
        yield session
        session.stop()


def test_parquet_to_parquet_gives_the_bits_of_a_single_process(spark, tmp_path):
    x = NET.rows(60_000)
    table = pa.table(
        {
            "id": [f"{row:08}" for row in range(len(x))],
            "c": x[:, 2],
            "A": x[:, 0].astype(np.float32),
            "b.x": (x[:, 1] * 3).astype(np.int32),
            "tags": [None if row % 3 else ["=x", "é"] for row in range(len(x))],
        }
    )
    (tmp_path / "in").mkdir()
    for part in range(4):
        pq.write_table(table.slice(part * 15_000, 15_000), tmp_path / "in" / f"{part}.parquet")

    scored = ffnn.spark.score(spark.read.parquet(str(tmp_path / "in")), MODEL)
    scored.write.parquet(str(tmp_path / "out"))

    result = pq.read_table(tmp_path / "out").sort_by("id")
    assert result.column_names == [*table.column_names, "prediction", "scores"]
    assert result.select(table.column_names).to_pydict() == table.to_pydict()
    assert result["prediction"].to_pylist() == MODEL.predict(table).tolist()
    scores = np.stack(result["scores"].to_numpy())
    np.testing.assert_array_equal(scores, MODEL(table))
    assert_close(scores, NET.expected(np.transpose([table[name] for name in ("A", "b.x", "c")])))


@pytest.mark.parametrize("precision", ["int16", "int8"])
def test_executors_run_at_the_models_precision(spark, precision):
    net = Network(128, 256, 3, route="reproducible")
    model, x = net.model.with_precision(precision), net.rows(50)
    frame = spark.createDataFrame([(row,) for row in x.tolist()], "x array<double>")
    scores = np.float32([r.scores for r in ffnn.spark.score(frame, model, columns="x").collect()])
    np.testing.assert_array_equal(scores, model(x))
    np.testing.assert_allclose(scores, net.expected(x), atol=2e-2)


def test_a_worker_loads_the_model_once_and_follows_the_tasks_cpus(spark, monkeypatch):
    broadcast = spark.sparkContext.broadcast
    monkeypatch.setattr(spark.sparkContext, "broadcast", lambda _: broadcast(Spy()))
    model = Network(1, 2, last="identity", threads=7).model
    rows = ffnn.spark.score(spark.range(12, numPartitions=12), model).collect()
    loads, threads = (set(column) for column in zip(*(row.scores for row in rows), strict=True))
    assert threads == {1}
    assert len(loads) <= 4  # Two executors, each of which may hold a spare worker.


@pytest.mark.parametrize(
    ("last", "outputs", "labels", "kind"),
    [
        ("identity", 1, None, "float"),
        ("identity", 2, None, "array<float>"),
        ("softmax", 3, None, "bigint"),
        ("sigmoid", 1, ([False, True], None), "boolean"),
        ("softmax", 2, ([0.5, 2.0], None), "double"),
        ("sigmoid", 3, (None, "multilabel"), "array<bigint>"),
    ],
)
def test_an_array_column_gives_what_predict_does_and_null_for_a_bad_row(
    spark, last, outputs, labels, kind
):
    model = Network(2, outputs, last=last, route="reproducible").model
    model = model if labels is None else model.with_classes(labels[0], rule=labels[1])
    rows = [[1.0, 2.0], None, [None, 1.0], [-3.0, 0.5]]
    frame = spark.createDataFrame(zip(rows), "features array<double>").coalesce(1)
    scored = ffnn.spark.score(frame, model, columns="features", scores=None, on_bad_row="null")
    assert scored.dtypes == [("features", "array<double>"), ("prediction", kind)]
    first, last = model.predict([rows[0], rows[3]]).tolist()
    assert [row.prediction for row in scored.collect()] == [first, None, None, last]


def test_named_columns_stand_in_for_the_models_and_a_null_fails_the_job(spark):
    frame = spark.createDataFrame([(1, 2, True), (3, None, False)], "c int, y int, z boolean")
    good = ffnn.spark.score(frame.dropna(), MODEL, columns=["c", "y", "z"], prediction=None)
    assert_close(np.float32([good.first().scores]), NET.expected([[1, 2, 1]]))
    with pytest.raises(PythonException, match="column 'y' holds a missing value"):
        ffnn.spark.score(frame, MODEL, columns=["c", "y", "z"]).collect()


def test_text_is_matched_exactly(spark):
    cities = [*CITIES, "oslo", None]
    frame = spark.createDataFrame([(city, 3) for city in cities], "city string, age int")
    rows = ffnn.spark.score(frame.coalesce(1), city_model()).collect()
    assert_close(np.float32([row.scores for row in rows]), city_scores([3] * len(rows), cities))
    with pytest.raises(ffnn.ArgumentError, match="'age' holds int values, not text"):
        ffnn.spark.score(frame, city_model(), columns=["age", "age"])


@pytest.mark.parametrize("columns", [None, ["wide", "x"], "row"])
def test_integers_keep_every_digit_beside_gaps(spark, columns):
    ids = [2**63 - 1, None, -(2**53) - 1]
    frame = spark.createDataFrame(zip(ids), "id bigint").coalesce(1)
    frame = frame.selectExpr("id", "2.0 x", "cast(id as decimal(20)) wide", "array(id, 2) row")
    scored = ffnn.spark.score(frame, remainder_model(), columns=columns, on_bad_row="null")
    assert [row.scores for row in scored.collect()] == [i and [i % 1000, 2] for i in ids]


def test_infinity_makes_a_bad_row(spark):
    model = ffnn.from_weights([[[1]]], [None], ["sigmoid"]).with_columns(["x"])
    frame = spark.createDataFrame(zip([1.0, np.inf, -1e39]), "x double").coalesce(1)
    scored = ffnn.spark.score(frame, model, on_bad_row="null")
    assert [row.prediction for row in scored.collect()] == [1, None, None]


@pytest.mark.parametrize(
    ("schema", "options", "message"),
    [
        ("a int, c int", {}, "b.x"),
        ("a int, `b.x` string, c int", {}, "'b.x' holds string"),
        ("a int, `b.x` int, c timestamp", {}, "'c' holds timestamp"),
        ("a int, `b.x` int, c int, Scores int", {}, "change scores="),
        ("a int, c int", {"columns": ["a", "c"]}, "takes 3 columns, not 2"),
        ("a int, c int", {"columns": ["a", "c", "d"]}, r"\['d'\]"),
        ("a int", {"on_bad_row": "skip"}, "fail, null"),
    ],
)
def test_a_mistake_is_named_before_any_job_runs(spark, schema, options, message):
    with pytest.raises(ffnn.ArgumentError, match=message):
        ffnn.spark.score(spark.createDataFrame([], schema), MODEL, **options)


def test_every_python_block_of_the_docs_runs(spark, monkeypatch):
    monkeypatch.chdir(ROOT)
    blocks = code_blocks("docs/python.md", "python")
    assert blocks
    exec("\n".join(blocks), {})
