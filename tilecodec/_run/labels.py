"""What to call the operations of some tasks."""

from __future__ import annotations

import numpy as np

from tilecodec._once import once
from tilecodec._run.part import Part
from tilecodec._trace import keys
from tilecodec.programs._model import HUB_CORE_TYPES


class Labels:
    def __init__(self, part: Part) -> None:
        self._part = part
        functions = part.rows["functions"]
        instances = keys.instance_keys(functions).tolist()
        self._keys: dict[int, int] = dict(zip(instances, functions["key"].tolist(), strict=True))
        self._hubs_in_program: dict[int, set[int]] = {}  # by the id of a function

    @once
    def _hubs_in_topo(self) -> dict[int, set[int]]:
        """For each task that dyn_topo.txt has."""
        ops = self._part.topo.ops
        hubs = {index: set[int]() for index in keys.distinct(ops["task_index"]).tolist()}
        nodes = keys.instance_keys(ops) + ops["op"]
        for node in nodes[np.isin(ops["core_type"], HUB_CORE_TYPES)].tolist():
            hubs[keys.task_of(node)].add(node)
        return hubs

    def key(self, node: int) -> int:
        return self._keys.get(keys.instance_of(node), -1)

    def function(self, node: int) -> str | None:
        return self._part.launches[int(keys.task_of(node))].function_name(self.key(node))

    def is_hub(self, node: int) -> bool | None:
        """None if neither dyn_topo.txt nor a program is at hand."""
        if keys.task_of(node) in self._hubs_in_topo:
            return node in self._hubs_in_topo[keys.task_of(node)]
        launch = self._part.launches[keys.task_of(node)]
        program, function = launch.program, launch.function(self.key(node))
        if not program or not function:
            return None
        if id(function) not in self._hubs_in_program:
            leaves = enumerate(program.leaves_of(function))
            hubs = {op for op, leaf in leaves if leaf and leaf.is_hub}
            self._hubs_in_program[id(function)] = hubs
        return keys.op_of(node).op in self._hubs_in_program[id(function)]
