"""Missing points and predictions, also where a model's value depends on the other points of x."""

import math

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import integrate, optimize

from autograd import odeint
from optim import curve_fit

T = np.linspace(0, 8, 33)
NOISE = 0.01 * np.random.default_rng(0).normal(size=33)
GAPS = (T == 0) | ((T > 3) & (T < 4))


def decay(t, height, rate):
    return height * np.exp(-rate * t)


def integrated(t, height, rate):
    return odeint(lambda y, _: -rate * y, height, t)[:, 0]


def from_first(t, height, rate):
    return decay(t - t[0], height, rate)


def blurred(t, height, rate):
    return np.convolve(decay(abs(t - 4), height, rate), np.ones(5) / 5, "same")


def hidden(values, how):
    if how == "masked":
        return np.ma.masked_array(values + 99 * GAPS, np.broadcast_to(GAPS, values.shape))
    values = np.where(GAPS, np.nan, values)
    table = pd.Series if values.ndim == 1 else pd.DataFrame
    return table(values, dtype="Float64") if how == "pandas" else values


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("where", ["y", "sigma"])
@pytest.mark.parametrize("how", ["NaN", "masked", "pandas"])
@pytest.mark.parametrize("model", [from_first, blurred])
def test_missing_points_leave_the_residuals_and_not_the_models_input(model, how, where, batched):
    y, sigma = model(T, 3, 0.5) + NOISE, 0.01 + 0.01 * T
    right = optimize.curve_fit(lambda t, *p: model(t, *p)[~GAPS], T, y[~GAPS], [1, 1], sigma[~GAPS])
    data = {"y": y, "sigma": sigma}
    data = {name: np.tile(x, (3, 1)) if batched else x for name, x in data.items()}
    data[where] = hidden(data[where], how)
    policy = None if how == "masked" else "omit"
    fit = curve_fit(model, T, data["y"], sigma=data["sigma"], nan_policy=policy, batched=batched)
    assert np.all(fit.dof == (~GAPS).sum() - 2)
    for found, expected in zip(fit, right, strict=True):
        np.testing.assert_allclose(found[2] if batched else found, expected, rtol=1e-4)


def test_an_equation_keeps_its_start_when_the_first_point_is_missing():
    fit = curve_fit(integrated, T, hidden(decay(T, 3, 0.5), "NaN"), nan_policy="omit")
    np.testing.assert_allclose(fit.x, [3, 0.5], rtol=1e-6)
    assert fit.finite_differences is None


@pytest.mark.parametrize("batched", [False, True])
def test_what_the_model_gives_on_missing_rows_is_ignored(eager_to_compile, batched):
    def model(t, a, b):
        return a * np.log(b * t) + np.sqrt(b * t - 1e-3)

    y = np.append(np.nan, model(T[1:], 2, 3) + NOISE[1:])
    right = optimize.curve_fit(model, T[1:], y[1:])
    for _ in range(4):  # the later fits are compiled
        fit = curve_fit(model, T, [y] if batched else y, nan_policy="omit", batched=batched)
        assert fit.finite_differences is None
        np.testing.assert_allclose(np.squeeze(fit.cov), right[1], rtol=1e-4)


def test_compiled_fits_follow_the_gaps_of_each(eager_to_compile):
    y = decay(T, 3, 0.5) + NOISE
    for gap in range(5):
        fit = curve_fit(from_first, T, np.where(T[gap] == T, np.nan, y), nan_policy="omit")
        right = optimize.curve_fit(decay, np.delete(T, gap), np.delete(y, gap))
        np.testing.assert_allclose(fit.cov, right[1], rtol=1e-4)
        np.testing.assert_allclose(fit.fun, np.delete(decay(T, *fit.x) - y, gap), atol=1e-12)


def test_one_of_two_outputs_may_be_missing():
    def both(d, height, rate):
        return np.stack([decay(d["t"], height, rate), height - decay(d["t"], height, rate)], axis=1)

    y = both({"t": T}, 3, 0.5)
    y[GAPS, 0] = np.nan
    np.testing.assert_allclose(curve_fit(both, {"t": T}, y, nan_policy="omit").x, [3, 0.5])


def test_a_model_that_raises_on_a_missing_row_is_told_to_cut_it():
    with pytest.raises(ValueError, match="cut them from x and y"):
        curve_fit(lambda t, a: [a * math.log(x) for x in t], T, hidden(T, "masked"))


@pytest.mark.parametrize("shared", [False, True])
def test_rows_with_missing_x_are_cut_also_if_the_model_hides_them(shared):
    x, y = hidden(T if shared else np.tile(T, (3, 1)), "NaN"), np.tile(2 * T + 1, (3, 1))
    fits = curve_fit(
        lambda t, a, b: a * np.where(t > 0, t, 0) + b, x, y, nan_policy="omit", batched=True
    )
    np.testing.assert_allclose(fits.x, [[2, 1]] * 3)


def by_scipy(t, height, rate):
    return integrate.solve_ivp(lambda _, y: -rate * y, t[[0, -1]], [height], t_eval=t).y[0]


@pytest.mark.parametrize("model", [integrated, from_first, by_scipy])
def test_a_prediction_keeps_the_start_of_the_data(model):
    y = decay(T, 3, 0.5) + NOISE
    fit, closed = curve_fit(model, T, y), curve_fit(decay, T, y)
    for x in ([9, 8], 2.1) + ((np.linspace(0, 10, 7), T[5:9]) if model is from_first else ()):
        for found, right in zip(fit.predict(x), closed.predict(x), strict=True):
            assert np.shape(found) == np.shape(right)
            np.testing.assert_allclose(found, right, rtol=0.02 if model is by_scipy else 1e-5)
    with pytest.raises(ValueError, match="fixed start"):
        fit.predict([-1, 2])


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("flat", [False, True])
def test_a_prediction_of_two_values_for_each_point(axis, flat):
    def both(t, height, rate, start=None):
        left = decay(t - (t[0] if start is None else start), height, rate)
        pair = np.stack([left, height - left], axis)
        return np.ravel(pair) if flat else pair

    fit, x = curve_fit(both, T, both(T, 3, 0.5), [1, 1]), np.array([5.1, 9, 10])
    np.testing.assert_allclose(fit.predict(x).value, both(x, 3, 0.5, start=0))


@pytest.mark.parametrize(
    "model",
    [
        blurred,
        lambda t, a, k: np.cumsum(decay(t, a, k)),
        lambda t, a, k: decay(t, a, k) * (t[1] - t[0]),
        lambda t, a, k: decay(t / t.max(), a, k),
        lambda t, a, k: decay(t - t.mean(), a, k),
    ],
)
def test_a_prediction_that_would_be_another_curve_is_refused(model):
    fit = curve_fit(model, T, model(T, 3, 0.5) + NOISE)
    np.testing.assert_allclose(fit.predict(T).value, model(T, *fit.x))
    with pytest.raises(ValueError, match="depends on the other points"):
        fit.predict(np.linspace(0.1, 12, 33))
    line = fit.plot(Figure().subplots())[0].lines[-1]
    np.testing.assert_allclose(np.interp(T, *line.get_data()), model(T, *fit.x))


def test_a_model_that_counts_steps_goes_on_from_the_data():
    def total(d, a, k):
        return np.cumsum(decay(d["t"].to_numpy(), a, k))

    longer = pd.DataFrame({"t": np.arange(50.0)})
    fit = curve_fit(total, longer[:30], total(longer[:30], 3, 0.1))
    np.testing.assert_allclose(fit.predict(longer).value, total(longer, 3, 0.1))
    with pytest.raises(ValueError, match="depends on the other points"):
        fit.predict(longer[30:])


GRID = np.meshgrid(T[:6], T[:7])


@pytest.mark.parametrize(
    "time, x, new",
    [
        (lambda x: x[0] + x[1], (T / 2, T / 2), (4, 5)),
        (lambda x: x @ np.ones(2), np.c_[T, T] / 2, [[4, 5]]),
        (lambda x: np.ravel(x[0] + x[1]), GRID, [[[4]], [[5]]]),
        (lambda x: x[0] + x[1], np.ogrid[:6, :6], (4, 5)),
        (lambda d: d["t"] * d["unit"], {"t": T, "unit": 2}, {"t": 3, "unit": 3}),
        (lambda d: d["t"], pd.DataFrame({"t": T}, index=T[::-1]), pd.DataFrame({"t": [9]})),
        (lambda words: np.array([len(w) for w in words]), ["a", "bb", "ccc"], ["d" * 9]),
    ],
)
def test_a_pointwise_model_predicts_on_any_kind_of_x(time, x, new):
    def model(x, a, k):
        return decay(np.asarray(time(x)), a, k)

    fit = curve_fit(model, x, model(x, 3, 0.5))
    np.testing.assert_allclose(fit.predict(new).value, decay(9, 3, 0.5))


def test_the_plot_shows_the_measured_points_and_the_whole_curve():
    y = decay(T, 3, 0.5) + NOISE
    fit = curve_fit(from_first, T, hidden(y, "masked"), sigma=0.01)
    top, bottom = fit.plot(Figure().subplots())
    x, curve = top.lines[-1].get_data()
    assert x[0] == 0 and len(x) > 100 and len(bottom.lines[-1].get_xdata()) == (~GAPS).sum()
    np.testing.assert_allclose(curve, decay(x, *fit.x))


def test_a_changed_variable_is_noticed():
    unit = [1.0]

    def model(t, a, k):
        return unit[0] * decay(t, a, k)

    y = decay(T, 3, 0.5) + NOISE
    fit, fits = curve_fit(model, T, y), curve_fit(model, T, [y, y], batched=True)
    unit[0] = 1.01
    for use in (lambda: fit.predict(1), lambda: fit.plot(Figure().subplots()), lambda: fits.row(1)):
        with pytest.raises(RuntimeError, match="changed since the fit"):
            use()


def test_a_fit_keeps_its_data_when_the_arrays_are_used_again():
    t, y = T.copy(), decay(T, 3, 0.5)
    fit = curve_fit(from_first, t, y)
    t += 5
    y[:] = 0
    assert fit.predict(2).value == pytest.approx(decay(2, 3, 0.5))


@pytest.mark.parametrize("policy", ["omit", None])
def test_gaps_in_a_column_that_the_model_does_not_read_cut_no_rows(policy):
    y = from_first(T, 3, 0.5) + NOISE
    table = pd.DataFrame({"t": T, "pressure": hidden(y, "NaN")})
    fit = curve_fit(lambda d, a, k: from_first(d.t.to_numpy(), a, k), table, y, nan_policy=policy)
    for found, expected in zip(fit, optimize.curve_fit(from_first, T, y), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.parametrize("column", [lambda d: d["t"], lambda d: d.to_numpy()[:, 0]])
def test_gaps_in_a_column_that_the_model_reads_cut_their_rows(column):
    y, table = decay(T, 3, 0.5) + NOISE, pd.DataFrame({"t": hidden(T, "NaN"), "u": T})
    fit = curve_fit(lambda d, a, k: decay(column(d), a, k), table, y, nan_policy="omit")
    np.testing.assert_allclose(fit.x, optimize.curve_fit(decay, T[~GAPS], y[~GAPS])[0], rtol=1e-6)


@pytest.mark.parametrize("batched", [False, True])
def test_a_point_with_an_infinite_error_does_not_shrink_the_error_bars(batched):
    y, used = decay(T, 3, 0.5) + NOISE, T < 2
    sigma = np.where(used, 1, np.inf)
    fit = curve_fit(decay, T, [y, y] if batched else y, sigma=sigma, batched=batched)
    right = optimize.curve_fit(decay, T[used], y[used])[1]
    np.testing.assert_allclose(fit.cov[1] if batched else fit.cov, right, rtol=1e-4)


def total(t, height, rate):
    return np.cumsum(decay(t, height, rate))


def without_rows(model, rows, how="NaN", batched=False):
    """The fit to exact data, of which these rows lack both x and y."""
    gaps = np.isin(np.arange(T.size), rows)
    x, y = (np.ma.masked_array(a, gaps) for a in (T, model(T, 3, 0.5)))
    x, y = (x, y) if how == "masked" else (x.filled(np.nan), y.filled(np.nan))
    y = np.ma.stack([y, y]) if batched else y
    return curve_fit(model, x, y, nan_policy=None if how == "masked" else "omit", batched=batched)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("how", ["NaN", "masked"])
@pytest.mark.parametrize(
    ("model", "rows"),
    [
        *((total, rows) for rows in ([0], [1], [5, 6, 20], [31], range(1, 33, 2))),
        (blurred, [12]),
        (from_first, [0]),
        (lambda t, a, k: decay(t / t.max(), a, k), [32]),
    ],
)
def test_cutting_rows_without_x_is_refused_if_it_changes_the_curve(model, rows, how, batched):
    with pytest.raises(ValueError, match=f"x is missing in row {rows[0]}.*mark only y"):
        without_rows(model, rows, how, batched)


@pytest.mark.parametrize("how", ["NaN", "masked"])
@pytest.mark.parametrize(
    ("model", "rows"),
    [(decay, [0, 7, 32]), (from_first, [1, 7, 32]), (integrated, [5, 6]), (total, [31, 32])],
)
def test_rows_without_x_are_cut_if_the_others_do_not_depend_on_them(model, rows, how):
    fit = without_rows(model, rows, how)
    assert fit.dof == T.size - len(rows) - 2
    np.testing.assert_allclose(fit.x, [3, 0.5], rtol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        lambda x, a: a,
        lambda x, a: a + 0 * x[0] * x[1],
        lambda x, a: [a for _ in x[0]],
    ],
)
@pytest.mark.parametrize("count", [1, 3, 4])
def test_a_row_without_x_is_cut_from_the_smallest_fits(model, count):
    x, y = np.ones((2, count + 1)), np.arange(count + 1.0)
    x[1, 0] = np.nan
    assert curve_fit(model, x, y, nan_policy="omit").x == pytest.approx(y[1:].mean())
