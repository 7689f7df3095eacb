"""Train 8-32-32-1 with Adam on the concrete strength data, eagerly, compiled, and with the peers.

Data: I-Cheng Yeh, "Modeling of strength of high-performance concrete using artificial neural
networks", Cement and Concrete Research 28(12), 1998; from the UCI repository, CC BY 4.0.
"""

from __future__ import annotations

import functools
import os
import time
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import torch

import autograd
import nn
from benchmarks import steps

EPOCHS, BATCH = 200, 32


def main() -> None:
    path = Path(os.environ["STEPGRAD_DATA"], "uci", "concrete_strength.csv")
    rng = np.random.default_rng(0)
    table = rng.permutation(np.loadtxt(path, delimiter=",", skiprows=1))
    scale = table[:832].std(0)
    table = (table - table[:832].mean(0)) / scale
    train, held_out = table[:832], table[832:]
    rows = [rng.permutation(train).reshape(-1, BATCH, 9) for _ in range(EPOCHS)]
    batches = [(batch[:, :8].copy(), batch[:, 8:].copy()) for batch in np.concatenate(rows)]

    work = steps.Work((8, 32, 32, 1), BATCH)
    model, opt = steps.our_model(work)
    torch.set_num_threads(1)
    runs = {
        "stepgrad jit": (autograd.jit(steps.training_step(model, opt, nn.mse_loss)), np.asarray),
        "stepgrad eager": (steps.our_step(work, compiled=False), np.asarray),
        "PyTorch": (steps.torch_step(work), torch.tensor),
        "jax.jit": (steps.jax_step(work), jnp.array),
    }
    reference = None
    for name, (step, convert) in runs.items():
        calls = [functools.partial(step, convert(x), convert(y)) for x, y in batches]
        start = time.perf_counter()
        losses = [calls[0]().item()]
        first = time.perf_counter()
        losses += [call().item() for call in calls[1:]]
        each = (time.perf_counter() - first) / len(calls[1:])
        reference = reference or losses
        gap = np.max(np.abs(np.array(losses) / reference - 1))
        print(
            f"{name:15} first step {1e3 * (first - start):6.1f} ms, then {1e6 * each:6.1f} µs; "
            f"its {len(losses)} losses are within {gap:.0e} of the compiled run's"
        )
    error = model(held_out[:, :8]).data[:, 0] - held_out[:, 8]
    print(f"RMSE on {len(held_out)} held-out rows: {scale[8] * np.sqrt(np.mean(error**2)):.2f} MPa")


if __name__ == "__main__":
    main()
