"""Cross-entropy as one row, whose rule is the textbook's (p − y) / n."""

from __future__ import annotations

import numpy as np

from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric
from autograd.ops import reductions
from autograd.ops.elementwise import where
from autograd.ops.reductions import log_softmaxed, softmaxed, summed


def surprise(log_p: Numeric, y: Numeric) -> Numeric:
    """−Σ y log p over the last axis. A class that is impossible, and not asked for, adds 0."""
    return -summed(y * where((y == 0) & (log_p == -np.inf), 0.0, log_p), axis=(-1,), keepdims=False)


def _logits_rule(g: Numeric, out: Numeric, z: Numeric, target: Numeric, n: Numeric) -> Numeric:
    """Whole numbers in `target` are one-hot rows. Other rows need not add up to 1."""
    p = softmaxed(z, axis=(-1,))
    if target.dtype.kind == "f":
        p = p * summed(target, axis=(-1,), keepdims=True)
    return g * (p - target) / n


# fmt: off
cross_entropy = Primitive("cross_entropy",
    lambda z, y, n: reductions.sum(surprise(log_softmaxed(z, axis=(-1,)), y)) / n,
    _logits_rule,
    lambda g, out, z, y, n: -g * log_softmaxed(z, axis=(-1,)) / n,
    lambda g, out, z, y, n: -g * out / n,
    composite=True, written="cross_entropy({0}, {1})")
# fmt: on
