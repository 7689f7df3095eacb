"""Check derivatives, compiled code and data against plain calls of the function."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from autograd.per_sample import Graph
from optim.numerics.box import Box
from optim.numerics.convergence import patternless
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
    rounding = 100 * EPS * np.linalg.norm(abs(values) + abs(jacobian) @ abs(point))
    misses = []
    for step in (way, way / 8):
        ahead, behind = (box.trial(point, x) for x in (step, -step))
        up, down = (values_at(x)[usable] - values for x in (ahead, behind))
        up, down = up - jacobian @ (ahead - point), down - jacobian @ (behind - point)
        # Curvature, noise and kinks show in the even part too. A wrong slope is only odd.
        odd, even = np.linalg.norm(up - down), np.linalg.norm(up + down)
        expected = np.linalg.norm(jacobian @ (ahead - behind))
        if not math.inf > odd > 3 * even + 1e-4 * expected + rounding:
            return True
        misses.append((odd, even))
    (odd, even), (near_odd, near_even) = misses
    is_local = near_even <= even / 16 + rounding
    return not (is_local and math.isclose(odd, 8 * near_odd, rel_tol=0.2))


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
