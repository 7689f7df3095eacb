"""Under a transform, a comparison serves code that was written for Python's or NumPy's floats."""

import numpy as np
import pytest

from autograd import Value, grad, gradcheck, jacfwd, jit, scan

WEIGHTS = np.array([2.0, 3.0])
# Each is constant near the points below. The plain call on that kind of float is the reference.
FOR_NUMPY = [
    lambda x: np.where(~(x > 0), 2.0, 3.0),
    lambda x: 2.0 if ~(np.sin(x) <= 0) else 3.0,
    lambda x: 2.0 * ~np.isnan(x) + ~np.isclose(x, 1.0),
    lambda x: 1.0 + ~((x > 0) & (x < 2)) + 2 * ~((x == 1) | (x >= 2)) + 4 * ~((x != 1) ^ True),
    lambda x: WEIGHTS[np.array([x > 0, ~(x > 2)])].sum(),
    lambda x: (WEIGHTS * ~(x > 0)).sum() + ((x > 2) * WEIGHTS).sum(),
    lambda x: scan(lambda done, _: (x > 0, 1.0 * ~done), np.False_, length=3)[1].sum(),
]
FOR_PYTHON = [
    lambda x: (x > 0) - (x < 0),
    lambda x: (x > 0) + (x > 2),
    lambda x: sum(x > edge for edge in (0, 2)) + (-1) ** (x > 2) - (x > 0) / 2,
    lambda x: [2.0, 3.0][x > 0] + {True: 1.0, False: 5.0}[x > 2] + float(x > 0),
    lambda x: max(x > 0, x > 2) + ((x > 0) == (x > 2)) + -(x > 0),
]


@pytest.mark.parametrize("derive", [grad, jacfwd, lambda f: jit(grad(f), quiet=True)])
@pytest.mark.parametrize(
    ("factor", "kind"), [(f, np.float64) for f in FOR_NUMPY] + [(f, float) for f in FOR_PYTHON]
)
def test_the_branch_is_that_of_the_plain_call(factor, kind, derive):
    slope = derive(lambda x: x * factor(x))
    for x in map(kind, (-1, 1, 2.5)):
        assert slope(x) == factor(x)


def test_gradcheck_takes_that_branch_too():
    gradcheck(lambda x: np.where(~(x > 0), x.detach(), x), np.float64(1))


def test_outside_a_transform_it_is_pythons_bool():
    assert (Value(1.0) > 0) is True
    assert ~np.isnan(Value(1.0)) is ~np.isnan(1.0)
    assert grad(lambda x: (x, x > 0), has_aux=True)(1.0)[1] is True


@pytest.mark.parametrize("derive", [grad, jacfwd, lambda f: jit(grad(f), quiet=True)])
def test_true_plus_true_is_not_two_for_a_numpy_scalar(derive):
    slope = derive(lambda x: x * ((x > 0) + (x > 0.5)))
    assert slope(np.float64(0.25)) == 1
    with pytest.raises(TypeError, match=r"1 \* a \+ b"):
        slope(np.float64(1))
    assert derive(lambda x: x * (1 * (x > 0) + (x > 0.5)))(np.float64(1)) == 2
