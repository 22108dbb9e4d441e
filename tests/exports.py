"""Reads exported tables, as a user would."""

import csv
import json

import numpy as np
import pytest

import tilecodec as tc
from tilecodec._native.log import NAMES
from tilecodec._trace.schema import NULLABLE

NAMED = (
    "stream",
    "file",
    "finish_file",
    "name",
    "message",
    "type_name",
    "dtype",
    "tensor",
    "source_file",
    *NAMES,
)


def as_exported(table):
    """The columns of a `TraceTable`, as `load` gives them."""

    def value(key, number):
        if number == -1 and key in table.nullable:
            return None
        return table.names[key][number] if key in table.names else number

    return {key: [value(key, own) for own in column.tolist()] for key, column in table.items()}


def load(path, version=tc.FORMAT_VERSION):
    """Columns as lists, in the one form that all formats can be brought to."""
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            assert arrays["format_version"] == version
            columns = {
                key: arrays[key] for key in arrays if not key.endswith(("_names", "_version"))
            }
            names = {
                key: arrays[f"{key}_names"].tolist() for key in columns if f"{key}_names" in arrays
            }
        return as_exported(tc.TraceTable(path.stem if version > 1 else "", columns, names))
    if path.suffix == ".parquet":
        table = pytest.importorskip("pyarrow.parquet").read_table(path)
        assert table.schema.metadata[b"tilecodec.format_version"] == b"%d" % version
        return table.to_pydict()
    with path.open(newline="", encoding="utf-8") as file:
        records = list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))

    def value(key, cell):
        if key in ("meta", "address", "func_hash"):
            return int(cell, 16)
        if cell == "" and key in NULLABLE.get(path.stem, ()) and path.suffix == ".csv":
            return None
        is_name = key in NAMED or key.endswith("function")
        is_name |= (path.stem, key) == ("functions", "iteration")
        is_name &= (key, version) != ("finish_file", 1)
        return json.loads(cell) if isinstance(cell, str) and not is_name else cell

    return {
        key: [value(key, record[key]) for record in records]
        for key in (records[0] if records else ())
    }
