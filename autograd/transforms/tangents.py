"""Forward mode: carry a *tangent*, the derivative along one direction, with every number.

There is no second table of rules. A row's kind says how its tangent follows from what it has.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from autograd.base.hooks import runs_rules
from autograd.base.kinds import Elementwise, Product
from autograd.base.mode import changed_mode, current_mode, next_serial
from autograd.base.primitive import Primitive
from autograd.base.symbolic import (
    Numeric,
    Symbolic,
    dtype_of,
    has_derivative,
    innermost,
    is_float,
    settled,
    shape_of,
    zeros_like,
)
from autograd.graph.assignment.writable import Writable
from autograd.graph.backward import Grads, Nodes
from autograd.graph.operators import ArrayOperators
from autograd.graph.passes import Application, application_of, confirm_nans, shares_of
from autograd.graph.recording import part
from autograd.graph.state import data_of
from autograd.graph.zeros.marks import ieee, marked_inputs, marks_of
from autograd.graph.zeros.masks import Selected, unmasked
from autograd.graph.zeros.nans import has_nan
from autograd.ops import reductions, shapes
from autograd.ops.elementwise import where
from autograd.ops.logic import isfinite
from autograd.ops.unbroadcast import fitted
from autograd.transforms.nested import level_above, pull_through

SMALL = 2.0**-48


class Dual(Writable, ArrayOperators):
    """A number and its tangent, which is None for a constant."""

    __slots__ = ("__weakref__", "_aliasing", "_level", "_serial", "primal", "tangent")

    def __init__(self, primal: Numeric, tangent: Numeric, level: float) -> None:
        self.primal, self.tangent, self._level = primal, tangent, level
        self._aliasing, self._serial = None, next_serial()

    shape = property(lambda self: shape_of(self._as_it_was().primal))
    dtype = property(lambda self: dtype_of(self._as_it_was().primal))
    _is_float = property(lambda self: is_float(self.primal))
    requires_grad = property(lambda self: self.tangent is not None)
    data = property(data_of)

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Numeric:
        if _goes_inside(op):
            return op.array(*operands, **params)
        values, tangents = zip(*[split(x, self._level) for x in operands], strict=True)
        out = op(*values, **params)
        if op.discrete:
            return out
        with np.errstate(all="ignore"):
            found = tangent(op, tangents, out, values, params) if current_mode().recording else None
        if type(out) is tuple:
            return tuple(map(self._joined, out, found or [None] * len(out)))
        return self._joined(out, found)

    def _joined(self, primal: Numeric, tangent: Numeric) -> Numeric:
        is_bare = tangent is None and (isinstance(primal, Symbolic) or dtype_of(primal).kind != "f")
        return primal if is_bare else Dual(primal, tangent, self._level)

    def _become(self, other: Numeric) -> None:
        self.primal, self.tangent = split(other, self._level)

    def _inner(self) -> Numeric:
        return self.primal

    def _detached(self) -> Numeric:
        return data_of(self.primal)

    def __repr__(self) -> str:
        return f"<{self.primal!r} with the tangent {self.tangent!r}>"


def split(x: Numeric, level: float) -> tuple[Numeric, Numeric]:
    """The primal and the tangent that `x` has at this level."""
    if type(x := settled(x)) is Dual and x._level == level:
        return x.primal, x.tangent
    return float(x) if type(x) is int else x, None


def _goes_inside(op: Primitive) -> bool:
    """Whether the kernel's own ops give the tangent. At a kink only the rule has the convention."""
    return op.composite and op.kink is None and not isinstance(op, Elementwise)


def tangent(op: Primitive, tangents: Any, out: Any, values: Sequence[Any], params: Any) -> Any:
    """The tangent of an op's result, given those of its inputs. None stands for zero.

    A row may bring its own `push_forward`, with these arguments, as a loop does.
    """
    moving = [i for i, t in enumerate(tangents) if t is not None and op.has_rule(i)]
    if not moving:
        return None
    if hasattr(op, "push_forward"):
        return op.push_forward(tangents, out, values, params)
    if isinstance(op, Elementwise):
        try:
            terms = _entrywise(op, moving, tangents, (out, *values), params)
        except (ZeroDivisionError, OverflowError):
            terms = _entrywise(op, moving, tangents, [*map(ieee, (out, *values))], params)
    elif op.moves:
        moved = [
            x if not op.has_rule(i) else zeros_like(x) if t is None else t
            for i, (x, t) in enumerate(zip(values, tangents, strict=True))
        ]
        terms = [op(*moved, **params)]
    elif isinstance(op, Product):
        terms = [op(*values[:i], tangents[i], *values[i + 1 :], **params) for i in moving]
    elif _goes_inside(op):
        return push_through(lambda *duals: op.array(*duals, **params), values, tangents)[1]
    else:
        return _transposed(op, moving, tangents, out, values, params)
    return _like(functools.reduce(operator.add, terms), out)


def _entrywise(op: Primitive, moving: list[int], tangents: Any, numbers: Any, params: Any) -> Any:
    """A rule multiplies by the slope, whichever way the derivative travels."""
    if not op.variadic:
        return [op.rules[i](tangents[i], *numbers, **params) for i in moving]
    slopes = op.rules[0](1.0, *numbers, **params)
    return [tangents[i] * slopes[i] for i in moving]


def _like(found: Numeric, out: Numeric) -> Numeric:
    if shape_of(found) != shape_of(out):
        found = shapes.broadcast(found, shape=shape_of(out))
    return found if type(found) is type(out) is float else fitted(found, out)


def push_through(function: Callable[..., Any], values: Any, tangents: Any) -> tuple[Any, Any]:
    """A function's results and their tangents, in one plain pass that a rule can take."""
    level = level_above(*values, *tangents)
    duals = [x if t is None else Dual(x, t, level) for x, t in zip(values, tangents, strict=True)]
    with changed_mode(level=level, recording=True, differentiating=True):
        results = function(*duals)
    if isinstance(results, tuple | list):
        return tuple(zip(*[split(x, level) for x in results], strict=True))  # type: ignore[return-value]
    return split(results, level)


def _transposed(
    op: Primitive, moving: list[int], tangents: Any, out: Any, values: Any, params: Any
) -> Any:
    """The rules are linear in g, with the matrix Jᵀ. So their own backward pass multiplies by J."""
    outs = out if type(out) is tuple else (out,)
    applied = Application(op, values, out, tuple(values), params, None)
    seeds = [tangents[i] for i in moving]

    def shares(*g: Numeric) -> list[Numeric]:
        if type(out) is tuple:
            return list(
                shares_of(applied, tuple(x if _is_real(x) else None for x in g), moving).values()
            )
        return list(shares_of(applied, g[0], moving).values())

    try:
        found = pull_through(shares, [*map(zeros_like, outs)], seeds, *outs, *values)
    except Exception:
        if not op.custom or any(map(has_derivative, values)):
            raise
        # A user's rule that runs on plain arrays alone gives the Jacobian a row at a time.
        units = (np.eye(1, np.size(out), i).reshape(shape_of(out)) for i in range(np.size(out)))
        rows = [zip(shares(fitted(unit, out)), seeds, strict=True) for unit in units]
        entries = [sum(reductions.sum(share * seed) for share, seed in row) for row in rows]
        found = [_like(shapes.reshape(shapes.stack(entries), shape_of(out)), out)]
    return tuple(found) if type(out) is tuple else found[0]


def _is_real(x: Numeric) -> bool:
    return dtype_of(x).kind == "f"


@runs_rules
def push_forward(
    seeds: Grads, inner: Nodes, outputs: Nodes, as_nodes: bool = False, watch: Any = None
) -> Grads:
    """The tangent of each node of a recorded graph, given those of its leaves in `seeds`.

    Like a backward pass, it is repeated with masks if it does not end finite. `watch(node,
    its inputs' tangents, its own)` is told of each step, and `watch(None, (), None)` of each start.
    """

    def walk(marks: Any, scale: float = 1.0) -> Grads:
        scaled = seeds if scale == 1 else {leaf: t * scale for leaf, t in seeds.items()}
        tangents = walk_forward(scaled, inner, marks, as_nodes, watch if scale == 1 else None)
        return {node: unmasked(t) for node, t in tangents.items()}

    tangents = walk(None)
    if all_finite([*map(tangents.get, outputs), *(y.out for y in outputs)]):
        return tangents
    tangents = walk(marks := marks_of(outputs))
    if not all_finite(map(tangents.get, outputs)):
        # The tangent of eˣ can overflow just before eˣ does. A smaller direction gets past.
        smaller = walk(marks, SMALL)
        for y in (y for y in outputs if tangents.get(y) is not None):
            helps = isfinite(smaller[y]) > isfinite(tangents[y])
            tangents[y] = fitted(where(helps, smaller[y] / SMALL, tangents[y]), y.out)
    confirm_nans(inner, map(tangents.get, outputs))
    return tangents


def walk_forward(
    seeds: Grads, inner: Nodes, marks: Any, as_nodes: bool = False, watch: Any = None
) -> Grads:
    """One such walk, oldest node first. With `marks`, its tangents are `Selected`."""
    tangents = {leaf: unmasked(t) if marks is None else _selected(t) for leaf, t in seeds.items()}
    watch and watch(None, (), None)
    for node in reversed(inner):
        given = [tangents.get(source) for source in node.sources]
        if node.op is part:
            tangents[node] = given[0] and given[0][node.params["place"]]
        elif marks is None:
            applied = application_of(node, True) if as_nodes else node
            tangents[node] = tangent(node.op, given, applied.out, applied.values, node.params)
        else:
            tangents[node] = _careful_step(node, given, marks, as_nodes)
        watch and watch(node, given, tangents[node])
    return tangents


def all_finite(numbers: Iterable[Numeric]) -> bool:
    with np.errstate(all="ignore"):
        return not has_nan([x - x for x in map(innermost, numbers) if x is not None])


def _selected(t: Numeric) -> Selected:
    return t if type(t) is Selected else Selected(t)


def _careful_step(node: Any, given: list[Any], marks: Any, as_nodes: bool) -> Any:
    def masked(t: Any, mask: Numeric) -> Any:
        return t if t is None or mask is True else where(mask, _selected(t), 0.0)

    inputs, applied = marked_inputs(node, marks), application_of(node, as_nodes, careful=True)
    given = [masked(t, x.active_in(node.op, node.out)) for t, x in zip(given, inputs, strict=True)]
    found = tangent(node.op, given, applied.out, applied.values, node.params)
    if type(node.out) is tuple:
        return found and tuple(map(masked, found, (x.varies for x in marks[node])))
    return found if found is None else marks[node].passing(_selected(found), marks[node].varies)
