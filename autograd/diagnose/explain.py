"""What `explain` says: the op that made the first NaN or infinity, and why."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.kinds import Elementwise
from autograd.base.primitive import Numeric, shape_of
from autograd.base.text import for_print, number, shape_text, summary
from autograd.base.tree import leaves_of
from autograd.diagnose.nonfinite import Origin, find_origin
from autograd.graph.node import Node
from autograd.graph.rehearsal import rehearsal
from autograd.graph.sources import record_sources, source_of
from autograd.ops.shapes import concatenate
from autograd.transforms.arguments import as_variables, call_on_copies
from autograd.transforms.functional import as_output

_LONGEST_PATH = 12
_DOMAINS = {
    "log": "x > 0",
    "log2": "x > 0",
    "log10": "x > 0",
    "logit": "0 < x < 1",
    "ndtri": "0 < x < 1",
    "erfinv": "−1 < x < 1",
    "slogdet": "a matrix that is not singular",
    "log1p": "x > −1",
    "sqrt": "x ≥ 0",
    "arcsin": "−1 ≤ x ≤ 1",
    "arccos": "−1 ≤ x ≤ 1",
    "arctanh": "−1 < x < 1",
    "arccosh": "x ≥ 1",
}


class Diagnosis:
    """Where the first NaN or infinity behind `output` came from. It prints as a report.

    - `phase`: "forward" or "backward", or None if the result and its gradient are finite.
    - `node`, `op`, `source`: the node at fault, its op's name (None for a leaf), and its line.
    - `operands`: the numbers that the op was given; for an elementwise op, those at `index`.
    - `index`, `value`: the first non-finite entry, and what it holds.
    - `path`: the nodes from there to the output.
    """

    def __init__(self, output: Node) -> None:
        self.output = output
        self._origin = origin = find_origin(output)
        self.node = origin.node if origin else None
        self.op = origin.node.op.name if origin and origin.node.op else None
        self.source = source_of(origin.node) if origin else None
        self.index = origin.entry if origin else None
        self.value = origin.number if origin else None
        self.path = origin.path if origin else []
        self.operands = tuple(_at(x, origin) for x in origin.node.values) if origin else ()
        self.phase = origin and ("forward" if origin.upstream is None else "backward")

    def __str__(self) -> str:
        if self._origin is None:
            also = " and its gradient are" if self.output.requires_grad else " is"
            return f"No NaN or infinity: the result{also} finite."
        lines = [self._headline(self._origin)]
        if self.op is not None:
            rows = self._details(self._origin)
            lines += [f"  {name + ':':<10} {text}" for name, text in rows if text]
        elif self.path[1:]:
            lines.append(f"  path:      {self._route()}")
        return for_print("\n".join(lines))

    __repr__ = __str__

    def _headline(self, origin: Origin) -> str:
        bad = number(origin.number) + (f" at index {list(origin.entry)}" if origin.entry else "")
        name = _name(origin.node)
        if self.op is None and self.phase == "backward":
            return f"The gradient of {name} is {bad}: its shares are finite, but their sum is not."
        if self.op is None:
            hint = "" if origin.node.requires_grad else " If no_grad() made it, compute it without."
            return f"No op is at fault: {name} already holds {bad}.{hint}"
        if self.phase == "backward":
            target = origin.node.inputs[origin.position or 0]
            return (
                f"In the backward pass, '{self.op}' made the first {number(origin.number)}: "
                f"it sent {bad} back to {_name(target)}."
            )
        if origin.position is not None:
            return f"A constant that '{self.op}' was given already holds {bad}."
        is_finite = bool(np.isfinite(self.output._current).all())
        result = " The result is finite, but its gradient is not." * is_finite
        return f"In the forward pass, '{self.op}' made the first {bad}.{result}"

    def _details(self, origin: Origin) -> list[tuple[str, str]]:
        shown = [_numbers(x) for x in self.operands]
        operands = ", ".join(shown if len(shown) <= 6 else [*shown[:5], f"… ({len(shown)} in all)"])
        upstream = _numbers(_at(origin.upstream, origin)) if self.phase == "backward" else ""
        hint = "not recorded; use explain(f, *args), or compute inside record_sources()"
        return [
            ("operands", operands),
            ("upstream", upstream),
            ("reason", self._reason(origin)),
            ("source", str(self.source or hint)),
            ("path", self._route()),
        ]

    def _reason(self, origin: Origin) -> str:
        if self.phase == "backward":
            if math.isinf(origin.number):
                return "the slope is infinite there, or the gradient overflows"
            is_zero = not np.any(_at(origin.upstream, origin))
            return (
                "a computed zero meets an infinite slope" if is_zero else "the slope is undefined"
            )
        if origin.position is not None:
            return ""
        if self.op in _DOMAINS:
            return f"{self.op}(x) is finite only for {_DOMAINS[self.op]}"
        if self.op in ("/", "**") and self.operands[self.op == "/"] == 0:
            return "division by zero"
        if self.op == "**" and math.isnan(origin.number):
            return "a negative number has no real fractional power"
        op = origin.node.op
        if math.isinf(origin.number) and op is not None and not op.custom:
            if isinstance(op, Elementwise) and not (op.overflows or op.variadic or op.composite):
                return "it has a pole there, or overflows"
            return f"overflow: the result is too large for {np.asarray(origin.node._current).dtype}"
        return ""

    def _route(self) -> str:
        names = [node.label or (node.op.name if node.op else "leaf") for node in self.path]
        names = [name for name in names if name != "part"]
        if len(names) > _LONGEST_PATH:
            names[6:-4] = [f"… {len(names) - 10:,} more …"]
        return " → ".join([*names, "output"])


def _name(x: Numeric) -> str:
    if x.label:
        return f"'{x.label}'"
    return f"the result of '{x.op.name}'" if x.op else f"a leaf {type(x).__name__}"


def _numbers(x: Numeric) -> str:
    return f"{shape_text(x.shape)} array ({summary(x, 40)})" if shape_of(x) else number(x, 6)


def _at(x: Numeric, origin: Origin) -> Numeric:
    """For an elementwise op, the one entry of `x` that belongs to the origin's. Otherwise all."""
    op, values = origin.node.op, (origin.node.out, *origin.node.values)
    shape = shape_of(values[0])
    indexed = values[0 if origin.position is None else origin.position + 1]
    if op is None or shape_of(indexed) != shape:
        return x
    if op.scalar is None and not (op.custom and {shape, ()} >= set(map(shape_of, values))):
        return x
    return float(np.broadcast_to(x, shape)[origin.entry])


def output_of(node: Node | Callable[..., Any], /, *args: Any) -> Node:
    """The node to search: the one given, or a function's result with its source lines noted."""
    result: Any = node
    if callable(node):
        with rehearsal(), record_sources():
            result = call_on_copies(node, as_variables(node, args))
    elif args:
        raise TypeError("explain takes arguments only after a function: explain(f, *args)")
    if isinstance(result, list | tuple | dict):
        result = concatenate(map(as_output, leaves_of(result)), axis=None)
    if not isinstance(result, Node):
        raise TypeError(
            f"explain needs a Value or a Tensor, or a function that returns one, but got "
            f"{result!r:.60}; a plain number has no graph to search"
        )
    return result
