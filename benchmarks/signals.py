"""The default `Regressor` beside a well-started Gaussian process, on random signals.

    python -m benchmarks.signals [--seed 2] [--count 20]

The peer is scikit-learn's, with a length scale for each input. It starts from the best of a ladder
of length scales and noise levels, and never sees the outliers. Errors are against the true curve.
Coverage is the exact chance that a new measurement lies in the 95% interval.
"""

from __future__ import annotations

import argparse
import itertools
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

import nn

Curve = Callable[[Any], Any]  # of the inputs as rows, each from 0 to 1


class Signal(NamedTuple):
    name: str
    curve: Curve
    noise: Curve
    inputs: int = 1
    outliers: float = 0.0  # their share of the rows


def signals(random: np.random.Generator) -> list[Signal]:
    """One of each kind, with random frequencies, places, widths and noise."""
    u, turn = random.uniform, 2 * np.pi

    def even(low: float = 0.03, high: float = 0.15) -> Curve:
        size = u(low, high)
        return lambda x: np.full(x.shape[1], size)

    def wave(low: float, high: float, chirp: float = 0.0, damping: float = 0.0) -> Curve:
        cycles, phase = u(low, high), u(0, turn)
        return lambda x: (
            np.exp(-damping * x[0]) * np.sin(turn * (cycles + chirp * x[0]) * x[0] + phase)
        )

    def peaks(count: int, low: float, high: float) -> Curve:
        places, widths, heights = u([0.05, low, 0.3], [0.95, high, 1], (count, 3)).T[:, :, None]
        return lambda x: np.sum(heights / (1 + ((x[0] - places) / widths) ** 2), axis=0)

    def added(a: Curve, b: Curve, share: float = 1.0) -> Curve:
        return lambda x: a(x) + share * b(x)

    at, rate, rise, lines = u(0.3, 0.7), u(3, 8), u(0.2, 0.5), peaks(3, 0.02, 0.05)
    across, along = wave(1, 2.5), wave(1, 2.5)
    return [
        Signal("slow sine", wave(1, 3), even()),
        Signal("fast sine", wave(8, 16), even()),
        Signal("very fast sine", wave(20, 35), even()),
        Signal("beats", added(wave(8, 10), wave(10, 13)), even()),
        Signal("chirp", wave(1, 3, chirp=u(5, 10)), even()),
        Signal("ring-down", wave(8, 20, damping=u(2, 5)), even(0.02, 0.06)),
        Signal("ripple on a trend", added(wave(0.3, 1), wave(10, 20), 0.15), even(0.03, 0.06)),
        Signal("many peaks", peaks(10, 0.008, 0.02), even(0.02, 0.05)),
        Signal("narrow peak", added(wave(0.3, 1), peaks(1, 0.006, 0.012)), even(0.02, 0.05)),
        Signal("edge", lambda x: np.tanh(8 * rate * (x[0] - at)), even()),
        Signal("kink", lambda x: 3 * abs(x[0] - at), even()),
        Signal("decay", lambda x: np.exp(-rate * x[0]), even(0.01, 0.05)),
        Signal("a few outliers", wave(1, 3), even(), outliers=0.01),
        Signal("many outliers", wave(5, 10), even(), outliers=0.06),
        Signal("growing noise", wave(1, 3), lambda x: rise * (0.1 + x[0])),
        Signal("noisy middle", wave(2, 6), lambda x: 0.05 + rise * np.sin(np.pi * x[0]) ** 2),
        Signal("counts", lines, lambda x: 0.1 * np.sqrt(0.05 + lines(x))),
        Signal("waves on a plane", lambda x: across(x) * along(x[::-1]), even(), inputs=2),
        Signal("sine, idle inputs", wave(4, 10), even(), inputs=4),
        Signal(
            "surface, idle inputs",
            lambda x: np.sin(rate * x[0] * x[1]) + 2 * (x[2] - at) ** 2,
            even(),
            inputs=10,
        ),
    ]


def gaussian_process(x: Any, y: Any) -> Any:
    def process(lengths: Any, noise: float, **settings: Any) -> Any:
        kernel = ConstantKernel() * RBF(lengths, (1e-3, 1e3)) + WhiteKernel(noise, (1e-6, 10))
        with warnings.catch_warnings(action="ignore"):  # idle inputs end at the bound
            return GaussianProcessRegressor(kernel, normalize_y=True, **settings).fit(x, y)

    inputs = x.shape[1]
    ladder = np.geomspace(0.006, 1, 7)
    starts = [np.full(inputs, length) for length in ladder]
    starts += [np.append(length, np.full(inputs - 1, 10.0)) for length in ladder if inputs > 1]
    best = max(
        itertools.product(starts, (0.003, 0.1)),
        key=lambda start: process(*start, optimizer=None).log_marginal_likelihood_value_,
    )
    return process(*best)


def compare(signal: Signal, random: np.random.Generator) -> tuple[int, float, float, Any]:
    """The rows, our error, the peer's, and our coverage in each fifth of the first input."""
    rows = int(random.integers(400, 700))
    x, new = random.uniform(size=(rows, signal.inputs)), random.uniform(size=(5000, signal.inputs))
    y = signal.curve(x.T) + signal.noise(x.T) * random.normal(size=rows)
    is_wild = np.arange(rows) < signal.outliers * rows
    y += is_wild * random.uniform(2, 6, rows) * random.choice([-1, 1, 1], rows)

    truth, noise = signal.curve(new.T), signal.noise(new.T)
    mean, std = nn.Regressor(random_state=0).fit(x, y).predict(new, return_std=True)
    theirs = gaussian_process(x[~is_wild], y[~is_wild]).predict(new)
    inside = ndtr((mean - truth + 1.96 * std) / noise) - ndtr((mean - truth - 1.96 * std) / noise)
    fifth = (5 * new[:, 0]).astype(int)
    ours, peer = (float(np.sqrt(np.mean((curve - truth) ** 2))) for curve in (mean, theirs))
    return rows, ours, peer, np.bincount(fifth, inside) / np.bincount(fifth)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=2, help="of the signals and their noise")
    parser.add_argument("--count", type=int, default=20, help="run only the first so many")
    options = parser.parse_args()
    random, missed = np.random.default_rng(options.seed), 0
    print(f"{'':21} rows    RMSE    peer  ratio  coverage by fifth, %")
    for signal in signals(random)[: options.count]:
        rows, ours, peer, coverage = compare(signal, random)
        passed = ours <= 1.5 * peer and 0.90 <= coverage.min() <= coverage.max() <= 0.98
        missed += not passed
        fifths = " ".join(f"{100 * share:.1f}" for share in coverage)
        figures = f"{rows:4}  {ours:.4f}  {peer:.4f}  {ours / peer:5.2f}  {fifths}"
        print(f"{signal.name:21} {figures}{'' if passed else '  MISSED'}", flush=True)
    print(f"{missed} missed a ratio of at most 1.5, or a coverage of 90 to 98% in each fifth")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
