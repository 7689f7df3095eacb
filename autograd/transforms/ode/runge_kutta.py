"""One step of Dormand and Prince's Runge-Kutta method of order 5, and what its slopes tell."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from autograd.base.symbolic import Numeric

Slope = Callable[[Numeric, Numeric], Numeric]

# Each stage's time within a step, and its weights for the earlier slopes.
STAGES = (
    (1 / 5, (1 / 5,)),
    (3 / 10, (3 / 40, 9 / 40)),
    (4 / 5, (44 / 45, -56 / 15, 32 / 9)),
    (8 / 9, (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729)),
    (1.0, (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656)),
)
STEP = (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84)
# The next two take a seventh slope, the one at the step's end.
ERROR = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
QUARTIC = (
    -12715105075 / 11282082432,
    0,
    87487479700 / 32700410799,
    -10690763975 / 1880347072,
    701980252875 / 199316789632,
    -1453857185 / 822651844,
    69997945 / 29380423,
)


def mixed(weights: Sequence[float], slopes: Sequence[Numeric]) -> Numeric:
    first, *others = (weight * k for weight, k in zip(weights, slopes, strict=True) if weight)
    return sum(others, first)


def step(
    slope: Slope, y: Numeric, t: Numeric, h: Numeric, first: Numeric
) -> tuple[Numeric, list[Numeric], Numeric]:
    """The change of y from t to t + h, the slopes on the way, and where the last was taken.

    `first` is the slope at the start.
    """
    slopes = [first]
    for part, weights in STAGES:
        point = y + h * mixed(weights, slopes)
        slopes.append(slope(point, t + part * h))
    return h * mixed(STEP, slopes), slopes, point


def interpolant(change: Numeric, slopes: Sequence[Numeric], h: Numeric) -> list[Numeric]:
    """The *dense output*: coefficients of a quartic that follows the solution through the step."""
    bend = h * slopes[0] - change
    return [change, bend, change - h * slopes[-1] - bend, h * mixed(QUARTIC, slopes)]


def interpolated(y: Numeric, quartic: Sequence[Numeric], part: Numeric) -> Numeric:
    """The solution after this part of a step that starts at y."""
    a, b, c, d = quartic
    return y + part * (a + (1 - part) * (b + part * (c + (1 - part) * d)))


def rate_of(quartic: Sequence[Numeric], part: Numeric) -> Numeric:
    """The derivative of `interpolated` in the part."""
    a, b, c, d = quartic
    return a + (1 - 2 * part) * (b + 2 * part * (1 - part) * d) + part * (2 - 3 * part) * c
