"""What an operand means: scatters, writes without a box, atomic writes and element widths."""

import json

import operand_model
import pytest
from operand_model import Function, Op, Task, Tensor

import tilecodec as tc
from tilecodec._debugger.races import describing

T, U = Tensor(4096, (32, 64)), Tensor(1 << 20, (32, 64))
NO_ROWS = Tensor(1 << 30, (1, 64))[:0]


def put(line=7, kind="put", **options):
    return Function([Op((T[:],), (T[:0],), kind=kind, line=line, **options)])


def reader(view, **options):
    return Function([Op((view,), (NO_ROWS,), line=5, **options)], "j")


@pytest.fixture
def check(tmp_path):
    def run(*functions, edit=None, **options):
        operand_model.save(tmp_path, [Task(list(functions))], arguments=[T, U])
        if edit:
            path = tmp_path / "output" / "program.json"
            content = json.loads(path.read_text())
            for function in content["functions"]:
                edit(function)
            path.write_text(json.dumps(content))
        return tc.check(tmp_path, **options)

    return run


def test_instances_of_one_scatter_are_a_note(check):
    plain, strict = (check(put(), put(), put(), strict=flag) for flag in (False, True))
    [note] = plain.notes
    assert (plain.status, note.kind, note.source) == (0, "distinct_indices", "/project/kernel.py:7")
    assert (strict.status, strict.faults, strict.overlaps) == (1, [note], [])


def test_two_scatters_race_and_two_that_accumulate_do_not(check):
    assert {own.hazard for own in check(put(7), put(8)).overlaps} == {"RAW", "WAR", "WAW"}
    result = check(put(7, "put_add"), put(8, "put_add"))
    assert result.status == 0 and not result.notes


def test_a_scatter_does_not_stand_for_its_earlier_instance(check):
    [before] = check(reader(T[:8]), put(after=((0, 0),)), put()).overlaps
    [after] = check(put(), put(), reader(T[:8], after=((1, 0),))).overlaps
    assert [(own.first.func, own.second.func) for own in (before, after)] == [(0, 2), (0, 2)]


def test_scatters_do_not_use_up_the_pairs_of_a_parallel_loop(tmp_path, monkeypatch):
    monkeypatch.setattr(describing, "MAX_PAIRS", 10)
    tasks = [Task([put()], (1, index + 1, index)) for index in range(8)]
    assert tc.check(operand_model.save(tmp_path, tasks)).status == 0
    tasks.append(Task([reader(T[:1])], (1, 9, 8)))
    assert [own.hazard for own in tc.check(operand_model.save(tmp_path, tasks)).overlaps] == ["RAW"]


@pytest.mark.parametrize(
    ("kind", "box", "status"), [("plain", T[:0], 0), ("conv", T[:0], 3), ("conv", T[:40], 3)]
)
def test_a_write_without_a_usable_box(check, kind, box, status):
    writer = Function([Op(writes=(box,), kind=kind)])
    result = check(writer, reader(T[8:16]))
    assert result.status == status and {own.reason for own in result.unknown} <= {"no_box"}
    assert check(writer, reader(T[8:16], after=((0, 0),))).status == 0


def with_operations(*operations):
    """Gives these operations to the leaf that has two outputs."""

    def edit(function):
        if len(function.get("outcasts", ())) == 2:
            function |= {"outcasts": [[1, []], [2, []]], "operations": operations}

    return edit


def writes(opcode, tensor, **attributes):
    return {"opcode": opcode, "ooperands": [tensor], "op_attr": attributes}


def test_an_opcode_concerns_only_its_own_tensor(check):
    both = Function([Op(writes=(T[:], U[:]))])
    one_atomic = with_operations(writes("COPY_OUT", 1, op_attr_atomic_add=1), writes("COPY_OUT", 2))
    assert (
        len(check(both, both).overlaps) == 2
        and len(check(both, both, edit=one_atomic).overlaps) == 1
    )
    in_a_tile = with_operations(
        writes("INDEX_ADD", 9), writes("COPY_OUT", 1), writes("COPY_OUT", 2)
    )
    assert len(check(both, both, edit=in_a_tile).overlaps) == 2

    empty = Function([Op(writes=(T[:0], U[:0]))])
    one_unknown = with_operations(writes("COPY_OUT", 1), writes("NEW_OPCODE", 2))
    statuses = [check(empty, reader(own[:]), edit=one_unknown).status for own in (T, U)]
    assert statuses == [0, 3]


def test_padding_does_not_widen_elements(check):
    """Both tensors have 4-byte elements in 512 bytes, which would also fit 8 in the shorter."""
    long, short = Tensor(4096, (128,)), Tensor(4096, (64,), width=8)

    def add_dtypes(function):
        if function["graphtype"] == 2:
            function["tensors"] = [{"magic": magic, "rawtensor": 2} for magic in (1, 101)]
            function["rawtensors"] = [{"rawmagic": 2, "datatype": int(tc.DataType.FP32)}]

    writer = Function([Op(writes=(short[32:],))])
    found = [check(writer, reader(own), edit=add_dtypes).status for own in (long[32:64], long[64:])]
    assert found == [1, 0]


@pytest.mark.parametrize("idle", [0, 1, 2])
def test_a_function_without_operations_is_in_no_dump(check, idle):
    functions = [Function([Op(writes=(T[:],))]), reader(U[:])]
    functions.insert(idle, Function([]))
    result = check(*functions)
    assert result.status == 0 and not result.notes and result.coverage.tasks_from_dyn_topo == 1


def test_launches_whose_first_function_has_no_operation(tmp_path):
    operand_model.save(tmp_path, [Task([Function([]), reader(T[:]), reader(T[:])])])
    topo = tmp_path / "output" / "dyn_topo.txt"
    topo.write_text(topo.read_text() + topo.read_text().partition("\n")[2])
    assert tc.read_topo(topo).ops["run"].tolist() == [0, 0, 1, 1]
