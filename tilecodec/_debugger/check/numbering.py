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
from tilecodec._trace.inputs import Inputs


def _kernel_of(account: Account, twins: Twins) -> str | None:
    """A launch from the cache names no function."""
    of_twins = {own.kernel for own in twins.get(account.place, ())}
    return account.kernel or (of_twins.pop() if len(of_twins) == 1 else None)


def _builds_cache(account: Account) -> bool:
    return bool(account.arguments) and all(is_made_up(at) for _, at in account.arguments)


def _test_on_host(account: Account, inputs: Inputs) -> str | None:
    logged = account.logged
    if logged.is_on_device or logged.time < 0 or not inputs.recordings:
        return None
    return inputs.test_at(inputs.streams[account.stream].name, logged.process, logged.time)


def kernel_calls(
    accounts: Sequence[Account], twins: Twins, inputs: Inputs, is_whole: bool
) -> Iterator[KernelCall]:
    """Yields the kernel, the call and the test of each launch of which one is known. Calls can be
    counted only if the run `is_whole`."""
    kernels = {account.place: _kernel_of(account, twins) for account in accounts}
    named = [(account, kernel) for account in accounts if (kernel := kernels[account.place])]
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
    tests = {account.place: _test_on_host(account, inputs) for account in accounts}

    def call_of(account: Account) -> Hashable:
        return account.logged.process, kernels[account.place], numbers.get(account.place)

    # A device has another clock, so its launch gets the test of the same call on the host.
    test_of_call = {
        call_of(account): tests[account.place] for account in accounts if tests[account.place]
    }
    for account in accounts:
        kernel, number, test = (
            kernels[account.place],
            numbers.get(account.place),
            tests[account.place],
        )
        if account.logged.is_on_device and number:
            test = test_of_call.get(call_of(account))
        if kernel or test:
            yield KernelCall(*account.place, kernel, number, test)
