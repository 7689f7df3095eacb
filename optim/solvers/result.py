"""What `minimize` and `least_squares` return."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from optim.second_order.convergence import Status
from optim.second_order.linear_algebra import Array

MOST_RECORDED = 100  # with more parameters than this, the path is not kept


class History(list[float]):
    """The loss at the start and after each iteration. `x` has the points, one in each row."""

    def __init__(self, method: str = "") -> None:
        super().__init__()
        self.method = method
        self._points: list[Array] = []

    def record(self, loss: float, point: Array) -> None:
        self.append(loss)
        if point.size <= MOST_RECORDED:
            self._points.append(point)

    @property
    def loss(self) -> Array:
        """The losses as an array."""
        return np.array(self)

    @property
    def x(self) -> Array:
        """The path of the flattened parameters."""
        if not self._points:
            raise AttributeError(
                f"the path is kept for up to {MOST_RECORDED} parameters; use a callback for more"
            )
        return np.array(self._points)

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw the loss against the iteration, and return the Matplotlib axes."""
        from matplotlib import pyplot, ticker

        ax = ax or pyplot.subplots(layout="constrained")[1]
        ax.plot(self.loss, **{"label": self.method, **style})
        if min(self) >= 0 and max(self) > 0:
            ax.set_yscale("log")
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        ax.set(xlabel="iteration", ylabel="loss")
        ax.legend()
        return ax


@dataclass(repr=False, eq=False)
class Result:
    """The best point `x`, in the structure of `x0`, with the function's value `fun` there.

    `jac` is the gradient there, `nit` counts the iterations and `nfev` the evaluations.
    """

    x: Any
    fun: Any
    status: Status
    nit: int
    nfev: int
    history: History
    jac: Any = None

    @property
    def success(self) -> bool:
        """Whether the method converged."""
        return self.status.success

    @property
    def message(self) -> str:
        """Why it stopped."""
        return self.status.value

    def _shown(self) -> list[str]:
        return ["message", "success", "fun", "x", "nit", "nfev"]

    def __repr__(self) -> str:
        with np.printoptions(threshold=20):
            return "\n".join(f"{name:>8}: {getattr(self, name)}" for name in self._shown())


@dataclass(repr=False, eq=False)
class Fit(Result):
    """A least-squares result: `fun` has the residuals, `jac` their Jacobian, `cost` is ½ Σ r².

    `cov` is the covariance of the flattened parameters, and `stderr` has the roots of its diagonal
    in the structure of `x`. Above 5,000 parameters these and `fun` are None.
    """

    cost: float = np.nan
    cov: Any = None
    stderr: Any = None

    def _shown(self) -> list[str]:
        return ["message", "success", "cost", "x", "stderr", "nit", "nfev"]
