"""How long a graph of 100,000 nodes takes to become a PNG. The target is under 5 s.

Run with `python -m benchmarks.drawing`.
"""

import time

import numpy as np

import autograd
import nn
from autograd import Value, draw


def line_fit() -> Value:
    w, b = Value(0.5), Value(0.1)
    return sum((w * x + b - 1.0) ** 2 for x in np.linspace(0, 1, 20_000).tolist())


def network_loss() -> Value:
    model = nn.MLP(2, [16, 16, 1])
    rows = np.random.default_rng(0).normal(size=(1500, 2)).tolist()
    return sum((model(row) - 1.0) ** 2 for row in rows)


def recurrence() -> Value:
    w, b, y = Value(0.9), Value(0.1), Value(1.0)
    for _ in range(33_334):
        y = (y * w + b).tanh()
    return y


if __name__ == "__main__":
    autograd.seed(0)
    for build in (line_fit, network_loss, recurrence):
        result = build()
        start = time.perf_counter()
        picture = draw(result)
        picture.render("png")
        print(f"{build.__name__:13} {time.perf_counter() - start:5.2f} s  {picture.folded}")
