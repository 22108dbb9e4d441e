"""Which call of which kernel each launch belongs to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from tilecodec._errors import first_few
from tilecodec._text import ranges
from tilecodec._trace.results import Result


@dataclass(frozen=True)
class KernelCall(Result):
    """The `kernel` that a launch ran. `call` counts that kernel's calls in the stream from 1, and
    `test` is the node id of the pytest test that made the call. Each is None if it is not known."""

    stream: int
    launch: int
    kernel: str | None
    call: int | None
    test: str | None = None


class Places:
    """Says where entries are, by kernel and call wherever that is known."""

    def __init__(self, calls: Sequence[KernelCall], n_streams: int) -> None:
        self._calls = {(call.stream, call.launch): call for call in calls}
        self._has_one_stream = n_streams <= 1

    def knows(self, stream: int, launch: int) -> bool:
        return (stream, launch) in self._calls

    def tests(self, launches: Iterable[tuple[int, int]]) -> list[str]:
        """Returns the tests that made these launches, each given as a stream and a launch."""
        calls = filter(None, map(self._calls.get, launches))
        return sorted({call.test for call in calls if call.test})

    def text_with_tests(self, launches: Collection[tuple[int, int]]) -> str:
        tests = self.tests(launches)
        named = f"test{'s' * (len(tests) > 1)} {first_few(tests, len(tests))}" if tests else ""
        return ", in ".join(filter(None, (self.text(launches), named)))

    def text(self, launches: Iterable[tuple[int, int]]) -> str:
        """Returns words such as "calls 1-2 of attend" for some launches, each given as a stream and
        a launch."""
        streams, numbers = set(), defaultdict[tuple[str, str], set[int]](set)
        for stream, launch in sorted(set(launches)):
            if stream >= 0 and not self._has_one_stream:
                streams.add(stream)
            call = self._calls.get((stream, launch))
            if call and call.call:
                numbers["call", f" of {call.kernel}"].add(call.call)
            elif launch >= 0:
                numbers["launch", f" of {call.kernel}" if call and call.kernel else ""].add(launch)
        parts = [ranges("stream", streams)] if streams else []
        parts += (ranges(noun, values) + kernel for (noun, kernel), values in numbers.items())
        return "; ".join(parts)
