"""The runs of real kernels, and their truth."""

import csv
import json

import data_sets
from helpers import rows

RUNS = sorted(path.parent.name for path in data_sets.RUNS.glob("*/run"))
WITH_IMAGE = [name for name in RUNS if any((data_sets.RUNS / name).rglob("program.tifwkbin.xz"))]


def truth_of(name):
    return json.loads((data_sets.RUNS / name / "truth" / "expected.json").read_bytes())


def true_rows(name, file):
    [path] = (data_sets.RUNS / name).rglob(f"{file}*")
    return list(csv.DictReader(data_sets.read(path).decode().splitlines()))


def true_operands(name):
    def numbers(text):
        return [int(number) for number in text.strip("[]").split(";")]

    return [
        {
            "task": int(row["seqNo"]),
            "func": int(row["funcIdx"]),
            "op": int(row["opIdx"]),
            "write": row["accessType"] == "W",
            "base": int(row["base"]),
            "size": int(row["end"]) - int(row["base"]),
            "location": ["LOCAL", "INCAST", "OUTCAST"].index(row["location"]),
            "axes": list(
                zip(*(numbers(row[key]) for key in ("offset", "shape", "rawShape")), strict=True)
            ),
        }
        for row in true_rows(name, "mem_rawtensor_access.csv")
    ]


def without(operands, *keys):
    return [{key: value for key, value in own.items() if key not in keys} for own in operands]


def sources_of(trace):
    table = trace.operand_sources
    return {
        (table.names["source"][source], whole)
        for source, whole in rows(table, "source", "complete")
    }
