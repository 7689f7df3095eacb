"""How much each row adds to what a loss's mean divides by.

With class weights, sample weights or ignored labels, a batch's loss is Σ lᵢ / Σ dᵢ. Alone in its
batch, a row of weight 99 then pulls no harder than one of weight 1. So `fit` multiplies each
batch's loss by its mean dᵢ, over that of all rows.

The dᵢ are measured, so that a loss of the user's own is served too. Take one row as a probe. Other
rows in its batch dilute its gradient by the factor 1 + Σ dᵢ / d_probe, and by nothing else.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import numpy as np

from autograd import grad, vmap
from autograd.base.primitive import Numeric
from nn.data import Array
from nn.training.batches import Rows
from nn.training.evaluation import CHUNK_ENTRIES

FIRST_PIECE = 32  # rows, on which a loss that is no such quotient shows itself cheaply
ADDITIVE = 0.05  # leaves room for a small further term in the loss, with another denominator


class SeveralDenominators(Exception):
    """Other rows dilute a row's gradient, but not by one sum, so no factor makes up for it."""


def denominators(loss: Callable[..., Numeric], output: Array, targets: Rows) -> Array | None:
    """dᵢ over their mean, for `loss(outputs, *targets)`. None if all are equal, or there are none.

    `output` is what the model gives for any one row.
    """
    count, size = len(targets[0]), max(FIRST_PIECE, CHUNK_ENTRIES // output.size)
    pieces = np.split(np.arange(count), range(FIRST_PIECE, count - 1, size))

    output = output.astype(float)

    def slopes(others: Array, *rows: Numeric) -> Numeric:
        """The gradient for each row, if the first gives `output`, and the rest `others`."""
        outputs = np.repeat(others[None], len(rows[0]), axis=0)
        outputs[0] = output
        return np.reshape(grad(loss)(outputs, *rows), (len(outputs), -1))

    def taken(rows: Array) -> list[Array]:
        return [part[rows] for part in targets]

    pulls = ((rows, abs(slopes(output, *taken(rows))).max(axis=1)) for rows in pieces)
    probe = next((taken(rows[[pull.argmax()]]) for rows, pull in pulls if pull.max() > 0), None)
    if probe is None:
        return None
    alone = slopes(output, *probe)[0]

    def diluted(*rows: Numeric, others: Array = output) -> Numeric:
        return slopes(others, *map(np.concatenate, zip(probe, rows, strict=True)))[0]

    def total(slope: Numeric) -> Numeric:
        """Σ dᵢ / d_probe, for the rows that have diluted the probe's gradient to this."""
        return (alone @ alone) / (slope @ alone) - 1

    shares = np.ones(count)
    for rows in pieces:
        parts = np.array_split(rows, [len(rows) // 3 or 1])
        # With other outputs, since a denominator that depends on them cannot be known beforehand.
        found = [diluted(*taken(part), others=1 - output) for part in parts]
        if np.allclose([*map(total, found)], [*map(len, parts)], rtol=1e-9, atol=0):
            continue
        shares[rows] = _each(lambda *row: total(diluted(*row)), taken(rows[:, None]))
        restored = [x * (1 + shares[part].sum()) for x, part in zip(found, parts, strict=True)]
        if not np.allclose(restored, alone, 0, ADDITIVE * abs(alone).max()):
            if np.allclose(found, [diluted(*taken(part)) for part in parts], 1e-9, 0):
                raise SeveralDenominators
            return None  # its rows affect each other, as in a root mean square or a ranking
    is_uneven = shares.min() > -1e-9 and np.ptp(shares) > 1e-6 * max(shares.max(), 1)
    return shares.clip(0) / shares.mean() if is_uneven else None


def _each(total: Callable[..., Numeric], batches: list[Array]) -> Array:
    """`total` of each of these batches of one row."""
    with contextlib.suppress(Exception):  # the loss may index by a mask, which `vmap` cannot map
        return np.asarray(vmap(total)(*batches))
    table = np.hstack([part.reshape(len(part), -1) for part in batches])
    _, firsts, places = np.unique(table, True, True, axis=0)
    return np.array([total(*(part[i] for part in batches)) for i in firsts])[places.ravel()]
