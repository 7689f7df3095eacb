"""Training for problems too large for second-order methods: Adam, with early stopping."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from nn.data import Array, split
from nn.layers.linear import Sequential
from nn.training.fit import TrainingWarning, fit
from optim.first_order.adaptive import AdamW
from optim.first_order.schedules import CosineAnnealingLR

HIDDEN = (64, 64)
NETWORKS = 3
_STEPS = 15_000  # for each network, unless that is fewer than 5 epochs or more than 200


def train_by_adam(
    network: Sequential,
    loss: Callable[..., Any],
    rows: tuple[Array, Array, Array],
    epochs: int | None,
    random: np.random.Generator,
) -> tuple[int, Array]:
    """Train on nine tenths of (x, y, weights). Returns the epochs run, and the held-out rows."""
    everything = np.arange(len(rows[0]))
    kept, held = (everything,) * 2
    if len(everything) >= 10:
        kept, held = split(everything, test_size=0.1, seed=random)
    batch_size = int(np.clip(len(kept) // 50, 32, 128))
    epochs = epochs or int(np.clip(math.ceil(_STEPS * batch_size / len(kept)), 5, 200))
    # With many inputs, steps of the usual size add up to enough to saturate a unit at once.
    rate = 0.01 * min(1.0, 8 / math.sqrt(rows[0].shape[1]))
    # Only decay removes the random start from the directions that few rows leave undetermined.
    decay = float(np.clip(0.05 * network.num_parameters() / len(kept), 0.02, 2.0))
    optimizer = AdamW(network.parameters(), lr=rate, weight_decay=decay)
    x, y, weights = (part[kept] for part in rows)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TrainingWarning)  # raised as errors below
        history = fit(
            network,
            x,
            y,
            optimizer,
            loss,
            epochs,
            batch_size,
            validation=tuple(part[held] for part in rows),
            progress=False,
            sample_weight=weights,
            patience=max(10, epochs // 3),
            schedule=CosineAnnealingLR(optimizer, epochs),
            seed=int(random.integers(2**31)),
        )
    if history.status == "interrupted":
        raise KeyboardInterrupt
    if history.status == "diverged":
        raise FloatingPointError(history.message)
    return history.epochs, held
