"""Bounds and fixed parameters, for every method."""

import pickle

import numpy as np
import pytest
from scipy import optimize

from optim import least_squares, minimize

METHODS = ["newton", "dfp", "bfgs", "lbfgs"]


def linear_problem(seed, size=6):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=(15, size)) @ rng.normal(size=(size, size))
    return a, 3 * rng.normal(size=15), -rng.uniform(0, 0.5, size), rng.uniform(0, 0.5, size)


@pytest.mark.parametrize("method", [*METHODS, "lm"])
@pytest.mark.parametrize("seed", range(6))
def test_bounded_linear_fits_equal_an_active_set_solver(method, seed):
    a, y, lower, upper = linear_problem(seed)
    expected, seen = optimize.lsq_linear(a, y, (lower, upper), "bvls"), []

    def residuals(x):
        seen.append(np.array(getattr(x, "data", x) if not isinstance(x, np.ndarray) else x))
        return a @ x - y

    f = residuals if method == "lm" else lambda x: (residuals(x) ** 2).sum()
    result = minimize(f, np.zeros(6), method, bounds=list(zip(lower, upper, strict=True)))
    assert result.success and "bound" in result.message
    np.testing.assert_allclose(result.x, expected.x, atol=1e-8)
    np.testing.assert_array_equal(result.active_mask, expected.active_mask)
    assert ((lower <= seen) & (seen <= upper)).all()  # probes included


@pytest.mark.parametrize("method", ["lbfgs", "newton", "lm"])
def test_many_non_negative_unknowns(method):
    rng = np.random.default_rng(0)
    a, y = rng.normal(size=(120, 60)), rng.normal(size=120)
    f = (lambda x: a @ x - y) if method == "lm" else lambda x: ((a @ x - y) ** 2).sum()
    result = minimize(f, np.ones(60), method, bounds=optimize.Bounds(0, np.inf))
    assert result.success
    np.testing.assert_allclose(result.x, optimize.nnls(a, y)[0], atol=1e-8)


@pytest.mark.parametrize("method", [*METHODS, "adam", "sgd"])
def test_a_curved_valley_that_ends_on_a_bound(method):
    def f(x):
        return (1 - x[0]) ** 2 + 3 * (x[1] - x[0] ** 2) ** 2

    settings = {} if method in METHODS else {"lr": 0.03}
    result = minimize(f, [-1, 9], method, bounds=[(None, 0.5), (0, 1)], **settings)
    assert result.success and result.on_bounds == {"x[0]": "upper"}
    assert result.x == pytest.approx([0.5, 0.25], abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_corners_slopes_and_infinite_slopes(method):
    corner = minimize(lambda x: x[0] - x[1], [0.5, 0.5], method, bounds=[(0, 1)])
    assert corner.success and corner.x.tolist() == [0, 1]
    root = minimize(lambda x: np.sqrt(x), 1.0, method, bounds=[(0, None)])
    assert root.success and root.x == 0
    top = minimize(lambda x: -x * x, 0.0, method, bounds=[(0, 2)])
    assert top.success and top.x == 2


def test_an_absent_peak_ends_on_its_bound_with_an_open_position():
    x = np.linspace(0, 10, 40)
    y = -0.1 + 0 * x
    start = {"height": 1, "centre": 5}
    fit = least_squares(
        lambda p: p["height"] * np.exp(-((x - p["centre"]) ** 2)) - y,
        start,
        bounds={"height": (0, None), "centre": (2, 8)},
    )
    assert fit.success and fit.on_bounds["height"] == "lower" and fit.stderr["centre"] == np.inf


@pytest.mark.parametrize(
    "settings",
    [{"fixed": 1}, {"fixed": ["x[1]"]}, {"fixed": {-2: 0.25}}, {"bounds": {1: (0.25, 0.25)}}],
)
def test_a_fixed_entry_of_an_array(settings):
    a, y, _, _ = linear_problem(0, 3)
    start = [0, 9, 0] if isinstance(settings.get("fixed"), dict) else [0, 0.25, 0]
    fit = least_squares(lambda x: a @ x - y, start, **settings)
    rest = least_squares(lambda x: a[:, ::2] @ x + 0.25 * a[:, 1] - y, [0, 0])
    np.testing.assert_allclose(fit.x, np.insert(rest.x, 1, 0.25))
    np.testing.assert_allclose(fit.stderr, np.insert(rest.stderr, 1, 0))
    assert fit.dof == 13 and "fixed" in repr(fit)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"bounds": (1, 0)}, "lower bound of a, 1, is above"),
        ({"bounds": (2, 3)}, "a starts at 1, beyond its bound of 2"),
        ({"bounds": ([0, 0, 0], 5)}, "one number or 2 of them"),
        ({"bounds": (np.nan, 5)}, "no NaN"),
        ({"bounds": {"c": (0, 1)}}, "bounds names 'c', but the parameters are a, b"),
        ({"fixed": "c"}, "fixed names 'c'"),
        ({"fixed": ["a", "b"]}, "every parameter is fixed"),
        ({"loss": "l1"}, "soft_l1"),
        ({"f_scale": 0}, "f_scale"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        least_squares(lambda p: [p["a"], p["b"]], {"a": 1, "b": 1}, **settings)


@pytest.mark.parametrize("method", [*METHODS, "rprop"])
def test_hess_inv_is_the_covariance_of_a_likelihood_fit(method):
    data = np.random.default_rng(0).normal(3, 2, 200)

    def surprise(p):
        return (np.log(p["sd"]) + 0.5 * ((data - p["mean"]) / p["sd"]) ** 2).sum()

    result = minimize(surprise, {"mean": 0, "sd": 1}, method, bounds={"sd": (1e-3, None)})
    expected = np.diag([data.var() / 200, data.var() / 400])
    np.testing.assert_allclose(result.hess_inv, expected, atol=1e-7)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).hess_inv, result.hess_inv)


def test_hess_inv_is_never_that_of_later_data():
    data = np.ones(3)
    result = minimize(lambda x: (data * x**2 - x).sum(), 1.0)
    data *= 2
    with pytest.raises(RuntimeError, match="have changed"):
        result.hess_inv  # noqa: B018


def test_hess_inv_of_fixed_and_redundant_parameters():
    result = minimize(lambda x: (x[0] + x[1] - 1) ** 2 + (x[2] - x[3]) ** 2, np.ones(4), fixed=3)
    assert result.hess_inv.diagonal() == pytest.approx([np.inf, np.inf, 0.5, 0])
