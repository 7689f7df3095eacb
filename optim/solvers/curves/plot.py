"""The picture of a fit: the data, the curve with its band, and the residuals."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import pyplot
from scipy.special import stdtrit

from optim.checks import number
from optim.solvers.curves.measurements import Measurements
from optim.solvers.report import Uncertain

SMOOTH = 500  # points on the curve
MOST_BARS = 300


def plot_fit(
    data: Measurements, predict: Callable[[Any], Uncertain], dof: float, level: float, ax: Any
) -> tuple[Any, Any]:
    """The band is Student's t for `dof` times the curve's standard error."""
    width = stdtrit(dof if dof > 0 else np.nan, (1 + number("level", level, above=0, below=1)) / 2)
    top, bottom = _axes(ax)
    y, at_data = data.y.ravel(), predict(data.x)
    kept = slice(None) if data.kept is None else data.kept
    misfit = (y - np.ravel(at_data.value))[kept]
    sigma = data.sigma
    if sigma is not None:
        sigma = np.sqrt(sigma.diagonal()) if data.is_correlated else sigma.ravel()
        sigma = np.where(np.isfinite(sigma), sigma, np.nan)
    is_line = (
        not isinstance(data.x, dict | tuple) and np.size(data.x) == y.size and data.y.ndim == 1
    )
    x = np.ravel(data.x) if is_line else np.arange(y.size)  # several variables have no one axis
    order = np.argsort(x, kind="stable")
    grid, curve, errors = x[order], *(np.broadcast_to(np.ravel(v), y.shape)[order] for v in at_data)
    if is_line and type(data.x) is np.ndarray and x.dtype == float:
        grid, curve, errors = _finer(predict, data.x.ndim, grid) or (grid, curve, errors)

    dots: dict[str, Any] = {"fmt": "o", "color": "#333333", "elinewidth": 0.7}
    dots |= {"markersize": 3.5 if y.size <= MOST_BARS else 1.2, "zorder": 2}
    bars = sigma if y.size <= MOST_BARS else None
    top.errorbar(x[kept], y[kept], bars, label="data", **dots)
    top.plot(grid, curve, color="#cc3311", label="fit", zorder=3)
    if np.isfinite(half := width * errors).any():
        band = {
            "color": "#cc3311",
            "alpha": 0.25,
            "linewidth": 0,
            "label": f"{100 * level:g}% band",
        }
        top.fill_between(grid, curve - half, curve + half, **band)
    top.set_ylabel("y")
    top.legend()
    top.tick_params(labelbottom=False)
    bottom.axhline(0, color="#cc3311", linewidth=1)
    bottom.errorbar(x[kept], misfit if sigma is None else misfit / sigma, **dots)
    bottom.set(
        xlabel="x" if is_line else "point", ylabel="y − fit" if sigma is None else "(y − fit) / σ"
    )
    return top, bottom


def _finer(predict: Callable[[Any], Uncertain], ndim: int, x: Any) -> Any:
    """The curve between the points too, unless the model works only on the data's own x."""
    positive = x[0] > 0 and x[-1] > 100 * x[0]  # the user may well switch to a logarithmic axis
    grid = np.union1d(x, np.linspace(x[0], x[-1], SMOOTH))
    grid = np.union1d(grid, np.geomspace(x[0], x[-1], SMOOTH)) if positive else grid
    try:
        values, errors = map(np.ravel, predict(grid[:, None] if ndim > 1 else grid))
    except Exception:
        return None
    return (grid, values, errors) if values.shape == grid.shape else None


def _axes(ax: Any) -> tuple[Any, Any]:
    if ax is None:
        ax = pyplot.subplots(2, sharex=True, height_ratios=[3, 1], layout="constrained")[1]
    if np.ndim(ax):
        return ax[0], ax[1]
    cells = ax.get_subplotspec().subgridspec(2, 1, height_ratios=[3, 1], hspace=0.05)
    ax.set_subplotspec(cells[0])
    return ax, ax.figure.add_subplot(cells[1], sharex=ax)
