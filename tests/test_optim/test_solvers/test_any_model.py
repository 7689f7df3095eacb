"""Models that cannot be differentiated are fitted by differences, with the same error bars."""

import ctypes
import math

import numpy as np
import pytest
import scipy.optimize
from scipy.integrate import quad, solve_ivp
from scipy.interpolate import CubicSpline

from autograd import jit, odeint
from benchmarks import textbook
from optim import curve_fit, least_squares, minimize

T = np.linspace(0, 4, 25)
Y = 3 * np.exp(-0.7 * T) + 0.03 * np.random.default_rng(0).normal(size=25)
IN_C = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(math.exp)
TABLE = CubicSpline(np.linspace(-1, 20, 4000), np.exp(-np.linspace(-1, 20, 4000)))


def decay(t, a, k):
    return a * np.exp(-k * t)


def integrated(t, a, k, **settings):
    return solve_ivp(lambda _, y: -k * y, (0, 4), [a], t_eval=t, **settings).y[0]


def filled(t, a, k, out=np.empty(25)):  # noqa: B008 - the same array on every call
    for i, time in enumerate(t):
        out[i] = a * math.exp(-k * time)
    return out


OPAQUE = {  # with how closely each follows the exact decay
    "math": (lambda t, a, k: [a * math.exp(-k * x) for x in t], 1e-6),
    "complex": (lambda t, a, k: abs(a * np.exp((2j - k) * t)), 1e-6),
    "C": (lambda t, a, k: a * np.array([IN_C(-k * x) for x in t]), 1e-6),
    "one buffer": (filled, 1e-6),
    "vectorize": (np.vectorize(lambda t, a, k: a * math.exp(-k * t)), 1e-6),
    "spline": (lambda t, a, k: a * TABLE(k * t), 1e-6),
    "quad": (
        lambda t, a, k: [a - quad(lambda s: a * k * math.exp(-k * s), 0, x)[0] for x in t],
        1e-6,
    ),
    "solve_ivp": (integrated, 0.02),
    "LSODA": (lambda t, a, k: integrated(t, a, k, method="LSODA", rtol=1e-5), 0.01),
    "float32": (lambda t, a, k: decay(t, float(a), float(k)).astype("float32"), 1e-3),
    "rounded": (lambda t, a, k: np.round(decay(t, float(a), float(k)), 4), 0.01),
    "rough": (lambda t, a, k: decay(t, a, k) + 1e-4 * np.sin(1e9 * float(a + k) * (1 + t)), 0.02),
}


@pytest.mark.parametrize("name", OPAQUE)
def test_values_and_errors_equal_those_of_the_exact_model(name):
    model, tolerance = OPAQUE[name]
    fit, exact = curve_fit(model, T, Y, [1, 1]), curve_fit(decay, T, Y, [1, 1])
    assert fit.success and exact.finite_differences is None
    np.testing.assert_allclose((fit.x - exact.x) / exact.stderr, 0, atol=10 * tolerance)
    np.testing.assert_allclose(fit.stderr, exact.stderr, rtol=tolerance)
    np.testing.assert_allclose(fit.predict(T).stderr, exact.predict(T).stderr, rtol=3 * tolerance)


def test_the_result_names_the_line():
    def model(t, a, k):
        rate = math.sqrt(k)
        return a * np.exp(-rate * t)

    fit = curve_fit(model, T, Y)
    place = f"{__file__}, line {model.__code__.co_firstlineno + 1}: rate = math.sqrt(k)"
    assert fit.finite_differences.startswith(place) and place in fit.message and place in repr(fit)


@pytest.mark.parametrize("name", list(textbook.MODELS)[::3])
def test_textbook_models_behind_float(name):
    for case in textbook.cases(name, seed=1):
        hidden = lambda x, *p: case.model(x, *map(float, p))  # noqa: B023, E731
        fit, exact = (curve_fit(f, case.x, case.y, case.start) for f in (hidden, case.model))
        assert fit.success and fit.finite_differences, case.name
        np.testing.assert_allclose((fit.x - exact.x) / exact.stderr, 0, atol=0.01)
        np.testing.assert_allclose(fit.stderr, exact.stderr, rtol=0.01)


@pytest.mark.parametrize("method", ["newton", "dfp", "bfgs", "lbfgs", "rprop"])
def test_minimize_by_differences(method):
    def f(x):
        return math.cosh(x[0] - 1) + math.hypot(1, x[1] - x[0] ** 2)

    result = minimize(f, [0, 3], method)
    assert result.success and result.finite_differences
    np.testing.assert_allclose(result.x, [1, 1], atol=1e-5)
    np.testing.assert_allclose(result.hess_inv, np.linalg.inv([[5, -2], [-2, 1]]), rtol=1e-3)


def test_differences_stay_within_the_bounds():
    fit = least_squares(lambda p: [math.sqrt(p[0]) ** 2 + 1, p[1] - p[0]], [2, 2], bounds=(0, 5))
    assert fit.success and fit.x == pytest.approx([0, 0], abs=1e-8)


@pytest.mark.parametrize(
    "model, error",
    [
        (lambda t, a: a * undefined, NameError),  # noqa: F821
        (lambda t, a: a * t[:3] + t, ValueError),
        (lambda t, a: a * t[99], IndexError),
        (lambda t, a: math.exp(a * t), TypeError),
        (lambda t, a: a.no_such_thing, AttributeError),
        (lambda t, a: None, TypeError),
        (lambda t, a: a * np.exp(1j * t), TypeError),
    ],
)
def test_a_mistake_in_the_model_still_raises(model, error):
    with pytest.raises(error):
        curve_fit(model, T, Y)


def test_a_model_that_needs_nodes():
    fit = curve_fit(lambda t, a, k: a * (-k * t).exp(), T, Y)
    assert fit.finite_differences is None and fit.x == pytest.approx(curve_fit(decay, T, Y).x)


def test_a_trial_beyond_the_domain_is_only_a_failed_trial():
    fit = least_squares(lambda p: [math.log(p) + 5, math.sqrt(p)], 10.0)
    exact = least_squares(lambda p: [np.log(p) + 5, np.sqrt(p)], 10.0)
    assert fit.success and fit.x == pytest.approx(exact.x)


def test_an_error_that_bars_the_way_is_raised():
    def model(t, a, k):
        if a > 2:
            raise ValueError("too high")
        return decay(t, a, k)

    with pytest.raises(ValueError, match="too high"):
        curve_fit(model, T, Y)


def test_a_branch_that_cannot_be_differentiated_comes_later():
    fit = curve_fit(lambda t, a, k: decay(t, a if a < 2 else math.sqrt(a * a), k), T, Y)
    exact = curve_fit(decay, T, Y)
    assert "math.sqrt" in fit.finite_differences
    np.testing.assert_allclose([fit.x, fit.stderr], [exact.x, exact.stderr], rtol=1e-6)


def test_a_fit_through_odeint_is_exact_and_follows_its_data():
    def model(t, a, k):
        return odeint(lambda y, _: -k * y, a, t)

    for f, y in ((model, Y), (model, Y[::-1] / 2), (jit(model), Y)):
        fit, exact = curve_fit(f, T, y), curve_fit(decay, T, y)
        assert fit.success and fit.finite_differences is None
        np.testing.assert_allclose([fit.x, fit.stderr], [exact.x, exact.stderr], rtol=1e-5)


def test_a_loop_that_is_fitted_often_takes_its_values_without_derivatives(monkeypatch):
    def model(t, a, k):
        return odeint(lambda y, _: -k * y, a, t)[:, 0]

    monkeypatch.setattr("optim.solvers.strategies.MANY_FITS", 2)
    for y in (Y, 2 * Y, Y[::-1] / 2):
        fit = curve_fit(model, T, y)
        x, cov = scipy.optimize.curve_fit(decay, T, y, xtol=1e-14, ftol=1e-14)
        assert fit.success and fit.finite_differences is None
        np.testing.assert_allclose([fit.x, fit.stderr], [x, cov.diagonal() ** 0.5], rtol=1e-5)
    np.testing.assert_allclose(fit.fun, model(T, *fit.x) - y, rtol=0, atol=1e-13)


def test_a_trial_that_explodes_in_odeint():
    t = np.linspace(0, 0.95, 4)
    fit = curve_fit(
        lambda t, k: odeint(lambda y, _: k * y * y, 1.0, t, rtol=1e-4), t, 1 / (1 - t), 0.5
    )
    assert fit.success and fit.x == pytest.approx([1], rel=1e-3)


def test_a_model_that_is_compiled_already():
    fit = curve_fit(jit(decay), T, Y)
    assert fit.finite_differences is None and fit.x == pytest.approx(curve_fit(decay, T, Y).x)


def _falling(rate, t):
    return odeint(lambda y, _: -rate * y, 2.0, t)


def test_a_fit_through_a_loop_has_the_exact_jacobian_of_its_free_parameters():
    t = np.linspace(0, 3, 12)
    y = 2 * np.exp(-0.7 * t) + 0.5 + 0.1 * t + 0.01 * np.cos(9 * t)

    def misfit(p):
        return _falling(p["rate"], t)[:, 0] + p["line"][0] + p["line"][1] * t - y

    fit = least_squares(misfit, {"line": [0.0, 0.1], "rate": 1.0}, fixed=["line[1]"])
    assert fit.success and fit.finite_differences is None
    expected = np.column_stack([np.ones(12), -2 * t * np.exp(-fit.x["rate"] * t)])
    np.testing.assert_allclose(fit.jac, expected, atol=1e-6)


def test_a_fit_through_a_loop_refuses_a_column_minus_a_row_and_a_loss():
    t = np.linspace(0, 3, 12)
    with pytest.raises(ValueError, match="were broadcast"):
        least_squares(lambda p: (_falling(p[0], t) - np.exp(-t)).ravel(), [1.0])
    with pytest.raises(ValueError, match="looks like a loss"):
        least_squares(lambda p: ((_falling(p[0], t)[:, 0] - np.exp(-t)) ** 2).sum(), [1.0])


def _infused(t, k, dose, end):
    return odeint(lambda y, t: np.where(t < end, dose / end, 0) - k * y, 0, t)[:, 0]


def _switched_off(t, k, rate, end):
    return odeint(lambda y, t: np.where(t < end, rate, 0) - k * y, 0, t)[:, 0]


def _level(t, k, rate, end):
    return rate / k * (np.exp(-k * np.maximum(t - end, 0)) - np.exp(-k * t))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("model", "solved"),
    [(_switched_off, _level), (_infused, lambda t, k, dose, end: _level(t, k, dose / end, end))],
)
def test_the_time_of_a_jump_in_an_equation_is_fitted(model, solved, seed):
    t, rng = np.linspace(0, 10, 30), np.random.default_rng(seed)
    y = solved(t, 0.5, 3, 3.25) + rng.normal(0, 0.01, 30)
    best, cov = scipy.optimize.curve_fit(solved, t, y, [0.5, 3, 3.25])
    fit, errors = curve_fit(model, t, y, best * [1.15, 1.01, 0.9, 1][seed]), np.sqrt(cov.diagonal())
    assert (abs(fit.x - best) < 0.05 * errors).all()
    np.testing.assert_allclose(fit.stderr, errors, rtol=0.05)


def test_a_loop_that_cannot_be_compiled_is_not_differentiated_in_python():
    t, kinds = np.linspace(0, 2, 12), []

    def level(t, k):
        kinds.append(type(k))
        return odeint(lambda y, t: (3 if t < 1 else 0) - k * y, 0, t, rtol=1e-6, atol=1e-6)[:, 0]

    fit = curve_fit(level, t, _level(t, 0.5, 3, 1) + 0.01 * np.cos(9 * t), [0.6])
    assert abs(fit.x[0] - 0.5) < 0.01 and "cannot be compiled" in fit.finite_differences
    assert sum(not issubclass(kind, float) for kind in kinds) <= 4


def test_several_predictions_print_as_a_list():
    fit = curve_fit(decay, T, Y)
    assert repr(fit.predict([1, 2])) == f"[{fit.predict(1.0)}, {fit.predict(2.0)}]"
