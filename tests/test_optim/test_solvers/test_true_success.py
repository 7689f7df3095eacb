"""Success means a minimum, whatever the offsets, units, zeros and precision of the data."""

import copy
import functools

import numpy as np
import pandas as pd
import pytest

import autograd
import nn
import optim
from autograd import Tensor
from benchmarks import textbook
from optim import Status, least_squares, minimize

METHODS = ["newton", "dfp", "bfgs", "lbfgs"]
T = np.linspace(0, 5, 50)
NOISE = np.random.default_rng(0).normal(size=50)
Y = 2 * np.exp(-0.7 * T) + 0.05 * NOISE


def decay(p, t=T, y=Y):
    return p[0] * np.exp(-p[1] * t) - y


def squares(residuals):
    return lambda p: (residuals(p) ** 2).sum()


def solved(method, residuals, start, **settings):
    return minimize(residuals if method == "lm" else squares(residuals), start, method, **settings)


@pytest.mark.parametrize("name", textbook.MODELS)
def test_textbook_models(name):
    for case in textbook.cases(name, seed=0):
        found = textbook.judged(case)
        assert found["stepgrad"] and not found["false"], case.name


@pytest.mark.parametrize(
    "make",
    [
        optim.Newton,
        functools.partial(optim.Newton, matrix_free=True),
        optim.BFGS,
        optim.LevenbergMarquardt,
        functools.partial(optim.LevenbergMarquardt, relative=True),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_a_bias_before_batch_norm_stays_where_it_is(make, seed):
    autograd.seed(seed)
    x = np.random.default_rng(seed).normal(size=(30, 2))
    y = np.sin(x[:, :1]) * x[:, 1:]
    model = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Tanh(), nn.Linear(3, 1))
    start, opt = copy.copy(model[0].bias.data), make(model.parameters())
    for _ in range(12):
        opt.step(lambda: model(x) - y if opt.needs == "residuals" else ((model(x) - y) ** 2).sum())
    np.testing.assert_allclose(model[0].bias.data, start, atol=1e-6)


@pytest.mark.parametrize("method", [*METHODS, "lm"])
@pytest.mark.parametrize("factor", [1.0, 0.3, np.pi])
def test_collinear_columns_do_not_drift(method, factor):
    columns = np.column_stack([T, factor * T, np.ones(50)])
    result = solved(method, lambda p: columns @ p - Y, [1.0, 1.0, 1.0])
    slope, offset = np.polyfit(T, Y, 1)
    assert result.success and abs(result.x).max() < 10
    np.testing.assert_allclose([result.x[:2] @ [1, factor], result.x[2]], [slope, offset], 1e-7)


def test_a_stretched_exponential_from_time_zero():
    def curve(p):
        return p[0] * np.exp(-((T / p[1]) ** p[2]))

    y = curve([2, 1.5, 0.6])
    for method in ("lm", "bfgs", "newton"):
        result = solved(method, lambda p: curve(p) - y, np.ones(3))
        assert result.success and result.x == pytest.approx([2, 1.5, 0.6])


@pytest.mark.parametrize("method", ["lm", "bfgs", "newton"])
def test_a_nan_derivative_of_a_finite_value_ends_nothing(method):
    x = np.arange(5.0)
    result = solved(method, lambda p: np.sqrt((x - p) ** 2) ** 2 - (x - 2.3) ** 2, 2.0)
    assert result.success and result.x == pytest.approx(2.3)
    root = solved(method, lambda p: np.sqrt(p) * x - 2 * x, 0.0)  # an infinite slope, at an edge
    assert root.success and root.x == pytest.approx(4)


@pytest.mark.parametrize("method", [*METHODS, "lm"])
@pytest.mark.parametrize("offset", [2000, 60000])
def test_a_parabola_in_dates(method, offset):
    u = np.linspace(0, 1, 60)
    t = offset + 10 * u
    result = solved(method, lambda p: p[0] * t**2 + p[1] * t + p[2] - 4 * (u - 0.5) ** 2, [0, 0, 0])
    assert result.success and (result.cost if method == "lm" else result.fun) < 1e-6


@pytest.mark.parametrize("method", [*METHODS, "lm"])
@pytest.mark.parametrize("centre", [100, -40, 1e4])
def test_a_peak_off_the_data_is_no_success(method, centre):
    x = np.linspace(0, 10, 50)

    def peak(p):
        return p[0] * np.exp(-((x - p[1]) ** 2) / 2) + p[2]

    y = peak([3, 4, 1]) + 0.05 * NOISE
    result = solved(method, lambda p: peak(p) - y, [1, centre, 0], max_iter=150)
    if result.success:  # a probe may have found the data, and then the peak must be on them
        assert -1 < result.x[1] < 11


@pytest.mark.parametrize("method", [*METHODS, "lm"])
@pytest.mark.parametrize("date", [0.0, 2459000.0, 1.7e9])
def test_a_narrow_dip_at_any_date(method, date):
    t = date + np.linspace(0.4, 0.6, 50)

    def dip(p):
        return 1 - p[0] * np.exp(-(((t - p[1]) / p[2]) ** 2))

    y = dip([0.1, date + 0.51, 0.02]) + 0.001 * NOISE
    result = solved(method, lambda p: dip(p) - y, [0.1, date + 0.5, 0.02])
    assert result.success
    np.testing.assert_allclose(result.x - [0, date, 0], [0.1, 0.51, 0.02], atol=1e-3)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_first_order_methods_stop_alike_at_any_offset(offset):
    result = minimize(lambda x: (x - offset - 0.5) ** 2, offset, "sgd", lr=0.05)
    assert result.success and result.x - offset == pytest.approx(0.5, abs=1e-6)


def test_a_minimum_on_a_single_kink_is_a_success():
    result = minimize(lambda x: abs(x[0] - 0.3) + (x[1] - x[0]) ** 2, [2.0, -1.0])
    assert result.success and result.x == pytest.approx([0.3, 0.3], abs=1e-6)


@pytest.mark.parametrize("method", ["lm", "bfgs"])
def test_float32_data_are_fitted_in_float64(method):
    t = np.float32(59000 + np.linspace(0, 0.6, 50))
    y = np.float32(np.exp(-(((t.astype(float) - 59000.3013) / 0.1) ** 2)) + 0.005 * NOISE)

    def line(p, t, y):
        return p["a"] * np.exp(-(((t - p["m"]) / 0.1) ** 2)) - y

    start = {"a": 1.0, "m": 59000.3}
    wide = least_squares(line, start, args=(t.astype(float), y.astype(float)))
    result = solved(method, lambda p: line(p, t, y), start)
    assert result.success and not result.finite_differences
    assert result.x["m"] == pytest.approx(wide.x["m"], abs=1e-3 * wide.stderr["m"])


@pytest.mark.parametrize("settings", [{}, {"sigma": 0.05}, {"bayesian": True}, {"loss": "huber"}])
@pytest.mark.parametrize("factor", [400.0, 1 / 50, 1e-9])
def test_only_the_ratios_of_weights_count(settings, factor):
    for weights in (None, np.arange(50) % 3):
        plain = least_squares(decay, [1, 1], weights=weights, **settings)
        scaled = factor * (np.ones(50) if weights is None else weights)
        fit = least_squares(decay, [1, 1], weights=scaled, **settings)
        np.testing.assert_allclose([fit.x, fit.stderr], [plain.x, plain.stderr], rtol=1e-6)
        assert fit.cost == pytest.approx(factor * plain.cost)


def test_weights_are_inverse_variances_up_to_a_factor():
    weights = 1 + T
    fit = least_squares(decay, [1, 1], weights=weights)
    by_hand = least_squares(lambda p: decay(p) * np.sqrt(weights), [1, 1])
    np.testing.assert_allclose([fit.x, fit.stderr], [by_hand.x, by_hand.stderr])


def test_an_optimizers_fractional_weights_are_relative():
    w = Tensor([2.0, 0.7])
    opt = optim.LevenbergMarquardt([w])
    found = opt.covariance(lambda: decay(w), weights=np.full(50, 1 / 50))
    np.testing.assert_allclose(found, opt.covariance(lambda: decay(w)))


@pytest.mark.parametrize("cut", [lambda k: k.item(), lambda k: float(k), lambda k: 1 * k.item()])
@pytest.mark.parametrize("share", [0.5, 0.02, 1.0])
def test_a_parameter_that_partly_leaves_the_graph(cut, share):
    def leaky(p):
        return p[0] * np.exp(-(1 - share) * p[1] * T) * np.exp(-share * cut(p[1]) * T) - Y

    fit, right = least_squares(leaky, [1, 1]), least_squares(decay, [1, 1])
    assert fit.success and __file__ in fit.finite_differences and not right.finite_differences
    np.testing.assert_allclose([fit.x, fit.stderr], [right.x, right.stderr], rtol=1e-6)
    found = minimize(squares(leaky), [1, 1])
    assert found.success and found.x == pytest.approx(right.x)
    np.testing.assert_allclose(found.hess_inv, minimize(squares(decay), [1, 1]).hess_inv, 1e-4)


@pytest.mark.parametrize("method", ["lm", "bfgs"])
def test_a_nan_in_the_data_is_named(method):
    y = np.where(np.arange(50) == 17, np.nan, Y)
    result = solved(method, lambda p: decay(p, T, y), [1, 1])
    assert result.status is Status.NOT_FINITE and "row 17 of the data is nan" in result.message


@pytest.mark.parametrize("settings", [{}, {"sigma": 0.05 + 0 * T}, {"weights": 1 + T}])
def test_masked_rows_are_left_out(settings):
    kept = np.arange(50) % 7 != 3
    y = np.ma.masked_array(np.where(kept, Y, 99), ~kept)
    fit = least_squares(lambda p: decay(p, T, y), [1, 1], **settings)
    settings = {name: array[kept] for name, array in settings.items()}
    right = least_squares(decay, [1, 1], args=(T[kept], Y[kept]), **settings)
    np.testing.assert_allclose([fit.x, fit.stderr], [right.x, right.stderr], rtol=1e-6)


def test_the_columns_of_a_data_frame():
    table, right = pd.DataFrame({"t": T, "y": Y}), least_squares(decay, [1, 1])
    for f in (lambda p, d: decay(p, d.t, d.y), lambda p, d: d.y - np.exp(d.t * -p[1]) * p[0]):
        fit = least_squares(f, pd.Series([1, 1]), args=(table,))
        np.testing.assert_allclose([fit.x, fit.stderr], [right.x, right.stderr], rtol=1e-6)


def test_data_behind_a_cache_are_never_stale(tmp_path):
    path = tmp_path / "target.txt"
    data = functools.cache(functools.partial(np.loadtxt, str(path)))

    def f(x):
        return (1 - x[0] + data()) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2

    for target in np.arange(8) / 4:
        path.write_text(str(target))
        data.cache_clear()
        result = minimize(f, [-1.2, 1])
        assert result.success and result.x[0] == pytest.approx(1 + target)


@pytest.mark.parametrize("method", ["lm", "bfgs"])
def test_a_plain_call_has_the_last_word_on_compiled_code(monkeypatch, method):
    y = Y.copy()

    def stale_compiler(program, *_):
        def stale(*args):
            y[:] = 2 * Y
            try:
                return program(*args)
            finally:
                y[:] = Y

        return stale

    right = least_squares(decay, [1, 1]).x
    monkeypatch.setattr("optim.second_order.evaluator.when_it_pays", stale_compiler)
    result = solved(method, lambda p: decay(p, T, y), [1, 1])
    assert result.success and result.x == pytest.approx(right) and not result.finite_differences

    w = Tensor([1.0, 1.0])
    opt = optim.LevenbergMarquardt([w]) if method == "lm" else optim.BFGS([w])
    f = functools.partial(decay, t=T, y=y)
    list(opt.iterate(lambda: f(w) if method == "lm" else squares(f)(w)))
    assert opt.status.success and w.data == pytest.approx(right)


@pytest.mark.parametrize("name, method", [("arctan edge", "newton"), ("transit dip", "bfgs")])
def test_minimize_neither_circles_in_rounding_nor_leaps_by_an_offset(name, method):
    for case in list(textbook.cases(name, seed=3))[::2]:
        result = solved(method, lambda p: case.model(case.x, *p) - case.y, case.start, max_iter=99)  # noqa: B023
        best = optim.curve_fit(case.model, case.x, case.y, case.truth)
        assert result.success and result.fun == pytest.approx(best.chi2)
