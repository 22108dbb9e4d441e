"""Numbers the calls of each kernel.

One call is up to three launches: one that builds the cache, one that the host emulates, and one on
the device. The first happens only once for each shape.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence

from tilecodec._debugger.check.checked_launches import CheckedLaunch
from tilecodec._debugger.check.twins import Twins
from tilecodec._debugger.verdict.calls import KernelCall
from tilecodec._run.operands.arguments import is_made_up
from tilecodec._trace.inputs import Inputs

#: The stream of a launch, and its number there.
_Place = tuple[int, int]


def _kernel_of(launch: CheckedLaunch, twins: Twins) -> str | None:
    """Returns the name of a launch's kernel. A launch from the cache names no function, and gets
    that of its twins."""
    of_twins = {twin.kernel for twin in twins.get(launch.place, ())}
    return launch.kernel or (of_twins.pop() if len(of_twins) == 1 else None)


def _builds_cache(launch: CheckedLaunch) -> bool:
    return bool(launch.arguments) and all(is_made_up(at) for _, at in launch.arguments)


def _call_numbers(
    launches: Sequence[CheckedLaunch], kernels: Mapping[_Place, str | None], twins: Twins
) -> dict[_Place, int]:
    """Returns which call of its kernel each launch belongs to, counted from 1, where that is
    known."""
    counts, numbers = Counter[Hashable](), dict[_Place, int]()
    for launch in launches:
        if not (kernel := kernels[launch.place]):
            continue
        series = launch.stream, launch.logged.pid, kernel
        if _builds_cache(launch):
            if series not in counts:
                numbers[launch.place], counts[series] = 1, 0
            continue
        counts[series] += 1
        numbers[launch.place] = counts[series]
        if len(stitched := twins.get(launch.place, [])) == 1:
            numbers.setdefault(stitched[0].place, counts[series])
    return numbers


def _test_on_host(launch: CheckedLaunch, inputs: Inputs) -> str | None:
    logged = launch.logged
    if logged.is_on_device or logged.time < 0:
        return None
    return inputs.test_at(inputs.streams[launch.stream].name, logged.process, logged.time)


def kernel_calls(
    launches: Sequence[CheckedLaunch], twins: Twins, inputs: Inputs, is_whole: bool
) -> Iterator[KernelCall]:
    """Yields the kernel, the call and the test of each launch of which one is known. Calls can be
    counted only if the run `is_whole`."""
    kernels = {launch.place: _kernel_of(launch, twins) for launch in launches}
    numbers = _call_numbers(launches, kernels, twins) if is_whole else {}
    tests = {launch.place: _test_on_host(launch, inputs) for launch in launches}

    def call_of(launch: CheckedLaunch) -> Hashable:
        return launch.logged.process, kernels[launch.place], numbers.get(launch.place)

    # A device has another clock, so its launch gets the test of the same call on the host.
    test_of_call = {call_of(launch): test for launch in launches if (test := tests[launch.place])}
    for launch in launches:
        kernel, number, test = kernels[launch.place], numbers.get(launch.place), tests[launch.place]
        if launch.logged.is_on_device and number:
            test = test_of_call.get(call_of(launch))
        if kernel or test:
            yield KernelCall(*launch.place, kernel, number, test)
