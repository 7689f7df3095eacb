"""Numbers and arrays as short text."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

SMALL = 48  # an array with no more entries than this is shown in full
DIGITS = ContextVar[int | None]("DIGITS", default=None)  # if set, of every number
_IN_ASCII = {
    "∂": "d", "−": "-", "·": "*", "×": "x", "…": "...", "→": "->", "∞": "inf", "≤": "<=", "≥": ">=",
    "≠": "!=", "∧": "&", "∨": "|", "ᵀ": ".T", "⁻": "-", "χ": "chi", "Σ": "sum", "±": "+/-",
    "π": "pi", **dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789", strict=True)),
}  # fmt: skip


def number(x: Any, digits: int = 4) -> str:
    """A number with a real minus sign and no needless zeros.

    >>> number(-4.0), number(1 / 3), number(2.5e-7), number(12345.0)
    ('−4', '0.3333', '2.5e−7', '12345')
    """
    x, digits = float(x) + 0.0, DIGITS.get() or digits  # adding 0 turns −0 into 0
    if math.isnan(x):
        return "NaN"
    text = f"{x:.0f}" if 10**digits - 1 < abs(x) < 1e6 else f"{x:.{digits}g}"
    return re.sub(r"e\+?(-?)0*", r"e\1", text).replace("inf", "∞").replace("-", "−")


@contextmanager
def in_digits(digits: int | None) -> Iterator[None]:
    """Inside, every number is written with so many significant digits."""
    if digits not in (None, *range(1, 18)):
        raise ValueError(f"digits must be a whole number from 1 to 17, not {digits!r}")
    token = DIGITS.set(digits and int(digits))
    try:
        yield
    finally:
        DIGITS.reset(token)


def summary(x: Any, room: int = 26) -> str:
    """A number; or an array's entries if they fit in `room` characters, and otherwise its range.

    >>> summary(np.array([1.0, -2.0])), summary(np.arange(100.0))
    ('[1, −2]', '0 … 99')
    """
    if np.ndim(x) == 0:
        return number(x)
    if 0 < x.size <= room // 3 and len(text := entries(x)) <= room:
        return text
    return extent(x)


def extent(x: Any) -> str:
    """From the smallest entry to the largest, and how many are NaN."""
    if x.size == 0:
        return "empty"
    missing = int(np.isnan(x).sum())
    if missing == x.size:
        return "all NaN"
    low, high = number(np.nanmin(x), 3), number(np.nanmax(x), 3)
    if missing:
        return f"{low} … {high}, {missing:,} NaN"
    return f"all {low}" if low == high else f"{low} … {high}"


def for_print(text: str) -> str:
    """The text, spelled in ASCII where the standard output has no ∂, as in a pipe on Windows."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        text = re.sub("[⁻⁰¹²³⁴-⁹]+", r"^\g<0>", text).translate(str.maketrans(_IN_ASCII))
    return text.encode(encoding, "backslashreplace").decode(encoding)


def shape_text(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))


def subscript(index: Sequence[Any]) -> str:
    """`[1, 2]`, or nothing for a single number."""
    return str(list(map(int, index))) if index else ""


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def entries(x: Any) -> str:
    """
    >>> entries(np.eye(2) / 3)
    '[[0.333, 0], [0, 0.333]]'
    """
    return number(x, 3) if np.ndim(x) == 0 else f"[{', '.join(map(entries, x))}]"
