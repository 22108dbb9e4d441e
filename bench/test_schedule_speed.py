import json
from functools import partial

import data_sets
import inputs
from processes import COMMAND, output_of, peak_megabytes

import tilecodec as tc


def test_the_real_run(race):
    run = data_sets.RUNS / inputs.RUNS["scheduler"] / "run"
    tasks, decode = partial(tc.tasks, run), partial(tc.decode, run)
    results = race("tasks(), Qwen run", tasks, {"decode()": decode})
    sent = sum(task.operations for task in results["tilecodec"].tasks)
    assert sent == results["decode()"].counts["executions"]


def test_a_long_log(race, measured, logs, tmp_path):
    log = logs["scheduler"]
    tasks, decode = (
        partial(output_of, *COMMAND, command, log.path, "--json") for command in ("tasks", "decode")
    )
    found = json.loads(race("tasks, scheduler log", tasks, {"decode": decode}, 5)["tilecodec"])
    assert sum(task["operations"] for task in found["tasks"]) == log.counts["executions"]
    trace = tmp_path / "trace.json"
    measured["memory, trace"], _ = peak_megabytes(*COMMAND, "tasks", log.path, "--trace", trace)
    assert trace.read_bytes().count(b'"ph":"X"') == log.counts["executions"]
