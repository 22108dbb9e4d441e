"""`why`, `history` and `diff`."""

import random
import re
from collections import defaultdict
from itertools import pairwise

import data_sets
import numpy as np
import pytest
from helpers import contents, rows
from synthetic import device_records, through_static_edge

import tilecodec as tc

TWINS = [
    name for name in data_sets.runs("*-device") if name.removesuffix("-device") in data_sets.runs()
]


@pytest.mark.parametrize(
    "name", ["9.1-fanout", "9.1-fanout-device", "9.2-stencil-device", "0.2-wide"]
)
def test_why_agrees_with_dyn_topo(name):
    topo, trace = (
        tc.read_topo(data_sets.side_file(name, "dyn_topo.txt")).part(0, 0, 0),
        tc.read_trace(data_sets.run_of(name)),
    )
    after, rng = defaultdict(set), random.Random(0)
    for edge in rows(topo.edges, "src_func", "src_op", "dst_func", "dst_op"):
        after[edge[:2]].add(edge[2:])

    def reachable(op):
        found, frontier = set(), {op}
        while frontier := set().union(*(after[each] for each in frontier)) - found:
            found |= frontier
        return found

    ops = rows(topo.ops, "func", "op")
    for first in rng.sample(sorted(after), 10):
        for second in (
            rng.choice(sorted(reachable(first))),
            rng.choice([op for op in ops if op != first]),
        ):
            answer = tc.why(trace, first, second, task=0)
            assert answer.ordered == (second in reachable(first) or first in reachable(second))
            assert all(edge.target in after[edge.source] and edge.at for edge in answer.path)
            assert all(a.target == b.source for a, b in pairwise(answer.path))
            assert not answer.path or {answer.path[0].source, answer.path[-1].target} == {
                first,
                second,
            }


def test_why_names_lines_and_cells(cli):
    run, lines = data_sets.run_of("9.1-refill"), data_sets.log_of("9.1-refill").decode().split("\n")
    [edge] = cli("why", run, "4!0", "0!0", "--json").json["path"]
    assert (edge["kind"], edge["slot"], edge["cell"]) == (
        "lookup",
        0,
        0,
    ) and "[0!0] -> [4!0]" in lines[edge["at"]["line"] - 1]
    status, out, _ = cli("why", run, "2!0", "4!0")
    assert (
        status == 1
        and "No path orders them" in out
        and "slot 0, cell 0  RD and NW  conflict" in out
    )


def test_why_admits_a_cut_graph(tmp_path):
    answer = tc.why(through_static_edge(True, padding=60).save(tmp_path / "cut.log"), "1!60", "2!0")
    assert answer.ordered is None and "cut" in answer.doubt


def test_why_from_task_graphs_alone(decode):
    """Which is all that a device logs without a verbose build."""
    graph = "func 0 [0] #predCnt:0 #succList: [] #stitch:[[0]=1!0]\n #funcKey: 0 #gm"
    task = device_records(graph, long=True) + device_records(
        "func 1 [0] #predCnt:0 #succList: []\n #funcKey: 0 #gm", long=True
    )
    start, end = device_records("start control flow."), device_records("end control flow.")
    assert tc.why(decode(start + task + end), "0!0", "1!0").ordered
    assert [item.reason for item in tc.check(decode(start + task + end)).unknown] == ["cached"]
    with pytest.raises(tc.Error, match="does not number its tasks"):
        tc.why(decode(start + 2 * task + end), "0!0", "1!0")


def test_ambiguous_and_unknown_ids(cli):
    assert "--task (0, 1, 2)" in cli("why", data_sets.run_of("9.2-stencil"), "0!0", "1!0").err
    assert (
        "--launch (0, 1)"
        in cli("history", data_sets.run_of("9.1-twice"), "--slot", 0, "--cell", 0).err
    )
    assert (
        "--stream (0, 1)"
        in cli(
            "why", data_sets.run_of("9.1-refill"), data_sets.run_of("9.2-rows"), "0!0", "1!0"
        ).err
    )
    assert "no operation 9" in cli("why", data_sets.run_of("9.2-rows"), "0!9", "1!0").err
    assert cli("why", data_sets.run_of("9.2-rows"), "0!", "1!0").status == 2


def test_history_agrees_with_the_true_tables():
    trace, final = (
        tc.read_trace(data_sets.run_of("9.2-stencil")),
        [case for case in data_sets.true_tables("9.2-stencil") if case["slot"] == 0][-1],
    )
    table = tc.Table.empty(final["desc"])
    for cell in range(len(table)):
        for access in tc.history(trace, 0, cell).accesses:
            if access.kind == "fill":
                table.fill(cell, access.type, access.tag, *access.op)
            else:
                assert tuple(access.waits_for) == table.lookup(cell, access.type, access.tag)
    assert table.render() == final["text"]


def test_history_of_an_element(cli):
    run = data_sets.run_of("9.1-refill")
    by_element = cli("history", run, "--slot", 0, "--element", "20,3")
    assert (
        by_element == cli("history", run, "--slot", 0, "--cell", 1)
        and "(tensor t), cell 1, elements [16:32, 0:64]" in by_element.out
    )
    assert "--program" in cli("history", run / "log", "--slot", 0, "--element", "20,3").err
    assert "outside 0 to 1" in cli("history", run, "--slot", 0, "--cell", 2).err


@pytest.mark.parametrize("name", TWINS)
def test_a_host_run_equals_its_device_twin(cli, name):
    assert cli("diff", data_sets.run_of(name), data_sets.run_of(name.removesuffix("-device"))) == (
        0,
        "The runs are equal.\n",
        "",
    )


def test_diff_finds_the_dropped_edge(cli):
    outcome = cli(
        "diff", data_sets.run_of("9.2-rows"), data_sets.run_of("9.2-rows-dropped-edge"), "--json"
    )
    assert outcome.status == 1 and "edge 0!0 -> 4!3" in outcome.json["first"]["a"]
    assert [
        (row["slot"], row["only_a"], row["only_b"])
        for row in outcome.json["summary"]
        if row["what"] == "edge"
    ] == [(0, 1, 0)]


def test_diff_ignores_tag_offsets_but_not_cells(decode):
    log = data_sets.log_of("9.2-rows")
    trace = decode(log)
    assert tc.diff(
        trace, decode(re.sub(rb"(?<=[=x])400000(?=\W|[0-9a-f]{8}\W)", b"400007", log))
    ).equal
    assert "lists 0!1" in tc.diff(trace, decode(log.replace(b"cur=[0!1]", b"cur=[0!2]", 1))).first.a
    assert tc.diff(trace, decode(log * 2)).first == tc.Divergence(
        "stream 0, launch 1", None, "a launch"
    )


def test_diff_compares_whole_task_graphs(decode):
    a, b = (decode("".join(through_static_edge(static).records)) for static in (True, False))
    found = tc.diff(a, b)
    assert found.first.a == "task 0: static edge 1!0 -> 1!1"
    assert found.summary == [tc.DiffCount(None, "loop1", "static edge", 1, 0)]


def test_diff_of_programs(cli, tmp_path):
    path = data_sets.side_file("9.2-rows", "program.tifwkbintxt")
    program = tc.read_program(path)
    program.functions[1].operations[0].successors.append(1)
    program.write(tmp_path / "edited")
    found = cli("diff", path, tmp_path / "edited", "--json").json
    assert (
        found["first"]["where"].startswith("functions[1].operations[0].successors")
        and found["summary"][0]["function"] == program.functions[1].name
    )
    assert cli("diff", path, data_sets.run_of("9.2-rows")).status == 2


@pytest.mark.parametrize("kind", [np.uint8, np.int16, np.uint64, np.int64])
def test_numpy_integers_work_as_integers(kind):
    table = tc.Table.empty("<1> x <300> memLayout = [4]{1,0,2}")
    assert table[kind(255)] == table.cell(kind(255)) == table[255]
    assert table.render(kind(254), kind(255)) == table.render(254, 255)
    assert tc.TileLayout("Nz", "FP16", kind(128), kind(128)).fits("A5", kind(224))
    trace = tc.read_trace(data_sets.run_of("9.2-rows"), threads=kind(1), chunk_size=kind(255))
    assert contents(trace) == contents(tc.read_trace(data_sets.run_of("9.2-rows")))
    place = {"stream": kind(0), "launch": kind(0), "task": kind(0)}
    answer = tc.why(trace, (kind(0), kind(0)), (kind(4), kind(3)), **place)
    assert answer.to_dict() == tc.why(trace, "0!0", "4!3").to_dict()


@pytest.mark.parametrize(
    "ask",
    [
        lambda run, **files: tc.op(run, "2!0", **files).to_dict(),
        lambda run, **files: tc.why(run, "0!0", "2!0", **files).to_dict(),
        lambda run, **files: tc.history(run, 0, 0, **files).to_dict(),
        lambda run, **files: tc.show(run, 0, **files).to_dict(),
        lambda run, **files: tc.tasks(run, **files).to_dict(),
    ],
)
def test_each_question_takes_the_options_of_its_command(ask):
    run = data_sets.run_of("9.1-refill")
    [program], [topo] = run.rglob("program.tifwkbintxt"), run.rglob("dyn_topo.txt")
    [names] = run.rglob("slot_mapping.csv")
    found = ask(run / "log", threads=1, program=program, topo=topo, slot_mapping=names)
    assert found != ask(run / "log")
    with pytest.raises(tc.Error, match="threads: 0 is not"):
        ask(run, threads=0)
    with pytest.raises(tc.Error, match="with a Trace, give program"):
        ask(tc.read_trace(run), topo=topo)
