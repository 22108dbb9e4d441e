"""What an export can answer, and that nothing unknown enters an answer."""

import json
import re
from collections import Counter
from pathlib import Path

import data_sets
import numpy as np
import pytest
from exports import as_exported, load
from helpers import needs_shared, operands_of, run_command, small_batches
from operand_model import Function, Op, Tensor

import tilecodec as tc

MANUAL = (Path(__file__).parents[2] / "docs" / "tables.md").read_text()
REFILL, STOCK, OLD = (
    data_sets.BUNDLED / name / "run"
    for name in ("runs/refill", "runs/mlp-hang-stock", "captures/0.2-wide")
)
KERNEL = "/home/user/project/kernels.py"
TILE_BYTES = 16 * 64 * 4


@pytest.fixture(params=["csv", "jsonl", "npz", "parquet"])
def format(request):
    if request.param == "parquet":
        pytest.importorskip("pyarrow")
    return request.param


@pytest.fixture
def answers(tmp_path, monkeypatch):
    duckdb, _ = pytest.importorskip("duckdb"), pytest.importorskip("pyarrow")
    monkeypatch.chdir(tmp_path)

    def ask(run):
        tc.decode(run, "tables", "parquet")
        return [duckdb.sql(own).fetchall() for own in re.findall(r"(?s)```sql\n(.*?)```", MANUAL)]

    return ask


def test_the_manuals_queries(answers):
    """Each of two loops reads and writes two tiles, in each of three steps."""
    functions, lines, tensor, [core], edges, [workspace] = answers(REFILL)
    name = "refill_loop_idx_{}_Unroll1_PATH0_hiddenfunc_root"
    assert sorted(functions) == [(name.format(loop), 12 * TILE_BYTES, 0) for loop in "ij"]
    assert sorted(lines) == [(KERNEL, line, 12 * TILE_BYTES, 0) for line in (147, 149)]
    assert tensor == [("t", 12 * TILE_BYTES, 0)]
    trace = tc.read_trace(REFILL)
    on_cores = Counter(trace.executions["core"].tolist())
    assert core[2] == on_cores[core[1]] == max(on_cores.values())
    kinds = as_exported(trace.edges.take(~trace.edges["duplicate"]))["kind"]
    assert dict(edges) == Counter(kinds) != {}
    assert workspace[2:] == (2 * TILE_BYTES, 2_129_920)


def test_the_manuals_queries_on_release_02(answers):
    *_, edges, [workspace] = answers(data_sets.BUNDLED / "recordings" / "0.2-refill" / "run")
    assert sum(count for _, count in edges) > 0 and 0 < workspace[2] < workspace[3]


@needs_shared
def test_workspace_that_is_used_again_counts_once(answers):
    run = data_sets.RUNS / "model-glm-fused-attention" / "run"
    [(_, _, used, reserved)], trace = answers(run)[-1], tc.read_trace(run)
    is_used = np.zeros(reserved // 32, bool)  # tensors are aligned to 32 bytes
    starts, sizes = trace.operands["base"] - trace.workspace["base"][0], trace.operands["size"]
    tensors = {
        it for it in zip(starts.tolist(), sizes.tolist(), strict=True) if 0 <= it[0] < reserved
    }
    for start, size in tensors:
        is_used[start // 32 : (start + size) // 32] = True
    assert used == 32 * is_used.sum() < sum(size for _, size in tensors)


def test_a_log_alone_answers_that_it_does_not_know(answers):
    functions, lines, *_ = answers(STOCK / "log")
    count = tc.read_trace(STOCK / "log").operands.n_rows
    assert {row[1] for row in functions} == {None} and lines == [(None, None, None, count)]


def test_nameless_workspace_is_not_one_tensor(answers):
    run = data_sets.run_of("9.2-rows")
    operands = as_exported(tc.read_trace(run).operands)
    assert set(operands["tensor"]) == set(operands["base"]) == {None} and answers(run)[2] == []


@needs_shared
def test_the_manuals_queries_on_a_model(answers):
    run = data_sets.RUNS / "model-flash-attention" / "run"
    functions, lines, [tensor], *_ = answers(run)
    assert sum(row[1] for row in functions) == sum(row[2] for row in lines) > tensor[1] > 0
    assert re.fullmatch("0x[0-9A-F]+", tensor[0]) and all(row[1] for row in lines)


@pytest.mark.parametrize("name", data_sets.real_runs())
def test_elements_fill_the_box_and_fit_the_tensor(name):
    trace = tc.read_trace(data_sets.RUNS / name / "run")
    found = as_exported(trace.operands)
    for row, operand in enumerate(operands_of(trace)):
        _, valid, raw = zip(*operand["axes"], strict=True) if operand["axes"] else [()] * 3
        assert found["elements"][row] == (np.prod(np.maximum(valid, 0)) if valid else None)
        bits, size = found["element_bits"][row], found["size"][row]
        if bits and size and raw:
            assert 0 <= 8 * size - bits * np.prod(raw) < 8 * 512
        if found["moved_bytes"][row]:
            assert 8 * found["moved_bytes"][row] == bits * found["elements"][row]


def test_both_ways_to_the_operands_count_the_same_elements():
    alone, with_files = tc.read_trace(STOCK / "log").operands, tc.read_trace(STOCK).operands
    assert alone["elements"].tolist() == with_files["elements"].tolist()
    assert alone["elements"].min() > 0 and list(alone) == list(with_files)


@pytest.mark.parametrize("name", ["refill", "refill-misfenced-default", "lanes"])
def test_names_and_lines_are_those_of_the_question_op(name):
    trace = tc.read_trace(data_sets.BUNDLED / "runs" / name / "run")
    found = as_exported(trace.operands)
    rows = [dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True)]
    for task, func, op in {(row["task"], row["func"], row["op"]) for row in rows}:
        own = [row for row in rows if (row["task"], row["func"], row["op"]) == (task, func, op)]
        told = tc.op(trace, tc.OpId(func, op), task=task).operands
        assert [(use.tensor, use.source) for use in told] == [
            (row["tensor"], f"{row['source_file']}:{row['source_line']}") for row in own
        ]
    assert rows


def test_only_a_true_box_moves_bytes(save):
    big, small = Tensor(1 << 20, (32, 64), 2), Tensor(1 << 21, (2, 64))
    other, huge = Tensor(1 << 22, (32, 64)), Tensor(1 << 23, (2, 2))[: 2**40, : 2**40]
    ops = {
        Op((big[:4],), (other[:1],)): [4 * 64 * 2, 64 * 4],
        Op((big[:],), (big[:],), kind="hub"): [0, 0],
        Op((big[:],), (other[1:2],), kind="gather"): [None, 64 * 4],
        Op((big[:],), (big[:0],), kind="put"): [None, None],
        Op((big[:1],), (other[:0],), kind="conv"): [64 * 2, None],
        Op((big[:0],), (other[:0],)): [0, 0],
        # 512 bytes could also be 256 with their padding.
        Op((small[:1],), (huge,)): [None, None],
    }
    found = as_exported(tc.read_trace(save(Function(list(ops)))).operands)
    assert found["moved_bytes"] == [size for sizes in ops.values() for size in sizes]
    assert found["element_bits"][-2] is found["elements"][-1] is None


def test_names_keep_their_numbers_over_batches_and_streams(tmp_path, format):
    runs = [STOCK, REFILL, data_sets.BUNDLED / "recordings" / "norm-spill" / "run", OLD]
    wanted = as_exported(tc.read_trace(runs).operands)
    with small_batches():
        tc.decode(runs, tmp_path, format, tables="operands")
        batches = [as_exported(batch.operands) for batch in tc.iter_trace(runs)]
    assert wanted.items() <= load(tmp_path / f"operands.{format}").items()
    assert [name for batch in batches for name in batch["tensor"]] == wanted["tensor"]
    assert {None, "t", "out"} < set(wanted["tensor"])


def test_a_damaged_program_json_is_noted(tmp_path):
    run = data_sets.editable_copy(REFILL, tmp_path / "run")
    next(run.rglob("program.json*")).write_text('{"functions": [')
    trace = tc.read_trace(run)
    assert set(trace.operands["source_line"]) == {-1} and "program.json" in trace.notes[0]


def test_the_manual_lists_the_nullable_columns():
    section = MANUAL.partition("## Unknown values")[2].partition("##")[0]
    rows = (re.findall("`(.+?)`", line) for line in section.splitlines() if line.startswith("| `"))
    tables = tc.read_trace(REFILL).tables
    nullable = {name: list(table.nullable) for name, table in tables.items() if table.nullable}
    assert {name: columns for name, *columns in rows} == nullable


@pytest.fixture
def unfinished(tmp_path):
    """A log that ends while an operation runs."""
    log = data_sets.log_of("9.2-rows")
    path = tmp_path / "cut.log"
    path.write_bytes(log[: log.rindex(b"\n", 0, log.rindex(b"LActFinish")) + 1])
    return path


def test_text_formats_spell_null(tmp_path, unfinished):
    for format in ("csv", "jsonl"):
        tc.decode(unfinished, tmp_path, format, tables="executions")
    rows = list(map(json.loads, (tmp_path / "executions.jsonl").read_text().splitlines()))
    ends = {(row["finished"], row["finish_file"], row["finish_time"] is None) for row in rows}
    assert ends == {(True, str(unfinished), False), (False, None, True)}
    assert re.search(r",false,,\d+,,,", (tmp_path / "executions.csv").read_text())


@pytest.mark.parametrize("names", [False, True])
@pytest.mark.parametrize("library", ["pyarrow", "pandas", "polars"])
def test_data_frames_get_nulls(unfinished, library, names):
    module = pytest.importorskip(library)
    trace = tc.read_trace([unfinished, REFILL, OLD])
    for table in (trace.executions, trace.operands, trace.task_endings):
        if library == "pyarrow":
            found = table.to_arrow(names=names).to_pydict()
        elif library == "polars":
            found = table.to_polars(names=names).to_dict(as_series=False)
        else:
            frame = table.to_pandas(names=names).to_dict("list").items()
            found = {key: [None if module.isna(it) else it for it in own] for key, own in frame}
        wanted = as_exported(table if names else tc.TraceTable(table.name, dict(table), {}))
        assert wanted.items() <= found.items() and any(None in own for own in wanted.values())


def test_version_1_differs_as_the_manual_says(tmp_path, monkeypatch, format):
    monkeypatch.chdir(data_sets.BUNDLED)
    tc.decode("runs/mlp-hang-stock/run", tmp_path, format, tables="operands", task=0)
    name = f"operands.{format}"
    old, new = load(Path("export-1/stock", name), 1), load(tmp_path / name)
    assert set(old["size"]) == {-1} and set(new["size"]) == {None}
    assert (old | {"size": new["size"]}).items() <= new.items()
    keys = list(new)
    added = keys[keys.index("elements") : keys.index("source_line") + 1]
    assert [key for key in new if key not in old] == added


@pytest.mark.parametrize("command", ["decode", "check", "tasks", "program"])
def test_an_export_is_told_from_a_run(cli, tmp_path, format, command):
    tc.decode(REFILL, tmp_path, format)
    for name in ("", f"operands.{format}", f"operand_axes.{format}", f"manifest-{format}.json"):
        outcome = cli(command, tmp_path / name)
        assert outcome.status == 2 and "export of trace tables" in outcome.err
        assert re.search("numpy.load|DuckDB", outcome.err) and "record" not in outcome.err


def test_an_old_export_from_a_pipe(format):
    export = (data_sets.BUNDLED / "export-1" / f"edges.{format}").read_bytes()
    done = run_command("decode", "-", input=export)
    assert done.returncode == 2 and b"export of trace tables" in done.stderr


def test_an_export_that_a_spreadsheet_saved(cli, tmp_path):
    (tmp_path / "a.csv").write_text('My edges\n\n"Launch"; "Stream"; "Task"\n0; log; 0\n', "utf-16")
    assert "export of trace tables" in cli("decode", tmp_path / "a.csv").err


def test_a_log_in_a_pipe_may_follow_an_export():
    export = (data_sets.BUNDLED / "export-1" / "edges.csv").read_bytes()
    assert run_command("decode", "-", input=export + data_sets.log_of("9.2-rows")).returncode == 0


def test_an_export_inside_a_run_is_skipped_unless_a_log_follows_it(tmp_path):
    run = data_sets.editable_copy(REFILL, tmp_path / "run")
    tc.decode(run, run / "tables", tables="edges")
    export = run / "tables" / "edges.csv"
    summary = tc.decode(run)
    assert "export" in summary.skipped[str(export)] and len(summary.streams) == 1
    export.write_bytes(export.read_bytes() + data_sets.log_of("9.2-rows"))
    assert len(tc.decode(run).streams) == 2 and tc.decode(export).counts["cells"]


@pytest.mark.parametrize("given", ["", "deps.json"])
def test_the_other_pypto_is_named(cli, tmp_path, given):
    (tmp_path / "deps.json").write_text('{"tasks": [], "edges": []}')
    outcome = cli("check", tmp_path / given)
    assert outcome.status == 2 and "hw-native-sys" in outcome.err and "record" not in outcome.err
