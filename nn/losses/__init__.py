"""Losses: how far predictions are from their targets, as one number to minimise.

A prediction is a `Tensor`, a `Value`, or a list of `Value`s (or of lists, one for each row).
`reduction` is "mean", "sum" or "none". `sample_weight` has a number for each row, and a weight of
2 counts as that row twice. Shapes (n,) and (n, 1) are the same thing; no other pair is broadcast.
"""

from nn.losses.categorical import cross_entropy, nll_loss
from nn.losses.entrywise import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    hinge_loss,
    huber_loss,
    l1_loss,
    mse_loss,
    sse_loss,
)

# fmt: off
__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "hinge_loss",
    "huber_loss", "l1_loss", "mse_loss", "nll_loss", "sse_loss",
]
# fmt: on
