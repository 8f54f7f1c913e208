"""Past a limit, a refusal that names it. Below it, linear memory."""

import re

import numpy as np
import pytest
from demanding_files import (
    DEMANDING,
    GROWING,
    HUGE_CONSTANTS,
    PAST_A_LIMIT,
    RECORD_OPENINGS,
    WIDEST,
    embedding,
    huge_constant,
    long_record,
    relus,
    wide,
)
from probing import (
    BIN,
    FORMAT,
    LIMIT,
    MEMORY,
    MIB,
    OK,
    UNSUPPORTED,
    node,
    probe,
    probe_command,
    read_outcome,
    run_capped,
    tensor,
    write_model,
)


@pytest.fixture
def path(tmp_path):
    yield tmp_path / "model"
    for big_file in tmp_path.iterdir():
        big_file.unlink()


@pytest.mark.parametrize(("write", "size"), [(relus, 100_000), (wide, WIDEST)])
def test_a_model_at_a_limit_runs(path, write, size):
    assert probe(write(path, size)).status == OK


def test_the_longest_table_loads(path):
    assert probe(embedding(path, WIDEST)).first_output == 1


@pytest.mark.parametrize("write", PAST_A_LIMIT)
def test_a_model_past_a_limit_is_refused_with_its_name(path, write):
    write(path)
    outcome = probe(path)
    assert outcome.status == LIMIT, outcome
    assert re.search(PAST_A_LIMIT[write], outcome.message), outcome


@pytest.mark.parametrize("opening", RECORD_OPENINGS)
def test_a_csv_record_past_64_mib_is_refused(path, opening):
    table = long_record(path.with_suffix(".csv"), opening)
    process = run_capped([BIN / "ffnn", "score", relus(path, 1), table])
    assert process.returncode > 0
    assert "64 MiB" in process.stderr


@pytest.mark.parametrize("way", HUGE_CONSTANTS)
def test_a_small_file_that_asks_for_a_huge_constant_is_refused(path, way):
    huge_constant(path, way)
    outcome = probe(path)
    assert outcome.status in (LIMIT, UNSUPPORTED), outcome
    nodes, _ = HUGE_CONSTANTS[way]
    assert nodes[0].op_type in outcome.message


@pytest.mark.parametrize("write", DEMANDING)
def test_loading_takes_memory_in_proportion_to_the_file(path, write):
    """Each of these would take gigabytes, or all the stack, if it were taken at its word."""
    write(path)
    size = sum(file.stat().st_size for file in path.parent.iterdir())
    outcome = probe(path, rows=0)
    assert outcome.status in (OK, LIMIT, UNSUPPORTED, FORMAT), outcome
    # As docs/guarantees.md has it: what is read, and the packed copies made of that.
    assert outcome.peak_bytes < 3 * (128 * MIB + 8 * size), outcome


@pytest.mark.parametrize(("write", "usual_size"), GROWING)
def test_memory_is_linear(path, write, usual_size):
    def peak(size):
        written = write(path, size)
        outcome = probe(path, layers=written if isinstance(written, str) else "")
        assert outcome.status == OK, outcome
        return outcome.peak_bytes

    assert peak(10 * usual_size) < 11 * peak(usual_size)


# ---- ulimit -v ----


def smallest_cap_to_start(command):
    return next(
        cap for cap in range(8 * MIB, 256 * MIB, MIB) if run_capped(command, cap).returncode == 0
    )


def biased_layer(path):
    constants = [tensor("w", np.ones((1000, 1000), np.float32)), tensor("b", [7], np.float32)]
    return write_model(path, [node("Gemm", ["x", "w", "b"], ["y"])], constants, width=1000)


@pytest.mark.parametrize("route", [0, 1, 2])
def test_under_any_address_space_limit_the_library_works_or_reports_it(path, route):
    start = smallest_cap_to_start(probe_command("no such file"))
    command = probe_command(biased_layer(path), rows=300, route=route, threads=3)
    caps = range(start, start + 180 * MIB, 3 * MIB)
    outcomes = [read_outcome(run_capped(command, cap)) for cap in caps]
    assert {(each.status, each.first_output) for each in outcomes} == {(MEMORY, 0), (OK, 7)}


def test_under_any_address_space_limit_the_command_works_or_reports_it(path):
    table = path.with_suffix(".csv")
    table.write_text((",".join("0" * 1000) + "\n") * 300)
    command = [BIN / "ffnn", "score", biased_layer(path), table, "--threads", 3]
    whole = run_capped(command).stdout
    assert whole.count("7,7,7\n") == 300

    start = smallest_cap_to_start([BIN / "ffnn", "--version"])
    processes = [run_capped(command, cap) for cap in range(start, start + 240 * MIB, 4 * MIB)]
    for process in processes:
        if process.returncode == 0:
            assert process.stdout == whole
        else:
            assert process.returncode > 0
            assert "memory" in process.stderr
    assert processes[0].returncode != 0
    assert processes[-1].returncode == 0
