"""Tanh units that are placed where the data bend, for features that a random start would miss."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from nn.data import Array
from nn.estimators.base import new_network
from nn.estimators.rows import Rows
from nn.layers.linear import Sequential

_OFFERS = 200
_MOST_ROWS = 1500
_HALF_BUMP = 0.7  # tanh(t + this) − tanh(t − this) is a bump
_GAIN = 0.3  # at which a later layer's unit passes its input on almost unbent


def picked_units(
    rows: Rows, scales: Array, most: int, noise: float, random: np.random.Generator
) -> tuple[Array, Array]:
    """The slopes and biases of units, each picked for the most that it adds to a linear fit.

    It ends early when the best offers add no more than they would to noise of this level.
    """
    rows = rows.chosen(random.permutation(len(rows.x))[:_MOST_ROWS])
    root = np.sqrt(rows.precision / (rows.precision.sum() or 1.0))
    enough = 2.5 * math.log(len(root) + _OFFERS) * noise / (rows.precision.sum() or 1.0)
    span = root[None]  # an orthonormal basis of the units so far
    slopes, biases, idle = np.empty((0, len(scales))), np.empty(0), 0
    while len(biases) < most:
        left = root * rows.y - (span @ (root * rows.y)) @ span
        ways, shifts = _offers(rows.x, left**2 + 1e-300, scales, random)
        along = (ways @ rows.x.T + shifts[:, None]).astype(np.float32)
        # A bump is on offer as a whole, since neither of its two units helps alone.
        bumps = np.tanh(along + _HALF_BUMP) - np.tanh(along - _HALF_BUMP)
        offers = np.vstack([np.tanh(along), bumps]) * root
        new = 1.001 * np.einsum("ij,ij->i", offers, offers) - np.sum((offers @ span.T) ** 2, axis=1)
        gains = (offers @ left) ** 2 / (new + 1e-12)
        gains[_OFFERS:] *= 0.7 if len(biases) + 2 <= most else 0.0
        idle = idle + 1 if gains.max() < enough else 0
        if idle == 3:
            break
        is_bump, best = divmod(int(gains.argmax()), _OFFERS)
        for bias in shifts[best] + _HALF_BUMP * np.array([1, -1] if is_bump else [0]):
            slopes, biases = np.vstack([slopes, ways[best]]), np.append(biases, bias)
            unit = root * np.tanh(rows.x @ ways[best] + bias)
            for _ in range(2):  # once leaves too much rounding
                unit -= (span @ unit) @ span
            if (size := np.linalg.norm(unit)) > 1e-5:
                span = np.vstack([span, unit / size])
    return slopes, biases


def _offers(
    x: Array, need: Array, scales: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """Units of all widths around 1 / scales, half along one input, bent at the neediest rows."""
    ways = random.normal(size=(_OFFERS, len(scales)))
    ways[::2] *= random.multinomial(1, scales / scales.sum(), _OFFERS // 2)
    steepness = np.exp(random.uniform(-3, 2, (_OFFERS, 1)))
    ways *= scales * steepness / np.linalg.norm(ways, axis=1, keepdims=True)
    return ways, -np.sum(ways * random.choice(x, _OFFERS, p=need / need.sum()), axis=1)


def picked_network(
    sizes: Sequence[int], rows: Rows, scales: Array, random: np.random.Generator
) -> Sequential:
    """The linear fit on picked units, which the first unit of each further layer passes on."""
    network = new_network(sizes, random)
    first, *later = network[::2]
    if not later:
        return network
    first.weight.data, first.bias.data = picked_units(rows, scales, sizes[1], 0.0, random)
    units = np.column_stack([np.tanh(first(rows.x).data), np.ones(len(rows.x))])
    weighted = units.T * (rows.precision / rows.precision.sum())
    line = np.linalg.solve(weighted @ units + 1e-6 * np.eye(sizes[1] + 1), weighted @ rows.y)
    for layer in later:
        gain = 1.0 if layer is later[-1] else _GAIN
        layer.weight.data = np.vstack([gain * line[:-1], layer.weight.data[1:]])
        layer.bias.data = np.append(gain * line[-1], layer.bias.data[1:])
        line = np.eye(layer.out_features + 1)[0] / gain
    return network
