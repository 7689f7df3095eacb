"""Check derivatives, compiled code and data against plain calls of the function."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from autograd.per_sample import Graph
from optim.numerics.box import Box
from optim.numerics.curvature import patternless
from optim.numerics.linear_algebra import EPS, Array
from optim.second_order.evaluator import agree
from optim.solvers.calls import Calls, recorded


def is_stale(plain: Array, point: Array, values: Array, jacobian: Array) -> bool:
    """Whether values that may have come from compiled code differ from a plain call's."""
    if agree(plain, values):
        return False
    rounding = 1e3 * EPS * abs(np.nan_to_num(jacobian)) @ abs(point)
    return plain.shape != values.shape or not abs(plain - values).max() <= rounding.max()


def _median(numbers: Array) -> float:
    """`np.median` takes as long as a step of a small fit."""
    ordered = np.sort(numbers)
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def is_borne_out(
    values_at: Callable[[Array], Array],
    box: Box,
    point: Array,
    values: Array,
    jacobian: Array,
    sizes: Array,
) -> bool:
    """Whether the values change along one direction as the Jacobian says. `sizes` scale it."""
    usable = np.isfinite(values) & np.isfinite(jacobian).all(axis=1)
    if not usable.any():
        return True
    values, jacobian = values[usable], jacobian[usable]
    sizes = np.where(sizes > 0, sizes, np.where(point, 1e-3 * abs(point), 1.0))
    if len(values) > 1:  # give each parameter the same say, whatever its offset
        effects = np.linalg.norm(jacobian, axis=0) * sizes
        alike = sizes * _median(effects) / effects
        sizes = np.minimum(np.where(effects > 0, alike, sizes), 1e3 * sizes)
    way = patternless(point.size) * np.maximum(1e-4 * sizes, 1e3 * EPS * abs(point))
    shortfall = 1e-3 * np.linalg.norm(values) / (np.linalg.norm(jacobian.dot(way)) + 1e-300)
    if len(values) > 1 and shortfall > 1:  # a fit that began at its answer has shown no sizes
        longest = np.maximum(abs(way), 1e-4 * abs(point))
        way = np.clip(shortfall * way, -longest, longest)
    rounding = 100 * EPS * np.linalg.norm(abs(values) + abs(jacobian) @ abs(point))

    def probe(step: Array) -> _Probe:
        ahead, behind = (box.trial(point, x) for x in (step, -step))
        up, down = (values_at(x)[usable] - values for x in (ahead, behind))
        change = up - down
        up, down = up - jacobian.dot(ahead - point), down - jacobian.dot(behind - point)
        lengths = map(np.linalg.norm, (up - down, up + down, jacobian.dot(ahead - behind)))
        return _Probe(change, *map(float, lengths))

    # An integrator's noise can drown a short step, so longer ones follow until one is clear.
    for factor in (1, 2**5, 2**10, 2**15) if len(values) > 1 else (1,):
        far = probe(factor * way)
        if far.is_odd(rounding) and _is_linear(far, probe(factor * way / 8), rounding):
            return False
        if not math.inf > far.odd > 1e-3 * far.expected + rounding:
            break
    return True


class _Probe(NamedTuple):
    """The values' change from −step to +step, and the two parts of what the Jacobian misses."""

    change: Array
    odd: float
    even: float
    expected: float

    def is_odd(self, rounding: float) -> bool:
        """Curvature, noise and kinks show in the even part too. A wrong slope is only odd."""
        return math.inf > self.odd > 3 * self.even + 1e-4 * self.expected + rounding


def _is_linear(far: _Probe, near: _Probe, rounding: float) -> bool:
    """Whether the miss is in proportion to the step, of which `near` has an eighth."""
    bend, change = (float(np.linalg.norm(x)) for x in (far.change - 8 * near.change, far.change))
    is_local = near.even <= far.even / 16 + rounding or bend < 0.1 * min(far.odd, change)
    return is_local and near.is_odd(rounding) and math.isclose(far.odd, 8 * near.odd, rel_tol=0.2)


def first_gap(calls: Calls, point: Array, result: Array, has_graph: bool) -> str | None:
    """Which row is inf or NaN: of the data if the graph shows it, and else of the result."""
    arrays = [("the result", result)]
    if has_graph:
        with np.errstate(all="ignore"):
            output, leaves = recorded(*calls.at(point))
        inputs = (x for node in Graph([output], leaves).order for x in node.inputs)
        arrays[:0] = [
            ("the data", x) for x in inputs if type(x) is np.ndarray and np.isnan(x).any()
        ]
    for name, array in arrays:
        if array.size > 1 and (gaps := np.argwhere(~np.isfinite(array))).size:
            advice = "leave that row out" + ", or try another start" * (name == "the result")
            return (
                f"row {gaps[0][0]} of {name} is {array[tuple(gaps[0])]} "
                f"({len(gaps)} of its {array.size} entries are not finite); {advice}"
            )
    return None
