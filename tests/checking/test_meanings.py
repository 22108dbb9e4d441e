"""Recordings whose logged boxes do not say what happens, and PyPTO's own tests."""

import json
import shutil
import threading

import data_sets
import operand_model
import pytest
from exports import as_exported
from helpers import needs_shared, small_batches
from operand_model import Function, Op, T, Task, Tensor, reader, writer
from test_recordings import copy_without, edit_program_json, run_of

import tilecodec as tc
from tilecodec._debugger.verdict.kinds import KINDS
from tilecodec._run.compiled import program_json
from tilecodec._run.compiled.source_lines import CallLines, SourceLine, StaleLines

#: The status, and all hazards, kinds of fault and reasons for an unknown.
RIGHT = {
    "computed-offset": (0, set()),
    "computed-valid": (0, set()),
    "computed-valid-race": (1, {"WAW"}),
    "0.2-computed-count": (3, {"computed_control_flow"}),
    "0.2-in-place": (1, {"unwritten_read"}),
    "gather-from-view": (0, set()),
    "dead-rows": (0, set()),
    "no-first-value": (1, {"unwritten_read"}),
    "0.2-no-first-value": (1, {"unwritten_read"}),
    "0.2-slices-one-box": (1, {"WAW"}),
    "0.2-shared-allreduce": (3, {"shared_memory"}),
    "0.2-shared-race": (3, {"shared_memory"}),
    "0.2-shared-half": (1, {"unwritten_read", "shared_memory"}),
}
AT_HAND = [name for name in RIGHT if run_of(name).exists()]
PYPTO_TESTS = data_sets.SHARED / "pypto-tests"


def found_in(result):
    kinds = {race.hazard for race in result.races} | {fault.kind for fault in result.faults}
    return result.status, kinds | {item.reason for item in result.unknown}


def line_of(source):
    return int(source.rpartition(":")[2])


@pytest.mark.parametrize("name", AT_HAND)
def test_each_recording_gives_its_right_result(name):
    assert found_in(tc.check(run_of(name))) == RIGHT[name]


@pytest.mark.parametrize("left_out", ["mem_raw*", "program.tif*", "kernel_aicpu", "dyn_topo*"])
@pytest.mark.parametrize("name", AT_HAND)
def test_one_file_fewer_gives_no_wrong_status(tmp_path, name, left_out):
    assert tc.check(copy_without(run_of(name), tmp_path, left_out)).status in (RIGHT[name][0], 3)


@pytest.mark.parametrize("name", [name for name in AT_HAND if "first-value" not in name])
def test_without_program_json_nothing_is_clean_and_nothing_is_a_fault(tmp_path, name):
    result = tc.check(copy_without(run_of(name), tmp_path, "program.json*"))
    assert not result.faults and "unproven_boxes" in {item.reason for item in result.unknown}


@needs_shared
def test_pyptos_own_tests_are_clean():
    runs = {run.parent.name: tc.check(run) for run in PYPTO_TESTS.glob("*/run")}
    [hidden] = runs.pop("batchmatmul").unknown
    assert (hidden.reason, line_of(hidden.source), hidden.tensor) == ("no_box", 191, "out_tensor")
    assert len(runs) > 30 and not {name for name, result in runs.items() if result.status}


@needs_shared
def test_no_tensor_has_a_name_of_the_compilers():
    names = set()
    for run in (run_of("computed-offset"), run_of("conv"), PYPTO_TESTS / "batchmatmul" / "run"):
        names.update(as_exported(tc.read_trace(run).operands)["tensor"])
    assert names == {None, "x", "halves", "rows", "w", "out", "a_tensor", "b_tensor", "out_tensor"}


@needs_shared
def test_a_read_behind_a_reshape_has_no_moved_bytes():
    moved = tc.read_trace(PYPTO_TESTS / "qwen-delta-rule" / "run").operands["moved_bytes"]
    assert 1.2e9 < moved[moved > 0].sum() < 1.23e9


def test_a_clean_verdict_counts_what_depends_on_the_data():
    result = tc.check(run_of("computed-offset"))
    assert result.verdict.endswith("For 3 of them, the place depends on the data.")
    assert [note.kind for note in result.notes if note.tensor] == ["distinct_indices"]
    [store] = [it for it in tc.op(run_of("computed-offset"), "2!1").operands if it.write]
    assert (store.meaning, store.box) == ("by_data", ((0, 24), (0, 32)))


def test_a_computed_valid_shape_reaches_only_as_far_as_its_tile():
    loads = tc.op(run_of("computed-valid-race"), "2!1").operands
    assert [it.box for it in loads if it.tensor == "x"] == [((8, 16), (0, 32))]


def test_an_update_in_place_blames_the_loop_that_fills():
    [fault] = tc.check(run_of("0.2-in-place")).faults
    assert (fault.box[0], fault.side.iteration) == ((16, 24), "m=2")
    assert "the loop `i`" in fault.remedy


@pytest.mark.parametrize("name", [name for name in AT_HAND if "first-value" in name])
def test_a_tensor_that_was_never_assigned(tmp_path, name):
    result = tc.check(run_of(name))
    [fault] = result.faults
    assert (fault.tensor, line_of(fault.source)) == ("total", 102)
    assert "F7400" not in result.text() and "F7400" in result.text(verbose=True)
    tc.write_baseline(result, tmp_path / "known.json")
    assert tc.check(run_of(name), baseline=tmp_path / "known.json").status == 1


@needs_shared
def test_the_line_of_an_earlier_kernels_slice_store_is_never_shown():
    run = run_of("0.2-slices-one-box")
    [overlap] = tc.check(run).overlaps
    assert line_of(overlap.first_source) == 125 and ":115" not in json.dumps(overlap.to_dict())
    operands = tc.read_trace(run, launch=1).operands
    assert set(operands["source_line"].tolist()) == {125}
    assert "atomic_add" not in overlap.remedy


@pytest.mark.parametrize(
    ("name", "lines"), [("0.2-computed-count", {60}), ("0.2-shared-race", {14, 15, 16, 19})]
)
def test_a_baseline_accepts_an_unknown_that_the_kernel_causes(tmp_path, name, lines):
    result, path = tc.check(run_of(name)), tmp_path / "known.json"
    assert {line_of(item.source) for item in result.unknown} == lines
    assert "record" not in str(result).replace("recordings", "")
    tc.write_baseline(result, path)
    assert tc.check(run_of(name), baseline=path).status == 0
    content = json.loads(path.read_text())
    path.write_text(json.dumps({**content, "accepted": content["accepted"][1:]}))
    assert len(tc.check(run_of(name), baseline=path).unknown) == 1


def test_an_argument_with_scalars_is_found_under_another_name(tmp_path):
    def rename(function):
        for raw in function["rawtensors"]:
            raw["symbol"] = raw.get("symbol", "").replace("count", "alias")

    edit_program_json(run := copy_without(run_of("0.2-computed-count"), tmp_path), rename)
    assert [item.tensor for item in tc.check(run).unknown] == ["alias"]
    shutil.rmtree(next(run.rglob("kernel_aicpu")))
    assert tc.check(run).status == 0


def test_workspace_that_runs_over_an_argument_is_no_race(save):
    scratch = Tensor(T.base + 64, (8, 64))
    assert tc.check(save(reader(T[:]), writer(scratch[:]), arguments=[T])).status == 0
    assert tc.check(save(reader(T[:]), writer(scratch[:]), arguments=[T, scratch])).status == 1


@pytest.mark.parametrize(("rows", "status"), [(slice(8, 16), 0), (slice(7, 16), 1)])
def test_a_first_extent_that_is_not_known(save, rows, status):
    run = save(writer(T[:8]), writer(T[rows]))
    [path] = run.rglob("mem_raw*")
    path.write_text(path.read_text().replace("[32;64]", f"[{2**63 - 1};64]"))
    assert tc.check(run).status == status


def test_an_edge_that_the_kernels_race_explains_is_not_the_runtimes_fault(save):
    first_use, last_use = reader(T[:], after=((0, 0),)), reader(T[:], after=((2, 0),))
    result = tc.check(save(writer(T[:]), first_use, writer(T[:5]), last_use))
    assert "RAW" in {overlap.hazard for overlap in result.overlaps}
    assert result.verdict.startswith("1 race,") and "runtime is at fault" not in str(result)


def with_leaf(run, operations, n_inputs, n_outputs):
    """Replaces the operations of the leaf that has so many operands."""

    def edit(function):
        counts = [len(function.get(key, ())) for key in ("incasts", "outcasts")]
        if function["graphtype"] == 3 and counts == [n_inputs, n_outputs]:
            function["operations"] = [
                {"opcode": opcode, "ioperands": inputs, "ooperands": outputs, "op_attr": attributes}
                for opcode, inputs, outputs, attributes in operations
            ]

    edit_program_json(run, edit)
    return run


OUT = Tensor(1 << 24, (32, 64))
STORE = "COPY_OUT", [200], [101], {}


@pytest.mark.parametrize(
    ("operations", "meaning"),
    [
        ([("COPY_IN", [1], [200], {}), STORE], "exact"),
        ([("NEW_COPY_IN", [1], [200], {}), STORE], "hidden"),
        ([STORE], "hidden"),
        ([("GATHER", [9, 1], [200], {}), STORE], "exact"),
        ([("VIEW", [1], [9], {}), ("GATHER", [9], [200], {}), STORE], "by_data"),
        ([("VIEW", [1], [9], {}), ("COPY_IN", [9], [200], {}), STORE], "hidden"),
        ([("RESHAPE", [1], [9], {}), ("GATHER", [9], [200], {}), STORE], "hidden"),
        ([("A_MUL_B", [8, 9, 1], [200], {"op_attr_gm_acc": True}), STORE], "none"),
        ([("A_MUL_B", [8, 9, 1], [200], {}), STORE], "hidden"),
        ([("SHMEM_NEW", [9, 1], [200], {}), STORE], "shared"),
    ],
)
def test_the_opcodes_on_a_tensor_decide_what_its_box_means(save, operations, meaning):
    run = with_leaf(save(Function([Op((T[:8],), (OUT[:8],))])), operations, 1, 1)
    assert [it.meaning for it in tc.op(run, "0!0").operands] == [meaning, "exact"]
    moved = tc.read_trace(run).operands["moved_bytes"].tolist()
    assert moved == [{"exact": 2048, "none": 0}.get(meaning, -1), 2048]


@pytest.mark.parametrize(("written", "status"), [(T[:8], 0), (T[8:16], 1)])
def test_each_input_is_followed_to_its_own_outputs(tmp_path, written, status):
    """The leaf copies two tiles of one tensor, and stores nothing of the second."""
    operations = [
        ("COPY_IN", [1], [201], {"gm_tensor_param_idx_in_call": 1}),
        ("COPY_IN", [1], [200], {"gm_tensor_param_idx_in_call": 0}),
        ("COPY_OUT", [200], [101], {"gm_tensor_param_idx_in_call": 2}),
        ("COPY_OUT", [201], [101], {"gm_tensor_param_idx_in_call": 3}),
    ]
    copies = Function([Op((T[:8], T[8:16]), (OUT[:8], OUT[8:8]))])
    run = operand_model.save(tmp_path, [Task([writer(written)]), Task([copies])], arguments=[OUT])

    def list_each_tensor_twice(function):
        if len(function.get("incasts", ())) == 2:
            function |= {"incasts": [[1, []]] * 2, "outcasts": [[101, []]] * 2}

    edit_program_json(run, list_each_tensor_twice)
    assert tc.check(with_leaf(run, operations, 2, 2)).status == status


def test_the_manual_names_every_kind():
    manual = (data_sets.BUNDLED.parents[1] / "docs" / "check.md").read_text()
    assert not [name for name in KINDS if f"`{name}`" not in manual]


@pytest.mark.parametrize(
    "work",
    [tc.check, tc.read_trace, lambda *given, **options: list(tc.iter_trace(*given, **options))],
)
def test_program_json_is_read_where_ctrl_c_can_stop_it(monkeypatch, work):
    threads, read = [], program_json.read_functions
    monkeypatch.setattr(
        program_json,
        "read_functions",
        lambda source: threads.append(threading.current_thread()) or read(source),
    )
    with small_batches():
        work(data_sets.RUNS / "refill-twice" / "run", threads=2)
    assert threads == [threading.current_thread()]


@pytest.mark.parametrize(("opcode", "lines"), [("INDEX_OUTCAST", [7]), ("CAST", [2])])
def test_only_what_the_compiler_adds_loses_the_line_of_a_slice_store(opcode, lines):
    step = program_json.Operation(opcode, file="k.py", line=7, outputs=(1,))
    call = CallLines([step], StaleLines(frozenset({("k.py", 7)})), SourceLine("k.py", 2))
    assert [at.line for at in call.of_operand(1, write=True)] == lines
