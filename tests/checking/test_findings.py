"""What a finding says, the files that it comes from, and the forms in which CI takes it."""

import json
import lzma
import re
import shlex
from unittest import mock

import data_sets
import operand_model
import pytest
from helpers import lacks_only_program_json
from operand_model import T, Task, Tensor, reader, writer
from synthetic import NW, RD

import tilecodec as tc
from tilecodec._debugger.races import describing
from tilecodec._run.compiled import kernel


def test_a_finding_has_its_lines_boxes_and_remedy(cli, racy):
    status, out, _ = cli("check", racy)
    text = " ".join(out.split())
    assert status == 1 and text.startswith("1 race, 0 faults, 0 unknown. WAR")
    assert "> 5 | y = pypto.view(t," in text and "> 3 | pypto.assemble(" in text
    assert "shared [8:16, 32:64] of [32, 64]" in text
    assert "Add submit_before_loop=True to the loop `i` at my kernel.py:2" in text


def test_the_printed_command_shows_the_boxes(cli, racy):
    [command] = re.findall("  more .*", cli("check", racy, "--verbose").out)
    status, out, _ = cli(*shlex.split(command)[2:])
    assert status == 1 and "[8:16, 32:64] of a [32, 64] tensor: conflict" in out


def test_why_tells_a_conflict_from_sharing(save):
    atomic = {"kind": "atomic"}
    run = save(writer(T[:8], **atomic), writer(T[:8], **atomic), reader(T[8:]), reader(T[4:]))
    conflicts = [[box.conflict for box in tc.why(run, "0!0", (n, 0)).boxes] for n in (1, 2, 3)]
    assert conflicts == [[False], [], [True]]


def parallel_writers(folder, count):
    tasks = [Task([writer(T[:8])], (1, index + 1, index)) for index in range(count)]
    return operand_model.save(folder, [*tasks, Task([reader(T[:8])])])


def test_why_across_tasks(cli, tmp_path):
    command = "why", parallel_writers(tmp_path, 2), "0!0", "0!0", "--task", 0, "--second-task"
    beside, after = cli(*command, 1), cli(*command, 2)
    assert beside.status == 1 and "iterations of a parallel loop" in beside.out
    assert after.status == 0 and "one after the other" in after.out


def test_a_parallel_loop_with_too_many_pairs_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr(describing, "MAX_PAIRS", 10)
    result = tc.check(parallel_writers(tmp_path, 8))
    assert [own.count for own in result.overlaps] == [8 * 7 // 2]
    assert "28 overlaps" in str(result) and [note.kind for note in result.notes] == [
        "more_overlaps"
    ]


def test_the_runtime_is_blamed_for_workspace_and_for_a_consumer(save):
    scratch = Tensor(4096 + 64, (8, 8), location="LOCAL")
    [reused] = tc.check(save(reader(T[:1]), writer(scratch[:]))).overlaps
    assert (reused.at_fault, reused.tensor, reused.is_one_view) == (
        "runtime",
        "reused workspace",
        False,
    )
    [consumed] = tc.check(save(writer(T[:]), reader(T[:1]))).overlaps
    assert (
        consumed.at_fault == "runtime"
        and "Until it is fixed, add submit_before_loop" in consumed.remedy
    )


def test_a_box_that_leaves_its_tensor(cli, save):
    status, out, _ = cli("check", save(writer(T[24:40]), writer(T[40:40]), reader(T[:8])))
    assert status == 1 and out.startswith("0 races, 1 fault, 0 unknown")
    assert "access writes [24:40, 0:64] at" in " ".join(out.split())


@pytest.mark.parametrize(("rows", "status"), [(slice(8, 16), 0), (slice(7, 16), 1)])
def test_a_cell_pair_counts_only_if_its_boxes_meet(cli, save, rows, status):
    def touch_one_cell(run, task, func):
        if func == 0:
            run.look_up(0, 0, RD)
        else:
            run.access(0, 0, NW)

    run = save(reader(T[:8]), writer(T[rows]), before_submit=touch_one_cell)
    result = tc.check(run)
    assert result.status == len(result.unordered) == len(result.overlaps) == status
    assert not result.notes
    assert cli("check", run).out.count("  remedy ") == status
    [alone] = tc.check(run / "made.log").unordered
    assert alone.at_fault == "kernel" and "submit_before_loop=True" in alone.remedy


@pytest.mark.parametrize("name", ["refill", "refill-fenced", "refill-twice", "lanes"])
def test_program_json_is_read_once(name):
    with mock.patch.object(kernel, "read_table", wraps=kernel.read_table) as reads:
        tc.check(data_sets.RUNS / name / "run")
    assert reads.call_count == 1


@pytest.mark.parametrize(
    "save_as",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text), indent=2, sort_keys=True).encode(),
        lambda text: lzma.compress(text.encode()),
    ],
)
def test_program_json_as_people_save_it(racy, save_as):
    wanted, path = tc.check(racy).to_dict(), racy / "output" / "program.json"
    path.write_bytes(save_as(path.read_text()))
    assert wanted["overlaps"][0]["first_source"] and tc.check(racy).to_dict() == wanted


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text[:-40], "it is cut, or is not JSON"),
        (lambda text: "", "it is cut, or is not JSON"),
        (lambda text: "[]", "Expected `object`, got `array`"),
        (lambda text: '{"functions": []}', "it has no root function"),
        (lambda text: text.replace('"line": 3', '"line": 3' + "0" * 30), ".line`"),
        (lambda text: text.replace('"line": 3', '"line": "3"'), "Expected `int`, got `str`"),
        (lambda text: text.replace('"10', '"70'), "is of another kernel"),
    ],
)
def test_a_bad_program_json_is_named_and_settles_nothing(save, edit, cause):
    run = save(writer(T[:], kind="atomic"), writer(T[:], kind="atomic"), arguments=[T])
    assert tc.check(run).status == 0
    path = run / "output" / "program.json"
    path.write_text(edit(path.read_text()))
    result = tc.check(run)
    [note] = result.notes
    assert cause in note.message and "program.json" in note.message
    assert [item.reason for item in result.unknown] == ["may_be_atomic", "unproven_boxes"]


def test_a_loop_with_a_condition_gets_its_line_from_the_source(tmp_path, save):
    branches = [writer(T[:1])._replace(line=3), writer(T[31:])]
    run = save(reader(T[:16]), *branches)
    assert "the loop `i` at my kernel.py:2" in tc.check(run).overlaps[0].remedy
    (tmp_path / "my kernel.py").unlink()
    [overlap] = tc.check(run).overlaps
    assert "the loop `i` around my kernel.py:3" in overlap.remedy and not overlap.first_side.text


def test_a_baseline_accepts_known_races_and_no_others(cli, tmp_path, save, racy):
    assert cli("check", racy, "--write-baseline", "known.json").status == 1
    assert cli("check", racy, "--write-baseline", "known.json").status == 2
    lines = (tmp_path / "my kernel.py").read_text().split("\n")
    assert json.loads((tmp_path / "known.json").read_text())["accepted"] == [
        {
            "kernel": "kernel0",
            "first": "my kernel.py:5",
            "first_text": lines[4].strip(),
            "second": "my kernel.py:3",
            "second_text": lines[2].strip(),
            "tensor": "unnamed",
            "hazard": "WAR",
        }
    ]
    status, out, _ = cli("check", racy, "--baseline", "known.json", "--verbose")
    assert status == 0 and out.startswith("No new race") and "the baseline accepts WAR" in out
    worse = save(reader(T[:16]), writer(T[8:24]), writer(T[23:]), folder="worse")
    assert [own.hazard for own in tc.check(worse, baseline="known.json").overlaps] == ["WAW"]
    fixed = tc.check(save(reader(T[:8]), writer(T[8:]), folder="fixed"), baseline="known.json")
    assert fixed.status == 0 and [note.kind for note in fixed.notes] == ["not_found"]


def test_a_baseline_accepts_the_cell_pairs_of_its_findings(tmp_path):
    run = data_sets.run_of("9.2-stencil")
    tc.write_baseline(tc.check(run), tmp_path / "known.json")
    assert lacks_only_program_json(tc.check(run, baseline=tmp_path / "known.json"))
    assert tc.check(data_sets.run_of("9.1-refill"), baseline=tmp_path / "known.json").status == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "it is not JSON"),
        ("[]", "it has no list 'accepted'"),
        ('{"format_version": 4, "accepted": []}', "format_version is 4"),
        (
            '{"format_version": 2, "accepted": [{"kind": "a"}]}',
            "accepted[0]: it needs the key 'source'",
        ),
        ('{"format_version": 1, "accepted": [{}]}', "accepted[0]: it needs the key 'first'"),
    ],
)
def test_a_bad_baseline(cli, tmp_path, racy, text, cause):
    (tmp_path / "known.json").write_text(text)
    status, _, err = cli("check", racy, "--baseline", "known.json")
    assert status == 2 and f"known.json: {cause}" in err
