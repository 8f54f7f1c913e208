"""Through a Spark Connect server that runs in a process of its own, on the loopback interface."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyspark
import pytest
from networks import Network, assert_close, city_model, city_scores
from pyspark.errors import PySparkException

import ffnn.spark

pytest.importorskip("grpc_status", reason="pyspark's 'connect' extra is not installed")

HOST = "127.0.0.1"


def wait_until_listening(server, port):
    deadline = time.monotonic() + 300
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                return
        time.sleep(0.2)
    pytest.fail("the Spark Connect server did not start")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql.connect.session import SparkSession

    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "spark.connect.grpc.binding.address": HOST,
        "spark.connect.grpc.binding.port": port,
        "spark.driver.host": HOST,
        "spark.ui.enabled": "false",
    }
    home = Path(pyspark.__file__).parent
    command = [home / "bin" / "spark-submit", "--master", "local[2]"]
    command += [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    variables = {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": HOST, "PYSPARK_PYTHON": sys.executable}
    folder = tmp_path_factory.mktemp("server")
    with (
        subprocess.Popen(
            [*command, "spark-internal"], cwd=folder, env=os.environ | variables
        ) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        # The client sets this for the whole process, and it is undone here for other tests.
        patch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
        try:
            wait_until_listening(server, port)
            session = SparkSession.builder.remote(f"sc://{HOST}:{port}").create()
            yield session
            session.stop()
        finally:
            server.terminate()


def test_each_model_gives_its_own_labels_and_scores(spark):
    for net in (Network(2, 8, 3), Network(2, 3)):
        model, x = net.model.with_columns(["a", "b.x"]).with_classes(list("xyz")), net.rows(50)
        rows = [(row, b, a) for row, (a, b) in enumerate(x.tolist())]
        frame = spark.createDataFrame(rows, "id int, `b.x` double, a double").repartition(3)
        scored = ffnn.spark.score(frame, model).orderBy("id").collect()
        assert_close(np.float32([row.scores for row in scored]), net.expected(x))
        assert [row.prediction for row in scored] == ["xyz"[i] for i in net.expected(x).argmax(1)]


def test_text_is_scored_and_a_bad_row_is_named(spark):
    frame = spark.createDataFrame([("007", 1), ("Rome", 2)], "city string, age int").coalesce(1)
    model = city_model(strict=True)
    good, bad = ffnn.spark.score(frame, model, on_bad_row="null").collect()
    assert (good.scores, bad.scores) == (city_scores([1], ["007"])[0].tolist(), None)
    with pytest.raises(PySparkException, match="column 'city' holds 'Rome'"):
        ffnn.spark.score(frame, model).collect()
