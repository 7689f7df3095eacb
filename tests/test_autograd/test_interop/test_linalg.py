"""Singular matrices and repeated eigenvalues give the right number or an error."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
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
        (lambda a: np.linalg.eigvals(a).min(), np.triu(RANK_2) * [1, 2, 3], TIED),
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


TURN = np.linalg.qr(WEIGHTS + np.eye(3))[0]
RANK_1 = np.outer([1.0, -2.0, 0.5, 3.0, 1.0], [2.0, 1.0, -1.0])
SKEW = np.array([[1.0, 0.3, -0.2], [0.1, 1.0, 0.4], [0.5, -0.3, 1.0]])


def spectrum(*values):
    return TURN @ np.diag(values) @ TURN.T


@pytest.mark.parametrize(
    ("part", "a"),
    [
        (lambda a: np.linalg.svd(a, full_matrices=False)[0][:, 0], RANK_1),
        (lambda a: np.linalg.svd(a)[0][:, 0], RANK_1),
        (lambda a: np.linalg.svd(a)[2][0], RANK_1),
        (lambda a: np.linalg.svd(a)[2][0], RANK_1.T),
        (lambda a: np.linalg.svd(a)[1][:1], RANK_1),
        (lambda a: np.linalg.svd(a)[0][:, :2], RANK_2),
        (lambda a: np.linalg.eigh(a)[1][:, -1], TIED),
        (lambda a: np.linalg.eigh(a)[1].T[-1], spectrum(0, 0, 5)),
        (lambda a: np.linalg.eigh(a)[1][..., -1], np.stack([TIED, spectrum(1, 2, 3)])),
        (lambda a: np.linalg.eigh(a)[0].sum(keepdims=True), TIED),
        (lambda a: np.linalg.qr(a)[0][:, 0], RANK_1),
        (lambda a: np.linalg.qr(a)[0][:, :2], RANK_2.T[:, ::-1]),
    ],
)
def test_the_well_defined_part_of_a_degenerate_decomposition(part, a, run):
    def f(a):
        return np.sum(np.cos(part(a) * np.arange(1.0, 1 + part(a).shape[-1])))  # whatever its sign

    (expected,) = differences(f, [a])
    for derive in (grad, jacfwd):
        assert_allclose(run(derive(f), a), expected, atol=1e-8)
    assert_allclose(ag.vmap(grad(f))(np.stack([a, a])), [expected] * 2, atol=1e-8)


@pytest.mark.parametrize("derive", [grad, jacfwd])
def test_the_leading_eigenvalue_of_a_matrix_that_is_not_symmetric(derive):
    a = np.array([[2.0, 0.0, 1.0], [0.0, 2.0, -3.0], [0.0, 0.0, 5.0]])
    expected = np.outer([0, 0, 1], [1 / 3, -1, 1])  # its left and right eigenvectors
    assert_allclose(derive(lambda a: np.linalg.eigvals(a).max())(a), expected, atol=1e-14)
    with pytest.raises(LinAlgError, match="repeated eigenvalue"):
        derive(lambda a: np.linalg.eigvals(a).min())(a)


@pytest.mark.parametrize("derive", [grad, jacfwd])
def test_a_zero_that_was_computed_does_not_excuse_a_tie(derive):
    def logarithm(a):
        w, v = np.linalg.eigh(a)
        return np.sum((v * np.log(w)) @ v.T * WEIGHTS)

    with pytest.raises(LinAlgError, match="repeated eigenvalue"):
        derive(logarithm)(np.eye(3))


def rebuilt_by_eigh(a):
    w, v = np.linalg.eigh((a + a.T) / 2)
    return (v * w) @ v.T + (a - a.T) / 2


def rebuilt_by_eig(a):
    w, v = np.linalg.eig(a)
    return (v * w) @ np.linalg.inv(v)


def rebuilt_by_svd(a):
    u, s, vt = np.linalg.svd(a, full_matrices=False)
    return (u * s) @ vt


def rebuilt_by_qr(a):
    return np.matmul(*np.linalg.qr(a))


@pytest.mark.parametrize(
    ("rebuilt", "matrix"),
    [
        (rebuilt_by_eigh, lambda gap: spectrum(1, 1 + gap, 2)),
        (rebuilt_by_eig, lambda gap: SKEW @ np.diag([1, 1 + gap, 2]) @ np.linalg.inv(SKEW)),
        (rebuilt_by_eig, lambda gap: np.array([[1, 1, 0.5], [0, 1 + gap, 0.3], [0, 0, 2]])),
        (rebuilt_by_svd, lambda gap: spectrum(1, 1 + gap, 2)),
        (rebuilt_by_svd, lambda gap: np.vstack([spectrum(gap, 1, 2), np.zeros(3)])),
        (rebuilt_by_qr, lambda gap: spectrum(gap, 1, 2)),
        (rebuilt_by_qr, lambda gap: np.vstack([spectrum(gap, 1, 2), np.zeros(3)])),
    ],
)
@pytest.mark.parametrize("derive", [grad, jacfwd])
def test_a_higher_derivative_that_rounding_would_swamp_is_an_error(rebuilt, matrix, derive):
    """Each function multiplies the factors out again, so its derivatives are those of a cube."""
    along = np.random.default_rng(0).normal(size=matrix(1).shape)

    def second(gap):
        return derive(derive(lambda t: np.sum(rebuilt(matrix(gap) + t * along) ** 3)))(0.0)

    for gap in [0.1, 0.03, 1e-2, 1e-3, 1e-4, 3e-5, 1e-5, 1e-7]:
        try:
            assert second(gap) == pytest.approx(6 * np.sum(matrix(gap) * along**2), rel=1e-4)
        except LinAlgError:
            assert gap < (0.03 if rebuilt is rebuilt_by_eig else 1e-3)
    for gap in (1e-9, 0):
        with pytest.raises(LinAlgError):
            second(gap)


def test_a_narrow_gap_elsewhere_leaves_second_derivatives_alone(run):
    a, along = spectrum(1, 1 + 1e-9, 3), WEIGHTS + WEIGHTS.T

    def exact(t):
        return mpmath.eigsy(mpmath.matrix(a) + t * mpmath.matrix(along))[1][0, 2] ** 2

    with mpmath.workdps(40):
        expected = float(mpmath.diff(exact, 0, 2, h=1e-15))
    for derive in (grad, jacfwd):
        second = derive(derive(lambda t: np.linalg.eigh(a + t * along)[1][0, 2] ** 2))
        assert run(second, 0.0) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("values", [np.linalg.eigvalsh, np.linalg.svdvals])
@pytest.mark.parametrize("d", [np.array([1e13, 1, 2]), np.array([4e5, 1, 2], np.float32)])
def test_small_values_beside_a_large_one_are_neither_tied_nor_zero(values, d, run):
    for derive in (grad, jacfwd):
        assert_allclose(run(derive(lambda d: np.log(values(np.diag(d))).sum()), d), 1 / d, 1e-6)


@pytest.mark.parametrize("scale", [1e-100, 1e12, 1e100])
def test_the_slope_of_expm_in_any_units(scale, run):
    expected = scipy.linalg.expm_frechet(SKEW.T, WEIGHTS)[1]

    def f(a):
        return np.sum(linalg.expm(a) * WEIGHTS)

    assert_allclose(run(grad(lambda a: scale * f(a)), SKEW), scale * expected, 1e-12)
    found = run(lambda a: ag.jvp(f, a, scale * RANK_2), SKEW)
    assert_allclose(found, scale * np.sum(expected * RANK_2), 1e-12)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_a_norm_of_any_order_in_any_units(scale, run):
    x = np.array([3.0, -4.0, 5.0])
    value, slope = run(ag.value_and_grad(lambda x: np.linalg.norm(x, 3)), scale * x)
    assert_allclose([value / scale, *slope], [6, *(x * abs(x) / 36)])


def test_eigenvalues_of_a_matrix_in_mixed_units():
    def largest(k):
        return np.linalg.eigvals(np.array([[1, 1e12], [1e-12, 2]]) * k ** np.eye(2)).max()

    def exact(k):
        return 1.5 * k + np.sqrt(k * k / 4 + 1)

    for derive in (grad, hessian):
        assert derive(largest)(1.0) == pytest.approx(derive(exact)(1.0))
