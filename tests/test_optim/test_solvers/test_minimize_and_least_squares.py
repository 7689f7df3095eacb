import numpy as np
import pytest
from scipy.optimize import curve_fit

from benchmarks import nist
from optim import Status, least_squares, minimize

SECOND_ORDER = ["newton", "dfp", "bfgs", "lbfgs"]
FIRST_ORDER = {
    "sgd": {"lr": 0.1, "momentum": 0.5},
    "adagrad": {"lr": 1.0},
    "rmsprop": {"lr": 0.01, "eps": 0.1},
    "adam": {"lr": 0.1},
    "adamw": {"lr": 0.1, "weight_decay": 0},
    "quickprop": {},
    "delta-bar-delta": {},
    "Rprop": {},
}
T = np.linspace(0, 4, 25)
SIGMA = 0.02 + 0.01 * T
Y = 3 * np.exp(-0.7 * T) + SIGMA * np.random.default_rng(0).normal(size=25)


def rosenbrock(x):
    return (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2


def decay(t, height, rate):
    return height * np.exp(-rate * t)


MINIMA = {
    "Rosenbrock": (rosenbrock, [-1.2, 1], [1, 1]),
    "tiny": (lambda x: 1e-12 * rosenbrock(x), [-1.2, 1], [1, 1]),
    "tinier": (lambda x: 1e-250 * rosenbrock(x), [-1.2, 1], [1, 1]),
    "huge": (lambda x: 1e250 * rosenbrock(x), [-1.2, 1], [1, 1]),
    "offset": (lambda x: 1e10 + rosenbrock(x), [-1.2, 1], [1, 1]),
    "units": (lambda x: rosenbrock([x[0] / 1e9, x[1] * 1e9]), [-1.2e9, 1e-9], [1e9, 1e-9]),
    "flat flanks": (lambda x: np.sqrt(1 + x * x), 10, 0),
    "already there": (lambda x: x * x, 0, 0),
    "from a top": (lambda x: (x * x - 1) ** 2, 0, 1),
    "domain": (lambda x: x - 0.01 * np.log(x), 5, 0.01),
    "cancellation": (lambda x: 1 - np.cos(x), 1, 0),
}


@pytest.mark.parametrize("method", SECOND_ORDER)
@pytest.mark.parametrize("name", MINIMA)
def test_minima(method, name):
    f, start, expected = MINIMA[name]
    result = minimize(f, start, method)
    assert result.success and result.nit < 150
    np.testing.assert_allclose(result.x, expected, rtol=1e-9, atol=0 if expected else 1e-12)


FAILURES = {
    "NaN": (lambda x: x * np.nan, {Status.NOT_FINITE}),
    "plain NaN": (lambda x: np.nan, {Status.NOT_FINITE}),
    "line": (lambda x: -x, {Status.UNBOUNDED, Status.MAX_ITER}),
    "inflection": (lambda x: x**3, {Status.UNBOUNDED, Status.DIVERGED}),
    "slow fall": (lambda x: -np.log(x), {Status.UNBOUNDED, Status.MAX_ITER}),
    "edge": (lambda x: x + 0 * np.log(x), {Status.STALLED, Status.DIVERGED}),
}


@pytest.mark.parametrize("method", [*SECOND_ORDER, "sgd"])
@pytest.mark.parametrize("name", FAILURES)
def test_failures_are_reported_at_the_best_finite_point(method, name):
    f, statuses = FAILURES[name]
    result = minimize(f, 1.0, method, max_iter=90, **({"lr": 0.7} if method == "sgd" else {}))
    assert not result.success and result.status in statuses and np.isfinite(result.x)
    if "NaN" in name:
        assert result.x == 1.0
    else:
        assert f(result.x) == pytest.approx(result.fun) and result.fun == min(result.history) < f(1)


@pytest.mark.parametrize("method", [*SECOND_ORDER, "lm"])
def test_a_loss_that_only_fades_away_is_no_success(method):
    assert minimize(lambda x: np.exp(-x), 0.0, method).status is Status.UNBOUNDED


@pytest.mark.parametrize("method", SECOND_ORDER)
def test_a_jam_on_a_kink_is_no_success(method):
    result = minimize(lambda x: 100 * abs(x[1] - x[0] ** 2) + abs(1 - x[0]), [-1.2, 1], method)
    assert not result.success or result.fun < 1e-6


@pytest.mark.parametrize("method", FIRST_ORDER)
def test_first_order_methods(method):
    result = minimize(
        lambda x: (x[0] - 1) ** 2 + 3 * (x[1] - 2) ** 2, [0, 0], method, **FIRST_ORDER[method]
    )
    assert result.success
    np.testing.assert_allclose(result.x, [1, 2], atol=1e-5)


def test_the_result_and_its_history():
    seen = []
    result = minimize(rosenbrock, (-1.2, 1), "L-BFGS", options={"maxiter": 5}, callback=seen.append)
    assert (result.status, result.nit, len(result.history)) == (Status.MAX_ITER, 5, 6)
    np.testing.assert_array_equal(result.history.x, [[-1.2, 1], *seen])
    np.testing.assert_allclose(result.history, rosenbrock(result.history.x.T))
    assert result.fun == pytest.approx(rosenbrock(result.x)) and "max_iter" in repr(result)
    assert result.jac[1] == pytest.approx(200 * (result.x[1] - result.x[0] ** 2))
    from matplotlib.figure import Figure

    ax = result.history.plot(Figure().subplots())
    assert list(ax.lines[0].get_ydata()) == result.history and ax.get_yscale() == "log"


def test_structured_starts_and_extra_arguments():
    def f(p, target):
        return (p["a"] - target) ** 2 + ((p["w"][0] - 2) ** 2).sum() + (p["w"][1] - 3) ** 2

    start = {"a": 0, "w": [np.zeros((2, 1), int), 1.0]}
    x = minimize(f, start, args=(7,)).x
    assert x["a"] == pytest.approx(7) and x["w"][1] == pytest.approx(3) and type(x["a"]) is float
    np.testing.assert_allclose(x["w"][0], [[2], [2]])
    assert not start["w"][0].any()


@pytest.mark.parametrize("method", ["bfgs", "adam", "lm"])
def test_ctrl_c_returns_the_best_point_and_an_error_names_it(method):
    def failing_with(error):
        calls = []

        def f(x):
            calls.append(1)
            if len(calls) > 12:
                raise error
            return [rosenbrock(x)] if method == "lm" else rosenbrock(x)

        return f

    result = minimize(failing_with(KeyboardInterrupt), [-1.2, 1], method)
    assert result.status is Status.INTERRUPTED and not result.success
    assert rosenbrock(result.x) < 24.2 and result.history[-1] == min(result.history)
    with pytest.raises(ZeroDivisionError, match="best point before this error"):
        minimize(failing_with(ZeroDivisionError), [-1.2, 1], method)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: minimize(rosenbrock, [1, np.nan]), "x0 must"),
        (lambda: minimize(rosenbrock, []), "x0 must"),
        (lambda: minimize(rosenbrock, [0, 0], "simplex"), "unknown method.*bfgs"),
        (lambda: minimize(lambda x: x * x, [1, 2]), "one number.*least_squares"),
        (lambda: minimize(rosenbrock, [0, 0], max_iter=0), "max_iter"),
        (lambda: minimize(lambda x: x @ x, np.ones(6000)), "LBFGS"),
        (lambda: least_squares(lambda p: p * T[:, None] - Y, 1.0), "broadcast"),
        (lambda: least_squares(lambda p: ((p * T - Y) ** 2).sum(), 1.0), "residuals themselves"),
        (lambda: least_squares(lambda p: p * T - Y, 1.0, sigma=[1, 2]), "sigma of shape"),
        (lambda: least_squares(lambda p: p * T - Y, 1.0, sigma=0 * T), "above 0"),
        (lambda: least_squares(lambda p: p * T[:0], 1.0), "no residuals"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("sigma", [None, SIGMA, SIGMA[:, None], SIGMA.tolist()])
def test_covariance_equals_scipys(sigma):
    known = {} if sigma is None else {"sigma": SIGMA, "absolute_sigma": True}
    x, cov = curve_fit(decay, T, Y, xtol=1e-14, ftol=1e-14, **known)
    fit = least_squares(lambda p: decay(T, *p) - Y, [1, 1], sigma=sigma)
    assert fit.success and fit.cost == pytest.approx(fit.fun @ fit.fun / 2)
    np.testing.assert_allclose(fit.x, x, rtol=1e-7)
    np.testing.assert_allclose(fit.cov, cov, rtol=1e-5)
    np.testing.assert_allclose(fit.stderr, np.sqrt(np.diag(cov)), rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-200, 1e-20, 1e20, 1e200])
@pytest.mark.parametrize("unit", [1, 1e-15, 1e15])
def test_a_fit_does_not_depend_on_units(scale, unit):
    plain = least_squares(lambda p: decay(T, *p) - Y, [1, 1])
    fit = least_squares(lambda p: scale * (decay(T, p[0] / unit, p[1]) - Y), [unit, 1])
    assert fit.success
    np.testing.assert_allclose(fit.history.x[:4] / [unit, 1], plain.history.x[:4], rtol=1e-7)
    np.testing.assert_allclose(fit.x / [unit, 1], plain.x, rtol=1e-7)
    np.testing.assert_allclose(fit.stderr / [unit, 1], plain.stderr, rtol=1e-6)


@pytest.mark.parametrize("factors", [1.0, np.array([1.0, 2.0, 3.0])])
def test_parameters_that_the_data_cannot_tell_apart(factors):
    fit = least_squares(lambda p: (p[0] + p[1] - 2) * factors, [0, 5])
    assert fit.success and fit.x.sum() == pytest.approx(2) and np.isinf(fit.stderr).all()


def test_the_other_parameters_keep_their_standard_errors():
    plain = least_squares(lambda p: decay(T, *p) - Y, [1, 1])
    fit = least_squares(lambda p: decay(T, p[0] * p[1], p[2]) - Y, [1, 2, 1])
    assert fit.stderr == pytest.approx([np.inf, np.inf, plain.stderr[1]])


ROOTS = {
    "kink at the start": (lambda p: [np.linalg.norm(p) - 1, p[0] - 1], [0, 0], [1, 0]),
    "domain": (np.log, 10, 1),
    "from a top": (lambda p: p * p - 1, 0, 1),
    "flat residual": (lambda p: p * p + 1, 3, 0),
    "singular at the root": (lambda p: [p[0] + 10 * p[1], (p[0] - p[1]) ** 2], [3, -1], [0, 0]),
    "Brown": (lambda p: [p[0] - 1e6, p[1] - 2e-6, p[0] * p[1] - 2], [1, 1], [1e6, 2e-6]),
    "overflowing squares": (lambda p: np.exp(100 * p) - np.exp(30), 4, 0.3),
}


@pytest.mark.parametrize("name", ROOTS)
def test_hard_residuals(name):
    f, start, expected = ROOTS[name]
    fit = least_squares(f, start)
    assert fit.success
    np.testing.assert_allclose(fit.x, expected, rtol=1e-9, atol=0 if np.all(expected) else 1e-7)


def test_repeated_calls_are_never_stale():
    settings = {"shift": 0.0}

    def residuals(p, y):
        return decay(T, *p) + settings["shift"] - y

    for height, settings["shift"] in [(1, 0.0), (2, 0.0), (3, 0.5), (4, 0.5)]:
        fit = least_squares(residuals, [1, 1], args=decay(T, height, 0.5) + settings["shift"])
        np.testing.assert_allclose(fit.x, [height, 0.5])


def test_a_vanishing_column_does_not_block_the_other_parameter():
    def powell(p):
        return [1e4 * p[0] * p[1] - 1, np.exp(-p).sum() - 1.0001]

    fit = least_squares(powell, [0, 100], max_iter=30)
    assert fit.cost < 1e-8 and not fit.success  # the root is near (1e-5, 9.1)


def test_least_squares_reports_failures():
    nan = least_squares(lambda p: p * [1, np.nan], [1, 1])
    assert nan.status is Status.NOT_FINITE and nan.x.tolist() == [1, 1]
    assert np.isnan(nan.stderr).all()
    near, far, lost = (
        least_squares(lambda p: p[0] * np.exp(-((T - p[1]) ** 2)) - Y, [1, centre])
        for centre in (1, 100, 1e6)
    )
    assert far.cost == pytest.approx(near.cost) and lost.status is Status.FLAT
    edge = least_squares(lambda p: p + 1 + 0 * np.log(p), 1.0)
    assert edge.status is Status.STALLED and 0 < edge.x < 1e-6


@pytest.mark.parametrize("name", nist.MODELS)
def test_nist(data_dir, name):
    problem = nist.load(data_dir, name)
    for start in problem.starts:
        fit = least_squares(problem.residuals, start)
        assert fit.success and nist.digits(fit.x, problem.certified) >= 6
        assert name == "Lanczos1" or nist.digits(fit.stderr, problem.stderr) >= 3


DEAD_ENDS = {  # the gradient is zero at the start; the last number is the true minimum
    "narrow saddle": (lambda x: 100 * (x[0] - 3 * x[1]) ** 2 + (x[1] ** 2 - 1) ** 2, [0, 0], 0),
    "one way down of 30": (lambda x: (x[:-1] ** 2).sum() + (x[-1] ** 2 - 1) ** 2, np.zeros(30), 0),
    "blunt top": (lambda x: 1 - x**6 + x**8, 0, 1 - 27 / 256),
    "top under an offset": (lambda x: 1e10 + np.cos(x), 0, 1e10 - 1),
    "saturated": (lambda x: (np.tanh(x) - 0.5) ** 2, 30, 0),
    "underflow": (lambda x: -np.exp(-((x - 50) ** 2)), 0, -1),
    "a minimum, and a tiny start": (lambda x: 1 + x * x, 1e-17, 1),
}


@pytest.mark.parametrize("method", SECOND_ORDER)
@pytest.mark.parametrize("name", DEAD_ENDS)
def test_a_zero_gradient_is_not_taken_for_a_minimum(method, name):
    f, start, lowest = DEAD_ENDS[name]
    result = minimize(f, start, method)
    assert result.success and result.fun == pytest.approx(lowest, rel=0, abs=1e-5)


@pytest.mark.parametrize("method", ["bfgs", "newton", "adam"])
def test_a_plateau_is_no_success(method):
    assert minimize(lambda x: -np.exp(-((x - 1e4) ** 2)), 0, method).status is Status.FLAT


GRID = np.linspace(0, 10, 60)


def peak(p):
    return p[0] * np.exp(-((GRID - p[1]) ** 2) / (2 * p[2] ** 2)) + p[3]


PEAK = peak([3, 4, 0.7, 1]) + np.random.default_rng(0).normal(0, 0.05, 60)


@pytest.mark.parametrize(
    "start", [[1, 100, 1, 0], [1, -20, 1, 0], [1, 0, 1, 0], [1, 1, 0.3, 1], [1, 30, 5, 0]]
)
def test_a_peak_that_has_left_the_data_is_no_success(start):
    fit = least_squares(lambda p: peak(p) - PEAK, start, max_iter=400)
    assert not fit.success or (fit.stderr < 1).all()


def test_a_singular_jacobian_at_a_real_minimum_is_a_success():
    unused = least_squares(lambda p: peak(p) - PEAK, [1, 4, 1, 0, 7])
    assert unused.success and unused.x == pytest.approx([3, 4, 0.7, 1, 7], abs=0.05)

    def freudenstein_roth(p):
        x, y = p
        return [x - 13 + ((5 - y) * y - 2) * y, x - 29 + ((y + 1) * y - 14) * y]

    fit = least_squares(freudenstein_roth, [0.5, -2])
    assert fit.success and 2 * fit.cost == pytest.approx(48.9842, abs=1e-4)  # the published value


@pytest.mark.parametrize("name", ["xtol", "max_nfev", "method"])
def test_scipys_least_squares_settings_get_advice(name):
    with pytest.raises(TypeError, match=f"there is no setting '{name}'"):
        least_squares(lambda p: p - 1, [0.0], **{name: 1})


def test_least_squares_leaves_a_saddle():
    fit = least_squares(lambda p: [10 * (p[0] - 3 * p[1]), p[1] ** 2 - 1], [0, 0])
    np.testing.assert_allclose(abs(fit.x), [3, 1])


@pytest.mark.parametrize("method", SECOND_ORDER)
@pytest.mark.parametrize(("size", "lowest"), [(9, 1.39976e-6), (12, 4.72238e-10)])
def test_watsons_valley_is_followed_to_its_end(method, size, lowest):
    """The minima are those of Moré, Garbow and Hillstrom (1981), problem 20."""
    t, k = np.arange(1, 30)[:, None] / 29, np.arange(size)
    powers, slopes = t**k, k * t ** (k - 1.0)

    def watson(x):
        inside = slopes @ x - (powers @ x) ** 2 - 1
        return (inside**2).sum() + x[0] ** 2 + (x[1] - x[0] ** 2 - 1) ** 2

    result = minimize(watson, np.zeros(size), method)
    assert result.success and result.fun == pytest.approx(lowest, rel=1e-5, abs=0)
    assert type(result.jac) is np.ndarray  # also once the function has been compiled


def test_residuals_may_come_in_blocks_of_different_shapes():
    fit = least_squares(lambda p: [p[0] * np.ones((3, 1)) - 1, p[0] - 5, p[1:] - 7], [0, 0])
    np.testing.assert_allclose(fit.x, [2, 7])
    with pytest.raises(ValueError, match="were broadcast"):
        least_squares(lambda p: [p[0] * np.ones((3, 1)) - np.arange(3), p[0]], [0])


@pytest.mark.parametrize("solve", [minimize, least_squares])
@pytest.mark.parametrize(("name", "remedy"), [("jac", "exact"), ("constraints", "give bounds")])
def test_scipys_settings_get_a_remedy(solve, name, remedy):
    with pytest.raises(TypeError, match=f"'{name}'.*{remedy}"):
        solve(lambda x: x * x, 1.0, **{name: [(0, 1)]})
