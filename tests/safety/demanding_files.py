"""Files near or past the limits. test_limits.py checks what loading them gives and the memory that
it takes, and the benchmark's `limits` suite the time."""

import json
import os
import struct

import numpy as np
from onnx import TensorProto
from probing import chain, external, node, rows_of, tensor, write_model

WIDEST = 1 << 24


def relus(path, count):
    return write_model(path, chain(count, lambda a, b, _: node("Relu", [a], [b])))


def embedding(path, rows):
    table = tensor("table", np.ones((rows, 1), np.float16))
    nodes = [
        node("Gather", ["table", "x"], ["found"]),
        node("Cast", ["found"], ["y"], to=TensorProto.FLOAT),
    ]
    return write_model(path, nodes, [table], inputs=[rows_of("x", 1, TensorProto.INT64)])


def wide(path, width):
    return write_model(path, [node("Relu", ["x"], ["y"])], width=width)


# ---- Past a limit ----


def past_2_gib(path):
    os.truncate(relus(path, 1), 2**31 + 1)


def one_node_too_many(path):
    relus(path, 100_001)


def one_column_too_many(path):
    wide(path, WIDEST + 1)


def a_value_that_doubles(path):
    write_model(path, chain(64, lambda a, b, _: node("Concat", [a, a], [b], axis=1)))


def one_table_row_too_many(path):
    embedding(path, WIDEST + 1)


NAMES_WIDEST = r"16,?777,?216|2\^24"
# With what the message must match.
PAST_A_LIMIT = {
    past_2_gib: "2 GiB",
    one_node_too_many: "100,?000",
    one_column_too_many: NAMES_WIDEST,
    a_value_that_doubles: NAMES_WIDEST,
    one_table_row_too_many: NAMES_WIDEST,
}


def long_record(path, opening):
    path.write_bytes(b"1,2,3,4\n" + opening + b"0" * (65 << 20))
    return path


RECORD_OPENINGS = [b"1,2,3,", b'1,2,3,"']

# ---- Small files that ask for much ----

SIDE = 40_000  # a square of floats this wide is 6.4 GB
ONE = tensor("one", [[1]], np.float32)
SQUARE = tensor("square", [SIDE, SIDE], np.int64)
COLUMN = tensor("column", np.ones((SIDE, 1), np.float32))
ROW = tensor("row", np.ones((1, SIDE), np.float32))
PICKS = tensor("picks", np.zeros(SIDE, np.int32))
HUGE_CONSTANTS = {
    "ConstantOfShape": ([node("ConstantOfShape", ["square"], ["w"])], [SQUARE]),
    "Expand": ([node("Expand", ["one", "square"], ["w"])], [ONE, SQUARE]),
    "Tile": ([node("Tile", ["one", "square"], ["w"])], [ONE, SQUARE]),
    "broadcast": ([node("Add", ["column", "row"], ["w"])], [COLUMN, ROW]),
    "outer product": ([node("MatMul", ["column", "row"], ["w"])], [COLUMN, ROW]),
    "Gather": ([node("Gather", ["row", "picks"], ["w"])], [ROW, PICKS]),
    "Concat": ([node("Concat", ["row"] * SIDE, ["w"], axis=0)], [ROW]),
    "doubling": (chain(40, lambda a, b, _: node("Concat", [a, a], [b], axis=0), "row", "w"), [ROW]),
    "Range": (
        [node("Range", ["start", "end", "step"], ["w"])],
        [tensor(*pair, np.float32) for pair in [("start", 0), ("end", 1e10), ("step", 1)]],
    ),
}


def huge_constant(path, way):
    nodes, constants = HUGE_CONSTANTS[way]
    write_model(path, [*nodes, node("MatMul", ["x", "w"], ["y"])], constants, width=SIDE)


def one_weight_in_many_layers(path):
    layers = chain(5000, lambda a, b, _: node("MatMul", [a, "w"], [b]))
    write_model(path, layers, [tensor("w", np.eye(512, dtype=np.float32))], width=512)


def one_weight_scaled_many_ways(path, ways=5000):
    layers = chain(ways, lambda a, b, i: node("Gemm", [a, "w"], [b], alpha=1 + i / 1e4, transB=1))
    write_model(path, layers, [tensor("w", np.eye(512, dtype=np.float32))], width=512)


def one_weight_scaled_up_to_the_limit(path):
    one_weight_scaled_many_ways(path, 120)


def one_bias_in_many_sums(path):
    sums = chain(20_000, lambda a, b, _: node("Add", [a, "row"], [b]))
    write_model(path, sums, [ROW], width=SIDE)


def one_table_in_many_lookups(path):
    lookups = [node("Gather", ["table", "x"], [f"v{i}"]) for i in range(5000)]
    total = node("Sum", [lookup.output[0] for lookup in lookups], ["y"])
    table = tensor("table", np.ones((1 << 18, 1), np.float32))
    write_model(path, [*lookups, total], [table], inputs=[rows_of("x", 1, TensorProto.INT64)])


def one_external_range_in_many_tensors(path):
    np.eye(512, dtype=np.float32).tofile(path.with_suffix(".data"))
    weights = [external(f"w{i}", [512, 512], "model.data") for i in range(5000)]
    layers = chain(5000, lambda a, b, i: node("MatMul", [a, f"w{i}"], [b]))
    write_model(path, layers, weights, width=512)


def many_folded_constants(path):
    folds = chain(50_000, lambda a, b, _: node("Neg", [a], [b]), "row", "w")
    write_model(path, [*folds, node("Add", ["x", "w"], ["y"])], [ROW], width=SIDE)


def scalars_on_the_widest_value(path):
    def link(a, b, i):
        return node("Tanh", [a], [b]) if i % 3 == 2 else node(["Mul", "Add"][i % 3], [a, "c"], [b])

    write_model(path, chain(300, link), [tensor("c", 0.5, np.float32)], width=WIDEST)


def strided_slices_of_the_widest_value(path):
    bounds = {"start": -1, "end": -(2**40), "axis": 1, "step": -1}
    reversals = chain(1000, lambda a, b, _: node("Slice", [a, *bounds], [b]))
    constants = [tensor(name, [value], np.int64) for name, value in bounds.items()]
    write_model(path, reversals, constants, width=WIDEST)


GRAPH, NODE, ATTRIBUTE, SUBGRAPH = 0x3A, 0x0A, 0x2A, 0x32  # protobuf tags


def field(tag, payload):
    size = len(payload)
    return bytes([tag, *(size >> shift & 127 | 128 for shift in (0, 7, 14)), size >> 21]) + payload


def millions_of_empty_attributes(path):
    graph = field(NODE, bytes([ATTRIBUTE, 0]) * 3_000_000)
    path.write_bytes(relus(path, 1).read_bytes() + field(GRAPH, graph))


def deeply_nested_graphs(path):
    graph = b""
    for _ in range(10_000):
        graph = field(NODE, field(ATTRIBUTE, field(SUBGRAPH, graph)))
    path.write_bytes(relus(path, 1).read_bytes() + field(GRAPH, graph))


def write_safetensors(path, header, data=b""):
    path.write_bytes(struct.pack("<Q", len(header)) + header + data)
    return path


def deeply_nested_json(path):
    write_safetensors(path, b'{"a":' + b"[" * 1_000_000)


def millions_of_empty_json_objects(path):
    write_safetensors(path, b'{"a":[' + b"{}," * 3_000_000 + b"{}]}")


DEMANDING = [
    one_weight_in_many_layers,
    one_weight_scaled_many_ways,
    one_weight_scaled_up_to_the_limit,
    one_bias_in_many_sums,
    one_table_in_many_lookups,
    one_external_range_in_many_tensors,
    many_folded_constants,
    scalars_on_the_widest_value,
    strided_slices_of_the_widest_value,
    millions_of_empty_attributes,
    deeply_nested_graphs,
    deeply_nested_json,
    millions_of_empty_json_objects,
]

# ---- Ten times the size ----


def dense_layers(path, count):
    weights = [tensor(f"w{i}", np.eye(4, dtype=np.float32)) for i in range(count // 2)]

    def link(a, b, i):
        return node("Relu", [a], [b]) if i % 2 else node("MatMul", [a, f"w{i // 2}"], [b])

    return write_model(path, chain(count, link), weights)


def branches_joined_at_the_end(path, count):
    branches = [node("Tanh", ["x"], [f"v{i}"]) for i in range(count - 1)]
    join = node("Concat", [branch.output[0] for branch in branches], ["y"], axis=1)
    return write_model(path, [*branches, join])


def inputs_and_outputs(path, count):
    nodes = [node("Relu", [f"x{i}"], [f"y{i}"]) for i in range(count)]
    inputs = [rows_of(f"x{i}", 1) for i in range(count)]
    return write_model(path, nodes, inputs=inputs, outputs=[f"y{i}" for i in range(count)])


def sums_of_constants(path, count):
    sums = chain(count, lambda a, b, _: node("Add", [a, "c"], [b]))
    return write_model(path, sums, [tensor("c", [1, 2, 3, 4], np.float32)])


def weights(path, count):
    matrix = tensor("w", np.ones((1000, count // 1000), np.float32))
    return write_model(path, [node("MatMul", ["x", "w"], ["y"])], [matrix], width=1000)


def safetensors_layers(path, count):
    header = {
        f"{i}.weight": {"dtype": "F32", "shape": [1, 1], "data_offsets": [4 * i, 4 * i + 4]}
        for i in range(count)
    }
    write_safetensors(path, json.dumps(header).encode(), np.ones(count, np.float32).tobytes())
    return ",".join(map(str, range(count)))


# With the usual size.
GROWING = [
    (relus, 10_000),
    (dense_layers, 10_000),
    (branches_joined_at_the_end, 10_000),
    (inputs_and_outputs, 5000),
    (sums_of_constants, 10_000),
    (weights, 4_000_000),
    (wide, 1_000_000),
    (embedding, 1_000_000),
    (safetensors_layers, 2000),
]
