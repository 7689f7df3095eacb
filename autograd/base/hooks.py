"""The doors through which numbers enter and leave a node.

`jit` follows a node that was made outside the traced call by standing in these doors. It hands out
stand-ins for the node's numbers and keeps what is written, so the node itself is never touched.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, Literal, TypeVar, cast

import numpy as np

from autograd.base.mode import USUAL, current_mode, quiet
from autograd.base.mode import next_serial as next_serial
from autograd.base.symbolic import Numeric

Field = Literal["_current", "_grad"]
Pass = TypeVar("Pass", bound=Callable[..., Any])


def read(node: Any, field: Field) -> Numeric:
    """A node's data or gradient, shared with the graph, and so never to be written to."""
    tracer = current_mode().tracer
    return getattr(node, field) if tracer is None else tracer.read(node, field)


def lend(node: Any, field: Field) -> Numeric:
    """A node's data or gradient, for the user to keep or change."""
    tracer = current_mode().tracer
    return node._lend(field) if tracer is None else tracer.lend(node, field)


def write(node: Any, field: Field, value: Numeric) -> None:
    """Replace a node's data or gradient: by a float for a `Value`, an array for a `Tensor`."""
    mode = current_mode()
    if mode.on_write is not None and field == "_current":
        mode.on_write(node)
    if mode.tracer is None:
        setattr(node, field, value)
    else:
        mode.tracer.write(node, field, value)


def write_grads(grads: dict[Any, Numeric]) -> None:
    """`write` for the gradients of many nodes. A leaf that has received none keeps its own."""
    tracer = current_mode().tracer
    for node, g in grads.items():
        if g is None and node.op is None:
            continue
        if tracer is None and node._grad is None:
            node._grad = g
        else:
            _note_slip(node, grads)
            write(node, "_grad", g)
    next(iter(grads))._receipt = next_serial(), None, ""  # the root, and the time of its pass


def _note_slip(node: Any, grads: dict[Any, Numeric]) -> None:
    """The node has a gradient already. Note what `optim/first_order/slips.py` may warn of."""
    if not (current_mode().plain and (receipt := getattr(node, "_receipt", None))):
        return
    time, gradient, slip = receipt
    if node.op is None:
        if gradient is not grads[node]:  # or else this very pass has left the receipt
            is_left_over = is_untouched(node) and np.any(gradient)
            node._receipt = (time, grads[node], slip or "not cleared") if is_left_over else None
    # The passes from an array differ by their seeds, and after `y += x` it is a younger node.
    elif node is next(iter(grads)) and node.size == 1 and time > node._serial:
        for leaf, g in grads.items():
            if leaf.op is None and not getattr(leaf, "_receipt", None):
                leaf._receipt = time, g, "old loss"


def is_untouched(leaf: Any) -> bool:
    """Whether the gradient is that on the receipt, which `p.grad[:] = 0` and `jit` leave."""
    return np.array_equal(leaf._grad, leaf._receipt[1])


def is_from_outside(x: Any) -> bool:
    """Whether a call is being traced, and `x` exists before and after it."""
    tracer = current_mode().tracer
    return tracer is not None and tracer.is_from_outside(x)


def about_to_change(x: Any) -> None:
    """A compiled program could not repeat an assignment to an array from outside."""
    if is_from_outside(x):
        raise current_mode().tracer.watch.refusal("it changes an array from outside in place")


def runs_rules(function: Pass) -> Pass:
    """Let a pass, `function(seeds, inner nodes, ...)`, have inf and NaN as ordinary results."""

    @functools.wraps(function)
    def run(seeds: Any, inner: Sequence[Any], *args: Any, **options: Any) -> Any:
        mode = current_mode()
        if mode is USUAL:
            return quiet().run(function, seeds, inner, *args, **options)
        ops = (node.op for node in inner)
        watch = nullcontext() if mode.tracer is None else mode.tracer.running_rules(ops)
        with np.errstate(all="ignore"), watch:
            return function(seeds, inner, *args, **options)

    return cast(Pass, run)
