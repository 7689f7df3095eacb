"""NIST's 27 nonlinear regression problems, from both starts, with default settings.

    STEPGRAD_DATA=folder python -m benchmarks.nist

The folder has NIST's own .dat files in nist/. Each line shows the correct digits of the worst
parameter and of the worst standard error, beside those of SciPy's `least_squares`: with its
defaults, and tuned, with the tightest tolerances, no limit on evaluations, and exact derivatives
by complex steps. The summary has the tuned figure for each of its methods and scalings.

Then `curve_fit`, `least_squares` and `minimize` start from 10 and 100 times NIST's starts, and
start again from each success. None may be improved by that.
"""

from __future__ import annotations

import collections
import os
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy import arctan, cos, exp, pi, sin

import optim


def _chwirut(b: Any, x: Any) -> Any:
    return exp(-b[0] * x) / (b[1] + b[2] * x)


def _saturation(b: Any, x: Any) -> Any:
    return b[0] * (1 - exp(-b[1] * x))


def _gauss(b: Any, x: Any) -> Any:
    peaks = (b[i] * exp(-((x - b[i + 1]) ** 2) / b[i + 2] ** 2) for i in (2, 5))
    return b[0] * exp(-b[1] * x) + sum(peaks)


def _lanczos(b: Any, x: Any) -> Any:
    return sum(b[i] * exp(-b[i + 1] * x) for i in (0, 2, 4))


def _cubic_ratio(b: Any, x: Any) -> Any:
    above = b[0] + b[1] * x + b[2] * x**2 + b[3] * x**3
    return above / (1 + b[4] * x + b[5] * x**2 + b[6] * x**3)


def _enso(b: Any, x: Any) -> Any:
    cycles = ((12, b[1], b[2]), (b[3], b[4], b[5]), (b[6], b[7], b[8]))
    return b[0] + sum(c * cos(2 * pi * x / t) + s * sin(2 * pi * x / t) for t, c, s in cycles)


MODELS: dict[str, Callable[[Any, Any], Any]] = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD": _saturation,
    "Chwirut1": _chwirut,
    "Chwirut2": _chwirut,
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "ENSO": _enso,
    "Eckerle4": lambda b, x: b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "Gauss1": _gauss,
    "Gauss2": _gauss,
    "Gauss3": _gauss,
    "Hahn1": _cubic_ratio,
    "Kirby2": lambda b, x: (b[0] + b[1] * x + b[2] * x**2) / (1 + b[3] * x + b[4] * x**2),
    "Lanczos1": _lanczos,
    "Lanczos2": _lanczos,
    "Lanczos3": _lanczos,
    "MGH09": lambda b, x: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
    "MGH10": lambda b, x: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]),
    "Misra1a": _saturation,
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, x: b[0] - b[1] * x[0] * exp(-b[2] * x[1]),
    "Rat42": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - arctan(b[2] / (x - b[3])) / pi,
    "Thurber": _cubic_ratio,
}


class Problem(NamedTuple):
    residuals: Callable[[Any], Any]
    starts: Any
    certified: Any
    stderr: Any


def load(folder: Path, name: str) -> Problem:
    """One problem from its file."""
    lines = (folder / "nist" / f"{name}.dat").read_text().splitlines()
    rows = [line.split()[2:] for line in lines if re.match(r"\s*b\d+ *=", line)]
    table = np.array(rows, float).T
    y, *inputs = np.loadtxt(lines[60:]).T
    x, y = (inputs, np.log(y)) if name == "Nelson" else (inputs[0], y)
    model = MODELS[name]
    return Problem(lambda b: model(b, x) - y, table[:2], table[2], table[3])


def digits(found: Any, certified: Any) -> float:
    """The correct digits of the worst entry. NIST certifies 11."""
    return float(-np.log10(np.maximum(abs(found / certified - 1), 1e-11)).max())


def by_scipy(problem: Problem, start: Any, **settings: Any) -> float:
    """The correct digits that SciPy gets."""
    from scipy.optimize import least_squares

    if settings:
        settings |= {"jac": "cs", "ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15, "max_nfev": 20_000}
    with np.errstate(all="ignore"):
        return digits(least_squares(problem.residuals, start, **settings).x, problem.certified)


def from_afar(problem: Problem, method: str, **settings: Any) -> Iterator[str]:
    """How the runs from 10 and 100 times each start end. "improved" is a false success."""

    def loss(b: Any) -> Any:
        return (problem.residuals(b) ** 2).sum()

    def solved(start: Any) -> Any:
        if method == "curve_fit":
            zeros = 0 * problem.residuals(problem.certified)
            with warnings.catch_warnings(action="ignore"):  # of parameters without an error bar
                return optim.curve_fit(
                    lambda _, *b: problem.residuals(b), zeros, zeros, start, **settings
                )
        if method == "least_squares":
            return optim.least_squares(problem.residuals, start, **settings)
        return optim.minimize(loss, start, method, **settings)

    for start in [*(10 * problem.starts), *(100 * problem.starts)]:
        with np.errstate(all="ignore"):
            found = solved(start)
            if not found.success:
                outcome = "no success"
            elif loss(solved(found.x).x) < (1 - 1e-6) * loss(found.x) - 1e-20:
                outcome = "improved"
            else:
                outcome = (
                    "certified" if loss(found.x) <= loss(problem.certified) * 1.001 else "local"
                )
        yield outcome


def main() -> None:
    folder, found = Path(os.environ["STEPGRAD_DATA"]), []
    tuned = [{"method": m, "x_scale": x} for m in ("trf", "lm") for x in (1.0, "jac")]
    print("problem  start  digits  stderr  steps  success   SciPy   tuned")
    for name in MODELS:
        problem = load(folder, name)
        for number, start in enumerate(problem.starts, 1):
            fit = optim.least_squares(problem.residuals, start)
            theirs = [by_scipy(problem, start, **settings) for settings in ({}, *tuned)]
            found.append([digits(fit.x, problem.certified), *theirs])
            print(
                f"{name:<12}{number:>2}{found[-1][0]:>8.1f}"
                f"{digits(fit.stderr, problem.stderr):>8.1f}"
                f"{fit.nit:>7}{fit.success!s:>9}{theirs[0]:>8.1f}{theirs[1]:>8.1f}"
            )
    ours, default, *best = np.sum(np.array(found) >= 6, axis=0)
    print(f"6 digits, of {len(found)} cases: stepgrad {ours}, SciPy {default}")
    for settings, count in zip(tuned, best, strict=True):
        print(f"SciPy tuned, with {settings}: {count}")
    for method in ("curve_fit", "least_squares", "bfgs"):
        ends = collections.Counter(
            x for name in MODELS for x in from_afar(load(folder, name), method)
        )
        print(
            f"From afar, {method}: {ends['certified']} at the certified minimum, "
            f"{ends['local']} at another, {ends['no success']} without success, "
            f"and {ends['improved']} improved by a restart"
        )


if __name__ == "__main__":
    main()
