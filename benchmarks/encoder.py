"""Fahlman's 10-5-10 encoder: epochs until every output is within 0.4 of its target.

    python -m benchmarks.encoder [seeds]

The expected means come from 500 trials of a separate implementation of Fahlman's program.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import autograd
import nn
import optim

MAX_EPOCHS = 2000


class Method(NamedTuple):
    optimizer: Callable[[Any], optim.FirstOrder]
    radius: float  # the weights start within ± this
    activation: Callable[[], nn.Module]
    loss: Callable[[Any, Any], Any]
    expected: float


def half_squared_error(output: Any, target: Any) -> Any:
    return nn.sse_loss(output, target) / 2


def forgiving_error(output: Any, target: Any) -> Any:
    """What Fahlman's program uses without the arctanh: an error under 0.1 counts as none."""
    error = output - target
    return (np.where(abs(error) < 0.1, 0.0, error) ** 2).sum() / 2


def quickprop(lr: float, split: bool = False) -> Callable[[Any], optim.FirstOrder]:
    return lambda params: optim.QuickProp(params, lr, weight_decay=1e-4, split=split)


METHODS = {
    "backprop": Method(lambda p: optim.SGD(p, 1.7), 1.0, nn.Sigmoid, half_squared_error, 123.2),
    "QuickProp": Method(quickprop(1.5), 2.0, nn.OffsetSigmoid, forgiving_error, 21.5),
    "QuickProp, arctanh": Method(quickprop(0.35), 2.0, nn.OffsetSigmoid, nn.arctanh_loss, 14.3),
    "QuickProp, arctanh, split": Method(
        quickprop(1.0, split=True), 2.0, nn.OffsetSigmoid, nn.arctanh_loss, 16.6
    ),
}


def epochs_to_solve(method: Method, seed: int) -> int:
    """The number of updates before the first epoch in which all outputs are right."""
    autograd.seed(seed)
    x, y = nn.datasets.encoder(10)
    model = nn.Sequential(
        nn.Linear(10, 5), method.activation(), nn.Linear(5, 10), method.activation()
    )
    for p in model.parameters():
        p.data = method.radius * (2 * autograd.random.uniform(np.shape(p)) - 1)
    optimizer = method.optimizer(model.parameters())
    for epoch in range(MAX_EPOCHS):
        output = model(x)
        if np.abs(output.data - y).max() < 0.4:
            return epoch
        optimizer.zero_grad()
        method.loss(output, y).backward()
        optimizer.step()
    return MAX_EPOCHS


def main(seeds: int = 100) -> None:
    print(
        f"| Method | Mean epochs over {seeds} seeds (sd) | Solved | Expected |\n|---|---|---|---|"
    )
    for name, method in METHODS.items():
        epochs = np.array([epochs_to_solve(method, seed) for seed in range(seeds)])
        solved = np.sum(epochs < MAX_EPOCHS)
        print(
            f"| {name} | {epochs.mean():.1f} ({epochs.std():.1f}) | {solved} | {method.expected} |"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
