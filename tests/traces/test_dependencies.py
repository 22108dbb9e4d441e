"""The tables and columns that hold a task's whole graph, its loops and its workspace."""

from collections import Counter
from itertools import pairwise

import data_sets
import pytest
from exports import as_exported
from helpers import needs_shared, rows, small_batches

import tilecodec as tc

ENDS = ("launch", "task", "src_func", "src_op", "dst_func", "dst_op")
REFILL = data_sets.RUNS / "refill" / "run"
WITH_GRAPH = [name for name in data_sets.real_runs() if data_sets.true_graph(name)]


def edges_of(table):
    return [(*row[:2], f"{row[2]}!{row[3]}", f"{row[4]}!{row[5]}") for row in rows(table, *ENDS)]


def true_edges(name):
    tasks = data_sets.true_graph(name).items()
    return {
        (*task, op, after) for task, ops in tasks for op in ops for after in ops[op]["successors"]
    }


@pytest.mark.parametrize("part", ["", "log"])
@pytest.mark.parametrize("name", WITH_GRAPH)
def test_a_complete_task_has_each_true_edge_once(name, part):
    trace = tc.read_trace(data_sets.RUNS / name / "run" / part)
    tasks = trace.tasks.take(trace.tasks["stream"] == 0)
    complete = set(rows(tasks.take(tasks["complete"]), "launch", "task"))
    found = edges_of(trace.dependencies.take(trace.dependencies["stream"] == 0))
    true = true_edges(name)
    assert len(found) == len(set(found)) and set(found) <= true
    assert {edge for edge in true if edge[:2] in complete} <= set(found)
    assert part or tasks["complete"].all()


def test_a_log_with_cut_graphs_is_not_complete():
    run = data_sets.run_of("9.1-fanout")
    whole, alone = tc.read_trace(run), tc.read_trace(run / "log")
    assert whole.tasks["complete"].all() and not alone.tasks["complete"].any()
    assert set(edges_of(alone.dependencies)) < set(edges_of(whole.dependencies))


def test_an_edge_has_the_kind_of_its_record():
    trace = tc.read_trace(data_sets.run_of("9.1-fanout"))
    logged = trace.edges.take(~trace.edges["duplicate"])
    told = dict(zip(edges_of(logged), as_exported(logged)["kind"], strict=True))
    kinds = as_exported(trace.dependencies)["kind"]
    assert kinds == [told.get(edge, "static") for edge in edges_of(trace.dependencies)]
    assert len(set(kinds)) > 1


@pytest.mark.parametrize("part", ["", "log"])
@pytest.mark.parametrize("filters", [{}, {"task": 1}, {"launch": 0}, {"launch": 5}])
@pytest.mark.parametrize("name", ["dependencies", "tasks", "functions"])
def test_every_way_to_a_table_gives_the_same_rows(name, filters, part):
    run = data_sets.run_of("9.2-stencil") / part
    whole = tc.read_trace(run).table(name)
    for key, value in filters.items():
        whole = whole.take(whole[key] == value)
    wanted = as_exported(whole)
    assert as_exported(tc.read_trace(run, **filters).tables[name]) == wanted
    assert as_exported(tc.read_trace(run, tables=name, **filters).table(name)) == wanted
    with small_batches():
        batches = [as_exported(batch.table(name)) for batch in tc.iter_trace(run, **filters)]
    assert {key: [value for it in batches for value in it[key]] for key in wanted} == wanted


@pytest.mark.parametrize("run", [REFILL, data_sets.BUNDLED / "recordings" / "0.2-refill" / "run"])
def test_an_instance_has_the_iteration_that_op_prints(run):
    trace = tc.read_trace(run)
    functions = as_exported(trace.functions)
    for task, func, iteration in zip(
        *map(functions.get, ("task", "func", "iteration")), strict=True
    ):
        assert iteration == tc.op(trace, f"{func}!0", task=task).iteration is not None
    assert len(set(functions["iteration"])) == trace.functions.n_rows
    assert set(as_exported(tc.read_trace(run / "log").functions)["iteration"]) == {None}


@pytest.mark.parametrize("part", ["", "log"])
def test_axes_are_numbered(part):
    trace = tc.read_trace(data_sets.RUNS / "mlp-hang-stock" / "run" / part)
    wanted = [axis for rank in trace.operands["rank"] for axis in range(rank)]
    assert trace.operand_axes["axis"].tolist() == wanted != []


@pytest.mark.parametrize("name", ["9.2-rows", "9.1-refill", "0.2-wide", "9.2-stencil-device"])
def test_each_record_of_workspace_is_a_row(name):
    text = data_sets.log_of(name).decode()
    ranges = [
        line.split("range{")[1].split("}")[0].split(",")
        for line in text.splitlines()
        if "_,Workspace" in line
    ]
    table = tc.read_trace(data_sets.run_of(name)).workspace
    assert rows(table, "base", "size") == [
        (int(base, 16), int(size, 16)) for base, _, size in ranges
    ]
    pools = Counter(as_exported(table)["pool"])
    assert pools.keys() == set(table.names["pool"]) and pools["all"] == 1


def test_a_damaged_record_of_workspace_is_counted(decode):
    log = data_sets.log_of("9.2-rows").replace(b"InnerTensor{range{0x", b"InnerTensor{range{", 1)
    assert decode(log).loss["damaged_details"] == 1


@pytest.mark.parametrize("name", [name for name in WITH_GRAPH if "cached" not in name])
def test_the_longest_path_is_a_path(name):
    graph = data_sets.true_graph(name)
    for task in tc.tasks(data_sets.RUNS / name / "run", stream=0).tasks:
        ops, path = graph[task.launch, task.task], [str(step.op) for step in task.path]
        assert len(path) == task.critical_path > 0
        for first, second in pairwise(path):
            following = list(ops[first]["successors"])
            for op in following:  # hubs are left out of the path
                following += ops[op]["successors"] if ops[op]["coreType"] in (4, 6) else ()
            assert second in following


def test_the_longest_path_has_source_lines(cli):
    [task] = cli("tasks", REFILL, "--json").json["tasks"]
    for step in task["path"]:
        assert step["source"] in tc.op(REFILL, step["op"]).sources
    assert task["path"][-1]["source"] in cli("tasks", REFILL).out


@needs_shared
def test_all_edges_of_a_model():
    run = data_sets.SHARED / "pypto-tests" / "qwen-delta-rule" / "run"
    assert tc.read_trace(run, tables="dependencies").dependencies.n_rows == 25_696
