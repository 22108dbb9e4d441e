import data_sets
import pytest
from synthetic import ALL_ONES, NW, RD, Run

import tilecodec as tc


@pytest.mark.parametrize("name", data_sets.runs("9.*"))
def test_replay_gives_the_runtimes_tables(name):
    trace = tc.read_trace(data_sets.run_of(name))
    for k, case in enumerate(data_sets.true_tables(name)):
        replay = trace.replay(k)
        assert replay.render() == case["text"] and replay.complete and not replay.doubts
        if name != "9.2-twice-device":  # whose descriptor is only in an image
            assert str(replay.desc) == case["desc"]
            assert replay.words.tolist() == [int(word, 16) for word in case["words"]]


def test_without_a_program_the_size_is_not_guessed():
    replay, case = (
        tc.read_trace(data_sets.log_files("9.1-fanout")).replay(0),
        data_sets.true_tables("9.1-fanout")[0],
    )
    *lines, last = replay.render().splitlines(True)
    assert replay.n_cells is None and not replay.complete and "size is unknown" in replay.doubts[0]
    assert lines == case["text"].splitlines(True)[: replay.known.size] and last.startswith(
        f"cell[{len(lines)}..]: unknown"
    )
    with pytest.raises(tc.Error, match=r"line \d+: .*descriptor"):
        replay.table.render()


def two_launches(start, device=False):
    run = Run(device)
    for first in (0xFFFFFFFF, start):
        run.launch({0: 20}, first)
        for cell in (0, 15):
            run.function()
            run.access(0, cell, NW)
        run.submit()
        run.end()
    return run


def test_a_relaunch_from_all_ones_knows_only_what_the_log_shows(decode):
    run = two_launches(ALL_ONES)
    replay = decode("".join(run.records)).replay(3)
    known = replay.known.nonzero()[0].tolist()
    assert (
        known == [*range(len(known) - 1), 15]
        and len(known) < 12
        and "an earlier launch" in replay.doubts[0]
    )
    true_lines = run.tables_at_snapshots[3].splitlines()
    assert [line for line in replay.render().splitlines() if "unknown" not in line] == [
        true_lines[cell] for cell in known
    ]


def test_a_relaunch_from_all_ones_gives_its_words(decode, tmp_path):
    desc = tc.TableDesc((1,), (20,), (1, 0, 2))
    tc.Program(slot_updates=[tc.SlotUpdate(desc=desc, table_words=80)]).write(tmp_path / "program")
    trace = decode(
        "".join(two_launches(ALL_ONES, device=True).records), program=tmp_path / "program"
    )
    wanted = tc.Table(bytearray(b"\xff" * 640), desc)
    for func, cell in enumerate((0, 15)):
        wanted.fill(cell, NW, 1 << 22, func, 0)
    assert trace.replay(3).words.tolist() == wanted.words.tolist()


def test_cells_become_known_again_after_the_start_is_lost(decode):
    run = Run()
    run.launch({0: 20})
    for task in range(2):
        for cell in (17, 18 + task):
            run.function()
            run.access(0, cell, RD)
        run.submit()
    trace = decode("".join(run.records[5:]))
    assert not trace.replay(1).known[12:].any()
    replay = trace.replay(3)
    assert replay.known[12:].nonzero()[0].tolist() == [5, 7] and "missing" in replay.doubts[0]
    assert set(replay.render().splitlines()) - set(run.tables_at_snapshots[3].splitlines()) == {
        line for line in replay.render().splitlines() if "unknown" in line
    }


def test_a_snapshot_that_contradicts_the_fills_wins_and_is_reported(decode):
    log = data_sets.log_of("9.2-rows").replace(b"cur=[0!1]", b"cur=[9!9]", 1)
    replay = decode(log).replay(0)
    assert "cur=[9!9]" in replay.render() and "contradicts" in replay.doubts[0]
    assert [(fault.kind, fault.cell) for fault in tc.check(decode(log)).faults] == [
        ("replay_contradiction", 0)
    ]


def test_show(cli):
    run, truth = data_sets.run_of("9.2-stencil"), data_sets.true_tables("9.2-stencil")
    assert cli("show", run, "--snapshot", 9) == (0, truth[9]["text"], "")
    last = [case for case in truth if (case["task"], case["slot"]) == (1, 0)][-1]
    assert cli("show", run, "--task", 1, "--slot", 0, "--json").json["text"] == last["text"]
    assert (
        "--slot" in cli("show", run, "--task", 1).err
        and "no snapshot 57" in cli("show", run, "--snapshot", 57).err
    )
