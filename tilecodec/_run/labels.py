"""What to call the operations of some tasks."""

from __future__ import annotations

from tilecodec._run.part import Part
from tilecodec._trace import keys


class Labels:
    """Tells which function of the program an operation is in."""

    def __init__(self, part: Part) -> None:
        self._part = part
        functions = part.rows["functions"]
        instances = keys.instance_keys(functions).tolist()
        self._keys: dict[int, int] = dict(zip(instances, functions["key"].tolist(), strict=True))

    def key(self, node: int) -> int:
        """Returns the key in the program of a node's function, or -1."""
        return self._keys.get(keys.instance_of(node), -1)

    def function(self, node: int) -> str | None:
        """Returns the name of a node's function."""
        return self._part.launches[int(keys.task_of(node))].function_name(self.key(node))
