"""Textbook models beside SciPy's `curve_fit`, on data as it comes: seeded, and never timed.

    python -m benchmarks.textbook [SEEDS]

Every x holds a zero. Each model is also fitted on float32 data, and with 10⁹ added to x (for the
models that have a position), or else to y (with a baseline). The minimum is what a fit from the
true parameters reaches. A success is false if SciPy, started there, still lowers the loss.
"""

from __future__ import annotations

import collections
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt, tanh
from scipy import optimize
from scipy.special import erf, erfc

import optim


class Textbook(NamedTuple):
    model: Callable[..., Any]
    truth: tuple[float, ...]
    end: float = 10.0  # x runs from 0 to here
    position: int | None = None  # the parameter that moves with x


def _gauss(x: Any, centre: Any, width: Any) -> Any:
    return exp(-0.5 * ((x - centre) / width) ** 2)


def _lorentz(x: Any, centre: Any, width: Any) -> Any:
    return 1 / (1 + ((x - centre) / width) ** 2)


MODELS = {
    # decays and growth
    "exponential": Textbook(lambda t, a, k: a * exp(-k * t), (3, 0.5)),
    "lifetime": Textbook(lambda t, a, tau, b: a * exp(-t / tau) + b, (5, 2, 0.5)),
    "two lifetimes": Textbook(
        lambda t, a, k, b, q: a * exp(-k * t) + b * exp(-q * t), (4, 3, 2, 0.25)
    ),
    "stretched": Textbook(lambda t, a, tau, beta: a * exp(-((t / tau) ** beta)), (2, 1.5, 0.6), 5),
    "ring-down": Textbook(
        lambda t, a, k, w, f: a * exp(-k * t) * cos(w * t + f), (2, 0.3, 1.5, 0.5)
    ),
    "Bateman": Textbook(
        lambda t, a, k, q: a * k / (k - q) * (exp(-q * t) - exp(-k * t)), (5, 2, 0.3)
    ),
    "Avrami": Textbook(lambda t, k, n: 1 - exp(-k * t**n), (0.05, 2.5), 8),
    "Gompertz": Textbook(lambda t, a, b, c: a * exp(-b * exp(-c * t)), (10, 5, 0.7)),
    "power law": Textbook(lambda x, a, n: a * x**n, (2, 0.7)),
    "Arrhenius": Textbook(lambda t, a, e: a * exp(-e / t), (20, 6)),
    # dose and response
    "Michaelis-Menten": Textbook(lambda s, v, k: v * s / (k + s), (8, 1.5)),
    "Hill": Textbook(lambda d, top, k, n: top * d**n / (k**n + d**n), (100, 3, 2)),
    "four-parameter logistic": Textbook(
        lambda d, a, b, c, n: b + (a - b) / (1 + (d / c) ** n), (95, 5, 3, 1.8)
    ),
    "inverse Hill": Textbook(lambda d, top, k, n: top / (1 + (k / d) ** n), (50, 2, 1.5)),
    "log dose": Textbook(lambda d, top, m, n: top / (1 + exp(-n * (log(d) - m))), (10, 1, 2)),
    "Weibull": Textbook(lambda d, a, s, k: a * (1 - exp(-((d / s) ** k))), (1, 4, 1.7)),
    "substrate inhibition": Textbook(lambda s, v, k, i: v * s / (k + s + s * s / i), (10, 1, 5)),
    "linear-quadratic": Textbook(lambda d, a, b: exp(-a * d - b * d * d), (0.2, 0.05)),
    # diffusion
    "diffusion length": Textbook(lambda t, d, b: sqrt(2 * d * t) + b, (1.3, 0.4)),
    "anomalous diffusion": Textbook(lambda t, d, a: sqrt(d * t**a), (2, 0.8)),
    "front in time": Textbook(lambda t, c, d: c * erfc(1 / sqrt(4 * d * t)), (3, 0.2)),
    "profile in depth": Textbook(lambda x, c, d: c * erfc(x / sqrt(4 * d)), (3, 4)),
    "correlation": Textbook(
        lambda t, n, tau: 1 / (n * (1 + t / tau) * sqrt(1 + t / (25 * tau))), (2, 1.2)
    ),
    # peaks
    "Gauss": Textbook(lambda x, a, m, s, b: a * _gauss(x, m, s) + b, (3, 4.5, 0.8, 1), position=1),
    "Lorentz": Textbook(
        lambda x, a, m, s, b: a * _lorentz(x, m, s) + b, (5, 6, 0.6, 0.3), position=1
    ),
    "pseudo-Voigt": Textbook(
        lambda x, a, m, s, e: a * (e * _lorentz(x, m, s) + (1 - e) * _gauss(x, m, s)),
        (4, 5, 0.9, 0.4),
        position=1,
    ),
    "doublet": Textbook(
        lambda x, a, m, s, b, d: a * _gauss(x, m, s) + b * _gauss(x, m + d, s),
        (3, 3.5, 0.7, 2, 2.5),
        position=1,
    ),
    "transit dip": Textbook(lambda t, a, m, s: 1 - a * _gauss(t, m, s), (0.1, 0.11, 0.02), 0.2, 1),
    "Fano": Textbook(
        lambda x, a, m, g, q: a * (q * g + x - m) ** 2 / (g * g + (x - m) ** 2),
        (1, 5, 0.7, 1.5),
        position=1,
    ),
    "soliton": Textbook(lambda x, a, m, s: a / np.cosh((x - m) / s) ** 2, (2, 4, 1.2), position=1),
    "resonance": Textbook(
        lambda w, a, r, g: a / sqrt((r * r - w * w) ** 2 + (g * w) ** 2), (20, 5, 1.2)
    ),
    # edges
    "Fermi edge": Textbook(lambda e, a, m, t: a / (1 + exp((e - m) / t)), (2, 6, 0.3), position=1),
    "sharp Fermi edge": Textbook(
        lambda e, a, m, t: a / (1 + exp((e - m) / t)), (2, 20, 1.2), 1000, 1
    ),
    "knife edge": Textbook(
        lambda x, a, m, w, b: a * erf((x - m) / w) + b, (2, 5, 1.2, 2), position=1
    ),
    "tanh step": Textbook(lambda x, a, m, w: a * tanh((x - m) / w), (1.5, 4, 0.8), position=1),
    "arctan edge": Textbook(
        lambda x, a, m, w: a * (0.5 + np.arctan((x - m) / w) / pi), (3, 5, 0.5), position=1
    ),
    "threshold": Textbook(
        lambda x, a, m, b: a * np.maximum(x - m, 0) + b, (1.2, 4.03, 0.5), position=1
    ),
    "order parameter": Textbook(
        lambda t, a, c, b: a * np.maximum(1 - t / c, 0) ** b, (2, 7.05, 1.4)
    ),
    "sine": Textbook(
        lambda t, a, m, p, b: a * sin(2 * pi * (t - m) / p) + b, (1.5, 5, 9, 0.5), position=1
    ),
}
OFFSET = 1e9


class Case(NamedTuple):
    name: str
    model: Callable[..., Any]
    x: Any
    y: Any
    start: Any
    truth: Any


def cases(name: str, seed: int, points: int = 60) -> Iterator[Case]:
    """With 1% of noise, and a start that is up to 40% off."""
    model, truth, end, position = MODELS[name]
    rng, true = np.random.default_rng([seed, *name.encode()]), np.array(truth, float)
    x = np.linspace(0, end, points * (10 if end > 100 else 1))
    with np.errstate(all="ignore"):
        y = model(x, *true)
    y = y + 0.01 * np.ptp(y) * rng.normal(size=x.size)
    start = true * rng.uniform(0.6, 1.4, true.size)
    yield Case(name, model, x, y, start, true)
    yield Case(f"{name}, float32", model, x.astype("float32"), y.astype("float32"), start, true)
    if position is not None:
        shift = OFFSET * (np.arange(true.size) == position)
        yield Case(f"{name}, x + 1e9", model, x + OFFSET, y, start + shift, true + shift)
    else:
        raised = lambda x, *p: model(x, *p) + OFFSET  # noqa: E731
        yield Case(f"{name}, y + 1e9", raised, x, y + OFFSET, start, true)


def judged(case: Case) -> dict[str, bool]:
    """Whether each side found the minimum, and whether our success, if any, is false."""
    x, y = case.x.astype(float), case.y.astype(float)

    def loss(p: Any) -> float:
        return float(np.sum((case.model(x, *p) - y) ** 2))

    def polished(p: Any) -> float:
        """SciPy on the change from p, with steps that an offset does not swallow."""
        moved = optimize.least_squares(
            lambda d: case.model(x, *(p + 1e3 * (d - 1) * np.minimum(abs(p) + 1e-3, 1))) - y,
            np.ones(len(p)),
            jac="3-point",
            diff_step=1e-6,
            x_scale="jac",
        )
        return 2 * float(moved.cost)

    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        ours = optim.curve_fit(case.model, case.x, case.y, case.start)
        try:
            theirs = loss(optimize.curve_fit(case.model, case.x, case.y, case.start)[0])
        except RuntimeError:
            theirs = np.inf
        lowest = 1.001 * polished(case.truth)
        return {
            "stepgrad": ours.success and loss(ours.x) <= lowest,
            "SciPy": theirs <= lowest,
            "false": ours.success and polished(ours.x) < 0.9999 * loss(ours.x),
            "by differences": ours.finite_differences is not None,
        }


def main(seeds: int = 5) -> None:
    counts: collections.Counter[str] = collections.Counter()
    for seed in range(seeds):
        for case in (case for name in MODELS for case in cases(name, seed)):
            found = judged(case)
            found["only SciPy"] = found["SciPy"] and not found["stepgrad"]
            counts.update(["fits", *(key for key in found if found[key])])
            if found["false"] or found["only SciPy"]:
                print(f"seed {seed}, {case.name}: {'false' if found['false'] else 'missed'}")
    print(
        f"{len(MODELS)} models, {counts['fits']} fits. The minimum was found by stepgrad in "
        f"{counts['stepgrad']}, by SciPy in {counts['SciPy']}, and by SciPy alone in "
        f"{counts['only SciPy']}. False successes: {counts['false']}. "
        f"Fits by finite differences: {counts['by differences']}."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
