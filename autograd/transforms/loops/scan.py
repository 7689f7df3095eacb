"""`scan` and `while_loop`. Uncompiled they are plain loops, and under `jit` one op each."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from autograd.base.inputs import as_operand, private
from autograd.base.mode import current_mode
from autograd.base.symbolic import Numeric, Symbolic, shape_of
from autograd.base.tree import leaves_of, rebuilt, tree_map
from autograd.base.truth import Truth
from autograd.graph.assignment.assignable import Assignable
from autograd.graph.rehearsal import rehearsal
from autograd.ops import logic, shapes
from autograd.ops.elementwise import where
from autograd.transforms.batching import lists_as_arrays
from autograd.transforms.loops.body import anywhere, dtype_in, is_real
from autograd.transforms.loops.row import Extent, Turn, numbers_in, refilled, traced_loop

ENDLESS = 2**52  # turns
# Is told the most turns of a loop that is about to run in Python. A solver then compiles instead.
before_plain_loop: ContextVar[Callable[[int], None] | None] = ContextVar("loop", default=None)


def scan(
    body: Turn, init: Any, xs: Any = None, length: int | None = None, reverse: bool = False
) -> tuple[Any, Any]:
    """Run `carry, y = body(carry, x)` for each row x of `xs`. Gives the last carry, and all y.

    `init`, `xs` and y may be nested tuples, lists and dicts of arrays, or None. Without `xs`, give
    the `length`. With `reverse` the last row comes first, and the y still line up with `xs`.
    Under `jit` the body is traced once, so compiling takes the same time at any length.

    >>> scan(lambda total, x: (total + x, total * x), 0.0, np.array([1.0, 2.0, 3.0]))[1]
    array([0., 2., 9.])
    """
    xs = tree_map(_as_number, lists_as_arrays(xs))
    lengths = [shape_of(x)[0] if shape_of(x) else None for x in numbers_in(xs)]
    lengths += [] if length is None else [operator.index(length)]
    if len(set(lengths)) != 1 or lengths[0] is None or lengths[0] < 0:
        raise ValueError(
            f"scan needs one length, but got the shapes {[shape_of(x) for x in numbers_in(xs)]} in "
            f"xs and length={length}; give arrays whose first axes agree, or just a length"
        )
    given, init = _for_body(init), tree_map(_as_number, init)
    ys: list[Any] = []

    def turn(carry: Any, x: Any) -> tuple[Any, Any]:
        result = called(body, *given((carry, x)))
        if not (type(result) in (tuple, list) and len(result) == 2):
            raise TypeError(
                "the body of scan must return a pair (carry, y); return (carry, None) to keep no y"
            )
        y = tree_map(_as_number, result[1])
        ys[:] = ys or [y]
        return _checked(result[0], init, "scan's carry"), _checked(y, ys[0], "scan's y")

    if not lengths[0]:  # only the body knows the shapes of its y
        with rehearsal(), np.errstate(all="ignore"):
            y = turn(init, refilled(xs, [np.zeros(x.shape[1:], x.dtype) for x in numbers_in(xs)]))[
                1
            ]
        return init, refilled(y, [np.zeros((0, *shape_of(x)), dtype_in(x)) for x in numbers_in(y)])
    return run_loop(turn, init, xs, np.array(lengths[0]), Extent(lengths[0], reverse))


def while_loop(cond: Callable[[Any], Any], body: Callable[[Any], Any], init: Any) -> Any:
    """Run `carry = body(carry)` as long as `cond(carry)` holds, and give the last carry.

    Under `vmap` each example stops by itself. Under `jit` it has only forward mode, as in `jacfwd`.

    >>> while_loop(lambda x: x < 100, lambda x: 2 * x, 3.0)
    192.0
    """
    given, init = _for_body(init), tree_map(_as_number, init)
    # The examples that still run share a Python int, so it stays one. Here is where each left it.
    ended: dict[int, Numeric] = {}

    def kept(running: Numeric, i: int, new: Numeric, old: Numeric) -> Numeric:
        old = ended.pop(i, old)
        if type(new) is not int or current_mode().tracer is not None:
            return where(running, new, old)
        ended[i] = where(running, new if abs(new) < 2**63 else float(new), old)
        return new

    def state(carry: Any, running: Numeric = True) -> tuple[Numeric, Numeric, Any]:
        holds = _as_number(called(cond, carry))
        if holds is None or isinstance(holds, tuple | dict) or np.size(holds) != 1:
            raise ValueError(
                "the cond of while_loop must return one truth value; use .any() or .all()"
            )
        holds = shapes.reshape(holds, ()) if shape_of(holds) else holds
        holds = holds if dtype_in(holds).kind == "b" else logic.not_equal(holds, 0)
        holds = holds & running if ended else holds
        return anywhere(holds), holds, carry

    def turn(old: Any, _: None) -> tuple[Any, None]:
        new = _checked(called(body, given(old[2])), init, "while_loop's carry")
        if isinstance(running := old[1], Symbolic):  # some examples of a batch may have ended
            pairs = enumerate(zip(numbers_in(new), numbers_in(old[2]), strict=True))
            new = refilled(init, [kept(running, i, *pair) for i, pair in pairs])
        return state(new, running), None

    last = run_loop(turn, state(init), None, np.array(ENDLESS), Extent(0, conditional=True))[0][2]
    return refilled(last, [ended.get(i, x) for i, x in enumerate(numbers_in(last))])


def announce(turns: Numeric) -> None:
    if (tell := before_plain_loop.get()) is not None and current_mode().tracer is None:
        tell(int(turns))


def run_loop(turn: Turn, init: Any, xs: Any, turns: Numeric, extent: Extent) -> tuple[Any, Any]:
    if current_mode().tracer is not None:
        return traced_loop(turn, init, xs, turns, extent)
    announce(turns)
    carry, y, sliced, rows = init, None, numbers_in(xs), []
    for i in range(turns)[:: -1 if extent.reverse else 1]:
        if extent.conditional and not carry[0]:
            break
        carry, y = turn(carry, xs if xs is None else refilled(xs, [x[i] for x in sliced]))
        if y is not None:
            rows.append(list(map(private, numbers_in(y))))
    columns = zip(*(rows[::-1] if extent.reverse else rows), strict=True)
    return carry, refilled(y, map(_stacked, columns))


def _stacked(column: Any) -> Numeric:
    if any(isinstance(x, Symbolic) for x in column):
        return shapes.stack(column)
    kinds = {x.dtype if hasattr(x, "dtype") else type(x): x for x in column}
    return np.array(column, np.result_type(*kinds.values()))  # a first 0.0 widens no float32


def _as_number(x: Any) -> Numeric:
    x = np.bool_(x) if type(x) is Truth else x  # so that `~done` negates it in the next turn
    return x if x is None or type(x) in (int, float) else as_operand(x)


def _checked(tree: Any, first: Any, name: str) -> Any:
    """`tree` with clean numbers, if it has the structure and the shapes of `first`."""
    tree = tree_map(_as_number, tree)
    before, now = (tree_map(lambda x: None if x is None else np.shape(x), t) for t in (first, tree))
    if before != now:
        before, now = (tree_map(_Shown, t) for t in (first, tree))
        raise ValueError(
            f"{name} must keep its structure and shapes, but it goes from {before} to {now}. Start "
            "it as it will go on, with np.zeros(shape), say. To collect results, use scan's y."
        )
    return rebuilt(first, leaves_of(tree, first))


class _Shown:
    def __init__(self, x: Numeric) -> None:
        self.text = "None" if x is None else f"shape {shape_of(x)}" if shape_of(x) else "number"

    def __repr__(self) -> str:
        return self.text


def called(function: Callable[..., Any], *args: Any) -> Any:
    """A call that cannot change its arguments, and under `jit` has changed nothing else."""
    args = tree_map(private, args)
    tracer = current_mode().tracer
    return function(*args) if tracer is None else tracer.watch.call_body(function, args)


def _for_body(init: Any) -> Callable[[Any], Any]:
    """How a body gets its arrays. Where a node may be added to one, they are `Assignable`."""
    if not (current_mode().differentiating or Assignable in map(type, leaves_of(init))):
        return lambda tree: tree
    return partial(tree_map, lambda x: Assignable(x) if type(x) is np.ndarray and is_real(x) else x)
