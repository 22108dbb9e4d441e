"""Numbers the calls of each kernel.

One call is up to three launches: one that builds the cache, one that the host emulates, and one on
the device. The first happens only once for each shape.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from tilecodec._debugger.check.accounts import Account
from tilecodec._debugger.check.twins import Twins
from tilecodec._debugger.verdict.calls import KernelCall
from tilecodec._run.operands.arguments import is_made_up


def _kernel_of(account: Account, twins: Twins) -> str | None:
    """A launch from the cache names no function."""
    of_twins = {own.kernel for own in twins.get(account.place, ())}
    return account.kernel or (of_twins.pop() if len(of_twins) == 1 else None)


def _builds_cache(account: Account) -> bool:
    return bool(account.arguments) and all(is_made_up(at) for _, at in account.arguments)


def kernel_calls(accounts: Sequence[Account], twins: Twins, is_whole: bool) -> Iterator[KernelCall]:
    """Calls can be counted only if the run `is_whole`."""
    named = [(own, kernel) for own in accounts if (kernel := _kernel_of(own, twins))]
    counts, numbers = Counter[Hashable](), dict[tuple[int, int], int]()
    for account, kernel in named if is_whole else ():
        series = account.stream, account.logged.pid, kernel
        if _builds_cache(account):
            if series not in counts:
                numbers[account.place], counts[series] = 1, 0
            continue
        counts[series] += 1
        numbers[account.place] = counts[series]
        if len(stitched := twins.get(account.place, [])) == 1:
            numbers.setdefault(stitched[0].place, counts[series])
    for account, kernel in named:
        yield KernelCall(*account.place, kernel, numbers.get(account.place))
