"""`curve_fit` beside SciPy's over bounds, losses and errors, and how often its intervals cover.

    python -m benchmarks.agreement [SEEDS]

SciPy runs with tight tolerances and central differences, as the oracle. Parameters are compared in
standard errors, and covariances in the products of those.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import optimize, stats

import optim
from benchmarks.textbook import MODELS, Case, cases

TIGHT = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15, "jac": "3-point", "method": "trf"}


def variants(case: Case) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """A name, y, and the settings that both sides get."""
    size, y, truth = len(case.y), case.y, case.truth
    noise, steps = 0.01 * np.ptp(y), np.arange(size)
    sigma = noise * (0.5 + steps / size)
    matrix = noise**2 * 0.4 ** abs(steps - steps[:, None])
    spoilt = y + 30 * noise * (steps % 19 == 7)
    upper = np.where(np.arange(len(truth)) == 0, 0.97 * truth, 3 * truth)
    yield "plain", y, {}
    yield "sigma", y, {"sigma": sigma}
    yield "absolute sigma", y, {"sigma": sigma, "absolute_sigma": True}
    yield "covariance matrix", y, {"sigma": matrix, "absolute_sigma": True}
    yield "loose bounds", y, {"bounds": (0, 5 * truth)}
    yield "a bound that holds", y, {"bounds": (truth / 3, upper)}
    for loss in ("soft_l1", "huber", "cauchy", "arctan"):
        yield loss, spoilt, {"loss": loss, "f_scale": 3 * noise}
    everything = {"sigma": sigma, "bounds": (truth / 3, upper), "loss": "soft_l1", "f_scale": 2}
    yield "all at once", spoilt, everything


def differences(name: str, seed: int) -> Iterator[tuple[str, float, float]]:
    """For each variant in which SciPy converges: how far the parameters and covariances differ."""
    case = next(cases(name, seed))
    for variant, y, settings in variants(case):
        start = case.truth + (case.start - case.truth) / (10 if "loss" in settings else 2)
        start = np.clip(start, *settings.get("bounds", (-np.inf, np.inf)))
        given = case.model, case.x, y, start
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            try:
                x, cov = optimize.curve_fit(*given, **settings, **TIGHT)
            except RuntimeError:
                continue
        fit, errors = optim.curve_fit(*given, **settings), np.sqrt(cov.diagonal())
        apart = abs(fit.x - x) / errors, abs(fit.cov - cov) / errors / errors[:, None]
        yield variant, *(float(gap.max()) if fit.success else np.inf for gap in apart)


def coverage(name: str, experiments: int = 1000, **settings: Any) -> Any:
    """For each parameter, the share of the 95% intervals that hold its true value."""
    model, truth, end, _ = MODELS[name]
    x, rng = np.linspace(0, end, 40), np.random.default_rng(0)
    with np.errstate(all="ignore"):
        curve = model(x, *truth)
    sigma = 0.02 * np.ptp(curve) * (0.5 + x / end)
    y = curve + sigma * rng.normal(size=(experiments, x.size))
    fits = optim.curve_fit(model, x, y, truth, sigma, batched=True, **settings)
    width = stats.t.ppf(0.975, np.inf if settings.get("absolute_sigma") else fits.dof[:, None])
    return np.mean(fits.success[:, None] & (abs(fits.x - truth) <= width * fits.stderr), axis=0)


def main(seeds: int = 1) -> None:
    found = [(n, s, *row) for s in range(seeds) for n in MODELS for row in differences(n, s)]
    apart = [row for row in found if max(row[3:]) > 0.01]
    for name, seed, variant, x, cov in apart:
        print(f"{name}, seed {seed}, {variant}: parameters {x:.2g} apart, covariance {cov:.2g}")
    print(f"{len(found) - len(apart)} of {len(found)} fits of {len(MODELS)} models agree to 1%")
    for name in ("lifetime", "stretched", "Hill", "Gauss", "Fermi edge"):
        shares = [coverage(name, absolute_sigma=known) for known in (False, True)]
        print(f"95% intervals, {name}: cover {np.min(shares):.1%} to {np.max(shares):.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
