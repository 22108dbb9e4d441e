"""How many threads to use, and large copies that are shared among them."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from tilecodec._errors import Error
from tilecodec._native.binding import CData, call

_MAX_THREADS = 1024
#: A tenth of the work or more is serial, so further threads would add memory and hardly any speed.
_MOST_BY_DEFAULT = 32
#: Less than this is copied in about the time that a thread takes to start and to end.
SHARE_BYTES = 8 << 20


def thread_count(threads: int | None) -> int:
    if threads is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, _MOST_BY_DEFAULT)
    if not isinstance(threads, (int, np.integer)) or not 1 <= threads <= _MAX_THREADS:
        raise Error(f"threads: {threads!r} is not a number from 1 to {_MAX_THREADS}")
    return int(threads)


def call_in_shares(
    function: Callable[..., int],
    *args: Any,
    nbytes: int,
    threads: int | None,
    explain: Callable[[int, CData], str] | None = None,
) -> None:
    """As `call`, with a `tc_share` after the arguments. The earliest share's error is raised."""
    most = nbytes // SHARE_BYTES
    count = 1 if threads is None and most < 2 else min(thread_count(threads), max(most, 1))
    errors: dict[int, Exception] = {}

    def do_share(index: int) -> None:
        try:
            call(function, *args, (index, count), explain=explain)
        except Exception as error:
            errors[index] = error

    helpers = [threading.Thread(target=do_share, args=(index,)) for index in range(1, count)]
    for index, helper in enumerate(helpers, 1):
        try:
            helper.start()
        except RuntimeError:  # the system allows no further thread
            do_share(index)
    do_share(0)
    for helper in filter(threading.Thread.is_alive, helpers):
        helper.join()
    if errors:
        raise errors[min(errors)]
