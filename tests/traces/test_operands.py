"""Real kernels' runs, against their truth and against PyPTO's own operand file."""

import json
import shutil
from collections import Counter

import data_sets
import numpy as np
import pytest
from helpers import operands_of, rows
from real_runs import RUNS, WITH_IMAGE, sources_of, true_operands, true_rows, truth_of, without

import tilecodec as tc


@pytest.mark.parametrize("name", RUNS)
def test_counts(cli, name):
    status, out, err = cli("decode", data_sets.RUNS / name / "run", "--json")
    found, truth = json.loads(out), truth_of(name)
    wanted = {key: truth[key] for key in ("operands", "executions")} | truth["counts"]
    assert status == 0 and found["counts"] == {**wanted, "errors": sum(truth["errors"].values())}
    assert {error["code"]: error["count"] for error in found["errors"]} == truth["errors"]
    assert all(reason.startswith("host_cut") for reason in found["loss"])
    assert not found["notes"] and not found["skipped"] and "note" not in err


@pytest.mark.parametrize("name", RUNS)
def test_each_operand_is_pyptos(name):
    trace = tc.read_trace(data_sets.RUNS / name / "run")
    found, wanted = operands_of(trace), true_operands(name)
    assert trace.operands["operand"].tolist() == list(range(len(wanted)))
    if not name.endswith(("-stock", "-default")):
        assert found == wanted and sources_of(trace) == {("file", True)}
        return
    without_numbers = [index for index, own in enumerate(found) if not own["axes"]]
    assert len(without_numbers) == truth_of(name)["errors"].get("F77003", 0)
    for index in without_numbers:
        wanted[index]["axes"] = []
    ignored = ("size", "base") if name.endswith("-default") else ("size",)
    assert without(found, *ignored) == without(wanted, *ignored)
    assert sources_of(trace) == {("graphs", True)} and set(trace.operands["size"]) == {-1}


@pytest.mark.parametrize("name", WITH_IMAGE)
@pytest.mark.parametrize("graphs", [True, False])
def test_boxes_without_the_operand_file(tmp_path, name, graphs):
    run = shutil.copytree(
        data_sets.RUNS / name / "run", tmp_path / "run", ignore=shutil.ignore_patterns("mem_raw*")
    )
    for path in () if graphs else run.rglob("pypto-simulation*.xz"):
        text = data_sets.read(path).replace(b"#funcData:", b"#")
        path.parent.chmod(0o755)
        path.unlink()
        path.with_suffix("").write_bytes(text)
    trace = tc.read_trace(run)
    assert without(operands_of(trace), "base") == without(true_operands(name), "base")
    assert sources_of(trace) <= {("image", True), ("graphs", graphs)} and not trace.notes


@pytest.mark.parametrize("name", RUNS)
def test_tasks_functions_and_operations_are_those_that_ran(name):
    trace = tc.read_trace(data_sets.RUNS / name / "run")
    [path] = (data_sets.RUNS / name).rglob("dyn_topo.txt*")
    topo, text = tc.read_topo(path), true_rows(name, "dyn_topo.txt")
    for key, column in {
        "leaf": "leafIndex",
        "leaf_hash": "leafHash",
        "root_hash": "rootHash",
        "opmagic": "opmagic",
        "wrap": "wrapId",
    }.items():
        assert topo.ops[key].tolist() == [int(row[column]) for row in text]
    functions = sorted(set(rows(topo.ops, "run", "task", "func", "key")))
    assert rows(trace.functions, "launch", "task", "func", "key") == functions
    assert rows(trace.tasks, "launch", "task", "functions") == [
        (*task, count) for task, count in Counter(own[:2] for own in functions).items()
    ]
    assert {own[2] for own in trace.function_names} == {own[3] for own in functions}
    graphs = trace.graphs.take(trace.graphs["key"] >= 0)
    assert set(rows(graphs, "launch", "task", "func", "key")) <= set(functions)
    op = ("task", "func", "op", "leaf")
    about = (*op, "leaf_hash", "opmagic")
    listed = rows(trace.operations, "task", "func", "op", "func_index", "func_hash", "opmagic")
    assert set(listed) <= set(rows(topo.ops, *about)) or name.endswith(
        "a5"
    )  # its leaves are doubled
    assert set(rows(trace.executions, *op)) <= set(rows(topo.ops, *op))
    if name.endswith("-stock"):
        assert listed == rows(topo.ops, *about) and not trace.edges.n_rows
        edge = ("task", "src_func", "src_op", "dst_func", "dst_op")
        static = rows(trace.static_edges, "task", "func", "src_op", "func", "dst_op")
        assert {*static, *rows(trace.graph_edges, *edge)} == set(rows(topo.edges, *edge))


@pytest.mark.parametrize("name", [name for name in RUNS if truth_of(name)["executions"]])
def test_executions_point_at_their_records(name):
    run = data_sets.RUNS / name / "run"
    table, [log] = tc.read_trace(run).executions, run.rglob("*.log.xz")
    lines = data_sets.read(log).decode().split("\n")
    unfinished = rows(table.take(~table["finished"]), "task", "func", "op")
    assert [{"task": task, "op": f"{func}!{op}"} for task, func, op in unfinished] == truth_of(
        name
    )["unfinished"]
    assert (np.diff(table["line"]) > 0).all()
    done = table.take(table["finished"])
    for action, line, time in (
        ("Start", "line", "start_time"),
        ("Finish", "finish_line", "finish_time"),
    ):
        for task, func, op, leaf, core, at, when in rows(
            done, "task", "func", "op", "leaf", "core", line, time
        ):
            assert f"LUid{{{task},{func}," in lines[at - 1]
            assert lines[at - 1].endswith(f",{op},{leaf}}},LAct{action}{{{core}}}}}")
            assert str(np.datetime64(when, "us"))[:23].replace("T", " ") in lines[at - 1]
