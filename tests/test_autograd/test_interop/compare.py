"""Hold a function on nodes, and compiled, to what it gives on plain arrays."""

import os
import warnings

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd.graph.assignment.assignable import unwrapped
from autograd.graph.state import data_of

# Compiling takes most of the time, so by default each test compiles a part of its calls.
THOROUGH = os.environ.get("STEPGRAD_THOROUGH") == "1"


def outcome(f, *args):
    """The results as a flat list, or the error."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            return leaves(f(*args))
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            return error


def leaves(result):
    if isinstance(result, list | tuple):
        return [leaf for item in result for leaf in leaves(item)]
    is_real = isinstance(result, np.ndarray) and result.dtype.kind == "c" and not result.imag.any()
    return [result.real if is_real else result]  # as newer NumPy gives real eigenvalues


def assert_same(found, expected, label="", slack=1):
    """Value, shape and dtype. The tolerance goes by the coarsest precision and largest entry."""
    if isinstance(expected, Exception) or isinstance(found, Exception):
        assert isinstance(expected, Exception), f"{label} raised {found!r}"
        assert isinstance(found, Exception), f"{label} should raise, as with {expected!r}"
        return
    assert len(found) == len(expected), label
    for ours, theirs in zip(found, expected, strict=True):
        ours, theirs = np.asarray(data_of(unwrapped(ours))), np.asarray(unwrapped(theirs))
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), label
        if theirs.dtype.kind != "f":
            assert_array_equal(ours, theirs, label)
        else:
            tolerance = slack * 200 * float(np.finfo(theirs.dtype).eps)
            scale = float(np.max(abs(theirs[np.isfinite(theirs)]), initial=0))
            assert_allclose(ours, theirs, tolerance, tolerance * scale, err_msg=label)


def assert_right_slopes(f, args, label="", reference=None):
    """A random sum of the results, in both modes, against differences of the plain function."""
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=np.shape(y)) for y in leaves(f(*args))]

    def total(*args, f=f):
        return sum(np.sum(y * w) for y, w in zip(leaves(f(*args)), weights, strict=True))

    def moved(step):
        return total(*(x + step * d for x, d in zip(args, along, strict=True)), f=reference or f)

    along = [rng.normal(size=x.shape) for x in args]
    slopes = ag.grad(total, tuple(range(len(args))))(*args)
    found = sum(np.sum(g * d) for g, d in zip(slopes, along, strict=True))
    forward = ag.jvp(lambda point: total(*point), tuple(args), tuple(along))
    assert_allclose(
        [found, forward], (moved(1e-6) - moved(-1e-6)) / 2e-6, 2e-6, 2e-7, err_msg=label
    )


def compiled(f, *args):
    """What the compiled program gives, and why there is none if there is none."""
    fast = ag.jit(f, quiet=True)
    outcome(fast, *args)
    return outcome(fast, *args), fast.eager_reason
