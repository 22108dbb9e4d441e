"""`tilecodec op`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

import tilecodec as tc
from tilecodec._cli.options import OPERATION_HELP, add_json, add_logs, add_scope, log_options, scope
from tilecodec._cli.output import progress_bar, say_result, warn_of
from tilecodec._run.run import Logs


def add_options(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] PATH [PATH ...] (OP | --leaf HASH)"
    add_logs(parser)
    # With nargs="?" it would never get a word. With --leaf, the word that it gets is a PATH.
    parser.add_argument("last", metavar="OP", help=OPERATION_HELP).required = False
    leaf = "list the operations of the leaf with this hash, decimal or hexadecimal"
    parser.add_argument("--leaf", metavar="HASH", help=leaf)
    add_scope(parser)
    add_json(parser)


def run(options: Namespace) -> int:
    paths = options.paths
    if options.leaf is not None and options.last is not None:
        paths = [*paths, options.last]
    elif options.leaf is None and options.last is None:
        raise tc.Error("give the run and then an operation, such as '2!1', or --leaf HASH")
    with progress_bar() as progress:
        logs = Logs(paths, progress=progress, **log_options(options))
        found: tc.OpInfo | tc.LeafOps
        if options.leaf is None:
            found = tc.op(logs, options.last, **scope(options))
        else:
            found = tc.leaf_ops(logs, options.leaf, **scope(options))
    say_result(found, options.json)
    warn_of(found.notes)
    return 0
