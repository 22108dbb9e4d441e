"""Inputs on which a careless search would be quadratic, or would pay for each small thing."""

import json
import shutil
from functools import partial

import inputs
import operand_model
import pytest
import synthetic
from processes import COMMAND, output_of, peak_megabytes
from targets import MANY_PAIRS

import tilecodec as tc

TASKS = {
    "readers, then unordered writers": operand_model.readers_then_writers,
    "readers, a hub, then writers": partial(operand_model.readers_then_writers, through_hub=True),
    "atomic adds onto one box": operand_model.atomic_adds,
}


@pytest.mark.parametrize("name", MANY_PAIRS)
def test_many_pairs(race, measured, tmp_path, name):
    counts = {"tilecodec": MANY_PAIRS[name][0], "a tenth": MANY_PAIRS[name][0] // 10}
    commands = {
        who: (
            *COMMAND,
            "check",
            operand_model.save_on_arguments(tmp_path / who, [TASKS[name](count)]),
            "--json",
        )
        for who, count in counts.items()
    }
    own, tenth = (partial(output_of, *command) for command in commands.values())
    for who, output in race(name, own, {"a tenth": tenth}, 3).items():
        result = json.loads(output)
        pairs = sum(overlap["count"] for overlap in result["overlaps"])
        assert pairs == (counts[who] ** 2 if "unordered" in name else 0) and not result["unknown"]
        measured[f"{name}, memory: {who}"], _ = peak_megabytes(*commands[who])
    shutil.rmtree(tmp_path)


def test_ranks(race, tmp_path):
    run = inputs.ranks(tmp_path / "all", 64)
    check, decode = (
        partial(output_of, *COMMAND, own, run, "--json") for own in ("check", "decode")
    )
    results = race("check, 64 ranks", check, {"decode": decode}, 3)
    one = tc.check(inputs.ranks(tmp_path / "one", 1))
    assert len(json.loads(results["tilecodec"])["overlaps"]) == 64 * len(one.overlaps) > 0
    assert json.loads(results["decode"])["counts"]["launches"] == 64 * one.coverage.launches


def test_diff_of_small_launches(race, tmp_path):
    """Each launch differs, so nothing is saved by skipping equal ones."""
    a = synthetic.small_launches(10_000).save(tmp_path / "a.log")
    b = synthetic.small_launches(10_000, key_of=lambda launch: 7).save(tmp_path / "b.log")
    peers = {"check()": partial(tc.check, a)}
    results = race("diff(), 10,000 small launches", partial(tc.diff, a, b), peers, 3)
    assert sum(count.only_a for count in results["tilecodec"].summary) >= 10_000
    assert results["check()"].coverage.launches == 10_000
