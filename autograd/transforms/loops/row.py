"""The row that stands for a whole loop under `jit`.

It needs no table of rules. A batch of loops is a loop over a batched body, a loop's tangent is a
loop that carries tangents, and its gradient is a loop that walks the body backward, in reverse.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd import random
from autograd.base.mode import changed_mode, current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, Symbolic, has_derivative, shape_of
from autograd.base.tree import leaves_of, slices_of, tree_map
from autograd.graph.node import Node
from autograd.transforms.batching import Batched, examples_of, move_axis
from autograd.transforms.loops.body import (
    BRANCHES,
    Body,
    Stage,
    Staged,
    dtype_in,
    example_of,
    like,
)
from autograd.transforms.loops.linear import Packing, pull_back, push_on
from autograd.transforms.nested import level_above
from autograd.transforms.tangents import Dual, split

Turn = Callable[[Any, Any], tuple[Any, Any]]
PLAIN_OPS = 4000  # so many ops in Python take about as long as compiling a loop


class Extent(NamedTuple):
    """Which turns a loop takes. Its stacks have `length` rows, of which it may fill fewer."""

    length: int
    reverse: bool = False
    conditional: bool = False  # it ends early, once its first carry is false


class Repeated(NamedTuple):
    """The row's one setting. Its operands are the number of turns, and then the body's inputs."""

    body: Body
    carries: int
    sliced: int
    extent: Extent
    tracked: Sequence[bool] = ()  # the inputs that want a gradient; then it also stacks its carries

    def parts(self, items: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
        """Of one item for each input: those of the carries, of the sliced arrays, and the rest."""
        end = self.carries + self.sliced
        return [*items[: self.carries]], [*items[self.carries : end]], [*items[end:]]


def numbers_in(tree: Any) -> list[Numeric]:
    return [x for x in leaves_of(tree) if x is not None]


def refilled(tree: Any, numbers: Any) -> Any:
    remaining = iter(numbers)
    return tree_map(lambda x: None if x is None else next(remaining), tree)


def first_rows(turns: Any, xs: Sequence[Any], extent: Extent) -> list[Any]:
    return [x[max(int(turns) - 1, 0) if extent.reverse else 0] for x in xs]


def traced_loop(
    turn: Turn, init: Any, xs: Any, turns: Numeric, extent: Extent, fixed: Any = None
) -> tuple[Any, Any]:
    """`carry, y = turn(carry, x)` as one op, for trees of numbers that may hold None.

    `fixed` are the other numbers that it uses, if they are known.
    """
    start, sliced = [*map(_as_number, numbers_in(init))], numbers_in(xs)
    rows = first_rows(example_of(turns), [*map(example_of, sliced)], extent)
    given = [*start, *sliced, *numbers_in(fixed)]
    level, active = level_above(*given), fixed is None or any(map(has_derivative, given))
    for _ in range(len(start) + 1):
        stage = Stage(level)
        carries = [Staged(stage, example_of(x), active) for x in start]
        for staged, x in zip(carries, numbers_in(init), strict=True):
            staged.is_pythons = type(example_of(x)) in (int, bool) and staged.dtype.kind != "f"
        given = [Staged(stage, row, has_derivative(x)) for row, x in zip(rows, sliced, strict=True)]
        with stage.writing():
            carry, y = turn(refilled(init, carries), refilled(xs, given))
            following, stacked = ([*map(_as_number, numbers_in(tree))] for tree in (carry, y))
            pairs = zip(start, following, strict=True)
            widened = [_widened(x, example_of(new)) for x, new in pairs]
            if all(wide is None for wide in widened):
                following = [like(new, x.value) for new, x in zip(following, carries, strict=True)]
                break
        start = [
            x if wide is None else like(x, wide) for x, wide in zip(start, widened, strict=True)
        ]
    body, captured = stage.close(
        [*carries, *given, *(x for _, x in stage.draws)], following + stacked
    )
    sliced += _drawn(stage, extent)
    loop = Repeated(body, len(start), len(sliced), extent)
    results = repeat(turns, *start, *sliced, *map(_as_number, captured), loop=loop)
    last = [  # nothing watches what becomes of a constant, so an int has to be Python's again
        int(x) if type(first) is int and type(x) in (np.int64, np.ndarray) and x.dtype == int else x
        for x, first in zip(results, numbers_in(init), strict=False)
    ]
    return refilled(init, last), refilled(y, results[len(start) :])


def _as_number(x: Numeric) -> Numeric:
    return np.array(x, type(x)) if type(x) in (int, bool) else x


def _widened(x: Numeric, new: Any) -> Any:
    """An example of what a carry has to start as, if that is not `x`: a total may start as 0."""
    old, dtype = example_of(x), dtype_in(new)
    if dtype == dtype_in(old):
        return None
    if type(old) is float and dtype.kind != "f":
        return None
    if (
        type(old) is float
        or np.can_cast(old.dtype, dtype)
        or (old.dtype.kind, dtype.kind) == ("i", "f")
    ):
        return new
    raise current_mode().tracer.refusal(f"a loop's carry changes from {old.dtype} to {dtype}")


def _drawn(stage: Stage, extent: Extent) -> list[Numeric]:
    """For each draw in the body, its numbers in every turn: those that a plain loop would get."""
    if not stage.draws:
        return []
    op = stage.draws[0][0]
    batches: Any = current_mode().batches
    if extent.conditional or any(other is not op for other, _ in stage.draws):
        raise stage.refusal(
            "it draws in a while_loop, or from two distributions in a scan; draw before the loop"
        )
    forms = [(*(count for count, _ in batches), *x.shape) for _, x in stage.draws]
    spans = slices_of(map(math.prod, forms))
    with changed_mode(batches=()):
        draw = random.uniform if op is random.draw_uniform else random.normal
        numbers = draw((extent.length, spans[-1].stop))
    numbers = numbers[::-1] if extent.reverse else numbers  # the last row's turn draws first
    found = []
    for shape, span in zip(forms, spans, strict=True):
        found.append(move_axis(numbers[:, span].reshape(-1, *shape), 0, len(batches)))
        for _, as_batch in batches:
            found[-1] = as_batch(found[-1])
    return found


class LoopRow(Primitive):
    """Its results are the last carries, and then the stacks."""

    hides_zeros = True

    def __call__(self, *operands: Numeric, **params: Any) -> Numeric:
        loop: Repeated = params["loop"]
        with current_mode().tracer.running_rules(loop.body.ops()):
            return self._transformed(operands, loop)

    def _transformed(self, operands: Sequence[Numeric], loop: Repeated) -> Numeric:
        turns, *inputs = operands
        symbolic = [x for x in operands if isinstance(x, Symbolic)]
        leader = max(symbolic, key=lambda x: x._level, default=None)
        if type(leader) is Batched:
            return _batched(loop, turns, inputs, leader._level)
        if type(leader) is Dual:
            primals, tangents = zip(*[split(x, leader._level) for x in inputs], strict=True)
            if not current_mode().recording or all(t is None for t in tangents):
                return self(turns, *primals, loop=loop)
            return tuple(map(leader._joined, *_with_tangents(loop, turns, primals, tangents)))
        if loop.extent.conditional:  # which tells `jacobian` what mode to choose
            return super().__call__(*operands, loop=loop, forward_only=True)
        if not isinstance(leader, Node):
            return super().__call__(*operands, loop=loop)
        tracked = [has_derivative(x) and x._level == leader._level for x in inputs]
        body, count = loop.body, len(loop.body.outputs)
        if not (current_mode().recording and any(tracked)):
            return super().__call__(*operands, loop=loop)
        if not loop.tracked:
            body = body._replace(outputs=[*body.outputs, *body.inputs[: loop.carries]], latest=[])
        return super().__call__(*operands, loop=loop._replace(body=body, tracked=tracked))[:count]

    def compute(self, values: Sequence[Any], params: dict[str, Any]) -> Any:
        """The trace needs the real results, for whatever branches on them.

        An inner loop is asked for the same ones each time that its outer loop is transformed.
        """
        loop, tracer = params["loop"], current_mode().tracer
        latest = loop.body.latest
        if latest and all(map(np.array_equal, latest[0], values)):
            return latest[1]
        results = _if_short(loop, int(values[0]), values[1:]) or tracer.run_loop(loop, values)
        if results is None:
            raise tracer.refusal(BRANCHES)
        examples = [loop.body.examples[place] for place in loop.body.inputs[: loop.carries]]
        latest[:] = values, (*map(like, results, examples), *results[loop.carries :])
        return latest[1]

    def push_forward(self, tangents: Any, out: Any, values: Any, params: Any) -> Any:
        return tuple(_with_tangents(params["loop"], values[0], values[1:], tangents[1:])[1])


def _if_short(loop: Repeated, turns: int, values: Sequence[Any]) -> list[Any] | None:
    """The results of a plain loop, unless machine code is quicker."""
    body, (length, reverse, conditional) = loop.body, loop.extent
    most = PLAIN_OPS // (5 + sum(500 if line.function is repeat else 1 for line in body.lines))
    if turns > most and not conditional:
        return None
    carries, xs, fixed = loop.parts(values)
    rows = [body.examples[place] for place in body.outputs[loop.carries :]]
    stacks = [np.zeros((length, *shape_of(row)), dtype_in(row)) for row in rows]
    for i in reversed(range(turns)) if reverse else range(turns):
        if conditional and not carries[0]:
            break
        if i > most:
            return None
        outputs = body.run([*carries, *(x[i] for x in xs), *fixed])
        carries = outputs[: loop.carries]
        for stack, row in zip(stacks, outputs[loop.carries :], strict=True):
            stack[i] = row
    return carries + stacks


def _batched(loop: Repeated, turns: Numeric, inputs: Sequence[Numeric], level: float) -> Any:
    given = [type(x) is Batched and x._level == level for x in inputs]
    count = len(inputs[given.index(True)].examples)
    flags = loop.body.spread(given, loop.carries, derivative=False)
    init, xs, fixed = loop.parts(
        [examples_of(x, level, count) if flag else x for x, flag in zip(inputs, flags, strict=True)]
    )
    xs = [
        move_axis(x, 0, 1) if flag else x for x, flag in zip(xs, loop.parts(flags)[1], strict=True)
    ]
    stacked: list[bool] = []

    def turn(carries: list[Numeric], rows: list[Numeric]) -> Any:
        own, pairs = level_above(*fixed), zip(carries + rows + fixed, flags, strict=True)
        with changed_mode(level=own):
            outputs = loop.body.run([Batched(x, own) if flag else x for x, flag in pairs])
        stacked[:] = [type(y) is Batched and y._level == own for y in outputs[loop.carries :]]
        kinds = zip(outputs, flags[: loop.carries] + stacked, strict=True)
        outputs = [examples_of(y, own, count) if flag else y for y, flag in kinds]
        return outputs[: loop.carries], outputs[loop.carries :]

    carries, stacks = traced_loop(turn, init, xs, turns, loop.extent, fixed)
    stacks = [move_axis(y, 1, 0) if flag else y for y, flag in zip(stacks, stacked, strict=True)]
    kinds = zip(carries + stacks, flags[: loop.carries] + stacked, strict=True)
    return tuple(Batched(y, level) if flag else y for y, flag in kinds)


def _with_tangents(loop: Repeated, turns: Numeric, values: Any, tangents: Any) -> tuple[Any, Any]:
    """A loop's results, and their tangents."""
    packing, count = Packing(tangents), loop.carries
    flags = loop.body.spread([t is not None for t in tangents], count, derivative=True)
    packed = [
        packing.pack(t, x) if on else None for t, x, on in zip(tangents, values, flags, strict=True)
    ]
    (init, xs, fixed), (d_init, d_xs, d_fixed) = loop.parts(values), loop.parts(packed)

    def turn(carry: Any, row: Any) -> Any:
        inputs, seeds = carry[0] + row[0] + fixed, carry[1] + row[1] + d_fixed
        outputs, found = push_on(loop.body, inputs, seeds, packing)
        wanted = flags[:count] + [t is not None for t in found[count:]]
        found = [
            packing.pack(*pair) if on else None
            for *pair, on in zip(found, outputs, wanted, strict=True)
        ]
        return (outputs[:count], found[:count]), (outputs[count:], found[count:])

    carry, stacks = traced_loop(
        turn, (init, d_init), (xs, d_xs), turns, loop.extent, fixed + d_fixed
    )
    return carry[0] + stacks[0], [*map(packing.unpack, carry[1] + stacks[1])]


def _rule(
    g: Any, out: Any, turns: Numeric, *values: Numeric, loop: Repeated, **facts: Any
) -> list[Numeric]:
    """Each turn is computed again from the carry that it began with, and then walked backward."""
    if loop.extent.conditional:
        raise current_mode().tracer.refusal(
            "a compiled while_loop has no reverse mode, as it keeps none of its turns; "
            "differentiate it with jacfwd or jvp, or write it as a scan of a fixed length"
        )
    g, count = list(g), loop.carries
    packing, flags = Packing(g), loop.body.spread([*loop.tracked], count, derivative=True)
    (init, xs, fixed), (carried, _, summed) = loop.parts(values), loop.parts(flags)
    last = [
        packing.pack(*pair) if on else None for *pair, on in zip(g, init, carried, strict=False)
    ]
    totals = [packing.pack(None, x) if on else None for x, on in zip(fixed, summed, strict=True)]
    seeds = [None if seed is None else packing.pack(seed, seed) for seed in g[count:]]

    def turn(carry: Any, row: Any) -> Any:
        inputs = row[0] + fixed
        shares = pull_back(loop.body, inputs, flags, carry[0] + row[1], packing)
        earlier, rows, more = loop.parts(
            [
                packing.pack(*pair) if on else None
                for *pair, on in zip(shares, inputs, flags, strict=True)
            ]
        )
        return (earlier, [*map(packing.add, carry[1], more)]), rows

    backward = loop.extent._replace(reverse=not loop.extent.reverse)
    rows = ([*out[len(out) - count :], *xs], seeds)
    (first, totals), stacks = traced_loop(turn, (last, totals), rows, turns, backward, fixed)
    return [0.0, *(0.0 if x is None else packing.unpack(x) for x in first + stacks + totals)]


repeat = LoopRow("loop", NotImplemented, _rule, variadic=True)
