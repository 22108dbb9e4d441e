"""Comparisons and generators that several tests use."""

import re
import subprocess
import sys
from collections import defaultdict
from unittest import mock

import data_sets
import pytest
from hypothesis import strategies as st

import tilecodec as tc
from tilecodec._trace import decoder

COMMAND = (sys.executable, "-m", "tilecodec")
needs_shared = pytest.mark.skipif(
    not data_sets.HAS_SHARED, reason="it needs the full sets in ../shared"
)


def run_command(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, check=False, **options
    )


def small_batches(size=3000):
    """Within it, every question gets its log in batches of about that many bytes."""
    return mock.patch.object(decoder, "CHUNK_BYTES", size)


def notes_of(result):
    """Without those on the errors that most real runs have, and on arguments written in part."""
    return [note for note in result.notes if note.kind not in ("routine_error", "partly_written")]


def unknown_in_log(result):
    """Without those that any log has which is given without its output folder."""
    wanting = ("no_operands", "no_sizes", "may_be_atomic", "may_be_unwritten", "unproven_boxes")
    return [item for item in result.unknown if item.reason not in wanting]


def lacks_only_program_json(result):
    """Whether it would be clean if a program.json proved its boxes."""
    return result.status == 3 and {item.reason for item in result.unknown} == {"unproven_boxes"}


def has_clean_tables(result):
    return result.status != 1 and result.coverage.accesses and not unknown_in_log(result)


def rows(table, *columns):
    return list(zip(*(table[column].tolist() for column in columns), strict=True))


def operands_of(trace):
    """Each operand as a dict, with the offset, the valid and the raw extent of each axis."""
    axes = defaultdict(list)
    for stream, operand, *axis in rows(
        trace.operand_axes, "stream", "operand", "offset", "valid", "raw"
    ):
        axes[stream, operand].append(tuple(axis))
    keys = ("task", "func", "op", "write", "base", "size", "location")
    return [
        {**dict(zip(keys, values, strict=True)), "axes": axes[stream, operand]}
        for stream, operand, *values in rows(trace.operands, "stream", "operand", *keys)
    ]


def contents(trace, ignore=("file", "line", "finish_file", "finish_line")):
    """All that a trace holds, by default without the places where it was found."""
    tables = {
        name: {key: column.tobytes() for key, column in table.items() if key not in ignore}
        for name, table in trace.tables.items()
    }
    return tables, trace.counts, trace.loss, trace.function_names, trace.program_texts


def unless_refused(read, refusal, must_read):
    """What `read` gives, or None after an error in the words of `refusal`. Give the test an
    example for which `must_read` holds, or it would pass if all input were refused."""
    try:
        return read()
    except tc.Error as error:
        assert not must_read and re.match(refusal, str(error)), error
        return None


@st.composite
def damaged(draw, data, limit=None, resize=True):
    """`data` with a few bytes changed, and with `resize` also removed, repeated or cut off."""
    result = bytearray(data)
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.randoms(use_true_random=False)).randrange(
            min(limit or len(result), len(result)) or 1
        )
        span = draw(st.integers(1, 400))
        how = draw(
            st.sampled_from(["set", "digit", "remove", "repeat", "cut"] if resize else ["set"])
        )
        if how in ("set", "digit") and result:
            result[at] = draw(
                st.integers(0, 255) if how == "set" else st.sampled_from(b"0123456789 \n")
            )
        elif how == "repeat":
            result[at:at] = result[at : at + span]
        else:
            del result[at : at + span if how == "remove" else None]
    return bytes(result)
