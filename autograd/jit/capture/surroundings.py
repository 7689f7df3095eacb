"""What a loop's body can reach. It is traced once for all turns, so it may change none of that."""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.hooks import is_from_outside
from autograd.base.inputs import as_operand
from autograd.base.symbolic import Symbolic, innermost
from autograd.graph.assignment.assignable import Assignable
from autograd.graph.node import Node
from autograd.jit.capture.lookups import Lookups
from autograd.jit.capture.reading import read
from autograd.transforms.loops.body import Staged


class Surroundings(Lookups):
    """The walk that guards a whole trace, of which only the `changes` are of use here.

    It also comes to what the traced call has made before the loop, traced numbers included.
    """

    def __init__(self) -> None:
        super().__init__()
        self._entered: set[tuple[int, int]] = set()

    def enter(self, code: types.CodeType, scope: dict[str, Any]) -> None:
        """The user's code is about to run in the body."""
        if (id(code), id(scope)) not in self._entered:
            self._entered.add((id(code), id(scope)))
            self.add_code(code, scope, read(code))

    def explorer(self, thing: Any) -> Callable[[Any, str], None] | None:
        is_number = isinstance(thing, Symbolic | Assignable)
        return self._add_number if is_number else super().explorer(thing)

    def _add_number(self, x: Any, name: str) -> None:
        if isinstance(x, Node):
            self._add_node(x, name)
        if not (isinstance(x, Node) and is_from_outside(x)):  # the trace sees writes to those
            self.changes.watch(name, lambda: _entries(x), lambda _: None)


def _entries(x: Any) -> object:
    """Something that an assignment to `x` changes."""
    x = innermost(as_operand(x))
    if type(x) is np.ndarray:
        return x.tobytes()
    return x.place if type(x) is Staged else getattr(x, "term", x)
