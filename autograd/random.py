"""The library's one random generator, behind initial weights, dropout and shuffling."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from autograd.base.mode import current_mode
from autograd.base.primitive import Numeric, Primitive


@functools.cache
def generator() -> np.random.Generator:
    """The generator itself. `jit` replays only draws made by `uniform` and `normal`."""
    return np.random.default_rng()


def seed(number: int) -> None:
    """Restart the generator, so that the same program gives the same numbers.

    >>> seed(0); first = uniform(); seed(0); first == uniform()
    True
    """
    generator().bit_generator.state = np.random.PCG64(number).state


draw_uniform = Primitive("uniform", None, lambda shape: generator().random(shape))
draw_normal = Primitive("normal", None, lambda shape: generator().standard_normal(shape))


def _draw(op: Primitive, shape: Any) -> Numeric:
    tracer = current_mode().tracer
    return op.array(shape=shape) if tracer is None else tracer.apply(op, (), {"shape": shape})


def uniform(shape: int | tuple[int, ...] | None = None) -> Numeric:
    """A float or an array drawn evenly from [0, 1). Under `jit`, every call draws anew."""
    return _draw(draw_uniform, shape)


def normal(shape: int | tuple[int, ...] | None = None) -> Numeric:
    """A float or an array drawn from N(0, 1). Under `jit`, every call draws anew."""
    return _draw(draw_normal, shape)
