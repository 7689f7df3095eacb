"""A closure as a function of the flat parameter vector, the same function all through one step."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from autograd.base.mode import changed_mode
from autograd.base.primitive import Numeric
from autograd.graph.backward import youngest_first
from autograd.graph.calls import calls_of
from autograd.graph.node import Node, next_serial
from autograd.graph.state import assign, data_of, is_tracked
from optim.numerics.linear_algebra import EPS, Array
from optim.parameters import Parameters
from optim.second_order.derivatives import Derive, joined, loss_and_gradient, with_jacobian
from optim.second_order.evaluator import Evaluator, Programs

Closure: TypeAlias = Callable[..., Any]

EXPECTED_CALLS = 400  # whoever makes an optimizer means to take many steps


class Objective(Evaluator):
    """Evaluates a closure at trial points, as machine code once that pays.

    Between `begin` and `end` every evaluation draws the same random numbers, so dropout masks stay
    fixed, and only the first one updates running statistics.
    """

    _programs: Programs  # for the closure whose code has been `_surveyed`
    separable: object = None  # the closure and data whose rows have proved to be independent

    def __init__(self, parameters: Parameters) -> None:
        super().__init__(parameters)
        self._latest: tuple[Derive, tuple[Any, ...]] | None = None  # what may have run compiled
        self.buffers: list[Node] = []
        self._surveyed: Any = None

    def begin(self, closure: Closure, data: tuple[Any, ...]) -> None:
        """Start a step from where the parameters are."""
        self.closure, self.data = closure, data
        self.code = getattr(closure, "__code__", type(closure))
        super().begin(closure, data)
        self._before = self._statistics()
        self._after: list[tuple[Node, Numeric]] | None = None

    def move(self, point: Array) -> None:
        if self._after is None:
            self._after = self._statistics()
            self.is_steady = not (self.buffers or self.has_drawn())
        self._place(point)
        super().move(point)

    def end(self, point: Array) -> None:
        """Leave the parameters at `point`, and the statistics as the first evaluation left them."""
        self._place(point)
        self._restore(self._after or [])

    def abandon(self) -> None:
        super().abandon()
        self._restore(self._before)

    def reconsider(self, point: Array) -> bool:
        if self._latest is None:
            return False
        derive, data = self._latest
        self.move(point)
        found = self.evaluate(derive, data)[0]
        self.move(point)
        return self._programs.prove_stale(found, data_of(self.output(data)), self.eps)

    def _statistics(self) -> list[tuple[Node, Numeric]]:
        """The leaves that the closure may write to, such as running statistics, with their data."""
        return [(node, copy.copy(data_of(node))) for node in self.buffers]

    def _restore(self, statistics: list[tuple[Node, Numeric]]) -> None:
        for node, data in statistics:
            assign(node, data)

    def has_moved_statistics(self) -> bool:
        """Whether any running statistic differs from what it was at `begin`."""
        return any(not np.array_equal(data_of(node), data) for node, data in self._before)

    def _place(self, point: Array) -> None:
        if point is not self.at:
            self.parameters.assign(point)
            self.at = point

    def evaluate(self, derive: Derive, data: tuple[Any, ...], *extra: Any) -> Any:
        """derive(closure(*data), parameters, *extra) where the parameters are now."""
        self.evaluations += 1
        if self.code is not self._surveyed:
            output = self.output(data)
            # An earlier optimizer's program may serve at once, unless a second call would show.
            if self.buffers or self.has_drawn():
                return derive(output, self.parameters.nodes, *extra)
        if derive is loss_and_gradient or derive is with_jacobian:
            self._latest = derive, data
        return self._programs(derive, self.closure, data, extra)

    def output(self, data: tuple[Any, ...]) -> Numeric:
        """The closure's result, without compiling. The first one shows what the graph is like."""
        if self.code is self._surveyed:
            return recorded(self.closure, data)
        start, touched = next_serial(), dict(self._before)

        def note(node: Node) -> None:
            if node._serial < start and node not in touched:
                touched[node] = copy.copy(data_of(node))

        try:
            with changed_mode(on_write=note):
                output = recorded(self.closure, data)
        finally:
            self._before = [(n, x) for n, x in touched.items() if not np.array_equal(data_of(n), x)]
        self._survey(output, start)
        self._surveyed = self.code
        return output

    def _survey(self, output: Numeric, start: int) -> None:
        order, leaves = youngest_first([output] if is_tracked(output) else [])
        is_stale = bool(order) and order[0]._serial < start
        is_cut = set(leaves).isdisjoint(self.parameters.nodes) and np.all(np.isfinite(output))
        if is_stale or is_cut:
            raise ValueError(
                "the function's result does not depend on the parameters; compute it from them "
                "anew in each call, without .data, .item() or no_grad()"
            )
        # A module in eval mode writes nothing now, but may do so in a later step.
        owners = {id(call.owner): call.owner for node in order for call in calls_of(node)}
        found = (owner.buffers() for owner in owners.values() if hasattr(owner, "buffers"))
        self.buffers = [node for nodes in found for node in nodes]
        self._before = list((dict(self._statistics()) | dict(self._before)).items())
        self.buffers = [node for node, _ in self._before]
        nodes, entries = self.parameters.nodes, sum(np.size(node._current) for node in order)
        self.eps = 2.0**-23 if np.float32 in [x.dtype for x in nodes] else EPS

        def run(derive: Derive, closure: Closure, data: tuple[Any, ...], extra: Any) -> Any:
            return derive(recorded(closure, data), nodes, *extra)

        self._programs = Programs(run, len(order), entries, self.parameters.size, EXPECTED_CALLS)


def recorded(closure: Closure, data: tuple[Any, ...]) -> Numeric:
    """The closure's result as one node, with its graph even inside `no_grad`."""
    with changed_mode(recording=True):
        return joined(closure(*data))
