"""Numbers the calls of each kernel.

One call is up to three launches: one that builds the cache, one that the host emulates, and one on
the device. The first happens only once for each shape.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from tilecodec._debugger.check.checked_launches import CheckedLaunch
from tilecodec._debugger.check.twins import Twins
from tilecodec._debugger.verdict.calls import KernelCall
from tilecodec._run.operands.arguments import is_made_up
from tilecodec._trace.inputs import Inputs


def _kernel_of(checked_launch: CheckedLaunch, twins: Twins) -> str | None:
    """Returns the name of a launch's kernel. A launch from the cache names no function, and gets
    that of its twins."""
    of_twins = {twin.kernel for twin in twins.get(checked_launch.place, ())}
    return checked_launch.kernel or (of_twins.pop() if len(of_twins) == 1 else None)


def _builds_cache(checked_launch: CheckedLaunch) -> bool:
    return bool(checked_launch.arguments) and all(
        is_made_up(at) for _, at in checked_launch.arguments
    )


def _test_on_host(checked_launch: CheckedLaunch, inputs: Inputs) -> str | None:
    logged = checked_launch.logged
    if logged.is_on_device or logged.time < 0 or not inputs.recordings:
        return None
    return inputs.test_at(inputs.streams[checked_launch.stream].name, logged.process, logged.time)


def kernel_calls(
    checked_launches: Sequence[CheckedLaunch], twins: Twins, inputs: Inputs, is_whole: bool
) -> Iterator[KernelCall]:
    """Yields the kernel, the call and the test of each launch of which one is known. Calls can be
    counted only if the run `is_whole`."""
    kernels = {
        checked_launch.place: _kernel_of(checked_launch, twins)
        for checked_launch in checked_launches
    }
    named = [
        (checked_launch, kernel)
        for checked_launch in checked_launches
        if (kernel := kernels[checked_launch.place])
    ]
    counts, numbers = Counter[Hashable](), dict[tuple[int, int], int]()
    for checked_launch, kernel in named if is_whole else ():
        series = checked_launch.stream, checked_launch.logged.pid, kernel
        if _builds_cache(checked_launch):
            if series not in counts:
                numbers[checked_launch.place], counts[series] = 1, 0
            continue
        counts[series] += 1
        numbers[checked_launch.place] = counts[series]
        if len(stitched := twins.get(checked_launch.place, [])) == 1:
            numbers.setdefault(stitched[0].place, counts[series])
    tests = {
        checked_launch.place: _test_on_host(checked_launch, inputs)
        for checked_launch in checked_launches
    }

    def call_of(checked_launch: CheckedLaunch) -> Hashable:
        return (
            checked_launch.logged.process,
            kernels[checked_launch.place],
            numbers.get(checked_launch.place),
        )

    # A device has another clock, so its launch gets the test of the same call on the host.
    test_of_call = {
        call_of(checked_launch): tests[checked_launch.place]
        for checked_launch in checked_launches
        if tests[checked_launch.place]
    }
    for checked_launch in checked_launches:
        kernel, number, test = (
            kernels[checked_launch.place],
            numbers.get(checked_launch.place),
            tests[checked_launch.place],
        )
        if checked_launch.logged.is_on_device and number:
            test = test_of_call.get(call_of(checked_launch))
        if kernel or test:
            yield KernelCall(*checked_launch.place, kernel, number, test)
