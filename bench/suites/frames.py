"""A scikit-learn pipeline with text columns and gaps, on data frames, from Python."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import ffnn

from . import report
from .cache import Array
from .peer_job import session_for
from .race import Cell
from .report import Options, duration
from .turns import Contestant, take_turns

ROWS = 200_000
NUMBERS = ["age", "income", "rate", "gap"]
TEXTS = ["city", "plan", "tier"]
# ONNX Runtime is faster on pieces that stay in cache than on a whole table.
PIECE_ROWS = (1024, 8192, ROWS)


def customers(rows: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    cities = ["Paris", "Oslo", "São Paulo", "Lee, MA", "Bex"]
    columns = {
        "age": random.integers(18, 90, rows),
        "income": random.lognormal(10, 1, rows),
        "rate": random.random(rows).round(1),
        "gap": np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
        "city": random.choice(cities, rows, p=[0.4, 0.3, 0.15, 0.13, 0.02]),
        "plan": random.choice(np.array(["free", "pro", "team", np.nan], object), rows),
        "tier": pd.Categorical(random.choice(["low", "mid", "high"], rows)),
        "member": random.random(rows) < 0.5,
    }
    return pd.DataFrame(columns)


def fitted(*parts: tuple[Any, list[str]]) -> Any:
    frame = customers(2000, 0)
    z = (frame.age - 50) / 20 + (frame.city == "Oslo") + frame.gap.isna() + 2 * frame.rate - 1.5
    network = MLPClassifier((8,), max_iter=60, learning_rate_init=0.03, random_state=0)
    pipeline = make_pipeline(make_column_transformer(*parts), network)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It need not converge.
        used = [name for _, names in parts for name in names]
        return pipeline.fit(frame[used], np.where(z > 0, "yes", "no"))


def everyday() -> Any:
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    texts = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    )
    return fitted((numbers, NUMBERS), (texts, TEXTS), ("passthrough", ["member"]))


def exportable() -> Any:
    """The everyday pipeline, without the steps that skl2onnx cannot export."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    return fitted((numbers, NUMBERS), (OneHotEncoder(handle_unknown="ignore"), TEXTS))


def exported(pipeline: Any) -> bytes:
    """skl2onnx's float32 graph, without the ZipMap that slows it by default."""
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType

    inputs = [(name, FloatTensorType([None, 1])) for name in NUMBERS]
    inputs += [(name, StringTensorType([None, 1])) for name in TEXTS]
    model = convert_sklearn(pipeline, initial_types=inputs, options={"zipmap": False})
    return bytes(model.SerializeToString())


def in_onnxruntime(pipeline: Any) -> Callable[[dict[str, Array]], Array]:
    run = session_for(exported(pipeline)).run
    return lambda feed: run(["probabilities"], feed)[0]


def feed_of(table: pl.DataFrame) -> dict[str, Array]:
    feed = {name: table[name].cast(pl.Float32).to_numpy() for name in NUMBERS}
    feed |= {name: table[name].to_numpy() for name in TEXTS}
    return {name: column.reshape(-1, 1) for name, column in feed.items()}


def on_pandas(seconds: float) -> Cell:
    pipeline, frames = everyday(), [customers(ROWS, 1)]
    ours = ffnn.from_sklearn(pipeline, threads=1).predict_proba
    return take_turns(
        {"scikit-learn": (pipeline.predict_proba, frames), "ffnn": (ours, frames)}, seconds
    )


def plain_table(rows: int) -> pl.DataFrame:
    """With no gaps in its text, which ONNX Runtime cannot take."""
    table = pl.from_pandas(customers(rows, 1)[NUMBERS + TEXTS])
    return table.with_columns(pl.col(TEXTS).cast(pl.String).fill_null("free"))


def on_polars(seconds: float) -> Cell:
    pipeline, tables = exportable(), [plain_table(ROWS)]
    peer = in_onnxruntime(pipeline)

    def in_pieces(rows: int) -> Contestant:
        return lambda t: np.vstack([peer(feed_of(p)) for p in t.iter_slices(rows)]), tables

    lanes = {f"onnxruntime:1:{rows}": in_pieces(rows) for rows in PIECE_ROWS}
    ours = ffnn.from_sklearn(pipeline, threads=1).predict_proba
    return take_turns({**lanes, "ffnn": (ours, tables)}, seconds)


def on_one_row(seconds: float) -> Cell:
    """ffnn starts from a dict of Python values; ONNX Runtime gets its arrays ready made."""
    pipeline, table = exportable(), plain_table(256)
    feeds = [feed_of(row) for row in table.iter_slices(1)]
    ours = ffnn.from_sklearn(pipeline, threads=1)
    return take_turns(
        {"onnxruntime": (in_onnxruntime(pipeline), feeds), "ffnn": (ours, table.to_dicts())},
        seconds,
    )


# What each job is, how it is timed, and the ratio that it must reach and that is its goal.
JOBS = {
    "pandas": (f"The everyday pipeline on {ROWS:,} rows of pandas", on_pandas, 5, 10),
    "polars": (f"A pipeline with text on {ROWS:,} rows of polars", on_polars, 2, 4),
    "row": ("A pipeline with text on one row", on_one_row, 2, 4),
}


def frames(options: Options) -> None:
    body, measures = [], []
    for name in filter(options.wants, JOBS):
        job, timed, least, goal = JOBS[name]
        with threadpool_limits(1):
            cell = timed(2 * options.scale)
        body.append([job, duration(cell.time("ffnn")), cell.peer()])
        measures.append((f"{job}: the peer's time ÷ ours", cell.ratio(), least, goal))
    report.heading("Data frames with text, from Python, one thread")
    report.table(["Job", "ffnn", "Peer"], body)
    report.targets(measures)
