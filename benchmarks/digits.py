"""Two networks on scikit-learn's 8 × 8 digits: held-out accuracy, time, and what augmentation adds.

python -m benchmarks.digits [seeds]
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits

import autograd
import nn
import optim


class Result(NamedTuple):
    accuracy: float
    shifted_accuracy: float  # on the held-out digits, moved by a pixel in each of four directions
    seconds: float  # for `fit`, with its compilation


def shifted(x: np.ndarray) -> np.ndarray:
    padded = np.pad(x.reshape(-1, 8, 8), ((0, 0), (1, 1), (1, 1)))
    corners = [(0, 1), (2, 1), (1, 0), (1, 2)]
    return np.concatenate([padded[:, i : i + 8, j : j + 8].reshape(-1, 64) for i, j in corners])


def perceptron() -> nn.Module:
    return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Dropout(0.2), nn.Linear(128, 10))


def convolutional() -> nn.Module:
    return nn.Sequential(
        nn.Lambda(lambda x: x.reshape(-1, 1, 8, 8)),
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(0.3), nn.Linear(512, 10)),
    ).astype("float32")


def train(
    seed: int, augment: bool, epochs: int = 40, build: Callable[[], nn.Module] = perceptron
) -> Result:
    autograd.seed(seed)
    pixels, labels = load_digits(return_X_y=True)
    x, x_test, y, y_test = nn.data.split(pixels / 16, labels, test_size=0.25, stratify=labels)
    model = build()
    optimizer = optim.AdamW(model.parameters(), lr=0.01)
    start = perf_counter()
    nn.fit(
        model,
        x,
        y,
        optimizer=optimizer,
        loss=nn.cross_entropy,
        epochs=epochs,
        schedule=optim.CosineAnnealingLR(optimizer, epochs),
        augment=nn.augment.shift(1, shape=(8, 8)) if augment else None,
        progress=False,
    )
    seconds = perf_counter() - start
    return Result(
        nn.accuracy(nn.predict(model, x_test), y_test),
        nn.accuracy(nn.predict(model, shifted(x_test)), np.tile(y_test, 4)),
        seconds,
    )


def main(seeds: int = 10) -> None:
    print(
        "| Training | Accuracy (worst) | On shifted digits | Seconds (worst) |\n|---|---|---|---|"
    )
    for name, settings in [
        ("plain", {"augment": False}),
        ("augmented", {"augment": True}),
        ("convolutional", {"augment": False, "epochs": 20, "build": convolutional}),
    ]:
        right, moved, seconds = np.array([train(seed, **settings) for seed in range(seeds)]).T
        print(
            f"| {name} | {right.mean():.1%} ({right.min():.1%}) | {moved.mean():.1%} "
            f"| {np.median(seconds):.2f} ({seconds.max():.2f}) |"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
