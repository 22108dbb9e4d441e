"""Reads exported tables, as a user would."""

import csv
import json

import numpy as np
import pytest

import tilecodec as tc
from tilecodec._native.log import NAMES


def load(path):
    """Columns as lists, in the one form that all formats can be brought to."""
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            assert arrays["format_version"] == tc.FORMAT_VERSION
            keys = [key for key in arrays if not key.endswith(("_names", "_version"))]
            return {
                key: (
                    arrays[f"{key}_names"][arrays[key]] if f"{key}_names" in arrays else arrays[key]
                ).tolist()
                for key in keys
            }
    if path.suffix == ".parquet":
        table = pytest.importorskip("pyarrow.parquet").read_table(path)
        assert table.schema.metadata[b"tilecodec.format_version"] == b"%d" % tc.FORMAT_VERSION
        return table.to_pydict()
    with path.open(newline="", encoding="utf-8") as file:
        records = list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))

    def value(key, cell):
        if key in ("meta", "address", "func_hash"):
            return int(cell, 16)
        is_name = key in ("stream", "file", "name", "message", "type_name", *NAMES) or key.endswith(
            "function"
        )
        return json.loads(cell) if path.suffix == ".csv" and not is_name else cell

    return {
        key: [value(key, record[key]) for record in records]
        for key in (records[0] if records else ())
    }
