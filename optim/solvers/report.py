"""A fit in words: values with their errors, χ², and strong correlations."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from optim.numerics.linear_algebra import Array

STRONG, MOST_CORRELATIONS = 0.8, 8


def rounded(value: float, error: float) -> tuple[str, str]:
    """The error to two digits, and the value to the same place.

    >>> rounded(2459000.51234, 0.00123), rounded(6.6261e-34, 1.2e-36)
    (('2459000.5123', '0.0012'), ('6.626e-34', '0.012e-34'))
    """
    if not (0 < error < math.inf and math.isfinite(value)) or error < 1e-13 * abs(value):
        return f"{value:.12g}" if error < math.inf else f"{value:.6g}", f"{error:.2g}"
    place = int(f"{error:.1e}".partition("e")[2]) - 1
    power = math.floor(math.log10(max(abs(value), error)))
    if power >= -4 and place <= 2:
        return tuple(f"{round(x, -place):.{max(-place, 0)}f}" for x in (value, error))  # type: ignore[return-value]
    return tuple(f"{x / 10.0**power:.{max(power - place, 0)}f}e{power}" for x in (value, error))  # type: ignore[return-value]


class Uncertain(NamedTuple):
    """A `value` and its standard error `stderr`: two numbers, or two arrays."""

    value: Any
    stderr: Any

    def __repr__(self) -> str:
        if np.size(self.value) > 12:
            return f"Uncertain(value={self.value!r}, stderr={self.stderr!r})"
        pairs = zip(np.ravel(self.value), np.ravel(self.stderr), strict=True)
        text = ", ".join(" ± ".join(rounded(*pair)) for pair in pairs)
        return f"[{text}]" if np.ndim(self.value) else text


def table(
    names: Sequence[str], values: Array, errors: Array, notes: Mapping[str, str]
) -> list[str]:
    """A line for each parameter."""
    rows = []
    for name, value, error in zip(names, values, errors, strict=True):
        number, spread = rounded(value, error)
        note = notes.get(name, "not determined by the data" if error == math.inf else "")
        rows.append((name, number, "" if note == "fixed" else f"± {spread}", note))
    a, b, c = (max(len(row[i]) for row in rows) for i in range(3))
    return [f"  {w:<{a}} = {x:>{b}} {y:<{c}}  {z}".rstrip() for w, x, y, z in rows]


def goodness(chi2: float, dof: float, has_sigma: bool) -> list[str]:
    """χ² means something only against given errors. Without them, the scatter is the news."""
    freedom = f"{dof:.6g} degree{'s' * (dof != 1)} of freedom"
    if not dof > 0:
        return [f"χ² = {chi2:.4g} with {freedom}"] * math.isfinite(chi2 + dof)
    if has_sigma:
        return [f"χ² = {chi2:.4g} with {freedom}, χ²/dof = {chi2 / dof:.3g}"]
    return [f"χ² = Σ r² = {chi2:.4g} with {freedom}, scatter = {math.sqrt(chi2 / dof):.3g}"]


def correlations(names: Sequence[str], matrix: Array) -> list[str]:
    pairs = [x for x in itertools.combinations(range(len(names)), 2) if abs(matrix[x]) >= STRONG]
    pairs.sort(key=lambda pair: -abs(matrix[pair]))
    lines = [f"  {names[i]}, {names[j]}: {matrix[i, j]:+.3f}" for i, j in pairs]
    if len(lines) > MOST_CORRELATIONS:
        lines[MOST_CORRELATIONS:] = [f"  and {len(lines) - MOST_CORRELATIONS} more"]
    return ["Strong correlations:", *lines] if lines else []
