"""`vmap`: run a function of one example on many, with each op applied to all of them at once."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from autograd.base.inputs import as_operand, keeping_integers, private
from autograd.base.mode import current_mode, new_level, next_serial
from autograd.base.primitive import Primitive
from autograd.base.symbolic import FLOAT, Numeric, has_derivative, shape_of
from autograd.base.tree import leaves_of, tree_map, with_items
from autograd.graph.assignment.assignable import Assignable
from autograd.graph.assignment.writable import Writable
from autograd.graph.operators import ArrayOperators
from autograd.graph.state import data_of
from autograd.ops.indexing import take
from autograd.ops.shapes import broadcast, permute, stack
from autograd.transforms.draws import no_shared_draws


class Batched(Writable, ArrayOperators):
    """One example, to the function. `examples` holds all of them, along its first axis."""

    __slots__ = ("__weakref__", "_aliasing", "_level", "_serial", "examples")

    def __init__(self, examples: Numeric, level: float) -> None:
        self.examples, self._level = examples, level
        self._aliasing, self._serial = None, next_serial()

    shape = property(lambda self: self._as_it_was().examples.shape[1:])
    dtype = property(lambda self: self._as_it_was().examples.dtype)
    requires_grad = property(lambda self: has_derivative(self.examples))
    _is_float = property(lambda self: not self.shape and self.dtype == FLOAT)
    _stays_inside = property(lambda self: self.dtype.kind == "f")
    data = property(data_of)

    def _become(self, other: Numeric) -> None:
        self.examples = examples_of(other, self._level, len(self.examples))

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Numeric:
        level = self._level
        batched = [type(x) is Batched and x._level == level for x in operands]
        values = [x.examples if b else x for x, b in zip(operands, batched, strict=True)]
        out = op.batch(keeping_integers(values), batched, **params)
        if out is NotImplemented:
            if op.composite:
                return op.array(*operands, **params)
            out = _one_by_one(op, values, batched, params)
        return tuple(Batched(x, level) for x in out) if type(out) is tuple else Batched(out, level)

    def _inner(self) -> Numeric:
        return self.examples

    def _detached(self) -> Numeric:
        return Batched(data_of(self.examples), self._level)

    def _without_level(self) -> Numeric:
        raise TypeError(
            "under vmap this is a different number for each example, so it cannot become one plain "
            "number, or be stored in a Value or a Tensor. Use NumPy's functions on it, such as "
            "np.exp(x), and return it. For table[i], write autograd.numpy.take(table, i, axis=0). "
            "Call a model with BatchNorm after model.eval()."
        )

    def __bool__(self) -> bool:
        raise TypeError(
            "under vmap, `if` and `while` cannot choose by a number that differs between examples; "
            "write np.where(condition, a, b), or autograd.while_loop"
        )

    def __hash__(self) -> int:
        raise TypeError(
            "under vmap, a number that differs between examples cannot be a dict key, a member of "
            "a set or an argument of a cached function; write autograd.numpy.take(table, i), or "
            "compare with =="
        )

    def __repr__(self) -> str:
        return f"<each of {len(self.examples)} examples of shape {self.shape}, under vmap>"


def _one_by_one(op: Primitive, values: Any, batched: list[bool], params: Any) -> Numeric:
    results = [
        op(*(take(x, key=(i,)) if b else x for x, b in zip(values, batched, strict=True)), **params)
        for i in range(len(values[batched.index(True)]))
    ]
    is_several = bool(results) and type(results[0]) is tuple
    return tuple(map(stack, zip(*results, strict=True))) if is_several else stack(results)


def move_axis(x: Numeric, source: int, destination: int) -> Numeric:
    order = list(range(len(shape_of(x))))
    axis = order.pop(normalize_axis_index(source, len(order)))
    order.insert(normalize_axis_index(destination, len(order) + 1), axis)
    return x if order == sorted(order) else permute(x, axes=tuple(order))


def examples_of(x: Numeric, level: float, count: int) -> Numeric:
    """All examples of a result along a first axis, also if it is the same for each."""
    if type(x) is Batched and x._level == level:
        return x.examples
    return broadcast(x, shape=(count, *shape_of(x)))


def _with_axes(function: Callable[[Any, Any], Any], tree: Any, axes: Any, name: str) -> Any:
    """`function(leaf, axis)` on each leaf, where one axis may stand for a whole branch."""
    if axes is None or isinstance(axes, int | np.integer):
        if axes is not None and name == "in_axes":
            tree = lists_as_arrays(tree)
        return tree_map(lambda leaf: function(leaf, axes), tree)
    if isinstance(axes, dict) and isinstance(tree, dict) and axes.keys() == tree.keys():
        return {key: _with_axes(function, tree[key], axes[key], name) for key in tree}
    if isinstance(axes, tuple | list) and isinstance(tree, tuple | list) and len(axes) == len(tree):
        items = [_with_axes(function, *pair, name) for pair in zip(tree, axes, strict=True)]
        return with_items(tree, items)
    count = f"{len(tree)} items" if isinstance(tree, tuple | list | dict) else "one array"
    raise ValueError(f"{name}={axes!r} does not fit {count}; give an axis or None for each")


def lists_as_arrays(tree: Any) -> Any:
    """A list of single numbers has no axis to map but its own."""
    if type(tree) is list and tree and not any(np.ndim(x) or x is None for x in leaves_of(tree)):
        is_whole = all(isinstance(x, int | np.integer) for x in leaves_of(tree))
        return np.array(tree) if is_whole else as_operand(tree)
    if type(tree) in (list, tuple):
        return type(tree)(map(lists_as_arrays, tree))
    return {key: lists_as_arrays(x) for key, x in tree.items()} if type(tree) is dict else tree


def vmap(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """The function that gives `stack([f(x) for x in xs])`, without a loop.

    `in_axes` says which axis of each argument runs over the examples, with None for an argument
    that they share. `out_axes` says where that axis goes in the results. Both may be nested like
    what they describe. Keyword arguments are mapped along their first axis.

    >>> vmap(lambda x, w: x @ w, in_axes=(0, None))(np.eye(2), np.array([3.0, 4.0]))
    array([3., 4.])
    """
    if not callable(f):
        raise TypeError(f"vmap takes a function, but got {f!r:.60}; write vmap(f)(x)")

    @functools.wraps(f, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        level, lengths = current_mode().level + 1, []

        def enter(x: Any, axis: int | None) -> Any:
            if axis is None or x is None:
                return private(x)
            if not -len(shape := shape_of(x := as_operand(x))) <= axis < len(shape):
                raise ValueError(
                    f"vmap cannot map axis {axis} of an argument of shape {shape}; "
                    "in in_axes, give None for an argument that all examples share"
                )
            lengths.append(shape[axis])
            return Batched(move_axis(x, axis, 0), level)

        def leave(x: Any, axis: int | None) -> Any:
            if axis is None or x is None:
                if isinstance(x, Batched) and x._level == level:
                    raise ValueError("out_axes is None for a result that differs between examples")
                return x
            x = x if type(x) is int else as_operand(x)
            found = move_axis(
                examples_of(np.array(x) if type(x) is int else x, level, count), 0, axis
            )
            return private(found)  # as `stack` gives a new array

        args = _with_axes(enter, args, in_axes, "in_axes")
        kwargs = _with_axes(enter, kwargs, 0, "in_axes")
        if len(set(lengths)) != 1:
            raise ValueError(
                f"vmap needs batch axes of one length, but got {lengths}; "
                "in in_axes, give None only for an argument that all examples share"
            )
        count = lengths[0]
        if any(type(x) is Batched and x.dtype.kind in "iu" for x in leaves_of((args, kwargs))):
            # A NumPy array cannot be indexed by a batch.
            args = tree_map(lambda x: Assignable(x) if type(x) is np.ndarray else x, args)
        batches = (*current_mode().batches, (count, lambda x: Batched(x, level)))
        with new_level(batches=batches), no_shared_draws(f, args, kwargs):
            results = f(*args, **kwargs)
        return _with_axes(leave, results, out_axes, "out_axes")

    return mapped
