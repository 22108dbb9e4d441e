"""Runs' folders, tensors and functions in place of files and numbers, and results that print."""

import shutil
from types import SimpleNamespace

import data_sets
import pytest
from exports import as_exported, load
from helpers import rows, small_batches
from synthetic import Run

import tilecodec as tc
from tilecodec._trace.table import with_names

REFILL, NAMED = data_sets.RUNS / "refill" / "run", data_sets.run_of("9.1-refill")
STENCIL, DYNAMIC = data_sets.run_of("9.2-stencil"), data_sets.run_of("9.2-dynamic")


def test_program_takes_a_runs_folder(cli):
    [text] = REFILL.rglob("program.tifwkbintxt*")
    for folder in (REFILL, REFILL / "output", text.parent):
        assert cli("program", folder, "--text").out == data_sets.read(text).decode()
    assert tc.read_program(REFILL).image and tc.read_program(REFILL, launch=0).image
    assert tc.read_program(data_sets.run_of("9.2-carry-device")).functions
    assert "has no program" in cli("program", data_sets.RUNS / "mlp-hang-stock" / "run").err


def test_a_folder_with_several_programs(cli):
    run = data_sets.run_of("9.1-twice")
    assert "several programs; give --launch" in cli("program", run).err
    trace = tc.read_trace(run)
    assert [tc.read_program(run, launch=n) for n in (0, 1)] == [trace.program(n) for n in (0, 1)]


def test_a_trace_prefers_the_image_unless_it_is_another_programs(copy_run):
    assert tc.read_trace(STENCIL).program().image
    run = copy_run("9.2-stencil")
    [image], [other] = run.rglob("program.tifwkbin.xz"), REFILL.rglob("program.tifwkbin.xz")
    shutil.copyfile(other, image)
    program = tc.read_trace(run).program()
    assert not program.image and program.functions[0].name.startswith("stencil")


def test_a_table_without_room_for_reads_orders_no_write_after_one(cli):
    assert "write after read" not in cli("program", REFILL).out
    assert "no room for reads" in cli("program", REFILL).out
    assert "write after read" in cli("program", STENCIL).out
    [text] = DYNAMIC.rglob("program.tifwkbintxt*")
    assert "write after read" not in cli("program", text).out


def test_a_slot_by_its_tensors_name(cli):
    for command in (("history", "--cell", 0), ("show",), ("decode", "--json")):
        by_name, by_number = (
            cli(command[0], NAMED, "--slot", slot, *command[1:]) for slot in ("t", 0)
        )
        assert by_name == by_number and by_name.status == 0
    trace = tc.read_trace(NAMED)
    assert trace.find_snapshot(slot="t") == trace.find_snapshot(slot=0)
    assert tc.read_trace(NAMED, slot=["t"]).fills == tc.read_trace(NAMED, slot=0).fills
    assert "the names are out, t, x" in cli("show", NAMED, "--slot", "T").err
    assert "the run has no names" in cli("show", NAMED / "log", "--slot", "t").err


def test_a_name_is_not_taken_for_another_kernels_slot(cli):
    both = data_sets.run_of("9.2-rows"), NAMED
    assert tc.history(both, "t", 0).accesses == tc.history(NAMED, 0, 0).accesses
    assert cli("show", *both, "--slot", "t").out == cli("show", NAMED, "--slot", 0).out
    assert "is ambiguous" in cli("decode", *both, "--slot", "t").err


def test_table_takes_its_descriptor_from_a_program(cli, tmp_path):
    trace = tc.read_trace(NAMED)
    replay = trace.replay(trace.find_snapshot(slot=0))
    replay.words.tofile(tmp_path / "table.bin")
    command, [text] = ("table", tmp_path / "table.bin"), NAMED.rglob("program.tifwkbintxt*")
    for program, slot in ((NAMED, "t"), (text, 0)):
        assert cli(*command, "--program", program, "--slot", slot).out == replay.render()
    assert "has no cell table" in cli(*command, "--program", NAMED, "--slot", "x").err
    assert "is outside" in cli(*command, "--program", text, "--slot", 99).err
    assert "go together" in cli(*command, "--slot", 0).err


@pytest.mark.parametrize("digits", ["393217", "010", "1_0"])
def test_explain_refuses_digits_that_have_two_readings(cli, digits):
    outcome = cli("explain", digits)
    assert outcome.status == 2 and "0x" in outcome.err and "--decimal" in outcome.err


def test_an_id_that_names_two_operations_is_refused(cli, tmp_path):
    run = Run()
    run.launch({})
    run.function(17)
    run.submit()
    run.end()
    run.save_with_topo(tmp_path)
    for command in (("op", tmp_path, 10), ("why", tmp_path, 1, 10)):
        assert "10 is 0!10 in decimal and 0!16 in hex" in cli(*command).err
    assert cli("op", tmp_path, 11, "--json").json["op"] == "0!11"


def test_explain_takes_a_word_with_one_reading(cli):
    words = [("0x10",), ("10", "--decimal"), ("9",), ("1f",), ("meta=10",)]
    found = [cli("explain", *word, "--json").json["word"] for word in words]
    assert found == ["0x10", "0xa", "0x9", "0x1f", "0x10"]


def true_names(trace, table, column):
    places = rows(trace.functions, "stream", "launch", "task", "func")
    keys = dict(zip(places, trace.functions["key"].tolist(), strict=True))
    own = rows(table, "stream", "launch", "task", column)
    return [trace.function_names[(*place[:2], keys[place])] for place in own]


def test_functions_are_named_in_every_batch(tmp_path):
    runs = [STENCIL, data_sets.run_of("9.2-twice-device"), data_sets.RUNS / "lanes" / "run"]
    trace = tc.read_trace(runs)
    for name in ("fills", "edges", "operands", "executions"):
        column, label = ("src_func", "src_function") if name == "edges" else ("func", "function")
        wanted, found = true_names(trace, trace.tables[name], column), []
        with small_batches(20_000):
            for batch in tc.iter_trace(runs, tables=name):
                named = with_names(batch.tables[name])
                found += (named.names[label][index] for index in named[label])
            tc.decode(runs, tmp_path / name, "npz", tables=name)
        whole = with_names(trace.tables[name])
        assert wanted == [whole.names[label][index] for index in whole[label]] != []
        assert wanted == found == load(tmp_path / name / f"{name}.npz")[label]


@pytest.mark.parametrize("package", ["pandas", "polars", "pyarrow"])
def test_data_frames(package):
    pytest.importorskip(package)
    trace, method = tc.read_trace(STENCIL), f"to_{package.removeprefix('py')}"

    def columns(table, **options):
        frame = getattr(table, method)(**options)
        if package == "pyarrow":
            return frame.to_pydict()
        if package == "pandas":
            frame = frame.astype(object).where(frame.notna(), None)
        return {key: frame[key].to_list() for key in frame.columns}

    for table in trace.tables.values():
        assert columns(table) == as_exported(tc.TraceTable(table.name, dict(table), {}))
        assert columns(table, names=True).keys() >= table.keys()
    lookups = trace.lookups.take(trace.lookups["cell"] > 1)
    named = columns(lookups, names=True)
    assert named["type_name"] == [tc.AccessType(value).name for value in named["type"]]
    assert named["function"] == true_names(trace, lookups, "func")
    assert named["outcome"] == [trace.outcomes[value] for value in lookups["outcome"]]


@pytest.mark.parametrize(
    ("command", "ask"),
    [
        (("check", REFILL), lambda: tc.check(REFILL)),
        (("decode", REFILL), lambda: tc.decode(REFILL)),
        (("tasks", REFILL), lambda: tc.tasks(REFILL)),
        (("op", REFILL, "2!0"), lambda: tc.op(REFILL, "2!0")),
        (("why", REFILL, "2!0", "4!0"), lambda: tc.why(REFILL, "2!0", "4!0")),
        (("history", REFILL, "--slot=0", "--cell=1"), lambda: tc.history(REFILL, 0, 1)),
        (("diff", REFILL, STENCIL), lambda: tc.diff(REFILL, STENCIL)),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_results_print_as_the_command_does(cli, command, ask):
    result, shown = ask(), []
    result._repr_pretty_(SimpleNamespace(text=shown.append), False)
    assert f"{result}\n" == f"{shown[0]}\n" == cli(*command).out and "\n" in shown[0]


@pytest.mark.parametrize("name", ["refill", "refill-misfenced-default"])
def test_program_json_names_the_slots_with_the_program_or_with_the_log(name):
    run = data_sets.RUNS / name / "run"
    assert tc.history(run, "t", 0).accesses == tc.history(run, 0, 0).accesses
    assert tc.read_trace(run, slot="t").fills == tc.read_trace(run, slot=0).fills
    with pytest.raises(tc.Error, match="the names are out, t, x"):
        tc.history(run, "u", 0)
