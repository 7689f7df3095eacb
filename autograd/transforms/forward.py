"""Derivatives in forward mode, as functions: `jvp` and `jacfwd`. They build no graph."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import random
from autograd.base.mode import current_mode, new_level
from autograd.base.symbolic import Numeric, has_derivative, shape_of, zeros_like
from autograd.base.tree import leaves_of, rebuilt, slices_of, tree_map
from autograd.base.truth import types_of
from autograd.graph.node import Node
from autograd.graph.rehearsal import rehearsal
from autograd.graph.zeros.masks import Selected
from autograd.ops.shapes import reshape, size_of
from autograd.ops.unbroadcast import fitted
from autograd.transforms.batching import Batched, examples_of, move_axis
from autograd.transforms.functional import (
    ArgNums,
    Recording,
    as_output,
    as_real,
    as_result,
    chosen_arguments,
    matching,
)
from autograd.transforms.jacobian import CHUNK, as_outputs, jacobian_of, refuse_if_too_large
from autograd.transforms.tangents import Dual, all_finite, push_forward, split


def jvp(f: Callable[[Any], Any], x: Any, v: Any) -> Any:
    """Jv, the derivative of `f` at `x` along `v`. `v` is shaped like `x`, the result like f(x).

    It takes one pass, in which each number carries its derivative along. If either is not
    finite, `f` is called once more, to find the zeros that stay zero.

    >>> jvp(lambda x: x**2, np.array([1.0, 2.0]), [1.0, 10.0])
    array([ 2., 40.])
    """
    primals = list(map(as_real, leaves_of(x)))
    pairs = zip(leaves_of(v, x), primals, strict=True)
    seeds = [fitted(as_real(matching(t, primal)), primal) for t, primal in pairs]
    draws = random.get_state()
    with new_level(recording=True, **types_of(x)):
        level = current_mode().level
        output = f(rebuilt(x, [Dual(*pair, level) for pair in zip(primals, seeds, strict=True)]))
        results = [split(as_output(y), level) for y in leaves_of(output)]
    tangents = [zeros_like(y) if t is None else t for y, t in results]
    if not all_finite(tangents + [y for y, t in results if t is not None]):
        tangents = _with_masks(f, x, seeds, draws)
    gives_nodes = any(isinstance(leaf, Node) for leaf in leaves_of(x)) or (
        current_mode().recording and any(has_derivative(y) for y, _ in results)
    )
    return rebuilt(output, [as_result(t, True, gives_nodes) for t in tangents])


def _with_masks(f: Callable[[Any], Any], x: Any, seeds: list[Numeric], draws: Any) -> list[Numeric]:
    """Record the same call again, since the zeros of `graph/zeros` are found on a graph."""

    def again(x: Any) -> Any:
        with rehearsal():
            if random.get_state() != draws:
                random.set_state(draws)
            return [as_output(y) for y in leaves_of(f(x))]

    call = Recording(again, x)
    call.prepare(call.output)
    given = {
        variable: Selected(t, has_derivative(t) or t != 0)
        for variable, t in zip(call.variables, seeds, strict=True)
    }
    found = push_forward(given, call.order, [*filter(call.is_own, call.output)], call.as_nodes)
    tangents = [found.get(y) if call.is_own(y) else None for y in call.output]
    return [zeros_like(y) if t is None else t for y, t in zip(call.output, tangents, strict=True)]


def jacfwd(f: Callable[..., Any], argnums: ArgNums = 0) -> Callable[..., Any]:
    """Like `jacobian`, but always in forward mode: one pass that carries a tangent for each input.

    >>> jacfwd(lambda x: x[0] * np.arange(3.0) + x[1])(np.array([2.0, 3.0]))
    array([[0., 1.],
           [1., 1.],
           [2., 1.]])
    """

    @functools.wraps(f, updated=())
    def derivatives(*args: Any, **kwargs: Any) -> Any:
        function, x = chosen_arguments(f, args, argnums, kwargs)
        inputs = [as_real(leaf) for leaf in leaves_of(x)]
        sizes = list(map(size_of, inputs))
        count, spans = sum(sizes), list(zip(inputs, slices_of(sizes), strict=True))
        if not 0 < count**2 <= CHUNK:  # too many tangents to carry at once
            return jacobian_of(Recording(function, x), forward=True)

        def checked(variables: Any) -> Any:
            outputs = as_outputs(function(variables), x)
            refuse_if_too_large(sum(map(size_of, leaves_of(outputs))), count)
            return outputs

        def blocks(tangents: Numeric) -> Any:
            columns = move_axis(examples_of(tangents, level, count), 0, -1)
            parts = [
                reshape(columns[..., span], columns.shape[:-1] + shape_of(leaf))
                for leaf, span in spans
            ]
            scalars = [
                fitted(p, leaf) if not p.shape else p for p, leaf in zip(parts, inputs, strict=True)
            ]
            return rebuilt(x, [as_result(p, True, gives_nodes) for p in scalars])

        gives_nodes = any(isinstance(leaf, Node) for leaf in leaves_of(x))
        with new_level():
            level = current_mode().level
            units = [
                Batched(np.eye(count)[:, span].reshape(count, *shape_of(leaf)), level)
                for leaf, span in spans
            ]
            found = jvp(checked, x, rebuilt(x, units))
        return tree_map(blocks, found)

    return derivatives
