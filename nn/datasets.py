"""Small problems to learn on. Each function returns inputs and targets, a row for each sample."""

from __future__ import annotations

import numpy as np

from nn.data import Array, Seed, random_source
from optim.checks import number, whole_number


def xor() -> tuple[Array, Array]:
    """The four corners of a square, labelled 1 where the two inputs differ.

    >>> xor()[1]
    array([0, 1, 1, 0])
    """
    return np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]), np.array([0, 1, 1, 0])


def moons(n: int = 100, noise: float = 0.1, seed: Seed = None) -> tuple[Array, Array]:
    """Two half circles that hook into each other, labelled 0 and 1."""
    labels, along = _classes(n, 2)
    arc = np.column_stack([np.cos(np.pi * along), np.sin(np.pi * along)])
    return _scattered(np.where(labels[:, None] == 0, arc, [1.0, 0.5] - arc), labels, noise, seed)


def spirals(
    n: int = 200, classes: int = 2, turns: float = 1.5, noise: float = 0.02, seed: Seed = None
) -> tuple[Array, Array]:
    """An arm for each class, winding outwards to radius 1."""
    labels, along = _classes(n, whole_number("classes", classes, least=2))
    angle = 2 * np.pi * (number("turns", turns) * along + labels / classes)
    radius = 0.1 + 0.9 * along
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    return _scattered(points, labels, noise, seed)


def encoder(n: int = 10) -> tuple[Array, Array]:
    """n patterns with a single 1 each, to be reproduced through a narrower hidden layer."""
    return np.eye(whole_number("n", n)), np.eye(n)


def _classes(n: int, classes: int) -> tuple[Array, Array]:
    """Labels in equal shares, and each point's place from 0 to 1 along the curve of its class."""
    place, labels = np.divmod(np.arange(whole_number("n", n, least=classes)), classes)
    return labels, place / np.maximum(np.bincount(labels)[labels] - 1, 1)


def _scattered(points: Array, labels: Array, noise: float, seed: Seed) -> tuple[Array, Array]:
    noise, random = number("noise", noise, 0), random_source(seed)
    order = random.permutation(len(points))
    return (points + random.normal(0.0, noise, points.shape))[order], labels[order]
