"""Tell a least-squares minimum from a plateau, where part of the model has stopped acting.

A peak that lies off the data, or has shrunk onto one point, gives a zero gradient and a Jacobian
without full rank. So does a redundant parameter, but that one is redundant everywhere.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from optim.second_order.convergence import NEARBY, typical_size
from optim.second_order.gauss_newton import Linearization, Mask
from optim.second_order.linear_algebra import Array
from optim.second_order.residuals import Residuals

_NO_EFFECT = 1e-8  # of the residuals' length: less than that is lost in the rounding of Σ r²


def is_plateau(residuals: Residuals, point: Array, path: Array) -> bool:
    """Whether the data fix fewer directions at `point` than they do elsewhere, as along `path`."""
    spans = typical_size(point, abs(path).max(axis=0))
    model = Linearization(residuals, point, first=False)
    effects, misfit = np.sqrt(model.columns) * spans, np.sqrt(model.loss)
    if misfit <= 1e-12 * effects.max():
        return False  # no fit is better than an exact one

    def acting(model: Linearization) -> Mask:
        return np.asarray(np.sqrt(model.columns) * spans > _NO_EFFECT * misfit)

    idle = ~acting(model)
    ways = [*np.diag(spans)[idle], *model.open_directions(~idle, 1e-10)]
    ways = [way for way in ways if not _curves_up(residuals, point, way / abs(way / spans).max())]
    if not ways:
        return False
    for other in _elsewhere(point, path, idle):
        try:
            model = Linearization(residuals, other, first=False)
        except (ArithmeticError, ValueError):  # outside the function's domain
            continue
        if np.isfinite(model.loss + model.largest):
            # The looser tolerance keeps a rank that is merely borderline from counting as a change.
            active = acting(model)
            if np.sum(~active) + len(model.open_directions(active, 1e-7)) < len(ways):
                return True
    return False


def _curves_up(residuals: Residuals, point: Array, way: Array) -> bool:
    """Whether the residuals' own bend holds the point in place, as with p² + 1 at 0."""
    here = residuals.at(point)
    bend = residuals.at(point + NEARBY * way) + residuals.at(point - NEARBY * way) - 2 * here
    # A bend at right angles to the residuals only shows that the level valley is not straight.
    misfit = np.linalg.norm(here)
    return bool(here @ bend > misfit * (1e-3 * np.linalg.norm(bend) + 1e-13 * misfit))


def _elsewhere(point: Array, path: Array, idle: Mask) -> Iterator[Array]:
    """Points that may lie off the plateau, even if the whole path is on it."""
    yield from path[:: len(path) // 8 + 1]
    yield from (1e-3 * point, 1e-6 * point)  # for parameters that have run off together
    for chosen in np.eye(point.size, dtype=bool)[idle]:
        for factor in (0.0, 1e3, 1e6):
            yield np.where(chosen, factor * point, point)
