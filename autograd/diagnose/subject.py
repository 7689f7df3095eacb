"""What is checked: the variables of a call, which are its arguments and the parameters it uses."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.base.primitive import Numeric
from autograd.base.tree import leaves_of, tree_map
from autograd.diagnose.trial import Pass
from autograd.graph.calls import calls_of
from autograd.graph.node import Node
from autograd.graph.rehearsal import rehearsal
from autograd.graph.state import assign, is_tracked
from autograd.ops.shapes import concatenate
from autograd.transforms.arguments import (
    as_variables,
    call_on_copies,
    captured,
    is_module,
    named_leaves,
)
from autograd.transforms.functional import as_output


class Subject:
    """The call `f(*args)` as a program of no arguments, and its variables by name.

    Make it inside a rehearsal: it turns every float32 leaf that the call uses into float64.
    """

    def __init__(self, f: Callable[..., Any], args: Sequence[Any]) -> None:
        self.f = f
        self.args = as_variables(f, tree_map(_unless_computed, args))
        with rehearsal():
            first = Pass(self.program)

        # Names come from the first of these that has one. Modules are searched, and not only the
        # graph, because a parameter whose gradient is cut is in no graph.
        callers = {id(call.owner): call.owner for x in first.order for call in calls_of(x)[:1]}
        found = [("", f), *named_leaves(f, self.args)]
        # What the function captures but keeps wholly out of the graph is meant as a constant.
        used = set(filter(is_tracked, first.outside))
        found += [item for item in captured(f) if any(x in used for _, x in _nodes_in(*item))]
        found += [("", owner) for owner in callers.values()]
        found += [(x.label or f"an unnamed {type(x).__name__}", x) for x in first.outside]
        self.names: dict[Node, str] = {}
        for name, x in (pair for item in found for pair in _nodes_in(*item)):
            if x.dtype == np.float32:
                assign(x, x._current.astype(np.float64))
            if x.requires_grad:
                self.names.setdefault(x, name)

    def program(self) -> Numeric:
        """Call the function, and join several results into one vector."""
        outputs = [as_output(output) for output in leaves_of(call_on_copies(self.f, self.args))]
        return outputs[0] if len(outputs) == 1 else concatenate(outputs, axis=None)


def _unless_computed(x: Any) -> Any:
    """Only a leaf can be moved, so the result of an op is replaced by its numbers."""
    return x._current if isinstance(x, Node) and x.op is not None else x


def _nodes_in(name: str, x: Any) -> list[tuple[str, Any]]:
    """The leaf `x` itself, or the parameters and buffers of the module `x`."""
    if is_module(x):
        state = [*x.named_parameters(), *getattr(x, "named_buffers", list)()]
        return [(f"{name}.{path}" if name else path, node) for path, node in state]
    return [(name, x)] if isinstance(x, Node) and x.op is None else []
