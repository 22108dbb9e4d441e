"""`op`, and the forms in which an operation can be named."""

import random

import data_sets
import pytest
from helpers import operands_of, small_batches

import tilecodec as tc

REFILL, STOCK = (data_sets.RUNS / name / "run" for name in ("refill", "mlp-hang-stock"))
RUNS = [name for name in data_sets.real_runs() if not name.endswith(("-cached", "-default"))]


@pytest.mark.parametrize("name", RUNS)
def test_operations_agree_with_the_graph_that_ran(name):
    trace, choice = tc.read_trace(data_sets.RUNS / name / "run"), random.Random(name)
    (launch, task), graph = choice.choice(list(data_sets.true_graph(name).items()))
    for op in choice.sample(sorted(graph), 2):
        row = graph[op]
        found = tc.op(trace, row["taskId"], launch=launch, task=task)
        assert (str(found.op), found.key) == (op, row["rootIndex"]) and found.has_all_edges
        assert {str(edge.target) for edge in found.successors} == row["successors"]
        before = {other for other in graph if op in graph[other]["successors"]}
        assert {str(edge.source) for edge in found.predecessors} == before
        assert found.is_hub == (row["coreType"] in (4, 6))
        assert len(found.executions) <= (not found.is_hub and not name.endswith("-stock"))
        if not found.is_hub:
            assert found.leaf_hash == str(row["leafHash"]) and found.leaf in (
                None,
                row["leafIndex"],
            )
            assert found.sources and found.function and found.operands


def test_all_that_is_known(cli):
    trace, found = tc.read_trace(REFILL), tc.op(REFILL, "4!0")
    assert (list(found.sources), found.iteration) == (
        ["/home/user/project/kernels.py:147"],
        "s=1, i=0",
    )
    own = [row for row in operands_of(trace) if (row["func"], row["op"]) == (4, 0)]
    boxes = [tuple((start, start + size) for start, size, _ in row["axes"]) for row in own]
    assert [(use.write, use.base, use.box) for use in found.operands] == [
        (row["write"], row["base"], box) for row, box in zip(own, boxes, strict=True)
    ]
    assert [(use.slot, use.type, use.cells) for use in found.cells] == [(0, "NW", [0])]
    [execution] = found.executions
    assert execution.finished and execution.start_time <= execution.finish_time
    text = cli("op", REFILL, "4!0").out
    assert all(part in text for part in ("s=1, i=0", found.leaf_hash, "[0:16, 0:64] of [32, 64]"))
    assert cli("op", REFILL, "--json", "4!0").json == found.to_dict()
    with small_batches():
        assert tc.op(REFILL, "4!0") == found


@pytest.mark.parametrize("name", ["262144", "0x40000", "0X40000", " taskid=40000", 262144, (4, 0)])
def test_ids_name_the_same_operation(name):
    assert tc.op(REFILL, name).op == (4, 0)
    assert tc.why(REFILL, "131072", name).shared == tc.why(REFILL, "2!0", "4!0").shared != []


def test_digits_are_decimal_and_say_so(cli):
    assert "262144 was read as decimal, which is 4!0" in cli("op", REFILL, "262144").err
    assert cli("why", REFILL, "131072", "0x40000").status == 1
    for command in (("op", REFILL, "40000"), ("why", REFILL, "2!0", "40000")):
        outcome = cli(*command)
        assert outcome.status == 2 and "write 0x40000" in outcome.err


def test_ids_of_release_02_have_20_bits():
    run = data_sets.run_of("0.2-wide")
    found = tc.op(run, str(3 << 20))
    assert (found.op, found.id) == ((3, 0), 3 << 20)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("xyz",), "is not an operation"),
        (("0!7",), "has no operation 7"),
        (("99!0",), "does not have a task with 99!0"),
        (("9" * 20,), "is outside"),
        ((), "give the run and then an operation"),
        (("--leaf", "12345"), "no operation calls a leaf with the hash 12345"),
        (("--leaf", "1.5"), "is not a hash"),
    ],
)
def test_bad_questions(cli, arguments, cause):
    outcome = cli("op", REFILL, *arguments)
    assert outcome.status == 2 and cause in outcome.err


@pytest.mark.parametrize("name", RUNS)
def test_the_operations_of_a_leaf(name):
    graphs = data_sets.true_graph(name)
    work = [(*place, op, row) for place, ops in graphs.items() for op, row in ops.items()]
    leaf = next(row["leafHash"] for *_, row in reversed(work) if row["coreType"] not in (4, 6))
    found = tc.leaf_ops(data_sets.RUNS / name / "run", leaf)
    wanted = [(launch, task, op) for launch, task, op, row in work if row["leafHash"] == leaf]
    assert [(own.launch, own.task, str(own.op)) for own in found.operations] == wanted
    assert found.count == len(wanted) and found.operations[0].sources and not found.notes


def test_a_hash_in_either_base_and_from_the_log_alone(cli):
    leaf = 5681543721673443469
    answers = [
        cli("op", STOCK / "log", "--leaf", form, "--json").json
        for form in (leaf, hex(leaf), f"{leaf:x}")
    ]
    assert answers[0]["count"] == 16 and answers[0] == answers[1] == answers[2]
    assert "0!1 0!2" in cli("op", "--leaf", leaf, STOCK).out


def test_a_long_list_keeps_the_unfinished(monkeypatch):
    if not data_sets.HAS_SHARED:
        pytest.skip("needs the full set of runs")
    monkeypatch.setattr("tilecodec._debugger.questions.leaf.MAX_LISTED", 2)
    found = tc.leaf_ops(data_sets.RUNS / "mlp-hang" / "run", 5681543721673443469)
    listed = [(str(own.op), own.unfinished_on) for own in found.operations]
    assert listed == [("0!1", None), ("0!2", None), ("2!1", 28)] and found.count == 16
    assert "only the first 2" in found.notes[0]


def test_an_output_folder_will_do():
    alone, whole = tc.op(REFILL / "output", "4!0"), tc.op(REFILL, "4!0")
    assert (alone.function, alone.sources, alone.leaf_hash) == (
        whole.function,
        whole.sources,
        whole.leaf_hash,
    )
    assert [use.box for use in alone.operands] == [use.box for use in whole.operands]
    assert tc.why(REFILL / "output", "0!0", "4!0").ordered and not alone.executions
