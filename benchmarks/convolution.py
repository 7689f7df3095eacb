"""A training step of a small convolutional network, for stepgrad and PyTorch."""

from __future__ import annotations

import functools
import os
from typing import Any

import numpy as np
import torch

import autograd
import nn
import optim
from benchmarks.steps import training_step
from benchmarks.timing import OURS, Contestants, call_first


def network(library: Any, side: int) -> Any:
    """Two 3 × 3 convolutions with pooling, from a library that has PyTorch's names."""
    return library.Sequential(
        *(library.Conv2d(1, 8, 3, padding=1), library.ReLU(), library.MaxPool2d(2)),
        *(library.Conv2d(8, 16, 3, padding=1), library.ReLU(), library.MaxPool2d(2)),
        *(library.Flatten(), library.Linear(16 * (side // 4) ** 2, 10)),
    )


def contestants(side: int, images: int) -> Contestants:
    """Ours under `jit`, and PyTorch's in both its layouts, once their first losses agree."""
    random = np.random.default_rng(0)
    x, y = random.normal(size=(images, 1, side, side)).astype("float32"), random.choice(10, images)
    autograd.seed(0)
    model = network(nn, side).astype("float32")
    step = autograd.jit(training_step(model, optim.Adam(model.parameters()), nn.cross_entropy))
    calls: dict[str, Any] = {OURS: functools.partial(step, x, y)}
    layouts = {"": torch.contiguous_format, ", channels last": torch.channels_last}
    for threads in sorted({1, os.cpu_count() or 1}):
        for note, layout in layouts.items():
            twin = network(torch.nn, side)
            twin.load_state_dict({k: torch.tensor(v) for k, v in model.state_dict().items()})
            opt = torch.optim.Adam(twin.to(memory_format=layout).parameters(), fused=True)
            theirs = training_step(twin, opt, torch.nn.functional.cross_entropy)
            call: Any = functools.partial(theirs, torch.tensor(x), torch.tensor(y))
            call.prepare = functools.partial(torch.set_num_threads, threads)
            calls[f"PyTorch ({threads} thread{'s' * (threads > 1)}{note})"] = call
    firsts = zip(call_first(calls), calls.values(), strict=True)
    ours, *others = [[first.item(), call().item(), call().item()] for first, call in firsts]
    for losses in others:
        np.testing.assert_allclose(ours, losses, rtol=2e-3)
    return calls


ROWS = [
    (
        20,
        f"`jit` step, two convolutions, {side}×{side} × {images}, float32",
        must,
        aim,
        functools.partial(contestants, side, images),
    )
    for side, images, must, aim in ((8, 32, 2, 12), (28, 64, 1, 2))
]
