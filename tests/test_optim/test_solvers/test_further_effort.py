"""A success is a point that no restart, walk or step across a jump improves."""

import math

import numpy as np
import pytest
import scipy.optimize

import optim
from autograd import Tensor
from benchmarks import nist
from optim import curve_fit, minimize

pytestmark = pytest.mark.filterwarnings("ignore:Covariance")  # a sample does not fix a jump's time

T = np.linspace(0, 10, 201)
NOISE = 0.05 * np.random.default_rng(0).normal(size=T.size)


def onset(t, a, tau, t0, b):
    return np.where(t > t0, a * np.exp(-(t - t0) / tau), 0) + b


JUMPS = {  # a model, the truth, and a start that is several samples off
    "a known height": (lambda t, *p: onset(t, 4, *p), [2, 3.02, 0.5], [1.8, 3.3, 0.4]),
    "a ramp": (lambda t, a, s, t0: (t > t0) * (a + s * (t - t0)), [2, 0.5, 3.02], [2, 0.4, 2.7]),
    "a sawtooth": (lambda t, a, t0, b: a * ((t - t0) % 4) + b, [1, 3.02, 0.5], [1.1, 2.8, 0.5]),
    "a window": (
        lambda t, a, c, w: np.where(abs(t - c) < w / 2, a, 0),
        [2, 5.02, 3.01],
        [1.8, 5.2, 3.35],
    ),
    "a step at a date": (
        lambda t, a, t0: np.where(t + 1e9 > t0, a, 0),
        [2, 1e9 + 3.02],
        [1, 1e9 + 3.4],
    ),
    **{f"from {t0}": (onset, [4, 2, 3.02, 0.5], [3, 1.5, t0, 0.3]) for t0 in (2.5, 2.9, 3.1, 3.3)},
}


def chi2_of(way, model, y, start):
    if way == "minimize":
        result = minimize(lambda p: ((model(T, *p) - y) ** 2).sum(), start)
        return result.fun, result.success
    if way == "batched":
        fits = curve_fit(model, T, [y, y], start, batched=True)
        return fits.chi2[1], fits.success[1]
    opaque = lambda t, *p: model(t, *map(float, p))  # noqa: E731
    fit = curve_fit(opaque if way == "by differences" else model, T, y, start)
    return fit.chi2, fit.success


@pytest.mark.parametrize("way", ["single", "by differences", "batched", "minimize"])
@pytest.mark.parametrize("name", JUMPS)
def test_the_time_of_a_jump_is_moved_from_sample_to_sample(name, way):
    model, truth, start = JUMPS[name]
    chi2, success = chi2_of(way, model, model(T, *truth) + NOISE, start)
    assert success and 0.9 * NOISE @ NOISE < chi2 <= NOISE @ NOISE


def test_compiled_steps_do_not_stop_short_of_a_jump():
    model, truth, start = JUMPS["a known height"]
    y = model(T, *truth) + NOISE
    for _ in range(60):  # enough for the steps to be compiled
        assert curve_fit(model, T, y, start).chi2 <= NOISE @ NOISE


@pytest.mark.parametrize("method", ["bfgs", "newton"])
def test_a_smooth_hill_is_not_crossed(method):
    result = minimize(lambda x: x**4 - 2 * x**2 + 0.3 * x - 5, 1.2, method)
    assert result.success and result.x == pytest.approx(max(np.roots([4, 0, -4, 0.3])))


@pytest.mark.parametrize("method", ["bfgs", "lbfgs", "newton", "lm"])
def test_a_gentle_saddle_among_many_steep_directions_is_left(method):
    steepness = np.logspace(0, 2, 60)

    def residuals(x):  # symmetry keeps the last two at 0, and the minimum is 0
        return np.append(steepness * (x[:-2] - 1), x[-2] * x[-1] - 1)

    f = residuals if method == "lm" else lambda x: (residuals(x) ** 2).sum()
    result = minimize(f, np.zeros(62), method)
    assert result.success and abs(residuals(result.x)).max() < 1e-8


def test_a_smooth_fit_takes_few_calls_to_be_sure():
    def residuals(p):
        return p[0] * np.exp(-T / p[1]) + p[2] - (4 * np.exp(-T / 2) + NOISE)

    answer = scipy.optimize.least_squares(residuals, [4, 2, 0], xtol=1e-15, ftol=1e-15).x
    fit = optim.least_squares(residuals, optim.least_squares(residuals, answer).x)
    # The start twice and a step; a probe for each parameter and a mixed one; jumps; derivatives.
    assert fit.success and fit.nfev <= 3 + 4 + 2 + 2


def meyer(b):
    """Problem 10 of Moré, Garbow and Hillstrom (1981), on exact data."""
    t = np.arange(50, 130, 5)
    misfit = b[0] * np.exp(b[1] / (t + b[2])) - 0.0056 * np.exp(6181 / (t + 345))
    return (misfit**2).sum() + 88


def test_meyers_valley_is_no_success_before_its_end():
    result = minimize(meyer, [2, 4e5, 2.5e4], max_iter=1500)
    assert not result.success or result.fun == pytest.approx(88)


def test_meyers_problem_from_nists_first_start(data_dir):
    problem = nist.load(data_dir, "MGH10")
    result = minimize(lambda b: (problem.residuals(b) ** 2).sum(), problem.starts[0])
    assert result.success and result.fun == pytest.approx(87.945855)


@pytest.mark.parametrize("kind", [optim.BFGS, optim.LBFGS])
def test_a_parameter_that_has_shrunk_by_sixty_powers_of_ten_is_not_taken_for_zero(kind):
    t, y = np.array([180.0, 225, 275]), np.array([2.0, 1.0, 0.5])
    w = Tensor([25.0, 5e-8])
    opt = kind([w])
    list(opt.iterate(lambda: ((w[0] - w[1] * np.exp(0.5 * t) - y) ** 2).sum()))
    assert not opt.status.success or opt.loss == pytest.approx(0.5)  # the last point is met


@pytest.mark.parametrize("method", ["curve_fit", "least_squares", "bfgs"])
@pytest.mark.parametrize("name", ["BoxBOD", "Eckerle4", "Misra1a", "Nelson", "Rat42", "Thurber"])
def test_no_restart_improves_a_success_from_afar(data_dir, name, method):
    outcomes = nist.from_afar(nist.load(data_dir, name), method, max_iter=500)
    assert "improved" not in list(outcomes)


COUNTS = np.array([3.0, 5, 4, 6])
OPEN = {  # each rests on x[1] = 0.3, and has the curvature 2 in x[0]
    "straight": lambda x: (x[0] - 1) ** 2 + x[1],
    "straight but for rounding": lambda x: (x[0] - 1) ** 2 + np.log(np.exp(1.7 * x[1])),
    "straight under a root": lambda x: (x[0] - 1) ** 2 + np.sqrt((COUNTS * x[1] ** 2).sum()),
    "by differences": lambda x: (x[0] - 1) ** 2 + math.log(math.exp(1.7 * x[1])),
    "coupled": lambda x: (x[0] - 1) ** 2 + x[1] * (2 + x[0]),
    "curving down": lambda x: (x[0] - 1) ** 2 + np.sqrt(x[1]),
    "a saddle beyond the bound": lambda x: (x[0] - 1) ** 2 + x[1] * (2 + x[0] + 0.1 * x[1]),
}


@pytest.mark.parametrize("name", OPEN)
def test_a_parameter_that_only_its_bound_holds_has_no_error_bar(name):
    result = minimize(OPEN[name], [0.0, 1.0], bounds=[(None, None), (0.3, 1.5)])
    assert result.success and result.on_bounds == {"x[1]": "lower"}
    assert result.hess_inv.diagonal() == pytest.approx([0.5, np.inf], rel=1e-4)


def test_a_minimum_without_curvature_has_no_error_bar():
    result = minimize(lambda x: 1 + x[0] ** 4 + x[1] ** 2, [1.0, 1.0])
    assert result.hess_inv.diagonal() == pytest.approx([np.inf, 0.5])


@pytest.mark.parametrize("offset", [0, 1e8])
def test_a_real_curvature_at_zero_or_on_a_bound_keeps_its_error_bar(offset):
    def f(x):
        return offset + 3 + np.cosh(x[0]) + (x[1] + 1) ** 2 + 0.5 * x[0] * x[1]

    result = minimize(f, [1.0, 1.0], bounds=scipy.optimize.Bounds([-5, 0], 5))
    np.testing.assert_allclose(result.hess_inv, np.linalg.inv([[1, 0.5], [0.5, 2]]), rtol=1e-6)


def bump(x, height, centre, width, base=0.0):
    return height * np.exp(-(((x - centre) / width) ** 2)) + base


@pytest.mark.parametrize("unit", [1, 1e3, 1e6])
def test_a_peak_that_starts_at_ones_far_from_the_data_is_no_success(unit):
    x = unit * (400 + 30 * T)
    y = bump(x, 5, 550 * unit, 17 * unit, 1) + NOISE
    fit = curve_fit(bump, x, y)
    assert not fit.success or fit.chi2 <= NOISE @ NOISE


def among_waves(count, own):
    """Residuals with three parameters of their own, and `count` that fit only noise."""
    waves, y = np.cos(np.outer(T, 20 + 0.3 * np.arange(count))), bump(T, 3, 5, 1) + NOISE
    return lambda p: own(T, *p[:3]) + waves @ p[3:] - y


def solved(solver, residuals, start):
    if solver is minimize:
        return minimize(lambda p: (residuals(p) ** 2).sum(), start)
    return solver(residuals, start)


@pytest.mark.parametrize(
    ("solver", "start", "count"),
    [(solver, [1, 1e4, 1], n) for solver in (minimize, optim.least_squares) for n in (60, 110)]
    + [(optim.least_squares, [1, 1.01, 0.004], n) for n in (20, 60)],  # on a single point
)
def test_a_plateau_is_no_success_however_many_the_parameters(solver, start, count):
    residuals = among_waves(count, bump)
    found = solved(solver, residuals, np.append(start, np.zeros(count)))
    assert not found.success or (residuals(found.x) ** 2).sum() <= NOISE @ NOISE


@pytest.mark.parametrize("solver", [minimize, optim.least_squares])
@pytest.mark.parametrize("own", [lambda t, a, b, c: a * b * t + c, lambda t, a, b, c: a * t + c])
def test_a_redundant_parameter_among_many_is_a_success(solver, own):
    assert solved(solver, among_waves(110, own), np.append([1, 2, 3], np.zeros(110))).success


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("right", [np.ones(110), np.eye(110)[0]])
def test_a_minimum_in_many_parameters_is_no_plateau_in_any_unit(right, unit):
    found = minimize(lambda p: -np.exp(-((p / unit - right) ** 2)).sum(), unit * (right + 0.1))
    assert found.success
    np.testing.assert_allclose(found.x / unit, right, atol=1e-6)


LINES = {
    "height": lambda x, a, centre, w, base: a / (1 + ((x - centre) / w) ** 2) + base,
    "area": lambda x, a, centre, w, base: a * w / np.pi / ((x - centre) ** 2 + w**2) + base,
}


@pytest.mark.parametrize("name", LINES)
@pytest.mark.parametrize("centre", [5e6, 5e9, 5e14])
@pytest.mark.parametrize("share", [2e-4, 1e-6])
def test_a_narrow_line_whose_tail_reaches_the_start_is_no_success(name, centre, share):
    x = centre * (1 + 2 * share * (T - 5))
    fit = curve_fit(LINES[name], x, 2 / (1 + 4 * (T - 5) ** 2) + 0.5 + NOISE, max_iter=50)
    assert not fit.success or fit.chi2 <= NOISE @ NOISE


COMBINED = {  # each has the minimum 0, and starts where no single parameter is idle
    "a difference": (
        lambda p: (p[0] + p[1] - 1) ** 2 + (np.tanh(p[0] - p[1] - 500) - 0.5) ** 2,
        [1.0, 2.0],
    ),
    "a ratio": (lambda p: ((p[0] * T / (p[1] + T) - 5 * T / (2 + T)) ** 2).sum(), [1e18, 1e19]),
    "a ratio beside an offset": (
        lambda p: ((p[0] * T / (p[1] + T) + p[2] - 5 * T / (2 + T) - 40) ** 2).sum(),
        [1e18, 1e19, 30],
    ),
}


@pytest.mark.parametrize("method", ["bfgs", "lbfgs"])
@pytest.mark.parametrize("name", COMBINED)
def test_a_plateau_along_a_combination_of_parameters_is_left(name, method):
    result = minimize(*COMBINED[name], method)
    assert result.success and result.fun < 1e-12


def test_a_growth_curve_that_has_become_an_exponential_is_no_success(data_dir):
    problem = nist.load(data_dir, "Rat43")
    result = minimize(lambda b: (problem.residuals(b) ** 2).sum(), 100 * problem.starts[1])
    assert not result.success or result.fun == pytest.approx(8786.404908)


@pytest.mark.parametrize("slope", [lambda a, b: a / b, lambda a, b: a * b, lambda a, b: a - b])
def test_a_combination_that_is_idle_everywhere_stays_near_its_start(slope):
    y = 2 * T + 1 + NOISE
    result = minimize(lambda p: ((slope(*p[:2]) * T + p[2] - y) ** 2).sum(), [30.0, 20, 0])
    assert result.success and 5 < abs(result.x[:2]).max() < 100
    np.testing.assert_allclose([slope(*result.x[:2]), result.x[2]], np.polyfit(T, y, 1))


@pytest.mark.parametrize("solver", [optim.least_squares, minimize])
def test_one_of_many_peaks_does_not_stay_on_a_single_point(solver):
    count = 37
    rng, x = np.random.default_rng(0), np.linspace(0, count, 12 * count)

    def peaks(p):
        return bump(x[:, None], *p[:-2].reshape(3, count)).sum(axis=1) + p[-2] + p[-1] * x

    heights, widths = rng.uniform(1, 3, count), rng.uniform(0.15, 0.25, count)
    truth = np.concatenate([heights, np.arange(count) + 0.5, widths, [0.5, 0]])
    noise, start, k = 0.05 * rng.normal(size=x.size), truth.copy(), count // 2
    y, start[[count + k, 2 * count + k]] = peaks(truth) + noise, (x[12 * k + 4] + 0.003, 0.01)
    found = solved(solver, lambda p: peaks(p) - y, start)
    assert found.success and ((peaks(found.x) - y) ** 2).sum() <= noise @ noise


@pytest.mark.parametrize("start", [-3.0, 0.5, [-3.0, 0.5]])
def test_a_negated_comparison_is_a_truth_value(start):
    def f(x):
        return np.sum(~(x > 0) * (3 - x) + (x > 0) * (x - 1) ** 2)

    result = minimize(f, start)
    assert result.success and result.finite_differences is None
    np.testing.assert_allclose(result.x, 1)
