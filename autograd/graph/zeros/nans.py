"""The test that decides whether a pass is repeated with masks."""

from __future__ import annotations

import math
from collections.abc import Iterable

from numpy import ndarray

from autograd.base.symbolic import NUMBERS, Numeric, Symbolic, innermost, shape_of
from autograd.graph.zeros.masks import any_of
from autograd.ops import logic
from autograd.ops.kernels import sum_of_squares


def has_nan(numbers: Iterable[Numeric], roots: Iterable[Numeric] = ()) -> bool:
    """Whether there is a NaN, in any example of a batch. Under `jit` the answer is one guard.

    An infinite root counts too, as ∞ − ∞, since a finite gradient of it may be false.
    """
    for root in roots:
        if type(out := root.out) not in NUMBERS or not math.isfinite(out):
            numbers = [*numbers, (out := innermost(out)) - out]
    unknown = []
    for x in numbers:
        if (kind := type(x)) is not float and kind is not ndarray:
            kind = type(x := innermost(x))
        if kind is float:
            if x != x:
                return True
        elif kind is not ndarray and isinstance(x, Symbolic):
            unknown.append(logic.any_true(logic.isnan(x)) if shape_of(x) else logic.isnan(x))
        elif x is not None and math.isnan(sum_of_squares(x)):
            return True  # a sum of squares is NaN only if an entry is, and takes one pass
    return bool(unknown and any_of(unknown))
