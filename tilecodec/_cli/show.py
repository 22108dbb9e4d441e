"""`tilecodec show`."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

import tilecodec as tc
from tilecodec._analysis.show import show
from tilecodec._cli.options import (
    add_int,
    add_json,
    add_logs,
    add_scope,
    add_slot,
    log_options,
    scope,
)
from tilecodec._cli.output import progress_bar, say_json, warn, warn_of
from tilecodec._run.run import Logs

_JSON_KEYS = ("stream", "snapshot", "launch", "task", "slot", "n_cells", "complete", "doubts")


def add_options(parser: ArgumentParser) -> None:
    add_logs(parser)
    add_int(
        parser, "--snapshot", "K", "its number in its stream; without it, the last that matches"
    )
    add_scope(parser)
    add_slot(parser, "which slot, where there are several")
    add_json(parser)


def run(options: Namespace) -> int:
    if options.snapshot is not None and {options.launch, options.task, options.slot} != {None}:
        raise tc.Error("give either --snapshot, or --launch, --task and --slot")
    with progress_bar() as progress:
        logs = Logs(options.paths, progress=progress, **log_options(options))
        replay, streams, notes = show(logs, options.snapshot, slot=options.slot, **scope(options))
    if len(streams) > 1:
        warn(f"showing stream {replay.stream}; --stream chooses among {streams}")
    if options.json:
        about = {key: getattr(replay, key) for key in _JSON_KEYS}
        say_json({**about, "desc": replay.desc and str(replay.desc), "text": replay.render()})
    else:
        replay.write(sys.stdout.buffer)
        sys.stdout.flush()
        for doubt in replay.doubts:
            warn(f"snapshot {replay.snapshot}: {doubt}")
    warn_of(notes)
    return 0
