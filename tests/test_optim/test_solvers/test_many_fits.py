"""`batched=True`, and many separate calls, give what one call on its own does."""

import functools
import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

from benchmarks import agreement, fitting, textbook
from optim import FitWarning, Status, curve_fit, least_squares
from optim.solvers.curves import batch, single

T, Y, START = fitting.T, fitting.decays(12), [2, 1, 0.5]
SIGMA = 0.03 + 0.01 * T
decay = fitting.decay


def alone(monkeypatch, *args, **settings):
    """By the optimizer, however often the model has been fitted."""
    with monkeypatch.context() as patch:
        patch.setattr(single, "_compiled", lambda *_: None)
        return curve_fit(*args, **settings)


def assert_same(fits, row, fit):
    assert fits.status[row] is fit.status and fits.dof[row] == fit.dof
    np.testing.assert_allclose(fits.x[row], fit.x, rtol=0, atol=1e-5 * fit.stderr.max())
    np.testing.assert_allclose(fits.cov[row], fit.cov, rtol=1e-5)
    assert fits.chi2[row] == pytest.approx(fit.chi2)


@pytest.fixture
def alone_rows(monkeypatch):
    """The rows of a batch that had to be fitted one at a time."""
    rows, record = [], batch.Fits.record_fit
    monkeypatch.setattr(batch.Fits, "record_fit", lambda *a: (rows.append(a[1]), record(*a)))
    return rows


SETTINGS = [
    {},
    {"sigma": SIGMA, "absolute_sigma": True},
    {"sigma": 1e-3 * 0.5 ** abs(np.arange(50) - np.arange(50)[:, None])},
    {"bounds": ([0, 0, 0.4], [2.2, 9, 9])},
    {"loss": "soft_l1", "f_scale": 0.1, "sigma": 20 * SIGMA},
    {"fixed": "base"},
]


@pytest.mark.parametrize("settings", SETTINGS)
def test_each_row_is_its_own_fit(monkeypatch, alone_rows, settings):
    fits = curve_fit(decay, T, Y, START, batched=True, **settings)
    assert fits.success.all() and len(alone_rows) <= 1
    for row, y in enumerate(Y):
        assert_same(fits, row, fit := alone(monkeypatch, decay, T, y, START, **settings))
        np.testing.assert_array_equal(fits.active_mask[row], fit.active_mask)


@pytest.mark.parametrize("settings", [SETTINGS[0], SETTINGS[3] | SETTINGS[4] | SETTINGS[5]])
def test_compiled_fits_equal_plain_ones(monkeypatch, eager_to_compile, settings):
    def model(t, height, rate, base):
        return height * np.exp(-rate * t) + base

    fits = curve_fit(model, T, Y, START, batched=True, **settings)
    compiled, original = [], single._compiled
    monkeypatch.setattr(
        single, "_compiled", lambda *a: compiled.append(original(*a)) or compiled[-1]
    )
    for row, y in enumerate(Y):
        fit, plain = (
            run(model, T, y, START, **settings)
            for run in (curve_fit, functools.partial(alone, monkeypatch))
        )
        assert_same(fits, row, fit)
        assert_same(fits, row, plain)
        np.testing.assert_allclose(fit.fun, plain.fun, atol=1e-6)
        np.testing.assert_allclose(fit.jac, plain.jac, rtol=1e-5)
        np.testing.assert_allclose(fit.history.x[:3], plain.history.x[:3])
    assert sum(fit is not None for fit in compiled) >= 9


def test_what_the_model_captures_may_change_between_fits(eager_to_compile):
    shift = [0.0]

    def model(t, height, rate):
        return decay(t, height, rate, shift[0])

    for shift[0] in (0.0, 0.0, 0.0, 0.5, 0.5):
        y = decay(T, 2, 0.7, shift[0])
        np.testing.assert_allclose(curve_fit(model, T, y).x, [2, 0.7])
        np.testing.assert_allclose(curve_fit(model, T, [y], batched=True).x, [[2, 0.7]])


@pytest.mark.parametrize("name", ["stretched", "Hill", "Arrhenius", "Gauss", "Fermi edge"])
def test_textbook_models_with_zeros_and_offsets(monkeypatch, alone_rows, name):
    for cases in zip(*(textbook.cases(name, seed) for seed in range(3)), strict=True):
        model, x, y, starts = (
            cases[0].model,
            cases[0].x,
            [c.y for c in cases],
            [c.start for c in cases],
        )
        fits = curve_fit(model, x, y, starts, batched=True)
        for row in range(3):
            fit = alone(monkeypatch, model, x, y[row], starts[row])
            assert fits.success[row] and (abs(fits.x[row] - fit.x) < 0.01 * fit.stderr).all()
    assert len(alone_rows) <= 3


def test_bad_rows_spoil_no_other(monkeypatch):
    y = Y.copy()
    y[0, 7], y[3], y[5], y[8] = np.nan, np.inf, 0.3, 1 - 0.1 * T
    fits, clean = (curve_fit(decay, T, rows, START, maxfev=300, batched=True) for rows in (y, Y))
    good = np.delete(np.arange(12), [0, 3, 5, 8])
    np.testing.assert_array_equal(fits.x[good], clean.x[good])
    assert fits.status[0] is fits.status[3] is Status.NOT_FINITE and np.isnan(fits.x[0]).all()
    assert "row 7" in fits.causes[0] and "2 NOT_FINITE" in repr(fits)
    assert fits.status[8] is alone(monkeypatch, decay, T, y[8], START, maxfev=300).status
    with pytest.warns(FitWarning, match="NOT_FINITE"):
        _, _ = fits


@pytest.mark.parametrize("sigma", [None, SIGMA, np.diag(SIGMA**2)])
def test_gaps_differ_from_row_to_row(sigma):
    gaps = np.random.default_rng(0).random(Y.shape) < 0.1
    holes = np.where(gaps, np.nan, Y)
    for y, policy in ((np.ma.masked_array(Y + 99 * gaps, gaps), None), (holes, "omit")):
        fits = curve_fit(decay, T, y, START, sigma, nan_policy=policy, batched=True)
        for row in (0, 11):
            assert_same(fits, row, curve_fit(decay, T, holes[row], START, sigma, nan_policy="omit"))


def test_an_image_with_a_start_and_an_error_for_each_pixel():
    cube, errors = Y.reshape(3, 4, 50).astype("float32"), np.linspace(1, 2, 12).reshape(3, 4)
    start = {"height": cube[..., 0], "base": cube[..., -1]}
    fits = curve_fit(decay, T, cube, start, errors, True, fixed="base", batched=True)
    assert fits.params["rate"].shape == fits.errors["rate"].shape == fits.success.shape == (3, 4)
    np.testing.assert_array_equal(fits.params["base"], cube[..., -1])
    expected = curve_fit(
        decay, T, cube[2, 1], None, errors[2, 1], True, fixed={"base": cube[2, 1, -1]}
    )
    assert_same(fits, (2, 1), expected)
    assert str(fits.row(2, 1)) == str(expected)
    for f in (lambda rate: np.log(2) / rate, lambda rate: math.log(2) / float(rate)):
        found = [part[2, 1] for part in pickle.loads(pickle.dumps(fits)).propagate(f)]
        assert found == pytest.approx(expected.propagate(f))


def test_a_bootstrap_has_an_x_for_each_fit():
    picks = np.random.default_rng(0).integers(0, 50, (50, 50))
    fits = curve_fit(decay, pd.DataFrame(T[picks]), pd.DataFrame(Y[0][picks]), START, batched=True)
    for row in (0, 49):
        assert_same(fits, row, curve_fit(decay, T[picks[row]], Y[0][picks[row]], START))


def test_two_variables_are_not_taken_for_two_fits():
    fits = curve_fit(
        lambda x, *p: decay(x[0] + x[1], *p),
        np.array([T / 4, 0.75 * T]),
        Y[:2],
        START,
        batched=True,
    )
    assert_same(fits, 1, curve_fit(decay, T, Y[1], START))


@pytest.mark.parametrize(
    "model",
    [
        lambda t, a, k, b: [a * math.exp(-k * x) + b for x in t],
        lambda t, a, k, b: decay(t, a, k if k > 0 else -k, b),
    ],
)
def test_models_that_cannot_be_mapped(model):
    fits = curve_fit(model, T, Y[:3], START, batched=True)
    np.testing.assert_allclose(fits.x[2], optimize.curve_fit(decay, T, Y[2], START)[0], rtol=1e-5)


def test_a_mistake_in_the_model_raises():
    with pytest.raises(IndexError):
        curve_fit(lambda t, a: a * t[99], T, Y, batched=True)
    with pytest.raises(ValueError, match="a row of y for each fit"):
        curve_fit(decay, T, Y[0], batched=True)


def test_memory_grows_only_by_the_results(monkeypatch, uncompiled):
    monkeypatch.setattr(batch, "BLOCK", 1 << 14)
    monkeypatch.setattr(batch, "SLICE", 1 << 14)
    monkeypatch.setattr(batch, "QUIET_SECONDS", math.inf)  # or a slow run would load tqdm
    peaks = []
    for count in (512, 512, 2048):
        y = fitting.decays(count).astype("float32")
        tracemalloc.start()
        curve_fit(decay, T, y, START, batched=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 200 * (2048 - 512)  # a row of float64 data would be 400 bytes


def test_a_long_run_shows_progress_and_ctrl_c_keeps_what_is_done(monkeypatch, capsys):
    curve_fit(decay, T, Y[:2], START, batched=True)
    monkeypatch.setattr(batch, "QUIET_SECONDS", -1)
    record = batch.Fits.record_fit

    def interrupting(fits, row, fit):
        if row == 2:
            raise KeyboardInterrupt
        record(fits, row, fit)

    monkeypatch.setattr(batch.Fits, "record_fit", interrupting)
    fits = curve_fit(lambda t, *p: decay(t, *map(float, p)), T, Y[:4], START, batched=True)
    assert "1/4" in capsys.readouterr().err
    assert fits.status.tolist() == [Status.CONVERGED] * 2 + [Status.INTERRUPTED] * 2


@pytest.mark.parametrize("name, known", [("lifetime", False), ("Gauss", True)])
def test_intervals_cover_as_often_as_they_say(name, known):
    shares = agreement.coverage(name, absolute_sigma=known)
    assert (shares >= 0.93).all() and (shares <= 0.97).all()


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_long_loop_is_fitted_in_few_evaluations_or_else_exactly(offset):
    data = fitting.runge_kutta(fitting.RATES, 50) + np.random.default_rng(0).normal(0, 0.2, (51, 2))
    x = optimize.least_squares(lambda p: (fitting.runge_kutta(p, 50) - data).ravel(), fitting.GUESS)
    errors = np.sqrt(np.linalg.inv(x.jac.T @ x.jac).diagonal() * 2 * x.cost / 98)
    shift = np.array([offset, 0, 0, 0])
    fit = least_squares(lambda p: fitting.runge_kutta(p - shift, 50) - data, fitting.GUESS + shift)
    assert fit.success and (fit.finite_differences is None if offset else fit.nfev < 40)
    np.testing.assert_allclose([fit.x - shift, fit.stderr], [x.x, errors], rtol=1e-4)
