"""Let the many short runs of one `fit` share their machine code."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nn.layers.linear import Sequential
from optim.parameters import Parameters
from optim.second_order.objective import Objective

COMPILE_AFTER = 40  # evaluations, counted over all the runs


class Workbench:
    """A trace belongs to one network's nodes, so networks of one shape all train in a twin."""

    def __init__(self) -> None:
        self._twins: dict[Any, tuple[Sequential, Objective]] = {}

    @contextmanager
    def holding(self, network: Sequential) -> Iterator[tuple[Sequential, Objective]]:
        """The twin with the network's weights, which it hands back at the end, and its programs."""
        own = Parameters(network)
        if (shapes := tuple(own.shapes)) not in self._twins:
            twin = copy.deepcopy(network)
            self._twins[shapes] = twin, Objective(Parameters(twin))
        twin, objective = self._twins[shapes]
        objective.parameters.assign(own.vector())
        yield twin, objective
        own.assign(objective.parameters.vector())
