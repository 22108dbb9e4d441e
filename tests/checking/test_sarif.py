"""SARIF as the standard has it, and as GitHub takes it."""

import data_sets
import pytest
from operand_model import SOURCE, T, reader, writer

import tilecodec as tc


def place_of(location):
    physical = location["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical["region"]["startLine"]


def test_sarif_puts_a_finding_on_its_line(cli, racy):
    outcome = cli("check", racy, "--sarif")
    [result] = outcome.json["runs"][0]["results"]
    assert outcome.status == 1 and result["ruleId"] == "WAR"
    assert list(map(place_of, result["locations"])) == [("my%20kernel.py", 3)]
    assert list(map(place_of, result["relatedLocations"])) == [("my%20kernel.py", 5)]
    assert r"reads \[0:16, 0:64\]" in result["message"]["text"]


def unknown_keys(value):
    """Those that the library's model of SARIF does not have."""
    if isinstance(value, list):
        return [key for item in value for key in unknown_keys(item)]
    if not hasattr(value, "model_extra"):
        return []
    return [*value.model_extra, *unknown_keys([own for _, own in value])]


def test_sarif_is_valid(cli, save):
    sarif = pytest.importorskip("sarif_pydantic")
    for run, wanted in (
        (save(reader(T[:16]), writer(T[8:40])), {"WAR", "out_of_bounds"}),
        (data_sets.RUNS / "mlp-hang-stock" / "run", {"launch_failed"}),
        (data_sets.run_of("9.1-refill") / "log", {"WAR"}),
        (data_sets.run_of("0.2-wide"), set()),
    ):
        parsed = sarif.Sarif.model_validate_json(cli("check", run, "--sarif").out, strict=True)
        assert parsed.version == "2.1.0"
        # The standard has these two on an invocation, and the library does not.
        assert unknown_keys(parsed) == ["exitCode", "toolExecutionNotifications"]
        assert {rule.id for rule in parsed.runs[0].tool.driver.rules} == wanted
        assert {result.rule_id for result in parsed.runs[0].results} == wanted


@pytest.mark.parametrize(
    "run",
    [
        data_sets.RUNS / "mlp-hang-stock" / "run",
        data_sets.RUNS / "refill-misfenced-default" / "run" / "log",
        data_sets.RUNS / "refill" / "run" / "output",
        data_sets.RECORDINGS / "half" / "run",
        data_sets.RECORDINGS / "short" / "run",
        data_sets.run_of("9.1-refill-device"),
    ],
)
def test_it_has_all_that_github_requires(run):
    log = tc.to_sarif(tc.check(run))
    [own] = log["runs"]
    assert log["$schema"].endswith("sarif-2.1.0.json") and own["results"]
    for rule in own["tool"]["driver"]["rules"]:
        assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
    for result in own["results"]:
        [(uri, line)] = map(place_of, result["locations"])
        assert line > 0 and (".py" in uri or ".log" in uri)
    prints = [result["partialFingerprints"]["primaryLocationLineHash"] for result in own["results"]]
    assert len(set(prints)) == len(prints)


def test_a_fingerprint_stays_when_lines_move(save, tmp_path):
    def fingerprint(shift):
        (tmp_path / "my kernel.py").write_text("\n" * shift + SOURCE)
        sides = reader(T[:16]), writer(T[8:])
        moved = [
            own._replace(ops=[op._replace(line=op.line + shift) for op in own.ops]) for own in sides
        ]
        [result] = tc.to_sarif(tc.check(save(*moved, folder=str(shift))))["runs"][0]["results"]
        return result["partialFingerprints"], place_of(result["locations"][0])[1]

    (before, line), (after, later_line) = fingerprint(0), fingerprint(4)
    assert before == after and later_line == line + 4
