"""`curve_fit` takes the place of SciPy's, and reports, plots and propagates its errors."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import optimize, stats

from benchmarks import agreement, textbook
from optim import FitWarning, Status, curve_fit
from optim.solvers.report import rounded

T = np.linspace(0, 4, 25)
SIGMA = 0.02 + 0.01 * T
Y = 3 * np.exp(-0.7 * T) + 0.4 + SIGMA * np.random.default_rng(0).normal(size=25)


def decay(t, height, rate, base=0.4):
    return height * np.exp(-rate * t) + base


def assert_same(fit, expected):
    for found, right in zip(fit, expected, strict=True):
        np.testing.assert_allclose(found, right, rtol=1e-4)


@pytest.mark.parametrize("name", list(textbook.MODELS)[::4])
def test_bounds_losses_and_errors_agree_with_scipy(name):
    found = list(agreement.differences(name, seed=0))
    assert len(found) >= 10 and [row for row in found if max(row[1:]) > 0.01] == []


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"p0": (2, 1)},
        {"p0": np.array([2, 1, 0]), "method": "lm", "maxfev": 5000, "ftol": 1e-12},
        {"sigma": 0.05, "absolute_sigma": True},
        {"sigma": np.where(T > 3.9, np.inf, SIGMA), "absolute_sigma": True},
        {"bounds": (0, np.inf), "method": "dogbox", "x_scale": "jac"},
        {"bounds": optimize.Bounds([0, 0, -1], [2.9, 3, 1])},
        {"bounds": ([2, -np.inf, -np.inf], [np.inf, 3, np.inf]), "max_nfev": 999},
        {
            "method": "trf",
            "loss": lambda z: np.array([np.log1p(z), 1 / (1 + z), -1 / (1 + z) ** 2]),
        },
    ],
)
def test_calls_written_for_scipy(settings):
    assert_same(curve_fit(decay, T, Y, **settings), optimize.curve_fit(decay, T, Y, **settings))


def test_the_result_unpacks_and_indexes_as_scipys():
    popt, pcov, details, message, flag = curve_fit(decay, T, Y, full_output=True)
    np.testing.assert_allclose(details["fvec"], decay(T, *popt) - Y)
    assert (pcov.shape, flag) == ((3, 3), 1) and "converged" in message
    np.testing.assert_allclose(curve_fit(decay, T, Y)[0], popt)


def test_a_failure_is_not_unpacked_in_silence():
    fit = curve_fit(decay, T, Y, maxfev=1)
    assert fit.status is Status.MAX_ITER
    with pytest.raises(RuntimeError, match="max_iter"):
        _, _ = fit
    with pytest.warns(FitWarning, match="does not respond"):
        _, _ = curve_fit(lambda t, a, m: a * np.exp(-((t - m) ** 2)), T, Y, [1, 1e6])


class Decay:
    def __call__(self, t, height, rate, base):
        return decay(t, height, rate, base)


@pytest.mark.parametrize(
    "model, x, y",
    [
        (decay, T.tolist(), tuple(Y)),
        (decay, T[:, None], Y),
        (decay, T, Y[:, None]),
        (decay, pd.Series(T, index=range(25, 0, -1)), pd.Series(Y, dtype="Float64")),
        (lambda d, a, k, b: decay(d["t"], a, k, b), pd.DataFrame({"u": 0, "t": T}), Y),
        (lambda d, a, k, b: decay(d["t"], a, k, b), {"t": T}, pd.DataFrame({"y": Y})),
        (lambda x, a, k, b: decay(x[0] + x[1], a, k, b), (T / 4, 3 * T / 4), Y),
        (lambda x, a, k, b: decay(x, a, k, b), T.reshape(5, 5), Y.reshape(5, 5)),
        (
            lambda t, a, k, b: decay(t / np.timedelta64(6, "h"), a, k, b),
            np.arange(25, dtype="m8[h]"),
            Y,
        ),
        (Decay(), T, Y),
        (functools.partial(lambda unit, t, a, k, b: decay(t * unit, a, k, b), 0.5), 2 * T, Y),
    ],
)
def test_data_as_users_have_it(model, x, y):
    assert_same(curve_fit(model, x, y), optimize.curve_fit(decay, T, Y))


def test_dates_never_become_numbers_in_some_unit():
    days = pd.Series(pd.date_range("2024-01-01", periods=25, freq="4h"))
    fit = curve_fit(lambda d, a, k, b: decay((d - d[0]) / np.timedelta64(1, "D"), a, k, b), days, Y)
    assert_same(fit, optimize.curve_fit(decay, T, Y))
    for x in (days, days.to_numpy(), (days - days[0]).to_numpy()):
        with pytest.raises(TypeError, match="timedelta64"):
            curve_fit(lambda t, a, b: a * t, x, Y)
    with pytest.raises(TypeError, match="y holds dates"):
        curve_fit(decay, T, days)


@pytest.mark.parametrize("sigma", [None, SIGMA, np.diag(SIGMA**2) + 1e-4])
@pytest.mark.parametrize("where", ["x", "y"])
def test_masked_and_omitted_points(sigma, where):
    kept, data = np.arange(25) % 6 != 2, {"x": T, "y": Y}
    rest = None if sigma is None else sigma[kept] if sigma.ndim == 1 else sigma[kept][:, kept]
    expected = optimize.curve_fit(decay, T[kept], Y[kept], sigma=rest)
    masked = data | {where: np.ma.masked_array(np.where(kept, data[where], 99), ~kept)}
    assert_same(curve_fit(decay, *masked.values(), sigma=sigma), expected)
    holes = data | {where: np.where(kept, data[where], np.nan)}
    assert_same(curve_fit(decay, *holes.values(), sigma=sigma, nan_policy="omit"), expected)
    with pytest.raises(ValueError, match=f"{where} is inf or NaN in row 2 .4 of the 25"):
        curve_fit(decay, *holes.values(), sigma=sigma)


@pytest.mark.parametrize(
    "settings",
    [
        {"fixed": "base"},
        {"fixed": ["base"], "p0": [1, 1, 0.4]},
        {"fixed": {"base": 0.4}, "p0": {"rate": 2}},
        {"fixed": {"base": 0.4}, "bounds": {"rate": (0, None)}},
    ],
)
def test_a_fixed_parameter(settings):
    fit, (x, cov) = curve_fit(decay, T, Y, **settings), optimize.curve_fit(decay, T, Y, [1, 1])
    assert_same(fit, ([*x, 0.4], np.pad(cov, (0, 1))))
    assert list(fit.params) == ["height", "rate", "base"] and fit.errors["base"] == 0


@pytest.mark.parametrize(
    "settings, error, message",
    [
        ({"p0": [1] * 4}, TypeError, "takes only height, rate, base"),
        ({"p0": {"tau": 1}}, ValueError, "p0 names 'tau'"),
        ({"fixed": "rate"}, ValueError, "rate is fixed but has no value"),
        ({"sigma": [1, 2]}, ValueError, "sigma has shape"),
        ({"sigma": T}, ValueError, "sigma is zero, negative or NaN in row 0"),
        ({"sigma": np.ones((25, 25))}, ValueError, "positive definite"),
        ({"method": "bfgs"}, ValueError, "'trf'"),
        ({"weights": T}, TypeError, "no setting 'weights'"),
        ({"xdata": T[:-1]}, ValueError, r"returned shape \(24,\), but y has shape \(25,\)"),
        ({"f": lambda t, *p: t}, ValueError, "give p0"),
    ],
)
def test_bad_input(settings, error, message):
    with pytest.raises(error, match=message):
        curve_fit(**{"f": decay, "xdata": T, "ydata": Y} | settings)


def test_the_report():
    fit = curve_fit(decay, T, Y, sigma=SIGMA, absolute_sigma=True, bounds={"height": (0, 2.9)})
    text, chi2 = str(fit), np.sum(((decay(T, *fit.x) - Y) / SIGMA) ** 2)
    assert f"rate   = {fit.x[1]:.3f} ± {fit.stderr[1]:.3f}" in text and "on its upper bound" in text
    assert f"χ² = {chi2:.4g} with 22 degrees" in text
    assert f"rate, base: {fit.cov[1, 2] / fit.stderr[1] / fit.stderr[2]:+.3f}" in text


@pytest.mark.parametrize(
    "value, error, expected",
    [(1.2345, 0.0996, "1.23 0.10"), (12345, 678, "12350 680"), (-1.5e8, 2.5e6, "-1.500e8 0.025e8")],
)
def test_rounding(value, error, expected):
    assert " ".join(rounded(value + 1e-9, error)) == expected


def test_propagation_keeps_the_correlations():
    fit = curve_fit(decay, T, Y)
    # The area, fitted as a parameter itself, has exactly the propagated error.
    direct = curve_fit(lambda t, area, k, b: decay(t, area * k, k, b), T, Y)
    for area in (lambda rate, height: height / rate, lambda a, k, b: float(a) / k):
        assert fit.propagate(area) == pytest.approx((direct.x[0], direct.stderr[0]))
    both = fit.propagate(lambda height, rate: [height, height**2 + rate**2])
    assert both.stderr[0] == pytest.approx(fit.stderr[0])
    with pytest.raises(TypeError, match="takes tau"):
        fit.propagate(lambda tau: tau)


def test_what_redundant_parameters_fix_together_has_an_error():
    fit = curve_fit(lambda t, a, c, k, b: decay(t, a * c, k, b), T, Y)
    assert fit.errors["a"] == np.inf and "not determined" in str(fit)
    assert fit.propagate(lambda a, c: a * c).stderr == pytest.approx(
        curve_fit(decay, T, Y).stderr[0]
    )


def test_the_band_of_a_line_is_the_textbooks():
    fit = curve_fit(lambda t, a, b: a * t + b, T, Y)
    top, bottom = fit.plot(Figure().subplots())
    x, edge = top.collections[-1].get_paths()[0].vertices.T
    line = np.polyfit(T, Y, 1)
    scatter = np.sqrt(np.sum((Y - np.polyval(line, T)) ** 2) / 23)
    half = stats.t.ppf(0.975, 23) * scatter * np.sqrt(1 / 25 + (x - 2) ** 2 / (25 * T.var()))
    np.testing.assert_allclose(abs(edge - np.polyval(line, x)), half)
    np.testing.assert_allclose(bottom.lines[-1].get_ydata().astype(float), Y - np.polyval(line, T))


def test_a_fit_of_a_lambda_can_come_back_from_a_worker():
    fit = curve_fit(lambda t, a, k: decay(t, a, k), T, Y)
    assert str(pickle.loads(pickle.dumps(fit))) == str(fit)


def test_a_default_that_a_dict_leaves_out_stays_as_with_a_list():
    right = optimize.curve_fit(decay, T, Y, [1, 1])
    assert_same(curve_fit(decay, T, Y, {"height": 1}), right)
    assert_same(curve_fit(lambda t, a, k, how="": decay(t, a, k) + len(how), T, Y, {"k": 1}), right)
    bounded = curve_fit(decay, T, Y, {"height": 1}, bounds={"base": (0, 1)})
    assert_same(bounded, optimize.curve_fit(decay, T, Y))

    def middle(t, height, base=0.4, rate=1.0):
        return decay(t, height, rate, base)

    fits = curve_fit(middle, T, [Y, Y], {"rate": [1, 2]}, batched=True)
    for fit in (curve_fit(middle, T, Y, {"rate": 1}), fits.row(1)):
        np.testing.assert_allclose(fit.x, np.insert(right[0], 1, 0.4), rtol=1e-6)


@pytest.mark.parametrize("fit", [curve_fit, optimize.curve_fit])
def test_what_scipy_refuses_or_warns_of(fit):
    for x, y in ((T, np.append(Y[1:], np.nan)), (np.append(T[1:], np.nan), Y)):
        with pytest.raises(ValueError, match=r"(?i)nan"):
            fit(decay, x, y, nan_policy="raise", check_finite=False)
    for y in (Y[:2], [*Y[:2], np.nan]):
        with pytest.raises(TypeError, match="parameters"):
            fit(decay, T[: len(y)], y, nan_policy="omit")
    with pytest.warns(optimize.OptimizeWarning):
        assert np.allclose(decay(T[:2], *fit(decay, T[:2], Y[:2], bounds=(0, 9))[0]), Y[:2])
    with pytest.warns(optimize.OptimizeWarning, match="could not be estimated"):
        fit(lambda t, a, k, unused: decay(t, a, k), T, Y)


def test_many_fits_refuse_and_warn_alike():
    with pytest.raises(TypeError, match="3 parameters cannot be fitted to 2 points"):
        curve_fit(decay, T[:2], [Y[:2]] * 3, batched=True)
    with pytest.warns(optimize.OptimizeWarning, match="do not determine unused"):
        curve_fit(lambda t, a, k, unused: decay(t, a, k), T, [Y] * 3, batched=True)


@pytest.mark.parametrize("solve", [optimize.fsolve, lambda *a: optimize.root(*a, method="lm").x])
def test_a_fit_through_a_root_finder_prints_nothing(capfd, solve):
    fit = curve_fit(lambda x, a: solve(lambda y: y**3 + a * y - x, x), T**3 + 2 * T, T)
    assert fit.x == pytest.approx([2]) and capfd.readouterr() == ("", "")
