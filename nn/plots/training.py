"""Pictures of training. Each function draws on `ax`, or on a new figure, and returns the axes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.base.mode import changed_mode
from autograd.graph.tensor import Tensor
from nn.data import Array, as_finite, as_samples
from nn.layers.module import Module
from nn.training.evaluation import named_inputs, plain, predict
from optim.checks import whole_number
from optim.parameters import NonFiniteError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933")
HUGE = 1e100  # axes that reach much further overflow


def axes_or_new(ax: Axes | None, width: float = 5.6, height: float = 3.6) -> Axes:
    """The given axes, or those of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def literal(text: object) -> str:
    """A user's name for a legend or a tick, which must not be read as a formula."""
    shown = str(text).replace("$", r"\$")
    return " " + shown if shown.startswith("_") else shown  # legends skip names with a leading _


def colour(number: int) -> str:
    """The colour of the curve or class with this number."""
    return COLOURS[number % len(COLOURS)]


def plot_history(history: Any, *names: str, ax: Axes | None = None) -> Axes:
    """Learning curves, of a `History` or of several in a dict. By default, both losses.

    The scale is logarithmic if the curves are positive and span more than a factor of 10.
    """
    runs = history if isinstance(history, Mapping) else {"": history}
    curves = [
        (i, label, name, run[name])
        for i, (label, run) in enumerate(runs.items())
        for name in names or [name for name in ("loss", "val_loss") if name in run]
    ]
    ax = axes_or_new(ax, 7.2 if len(curves) > 4 else 5.6)
    for place, (i, label, name, curve) in enumerate(curves):
        words = [str(label)] * (label != "") + [name] * (label == "" or len(curves) > len(runs))
        ax.plot(
            np.arange(1, len(curve) + 1),
            np.ma.masked_outside(curve, -HUGE, HUGE),
            color=colour(i if len(runs) > 1 else place),
            linestyle="--" if name.startswith("val_") else "-",
            marker="o" if len(curve) == 1 else "",
            label=literal(": ".join(words)),
        )
    if getattr(history, "best_epoch", None) is not None:
        best = history.best_epoch
        ax.axvline(best, color="grey", linestyle=":", label=f"best epoch: {best}")
    scale_losses(ax, [curve for *_, curve in curves], clips=len(runs) > 1)
    quantities = dict.fromkeys(name.removeprefix("val_") for _, _, name, _ in curves)
    ax.set(xlabel="epoch", ylabel=literal(", ".join(quantities)))
    ax.locator_params(axis="x", integer=True)
    ax.grid(alpha=0.25)
    if len(curves) > 4:
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    else:
        ax.legend(frameon=False)
    return ax


def scale_losses(ax: Axes, curves: list[list[float]], clips: bool) -> None:
    """A logarithmic axis, if it suits. `clips` keeps a diverged run from flattening the rest."""
    numbers = np.concatenate([[], *curves])
    numbers = numbers[(abs(numbers) <= HUGE) & (numbers != 0)]
    if numbers.size and 0 < 10 * numbers.min() < numbers.max():
        ax.set_yscale("log")
        ceiling = 1e4 * max((curve[0] for curve in curves if curve), default=0)
        if clips and 0 < ceiling < numbers.max():
            ax.set_ylim(numbers.min() / 2, ceiling)


def plot_decision_boundary(
    model: Module | Callable[[Array], Any],
    x: Any,
    y: Any,
    *,
    threshold: float | None = None,
    resolution: int = 200,
    ax: Axes | None = None,
) -> Axes:
    """The plane coloured by the class that the model chooses, with the labelled points on top.

    Of several outputs the largest wins. A single one is cut at `threshold`: by default 0, or 0.5 if
    the labels are 0 and 1 and that gets more of them right, as it does for a probability.
    """
    x = named_inputs(model, x) if isinstance(model, Module) else x
    points, targets = as_samples(x, y)
    if points.shape[1:] != (2,):
        raise ValueError(f"a decision boundary needs 2 features, but x has shape {points.shape}")
    labels = targets.argmax(1) if targets.shape[1] > 1 else targets[:, 0]
    across, up = (padded(column, resolution) for column in points.T)
    grid = np.stack(np.meshgrid(across, up), -1).reshape(-1, 2)
    scores = _scores(model, grid).reshape(len(up), len(across), -1)
    classes = np.unique(labels)
    if scores.shape[-1] == 1:
        if threshold is None:
            threshold = best_cut(_scores(model, points).ravel(), labels)
        scores = np.concatenate([np.full(scores.shape, threshold), scores], -1)
        classes = np.array([-1 if -1 in classes else 0, 1]) if len(classes) < 2 else classes
    else:
        classes = np.union1d(classes, np.arange(scores.shape[-1]))

    ax = axes_or_new(ax, 4.6, 4.0)
    for k in range(scores.shape[-1]):
        lead = scores[..., k] - np.delete(scores, k, -1).max(-1)
        if lead.max() > 0:
            ax.contourf(across, up, lead, [0, np.inf], colors=[colour(k)], alpha=0.18)
        if lead.min() < 0 < lead.max():
            ax.contour(across, up, lead, [0], colors="#444444", linewidths=1)
    for k, label in enumerate(classes):
        style: Any = {"color": colour(k), "marker": "os^DvP"[k % 6], "edgecolors": "white"}
        own = points[labels == label]
        ax.scatter(own[:, 0], own[:, 1], s=28, linewidths=0.5, label=f"{label:g}", **style)
    names = [literal(name) for name in getattr(x, "columns", ("x₀", "x₁"))]
    ax.set(xlabel=names[0], ylabel=names[1], xlim=across[[0, -1]], ylim=up[[0, -1]])
    ax.legend(title="class", fontsize="small", title_fontsize="small", framealpha=0.8)
    return ax


def _scores(model: Any, points: Array) -> Array:
    return predict(model, points) if isinstance(model, Module) else plain(model(points))


def best_cut(scores: Array, labels: Array) -> float:
    if labels.min() < 0:
        return 0.0
    return max((0.0, 0.5), key=lambda cut: np.sum((scores > cut) == (labels > 0)))


def padded(numbers: Array, count: int) -> Array:
    """Evenly spaced numbers over their range and a margin."""
    margin = 0.12 * (np.ptp(numbers) or 1.0)
    count = whole_number("resolution", count, least=2)
    return np.linspace(numbers.min() - margin, numbers.max() + margin, count)


def plot_optimizer_paths(
    f: Callable[[Array], Any],
    paths: Mapping[str, Any],
    *,
    start: Any = None,
    steps: int = 100,
    limits: tuple[tuple[float, float], tuple[float, float]] | None = None,
    resolution: int = 80,
    ax: Axes | None = None,
) -> Axes:
    """The contours of a loss `f(p)` of two numbers, and the way that each optimizer takes on them.

    `paths` maps a name to an array of points (steps, 2), or to a function that makes an optimizer
    from a list of parameters, which then takes `steps` steps from `start`. `limits` is
    ((left, right), (bottom, top)), and by default holds every path that did not diverge.
    """
    tracks = {
        name: optimizer_path(f, path, start, steps) if callable(path) else as_finite(path, "a path")
        for name, path in paths.items()
    }
    if not tracks or any(track.shape[1:] != (2,) for track in tracks.values()):
        raise ValueError("paths needs at least one entry, and each point needs 2 coordinates")

    def height(point: Array) -> float:
        with changed_mode(recording=False), np.errstate(all="ignore"):
            return float(plain(f(point)).item())

    if limits is None:
        settled = [t for t in tracks.values() if height(t[-1]) <= height(t[0])]
        settled = settled or [t[:6] for t in tracks.values()]
        across, up = (padded(column, resolution) for column in np.concatenate(settled).T)
    else:
        across, up = (np.linspace(*ends, whole_number("resolution", resolution)) for ends in limits)
    heights = np.ma.masked_invalid([[height(np.array([a, b])) for a in across] for b in up])
    # Levels at quantiles show a narrow valley and its steep walls alike.
    levels = np.unique(np.quantile(heights.compressed(), np.linspace(0, 1, 15) ** 2))
    ax = axes_or_new(ax, 6.0, 4.2)
    if len(levels) > 1:
        shades = [str(grey) for grey in np.linspace(1.0, 0.8, len(levels) - 1)]
        ax.contourf(across, up, heights, levels, colors=shades)
        ax.contour(
            across, up, heights, levels[1:-1], colors="#aaaaaa", linewidths=0.5, linestyles="-"
        )
    for i, (name, track) in enumerate(tracks.items()):
        near = np.ma.masked_outside(track, -HUGE, HUGE).T
        ax.plot(*near, ".-", color=colour(i), linewidth=1.2, markersize=3, label=literal(name))
        ax.plot(*near[:, -1], "*", color=colour(i), markersize=11, markeredgecolor="white")
        ax.plot(*near[:, 0], "o", color="black", markersize=5, zorder=3)
    ax.set(xlabel="p[0]", ylabel="p[1]", xlim=across[[0, -1]], ylim=up[[0, -1]])
    ax.legend(fontsize="small", framealpha=0.85)
    return ax


def optimizer_path(
    f: Callable[[Any], Any],
    make_optimizer: Callable[[list[Any]], Any],
    start: Any,
    steps: int = 100,
) -> Array:
    """The points that an optimizer visits on `f`, from `start` on, and up to any overflow.

    >>> from optim import SGD
    >>> optimizer_path(lambda p: p @ p, lambda params: SGD(params, lr=0.25), [4, 8], steps=2)
    array([[4., 8.],
           [2., 4.],
           [1., 2.]])
    """
    if start is None:
        raise ValueError("an optimizer needs a point to start from; pass start=(x, y)")
    point = Tensor(as_finite(start, "start"))
    optimizer, visited = make_optimizer([point]), [plain(point)]
    if optimizer.needs == "residuals":
        raise ValueError(
            f"{type(optimizer).__name__} needs residuals and not a loss; "
            "run it yourself, and pass the points that it visits"
        )
    with contextlib.suppress(NonFiniteError):
        for _ in range(whole_number("steps", steps)):
            optimizer.step(lambda: f(point))
            visited.append(plain(point))
    return np.array(visited)
