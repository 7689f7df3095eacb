"""Comparisons and other questions about the data. Their answers are plain booleans and integers."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.primitive import Primitive


def _question(name: str, scalar: Callable[..., Any] | None, array: Callable[..., Any]) -> Primitive:
    return Primitive(name, scalar, array, discrete=True)


less = _question("<", operator.lt, np.less)
less_equal = _question("<=", operator.le, np.less_equal)
greater = _question(">", operator.gt, np.greater)
greater_equal = _question(">=", operator.ge, np.greater_equal)
equal = _question("==", operator.eq, np.equal)
not_equal = _question("!=", operator.ne, np.not_equal)
isnan = _question("isnan", math.isnan, np.isnan)
isfinite = _question("isfinite", math.isfinite, np.isfinite)

both = _question("&", operator.and_, np.bitwise_and)
either = _question("|", operator.or_, np.bitwise_or)
invert = _question("~", operator.not_, np.invert)

any_true = _question("any", None, np.any)
all_true = _question("all", None, np.all)
argmax = _question("argmax", None, np.argmax)
argmin = _question("argmin", None, np.argmin)
argsort = _question("argsort", None, np.argsort)
