"""Runs commands, and measures their memory."""

import subprocess
import sys

COMMAND = (sys.executable, "-m", "tilecodec")

# A child's peak starts at its parent's size, so a small process stands in between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak * (1 if sys.platform == "darwin" else 1024) / 1e6, file=sys.stderr)
"""


def output_of(*command):
    return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=False).stdout


def count_lines(path):
    return int(output_of("wc", "-l", path).split()[0])


def peak_megabytes(*command):
    """The command's peak resident memory, and its output."""
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *map(str, command)], capture_output=True, check=True
    )
    return float(done.stderr.split()[-1]), done.stdout
