import datetime
import os
import subprocess
from decimal import Decimal
from pathlib import Path

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pytest
from networks import Network
from routes import connect_to_duckdb

import ffnn

NET = Network(2, 8, 3)
LABELS = np.array(["cat", "dog", "=fox"])
MODEL = NET.model.with_columns(["a", "b"]).with_classes(LABELS)
OUTPUT = MODEL.outputs[0].name
SCORES = [f"{OUTPUT}_{label}" for label in LABELS]

X = NET.rows(40) * 4
EXPECTED = NET.expected(X)
TABLE = pa.table({"id": [f"{row:03}" for row in range(40)], "b": X[:, 1], "a": X[:, 0]})
BAD = [7, 8, 30]
IS_BAD = np.isin(range(40), BAD)
WITH_GAPS = TABLE.set_column(2, "a", pa.array(X[:, 0], mask=IS_BAD))


def from_dict(columns):
    return pa.table({name: pa.array(values, from_pandas=True) for name, values in columns.items()})


# How to make each kind of table, what score() gives for it if not the same, and how to read that.
KINDS = {
    "pandas": (pa.Table.to_pandas, None, lambda f: pa.table(f.reset_index(drop=True))),
    "polars": (pl.from_arrow, None, pl.DataFrame.to_arrow),
    "lazy polars": (lambda t: pl.from_arrow(t).lazy(), None, lambda f: f.collect().to_arrow()),
    "arrow table": (lambda t: t, None, pa.table),
    "arrow batch": (lambda t: t.to_batches()[0], None, pa.table),
    "arrow reader": (lambda t: t.to_reader(5), pa.RecordBatchReader, pa.RecordBatchReader.read_all),
    "arrow structs": (
        lambda t: t.to_struct_array().chunk(0),
        pa.RecordBatchReader,
        pa.RecordBatchReader.read_all,
    ),
    "dataset": (pyarrow.dataset.dataset, pa.RecordBatchReader, pa.RecordBatchReader.read_all),
    "duckdb": (lambda t: connect_to_duckdb().from_arrow(t), None, pa.table),
    "narwhals": (lambda t: nw.from_native(pl.from_arrow(t)), nw.DataFrame, nw.DataFrame.to_arrow),
    "dict": (pa.Table.to_pydict, dict, from_dict),
    "list of dicts": (pa.Table.to_pylist, dict, from_dict),
    "structured array": (lambda t: t.to_pandas().to_records(index=False), dict, from_dict),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def scored(kind, table, model=MODEL, **options):
    make, result_type, read = KINDS[kind]
    result = model.score(given := make(table), **options)
    assert isinstance(result, result_type or type(given))
    return read(result)


def assert_scores(column, expected):
    assert column.type == pa.float32()
    np.testing.assert_allclose(column.to_numpy(), expected, atol=2e-5)


@each_kind
def test_kept_columns_come_first_then_the_label_and_the_scores(kind):
    result = scored(kind, TABLE, keep=["a", "id"])
    assert result.column_names == ["a", "id", "label", *SCORES]
    assert result.select(["a", "id"]).to_pydict() == TABLE.select(["a", "id"]).to_pydict()
    assert result["label"].to_pylist() == LABELS[EXPECTED.argmax(axis=1)].tolist()
    for name, expected in zip(SCORES, EXPECTED.T, strict=True):
        assert_scores(result[name], expected)
    assert scored(kind, TABLE).column_names == ["label", *SCORES]


@each_kind
def test_top_gives_the_best_classes_in_order(kind):
    result = scored(kind, TABLE, top=2)
    assert result.column_names == ["label", "score", "label_2", "score_2"]
    for place, suffix in enumerate(["", "_2"], start=1):
        assert (
            result[f"label{suffix}"].to_pylist() == LABELS[EXPECTED.argsort()[:, -place]].tolist()
        )
        assert_scores(result[f"score{suffix}"], np.sort(EXPECTED)[:, -place])
    assert scored(kind, TABLE, top=10**30).num_columns == 6


@each_kind
def test_a_bad_row_stops_by_default(kind):
    row = "a row" if kind == "lazy polars" else "row 7"
    # A lazy table's library wraps the error in one of its own.
    error = Exception if kind in ("duckdb", "lazy polars") else ffnn.ArgumentError
    with pytest.raises(error, match=rf"{row} .*column 'a' holds a missing value.*on_bad_row"):
        scored(kind, WITH_GAPS)


@each_kind
@pytest.mark.parametrize("top", [None, 2])
def test_bad_rows_are_skipped_or_left_blank(kind, top):
    whole = scored(kind, TABLE, keep="id", top=top).to_pylist()
    skipped = scored(kind, WITH_GAPS, keep="id", top=top, on_bad_row="skip").to_pylist()
    assert skipped == [pytest.approx(row, abs=1e-6) for i, row in enumerate(whole) if i not in BAD]
    for row in BAD:
        whole[row] = dict.fromkeys(whole[row]) | {"id": whole[row]["id"]}
    blank = scored(kind, WITH_GAPS, keep="id", top=top, on_bad_row="blank").to_pylist()
    assert blank == [pytest.approx(row, abs=1e-6) for row in whole]


@each_kind
@pytest.mark.parametrize("labels", [[False, True], [2**60 + 1, -1], [0.5, 2.0]])
def test_labels_keep_their_type_beside_blanks(kind, labels):
    net = Network(2, 1, last="sigmoid")
    model = net.model.with_columns(["a", "b"]).with_classes(labels)
    expected = [labels[int(p > 0.5)] for p in net.expected(X)[:, 0]]
    expected = [None if bad else label for label, bad in zip(expected, IS_BAD, strict=True)]
    assert repr(scored(kind, WITH_GAPS, model, on_bad_row="blank")["label"].to_pylist()) == repr(
        expected
    )


@each_kind
def test_every_row_may_be_skipped(kind):
    result = scored(kind, WITH_GAPS[7:9], keep="id", on_bad_row="skip")
    assert (result.num_rows, result.column_names) == (0, ["id", "label", *SCORES])


@pytest.mark.parametrize("policy", ["skip", "blank"])
def test_kept_columns_keep_their_types(policy):
    others = {
        "big": pa.array([2**63 - 1, None] * 20),
        "when": pa.array([datetime.datetime(2024, 1, 1)] * 40, pa.timestamp("ms", "Asia/Tokyo")),
        "price": pa.array([Decimal("1.10")] * 40),
        "tier": pa.array(["x", "y"] * 20).dictionary_encode(),
        "tags": pa.array([["=1"], []] * 20),
    }
    table = pa.table(WITH_GAPS.to_pydict() | others)
    names, rows = list(others), ~IS_BAD | (policy == "blank")
    options = {"keep": names, "on_bad_row": policy}
    assert MODEL.score(table, **options).select(names) == table.filter(rows).select(names)
    frame = pl.from_arrow(table)
    assert MODEL.score(frame, **options)[names].equals(frame.filter(rows)[names])
    frame = table.to_pandas().astype({"b": "Float64"}).set_axis(["same", "other"] * 20)
    pd.testing.assert_frame_equal(MODEL.score(frame, **options)[names], frame[rows][names])
    views = WITH_GAPS.set_column(0, "id", WITH_GAPS["id"].cast(pa.string_view()))
    kept = MODEL.score(views, keep="id", on_bad_row=policy)["id"]
    assert (kept.type, kept.to_pylist()) == (pa.string_view(), TABLE["id"].filter(rows).to_pylist())


def test_a_duckdb_relation_keeps_its_types_and_can_be_read_again():
    query = (
        """select range::hugeint "n.""\", 'x'::enum('x', 'y') tier, 1.5 a, 2 b from range(5000)"""
    )
    relation = connect_to_duckdb().sql(query)
    result = MODEL.score(relation, keep=['n."', "tier"])
    assert result.types[:2] == relation.types[:2]
    for _ in range(2):
        assert [row[0] for row in result.fetchall()] == list(range(5000))


def test_a_stream_is_scored_as_it_is_read():
    given = []

    def batches():
        for batch in TABLE.to_batches(10):
            given.append(batch)
            yield batch

    result = MODEL.score(pa.RecordBatchReader.from_batches(TABLE.schema, batches()), keep="id")
    assert (result.schema.names, given) == (["id", "label", *SCORES], [])
    assert (len(result.read_next_batch()), len(given)) == (10, 1)


def test_a_filter_after_a_lazy_frame_sees_the_results():
    result = MODEL.score(pl.from_arrow(TABLE).lazy(), keep="id").filter(pl.col("label") == "dog")
    expected = TABLE["id"].filter(EXPECTED.argmax(axis=1) == 1).to_pylist()
    assert result.select("id").collect(engine="streaming")["id"].to_list() == expected


@each_kind
@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {"keep": "name"}, "no columns named 'name'"),
        (TABLE, {"top": 0}, "top is 0"),
        (TABLE, {"on_bad_row": "null"}, "stop, skip, blank"),
        (TABLE.drop_columns("b"), {}, "missing.*'b'"),
    ],
)
def test_a_mistake_is_named_before_a_row_is_read(kind, table, options, message):
    with pytest.raises(ffnn.ArgumentError, match=message):
        MODEL.score(KINDS[kind][0](table), **options)


def test_without_names_the_inputs_are_the_columns_that_are_not_kept():
    with pytest.warns(UserWarning, match="'a' to 'b'"):
        result = NET.model.score(TABLE.select(["a", "id", "b"]), keep="id")
    assert_scores(result[f"{OUTPUT}_0"], EXPECTED[:, 0])


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pl.Series, pa.array])
def test_a_dict_keeps_each_columns_own_kind(make):
    ids = make(TABLE["id"].to_pylist())
    kept = MODEL.score(WITH_GAPS.to_pydict() | {"id": ids}, keep="id", on_bad_row="skip")["id"]
    assert type(kept) is type(ids)
    assert pa.array(list(kept)).to_pylist() == TABLE["id"].filter(~IS_BAD).to_pylist()


def test_one_row_gives_columns_of_one():
    result = MODEL.score(TABLE.to_pylist()[0], keep="id")
    assert (result["id"], result["label"].tolist()) == (["000"], [LABELS[EXPECTED[0].argmax()]])


def test_an_array_gives_a_dict():
    assert MODEL.score(X)["label"].tolist() == LABELS[EXPECTED.argmax(axis=1)].tolist()


@pytest.mark.parametrize(
    ("model", "top"),
    [
        (MODEL, None),
        (MODEL, 2),
        (Network(2, 3, last="sigmoid").model.with_classes(list("xyz"), rule="multilabel"), None),
        (Network(2, 1, last="identity").model, None),
        (Network(2, 4, last="identity").model, 3),
    ],
)
def test_the_columns_are_those_of_the_command(model, top, tmp_path):
    model, table = model.with_columns(["a", "b"]), TABLE.rename_columns(["label", "b", "a"])
    model.save(tmp_path / "model.onnx")
    pyarrow.csv.write_csv(table, tmp_path / "in.csv")
    command = [Path(os.environ["FFNN_BUILD_DIR"], "bin", "ffnn"), "score", "model.onnx", "in.csv"]
    command += ["--keep", "label", "--verbatim", "-o", "out.csv"] + ["--top", str(top)] * bool(top)
    subprocess.run(command, cwd=tmp_path, check=True)

    ours = model.score(table, keep="label", top=top)
    options = pyarrow.csv.ConvertOptions(column_types=ours.schema)
    theirs = pyarrow.csv.read_csv(tmp_path / "out.csv", convert_options=options)
    assert ours.column_names == theirs.column_names
    assert ours.to_pylist() == [pytest.approx(row, abs=1e-5) for row in theirs.to_pylist()]
