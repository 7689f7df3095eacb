"""The random numbers behind initial weights, dropout and shuffling.

Every thread and every forked process has a generator of its own, derived from the latest seed. So
workers never draw the same numbers unless they seed alike, and one can rewind without the others.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from autograd.base.mode import current_mode
from autograd.base.primitive import Numeric, Primitive


class _Seed:
    """What the threads share."""

    latest: Any = None  # with none, each generator starts from the system's entropy
    spawn_keys = itertools.count()  # numbers the threads that derive theirs from it
    restarts = 0  # how often the main thread has seeded


class _Stream(threading.local):
    """What each thread has to itself."""

    generator: np.random.Generator
    restarts = -1  # those that it has followed
    is_held = False  # inside `seeded`, where it follows none
    forks = 0


_stream = _Stream()


def generator() -> np.random.Generator:
    """This thread's generator. `jit` replays only draws made by `uniform` and `normal`."""
    if _stream.restarts != _Seed.restarts and not _stream.is_held:
        _restart(np.random.SeedSequence(_Seed.latest, spawn_key=[next(_Seed.spawn_keys)]))
    return _stream.generator


def _restart(sequence: np.random.SeedSequence) -> None:
    fresh = np.random.default_rng(sequence)
    vars(_stream).setdefault("generator", fresh).bit_generator.state = fresh.bit_generator.state
    _stream.restarts = _Seed.restarts


def seed(number: int) -> None:
    """Restart the generator, so that the same program gives the same numbers.

    In the main thread it restarts those of the other threads too, each with numbers of its own.

    >>> seed(0); first = uniform(); seed(0); first == uniform()
    True
    """
    sequence = np.random.SeedSequence(number)
    _Seed.latest, _Seed.spawn_keys = number, itertools.count()
    _Seed.restarts += threading.current_thread() is threading.main_thread()
    _stream.forks = 0
    _restart(sequence)


def get_state() -> Mapping[str, Any]:
    """Where this thread's generator stands, as a dict that JSON can hold."""
    return generator().bit_generator.state


def set_state(state: Mapping[str, Any]) -> None:
    """Put this thread's generator where `get_state` found it."""
    generator().bit_generator.state = state


@contextlib.contextmanager
def rewound() -> Iterator[None]:
    """A block whose draws are put back, so that the numbers after it are what they would be.

    >>> with rewound():
    ...     first = uniform()
    >>> first == uniform()
    True
    """
    before = get_state()
    try:
        yield
    finally:
        if get_state() != before:  # `jit` cannot replay it otherwise
            set_state(before)


@contextlib.contextmanager
def seeded(number: int) -> Iterator[None]:
    """A block that draws from a seed of its own, whatever other threads do meanwhile.

    >>> with seeded(0):
    ...     print(round(uniform(), 4))
    0.637
    """
    with rewound():
        was_held = _stream.is_held
        try:
            _stream.is_held = True
            set_state(np.random.PCG64(number).state)
            yield
        finally:
            _stream.is_held = was_held


def _count_fork() -> None:
    _stream.forks += 1


def _part_from_parent() -> None:
    """A child's numbers follow from its parent's state and from which child it is."""
    if _Seed.latest is not None or hasattr(_stream, "generator"):
        _Seed.latest = [*get_state()["state"].values(), _stream.forks]
        _restart(np.random.SeedSequence(_Seed.latest))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_count_fork, after_in_child=_part_from_parent)

draw_uniform = Primitive("uniform", lambda shape: generator().random(shape))
draw_normal = Primitive("normal", lambda shape: generator().standard_normal(shape))


def _draw(op: Primitive, shape: Any) -> Numeric:
    mode = current_mode()
    if mode.batches:  # under `vmap` each example draws numbers of its own
        shape = (*(count for count, _ in mode.batches), *np.empty(shape or (), dtype=[]).shape)
    params = {"shape": shape}
    numbers = op.array(**params) if mode.tracer is None else mode.tracer.apply(op, (), params)
    for _, as_batch in mode.batches:
        numbers = as_batch(numbers)
    return numbers


def uniform(shape: int | tuple[int, ...] | None = None) -> Numeric:
    """A float or an array drawn evenly from [0, 1). Under `jit`, every call draws anew."""
    return _draw(draw_uniform, shape)


def normal(shape: int | tuple[int, ...] | None = None) -> Numeric:
    """A float or an array drawn from N(0, 1). Under `jit`, every call draws anew."""
    return _draw(draw_normal, shape)
