"""The `tilecodec` command."""

from __future__ import annotations

import importlib
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence

from tilecodec._cli.arguments import build_parser
from tilecodec._cli.output import warn
from tilecodec._errors import Error

INPUT_ERROR = 2


def _terminate(number: int, _frame: object) -> None:
    raise SystemExit(128 + number)  # which, unlike the default, removes partial files


def _discard_output() -> None:
    """Or the flush at exit would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _terminate)
    # Nothing here uses BLAS, whose threads would spin while the scanners need the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        options = build_parser().parse_args(argv)
        module, function = options.handler.split(":")
        status: int = getattr(importlib.import_module(f"tilecodec._cli.{module}"), function)(
            options
        )
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        _discard_output()
        return 0
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Error as error:
        if isinstance(error.__cause__, BrokenPipeError):
            return 0
        warn(f"error: {error}")
    except MemoryError:
        warn("error: out of memory")
    except OSError as error:
        warn(f"error: {error.filename or 'standard output'}: {error.strerror or error}")
        _discard_output()
    return INPUT_ERROR
