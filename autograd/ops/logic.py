"""Comparisons and other questions about the data. Their answers are plain booleans and integers."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from autograd.base.kinds import Elementwise, Shaped
from autograd.base.symbolic import Numeric, innermost, shape_of


def _question(name: str, scalar: Callable[..., Any], array: Any, sign: str = "") -> Elementwise:
    return Elementwise(name, scalar, array, discrete=True, sign=sign)


def _search(name: str, array: Callable[..., Any], default_axis: int | None = None) -> Shaped:
    """A question about whole axes, which takes NumPy's settings as they are."""

    def batch(operands: Any, batched: Any, axis: Any = default_axis, **params: Any) -> Numeric:
        (x,) = operands
        if axis is not None:
            axes = tuple(a + 1 for a in normalize_axis_tuple(axis, x.ndim - 1))
            return row(x, axis=axes if isinstance(axis, tuple) else axes[0], **params)
        out = row(x.reshape(len(x), math.prod(x.shape[1:])), axis=1, **params)
        return out.reshape((len(x),) + (1,) * (x.ndim - 1)) if params.get("keepdims") else out

    row = Shaped(name, array, discrete=True, batch=batch)
    return row


less = _question("<", operator.lt, np.less, "<")
less_equal = _question("<=", operator.le, np.less_equal, "≤")
greater = _question(">", operator.gt, np.greater, ">")
greater_equal = _question(">=", operator.ge, np.greater_equal, "≥")
equal = _question("==", operator.eq, np.equal, "=")
not_equal = _question("!=", operator.ne, np.not_equal, "≠")
isnan = _question("isnan", math.isnan, np.isnan)
isfinite = _question("isfinite", math.isfinite, np.isfinite)

both = _question("&", operator.and_, np.bitwise_and, "∧")
either = _question("|", operator.or_, np.bitwise_or, "∨")
invert = _question("~", operator.not_, np.invert, "¬")

any_true = _search("any", np.any)
all_true = _search("all", np.all)
argmax = _search("argmax", np.argmax)
argmin = _search("argmin", np.argmin)
argsort = _search("argsort", np.argsort, default_axis=-1)


def everywhere(condition: Numeric) -> bool:
    """Whether a check of the input holds for all entries, and under `vmap` for all examples."""
    condition = innermost(condition)
    return bool(all_true(condition) if shape_of(condition) else condition)
