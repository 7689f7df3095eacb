"""Find the cause of a wrong derivative: check each op of the graph by itself, as it was called."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.base.primitive import Primitive
from autograd.diagnose.differences import Array
from autograd.diagnose.trial import Mismatch, Pass, Trial, flat
from autograd.graph.node import Node
from autograd.graph.recording import part
from autograd.graph.state import is_tracked
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.ops.shapes import concatenate

CALLS_PER_OP = 100  # a graph may call one op a million times


class OpCall(NamedTuple):
    """One use of an op in a graph, and which of its outputs the result depends on."""

    node: Node
    op: Primitive
    live: Array

    def alone(self, inputs: Sequence[Any], positions: Sequence[int], order: int) -> Trial:
        """The trial of this op alone, with the inputs at `positions` as its variables."""
        operands, params = list(inputs), self.node.params
        for position in positions:
            x = operands[position]
            operands[position] = Value(x) if type(x) is float else Tensor(np.asarray(x, float))
        variables = [operands[position] for position in positions]
        trial = Trial(lambda: _joined(self.op(*operands, **params)), variables, self.live)
        for _ in range(order - 1):
            trial = Trial(trial.derivative(), variables)
        return trial


def _joined(out: Any) -> Any:
    return concatenate(out, axis=None) if type(out) is tuple else out


def _flat_gradient(node: Node, grads: dict[Any, Any]) -> Array:
    if type(node.out) is not tuple or node not in grads:
        return flat([grads.get(node, 0.0)])
    pairs = zip(node.out, grads[node], strict=True)
    return flat([np.zeros(np.shape(x)) if g is None else g for x, g in pairs])


class Fault(NamedTuple):
    """A rule that is wrong: the one for input `position` of the op that made `node`."""

    node: Node
    position: int
    trial: Trial
    mismatch: Mismatch
    order: int
    pattern: str | None


def calls(trial: Trial, variable: Node | None = None) -> Iterator[OpCall]:
    """The calls that pass a gradient back (to `variable`), with the different ops taking turns."""
    grads = trial.base.gradients(trial.weights[0])
    by_op, reached = defaultdict(list), {variable}
    for node in reversed(trial.base.order):
        if variable is None or not reached.isdisjoint(node.sources):
            reached.add(node)
            if node.op not in (None, part) and (live := _flat_gradient(node, grads) != 0).any():
                by_op[node.op].append(OpCall(node, node.op, live))
    queues = [found[:: 1 + len(found) // CALLS_PER_OP] for found in by_op.values()]
    queues.sort(key=lambda queue: not queue[0].op.custom)  # a user's own op is the likeliest
    return (call for turn in itertools.zip_longest(*queues) for call in turn if call)


def fault_in(call: OpCall, order: int) -> Fault | None:
    """What is wrong with this call's derivatives of the given order, if anything."""
    sources, inputs = call.node.sources, call.node.values
    positions = [position for position, source in enumerate(sources) if is_tracked(source)]
    trial = call.alone(inputs, positions, order)
    mismatch = trial.search(16, judge_kinks=call.op.custom and order == 1)
    if mismatch is None:
        return None
    variable, _ = trial.locate(mismatch.entry)
    position = positions[[x is variable for x in trial.variables].index(True)]
    pattern = _pattern(call, position, trial, mismatch) if order == 1 else None
    return Fault(call.node, position, trial, mismatch, order, pattern)


def _pattern(call: OpCall, position: int, trial: Trial, mismatch: Mismatch) -> str | None:
    """The well-known slip that would explain the mismatch."""
    if not np.isfinite(mismatch.analytic):
        return "not finite"
    variable, _ = trial.locate(mismatch.entry)
    one, other, again = (
        flat([trial.base.gradients(factor * trial.weights[0]).get(variable, 0.0)])
        for factor in (1, -2, 1)
    )
    if not np.array_equal(one, again, equal_nan=True):
        return None  # the rule draws random numbers, or keeps some between calls
    if not np.allclose(other, -2 * one, rtol=1e-9, atol=0, equal_nan=True):
        is_same = np.array_equal(one, other, equal_nan=True)
        return "upstream gradient ignored" if is_same else "not linear in g"
    if mismatch.numeric == 0:
        return None
    # One number is always off by some factor. It is a slip only if all are, here and nearby.
    ratio = mismatch.analytic / mismatch.numeric
    if not all(_is_off_by(ratio, nearby) for nearby in _neighbourhood(call, position)):
        return None
    return off_by(ratio)


def off_by(ratio: float) -> str:
    """The pattern of a rule that gives `ratio` times the derivative."""
    if abs(ratio + 1) < 1e-4:
        return "sign flipped"
    digits = 4 + max(0, -int(np.log10(abs(ratio - 1))))  # enough to tell the ratio from 1
    return "always zero" if ratio == 0 else f"constant factor {ratio:.{digits}g}"


def _neighbourhood(call: OpCall, position: int) -> Iterator[Trial]:
    """The op's trial in one input: as it was called, with that input moved, and with all moved."""
    inputs = call.node.values
    every = [place for place, x in enumerate(inputs) if np.asarray(x).dtype.kind == "f"]
    for shift, places in [(0.0, []), (0.03, [position]), (-0.07, [position]), (0.05, every)]:
        moved = [
            x + shift * (1 + place % 3 / 4) * (abs(x) + (x == 0)) if place in places else x
            for place, x in enumerate(inputs)
        ]
        try:
            yield call.alone(moved, [position], 1)
        except (ArithmeticError, TypeError, ValueError):
            continue  # outside the op's domain


def _is_off_by(ratio: float, trial: Trial) -> bool:
    """Whether the rule gives `ratio` times the true slope along several random directions."""
    entries = np.flatnonzero(np.isfinite(trial.point))
    if not entries.size or not trial.live.any():
        return True
    claims = trial.claims([])
    for group in np.array_split(entries, min(4, len(entries))):
        direction = trial.direction(group)
        found = trial.probe(group, claims, direction)
        claimed = claims.slopes[:, group] @ direction / abs(direction[0])
        allowed = 1e-3 * abs((ratio - 1) * found.slope) + abs(ratio) * found.tolerance
        if np.any((abs(claimed - ratio * found.slope) > allowed) & ~found.kinked & ~found.unknown):
            return False
    return True


def other_cause(trial: Trial, mismatch: Mismatch) -> tuple[str | None, Node | None]:
    """Why a gradient is wrong though every rule is right: "cut", "kink" or "branch", and where."""
    entry = np.array([mismatch.entry])
    scale = np.maximum(abs(trial.point[entry]), 1.0)
    try:
        near, far = (trial.moved(entry, step * scale) for step in (1e-7, 2e-7))
    except (ArithmeticError, ValueError):
        return None, None
    if not trial.base.order:
        return "cut", None
    # A number that is constant to the graph, and yet follows the variable, has lost its gradient.
    place = _first_change(near, far, "f")
    if place is not None and len(near.order) == len(trial.base.order):
        return "cut", trial.base.order[place]
    for call in calls(trial, trial.locate(mismatch.entry)[0]):
        inputs, params = call.node.values, call.node.params
        if call.op.kink is not None and np.any(call.op.kink(*inputs, **params)):
            return "kink", call.node
    if len(near.order) != len(trial.base.order):
        return "branch", None
    place = _first_change(trial.base, near, "fbiu")
    return (None, None) if place is None else ("branch", trial.base.order[place])


def _first_change(one: Pass, other: Pass, kinds: str) -> int | None:
    """The place of the oldest node whose constants, of NumPy's `kinds`, differ in two runs."""
    if [node.op for node in one.order] != [node.op for node in other.order]:
        return None
    connected = {*one.order, *filter(is_tracked, one.outside)}
    for place in reversed(range(len(one.order))):
        sources, values = one.order[place].sources, one.order[place].values
        others = other.order[place].values
        for source, x, y in zip(sources, values, others, strict=False):
            is_constant = source not in connected and np.asarray(x).dtype.kind in kinds
            if is_constant and not np.array_equal(x, y, equal_nan=True):
                return place
    return None
