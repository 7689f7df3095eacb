"""Singular matrices and repeated eigenvalues give the right number or an error."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose
from scipy import special

import autograd as ag
from autograd import grad, hessian, jacfwd
from autograd.scipy import linalg
from tests.test_autograd.test_ops.test_rows import differences

RANK_2 = np.array([[1.0, 2.0, 3.0], [2.0, 4.0, 6.0], [1.0, 0.0, 1.0]])
TIED = np.diag([2.0, 2.0, 5.0])
WEIGHTS = np.arange(9.0).reshape(3, 3)


@pytest.mark.parametrize("a", [RANK_2, np.ones((3, 3)), np.zeros((3, 3)), np.eye(3), -TIED])
def test_the_determinant_has_two_derivatives_at_any_rank(a, run):
    def sarrus(a):
        return np.dot(a[0], np.cross(a[1], a[2]))

    for derive in (grad, hessian, jacfwd):
        assert_allclose(run(derive(np.linalg.det), a), derive(sarrus)(a), atol=1e-13)


@pytest.mark.parametrize(
    ("f", "good", "bad"),
    [
        (lambda a: np.linalg.solve(a, np.ones(3)).sum(), TIED, np.ones((3, 3))),
        (lambda a: np.linalg.inv(a).sum(), TIED, np.ones((3, 3))),
        (lambda a: np.linalg.slogdet(a)[1], TIED, np.ones((3, 3))),
        (lambda a: np.linalg.cholesky(a).sum(), TIED, -TIED),
        (lambda a: np.linalg.qr(a)[0].sum(), TIED, np.diag([1.0, 0.0, 1.0])),
        (lambda a: (np.linalg.eigh(a)[1] ** 2 * WEIGHTS).sum(), RANK_2, TIED),
        (lambda a: (np.linalg.svd(a)[0] ** 2 * WEIGHTS).sum(), TIED + RANK_2, TIED),
        (lambda a: np.linalg.svd(a)[1].sum(), TIED, TIED + np.inf),
        (lambda a: np.linalg.eigvals(a).max(), np.triu(RANK_2) * [1, 2, 3], TIED),
    ],
)
def test_no_derivative_is_an_error_also_in_a_program_compiled_for_another_matrix(f, good, bad):
    fast = ag.jit(grad(f))
    assert_allclose([fast(good), fast(good)], [grad(f)(good)] * 2, atol=1e-13)
    for slope in (grad(f), jacfwd(f), fast):
        with pytest.raises(LinAlgError):
            slope(bad)
    assert_allclose(fast(good), grad(f)(good), atol=1e-13)


@pytest.mark.parametrize("derive", [grad, jacfwd])
def test_tied_values_share_the_gradient(derive, run):
    turn = np.linalg.qr(WEIGHTS + np.eye(3))[0]  # so that the tie holds only up to rounding
    a = turn @ TIED @ turn.T

    def smallest(a):
        return np.linalg.eigvalsh((a + a.T) / 2)[0]

    assert_allclose(run(derive(smallest), a), turn[:, :2] @ turn[:, :2].T / 2, atol=1e-13)
    for b in (a, RANK_2, np.zeros((3, 3))):
        squares = derive(lambda a: np.sum(np.linalg.svdvals(a) ** 2))
        assert_allclose(run(squares, b), 2 * b, atol=1e-13)
    with pytest.raises(LinAlgError, match="repeated eigenvalue"):
        hessian(smallest)(a)


def test_the_spare_singular_vectors_of_a_tall_matrix():
    a = np.random.default_rng(0).normal(size=(5, 2))
    with pytest.raises(LinAlgError, match="full_matrices=False"):
        grad(lambda a: np.linalg.svd(a)[0][0, -1])(a)
    assert ag.gradcheck(lambda a: np.linalg.svd(a)[2][-1] ** 2, a)


def test_pinv_and_lstsq_where_the_rank_is_low_or_values_tie(run):
    def collinear(v):
        a = np.stack([v, 2 * v, np.ones(4)], 1)
        return np.linalg.lstsq(a, np.arange(4.0))[0].sum() + np.linalg.pinv(a, 1e-9)[0, 1]

    v = np.array([0.3, -1.0, 2.0, 0.5])
    assert_allclose(run(grad(collinear), v), differences(collinear, [v])[0], 1e-7)
    for cutoff in (1e-15, 1e-3):
        slope = run(jacfwd(lambda a, cutoff=cutoff: np.linalg.pinv(a, cutoff)), np.eye(2))
        assert_allclose(slope, ag.jacobian(np.linalg.inv)(np.eye(2)), atol=1e-15)


def test_factorisations_and_special_functions_stay_in_machine_code():
    def f(x):
        a = x @ x.T + np.eye(3)
        parts = [
            *(g(a) for g in (np.linalg.inv, np.linalg.det, np.linalg.eigvalsh, np.linalg.pinv)),
            *(y**2 for g in (np.linalg.eigh, np.linalg.svd, np.linalg.qr) for y in g(a)),
            *(np.linalg.slogdet(a)[1], np.linalg.eigvals(a), np.linalg.lstsq(x.T, x[0])[0]),
            *(np.linalg.solve(a, x), linalg.cho_solve(linalg.cho_factor(a), x)),
            *(special.gammaln(a), special.j0(x), special.log_ndtr(x), np.log10(a**2), x % 0.3),
            np.interp(x, [-1, 0, 2], x[:, 0]),
        ]
        return sum(np.sum(np.sin(part)) for part in parts)

    x, fast = np.random.default_rng(0).normal(size=(3, 4)), ag.jit(grad(f))
    fast(x + 0.1)
    assert_allclose(fast(x), grad(f)(x), 1e-9)
    assert "routine" in (program := fast.program(x)) and "call" not in program
