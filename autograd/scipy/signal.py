"""`scipy.signal`, with `convolve` and `correlate` on nodes."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import signal as _signal

from autograd.base.symbolic import Numeric
from autograd.interop.operands import array
from autograd.numpy.passing import for_nodes, passing_to

__getattr__ = passing_to(_signal, globals())


@for_nodes(_signal.convolve)
def convolve(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Numeric:
    """Σₖ in1[k] · in2[n − k], over any number of axes, by the direct sum."""
    a, b = array(in1), array(in2)
    if a.ndim != b.ndim or mode not in ("full", "same", "valid"):
        raise ValueError(
            "convolve takes arrays with as many axes, and the mode 'full', 'same' or 'valid', "
            f"but got shapes {a.shape} and {b.shape} and {mode!r}"
        )
    if mode == "valid" and not (min(np.subtract(a.shape, b.shape)) >= 0):
        if max(np.subtract(a.shape, b.shape)) > 0:
            raise ValueError(
                f"for 'valid', one of the shapes {a.shape}, {b.shape} must hold the other"
            )
        a, b = b, a
    lengths = list(zip(a.shape, b.shape, strict=True))
    kept = {
        "full": [slice(None)] * a.ndim,
        "same": [slice((m - 1) // 2, (m - 1) // 2 + n) for n, m in lengths],
        "valid": [slice(m - 1, n) for n, m in lengths],
    }
    return _full(*sorted((a, b), key=np.size, reverse=True))[tuple(kept[mode])]


def _full(large: Numeric, small: Numeric) -> Numeric:
    """A shifted copy of one array for each entry of the other."""
    if large.ndim == 1:
        return np.convolve(large, small)
    total = 0
    for place in np.ndindex(small.shape):
        margins = [(i, m - 1 - i) for i, m in zip(place, small.shape, strict=True)]
        total = total + np.pad(large * small[place], margins)
    return total


@for_nodes(_signal.correlate)
def correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Numeric:
    """`convolve` with the second array reversed."""
    return convolve(in1, np.flip(array(in2)), mode)
