"""`tasks`, against a plain reading of the graph that ran."""

import graphlib
import json
import re
import shutil
from collections import Counter, defaultdict
from itertools import pairwise

import data_sets
import numpy as np
import pytest
from helpers import rows, small_batches
from hypothesis import given, strategies as st
from synthetic import Run

import tilecodec as tc

STENCIL = data_sets.run_of("9.2-stencil")
HUBS, CORE_NAMES = (4, 6), {0: "AIV", 1: "AIC"}


def figures(graph):
    """Operations, critical path, edges, and edges that others imply."""
    depths, below = {}, {}
    for op in graphlib.TopologicalSorter(
        {op: graph[op]["successors"] for op in graph}
    ).static_order():
        successors = graph[op]["successors"]
        below[op] = successors.union(*(below[after] for after in successors))
        deepest = max((depths[after] for after in successors), default=0)
        depths[op] = deepest + (graph[op]["coreType"] not in HUBS)
    implied = sum(
        len(row["successors"] & set().union(*(below[after] for after in row["successors"])))
        for row in graph.values()
    )
    work = sum(row["coreType"] not in HUBS for row in graph.values())
    return (
        work,
        max(depths.values()),
        sum(len(row["successors"]) for row in graph.values()),
        implied,
    )


def figures_of(task):
    edges = sum(own.count for own in task.edges), sum(own.implied for own in task.edges)
    return task.operations, task.critical_path, *edges


@pytest.mark.parametrize("name", [name for name in data_sets.real_runs() if name != "mlp-cached"])
def test_real_runs(name):
    graphs = data_sets.true_graph(name)
    found = {(own.launch, own.task): own for own in tc.tasks(data_sets.RUNS / name / "run").tasks}
    assert found.keys() == graphs.keys()
    for place, graph in list(graphs.items())[:4]:
        task = found[place]
        assert figures_of(task) == figures(graph) and task.ending and not task.doubt
        assert task.functions == len({op.split("!")[0] for op in graph})
        assert task.mean_width == task.operations / task.critical_path
        if not name.endswith(("-stock", "-default")):
            kinds = Counter(
                row["coreType"] for row in graph.values() if row["coreType"] not in HUBS
            )
            assert task.core_types == {CORE_NAMES[kind]: count for kind, count in kinds.items()}


@given(st.data())
def test_random_graphs(tmp_path_factory, data):
    size, random = data.draw(st.integers(1, 200)), data.draw(st.randoms(use_true_random=True))
    order, graph = random.sample(range(size), size), {}
    for at, op in enumerate(order):
        later = order[at + 1 : at + 1 + random.choice([3, 70, size])]
        successors = set(random.sample(later, min(len(later), random.randrange(4))))
        graph[op] = {"coreType": random.choice([0, 0, 4]), "successors": successors}
    lines = [
        f"0,{op},0,{row['coreType']},-1,0,{','.join(map(str, row['successors']))}\n"
        for op, row in sorted(graph.items())
    ]
    path = tmp_path_factory.getbasetemp() / "dyn_topo.txt"
    header = "seqNo,taskId,rootIndex,coreType,wrapId,staticSuccCount,successors\n"
    path.write_text(header + "".join(lines))
    [task] = tc.tasks(path).tasks
    assert figures_of(task) == figures(graph)
    assert sum(own.critical for own in task.edges) >= task.critical_path - 1


def test_edges_by_kind_and_slot():
    run = data_sets.run_of("9.1-refill")
    edges = tc.read_trace(run).edges
    new = edges.take(~edges["duplicate"])
    wanted = Counter((edges.names["kind"][kind], slot) for kind, slot in rows(new, "kind", "slot"))
    [task] = tc.tasks(run).tasks
    assert {(own.kind, own.slot): own.count for own in task.edges} == wanted
    assert {own.tensor for own in task.edges} == {"t"}


@pytest.mark.skipif(not data_sets.HAS_SHARED, reason="needs the full set of captures")
def test_an_edge_without_a_look_up_has_its_slot():
    run = data_sets.RUNS / "attend" / "run"
    [log], [task] = run.glob("log/debug/*/*"), tc.tasks(run).tasks
    logged = re.findall(rb"\[Stitch\] slot:(\d+) kind:fullCover", data_sets.read(log))
    found = {own.slot: own.count for own in task.edges if own.kind == "full_cover"}
    assert found == Counter(map(int, logged)) != {}


def test_why_tasks_end(cli, tmp_path):
    endings = [(own.ending.cause, own.ending.option) for own in tc.tasks(STENCIL).tasks]
    assert endings == [("stitch_limit", "stitch_function_max_num")] * 2 + [("kernel_end", None)]
    assert "limit of 16 functions" in cli("tasks", STENCIL).out
    assert tc.tasks(data_sets.run_of("9.1-hazards-device")).tasks[0].ending.cause == "list_full"
    run = Run()
    run.launch({})
    run.function()
    run.submit()
    run.log("[Stitch Finish] Memory Limit Exceeded.")
    run.log("[Stitch Finish] Stitch Limit Exceeded.")
    run.end()
    assert "max_workspace_kb" in cli("tasks", run.save(tmp_path / "memory.log")).out


@pytest.mark.parametrize("name", ["refill-twice", "lanes", "chain"])
def test_an_output_folder_or_its_graph_alone(name, tmp_path):
    run = data_sets.RUNS / name / "run"
    [topo] = run.rglob("dyn_topo.txt*")
    renamed = shutil.copyfile(topo, tmp_path / "graph (1).csv")
    whole = tc.tasks(run).tasks
    for path in (run / "output", topo, renamed):
        alone = tc.tasks(path).tasks
        assert [(own.launch, own.task, *figures_of(own)) for own in alone] == [
            (own.launch, own.task, *figures_of(own)) for own in whole
        ]
    assert tc.tasks(run / "output").tasks[-1].function_names == whole[-1].function_names
    assert (
        tc.tasks(topo, launch=whole[-1].launch, task=whole[-1].task).tasks
        == tc.tasks(topo).tasks[-1:]
    )


def test_bad_input(cli, tmp_path):
    assert "no dyn_topo.txt" in cli("tasks", tmp_path).err
    (tmp_path / "dyn_topo.txt").write_text("seqNo,taskId,rootIndex,coreType,successors\n")
    assert "it has no operation" in cli("tasks", tmp_path).err
    with (tmp_path / "dyn_topo.txt").open("a") as file:
        file.write("0,0,0,0,1\n0,1,0,0,0\n")
    [task] = tc.tasks(tmp_path).tasks
    assert "cycle" in task.doubt and task.critical_path is None
    with (tmp_path / "dyn_topo.txt").open("a") as file:
        file.write("0,x,0,0\n")
    assert "dyn_topo.txt: line 4" in cli("tasks", tmp_path).err


def test_what_the_log_lacks_is_said():
    [cut] = tc.tasks(data_sets.run_of("9.1-fanout") / "log").tasks
    [whole] = tc.tasks(data_sets.run_of("9.1-fanout")).tasks
    assert "only a part" in cut.doubt and cut.operations == whole.operations and not whole.doubt
    run = data_sets.RUNS / "mlp-cached" / "run"
    first, second, stitched = tc.tasks(run).tasks
    assert first.cached and figures_of(first) == figures_of(second) == figures_of(stitched)
    replayed = tc.tasks(run / "log").tasks[0]
    assert (replayed.operations, replayed.critical_path) == (40, None) and "cache" in replayed.doubt


@pytest.mark.parametrize(
    "run", [STENCIL, data_sets.RUNS / "lanes" / "run"], ids=["stencil", "lanes"]
)
def test_batches_change_nothing(cli, run, tmp_path):
    whole = cli("tasks", run, "--json", "--trace", tmp_path / "whole.json").json
    with small_batches():
        assert tc.tasks(run, trace=tmp_path / "small.json").to_dict() == whole
    assert tc.tasks(tc.read_trace(run)).to_dict() == whole
    assert (tmp_path / "whole.json").read_bytes() == (tmp_path / "small.json").read_bytes()


TRACED = [STENCIL, data_sets.run_of("0.2-wide"), data_sets.run_of("9.2-twice-device")]
TRACED += [data_sets.RUNS / "mlp-hang" / "run"] * data_sets.HAS_SHARED


@pytest.mark.parametrize("run", TRACED, ids=lambda run: run.parent.name)
def test_the_trace_has_a_track_for_each_core(run, tmp_path):
    tc.tasks(run, trace=tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_bytes())["traceEvents"]
    trace, slices = tc.read_trace(run), [event for event in events if event["ph"] == "X"]
    sent = trace.executions
    assert [(own["name"], own["tid"], own["args"]["finished"]) for own in slices] == [
        (f"{func}!{op}", core, finished)
        for func, op, core, finished in rows(sent, "func", "op", "core", "finished")
    ]
    ends = np.array([own["ts"] + own["dur"] for own in slices])
    assert (ends == sent["finish_time"])[sent["finished"]].all()
    assert {own["args"]["function"] for own in slices} == set(trace.function_names.values())
    tracks = defaultdict(list)
    for own in slices:
        tracks[f"core {own['tid']}"].append((own["ts"], own["ts"] + own["dur"]))
    assert tracks.keys() == {own["args"]["name"] for own in events if own["name"] == "thread_name"}
    assert all(one[1] <= other[0] for track in tracks.values() for one, other in pairwise(track))


def test_a_trace_needs_executions_and_replaces_nothing(cli, tmp_path):
    trace = "--trace", tmp_path / "trace.json"
    assert "no executions" in cli("tasks", data_sets.RUNS / "mlp-hang-stock" / "run", *trace).err
    assert [cli("tasks", STENCIL, *trace, *more).status for more in ((), (), ("--force",))] == [
        0,
        2,
        0,
    ]
