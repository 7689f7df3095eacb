"""`odeint` where f jumps or bends, and in any units: against closed forms and piecewise solves."""

import bisect
import functools
import itertools
import math

import numpy as np
import pytest
import scipy.integrate
import scipy.interpolate
import scipy.linalg
from numpy.testing import assert_allclose

import optim
from autograd import (
    IntegrationError,
    grad,
    hessian,
    jacfwd,
    jit,
    odeint,
    scan,
    value_and_grad,
    vmap,
    while_loop,
)

pytestmark = pytest.mark.usefixtures("odeint_in_python")
E, ROOT2 = math.exp, math.sqrt(2)
RIPPLE = (math.sin(100) - 50 * math.cos(100) + 50 * E(-2)) / 2501  # y(2) for y' = sin 50t − y


def last(f, y0, t, **options):
    return odeint(f, y0, t, **options)[-1].sum()


def area(f, *t):
    return last(lambda y, t: f(t), 0, [0, *t])


def drained(outflow):
    """A level that starts at 1, plus its integral."""
    return last(lambda y, t: [-outflow(y[0]), y[0]], [1, 0], [0, 5])


def pushed(force):
    """x(3) from rest at 1. With a force of p·sign(x), that is p(3 − 2√(2/p))² / 2 − 1."""
    return odeint(lambda y, t: [y[1], -force(y[0])], [1, 0], [0, 3])[-1, 0]


@functools.cache
def cached(t):
    return 1.0 * (t > 1)


# The function, where it is taken, its value and its slope.
COMPILED = {
    "a dose between two times": (
        lambda p: last(lambda y, t: np.where((t > 12) & (t < 14), p, 0) - 0.1 * y, 0, [0, 24]),
        *(5.0, 50 * (E(-1) - E(-1.2)), 10 * (E(-1) - E(-1.2))),
    ),
    "repeated doses": (lambda p: area(lambda t: np.where(t % 12 < p, 1, 0), 120), 0.5, 5, 10),
    "their period": (lambda p: area(lambda t: t * (t % p < 1), 10), 4.0, 13.5, 3),
    "a far bell": (
        lambda p: area(lambda t: p * np.exp(-((t - 60) ** 2) / 2), 100),
        *(1.0, math.sqrt(2 * math.pi), math.sqrt(2 * math.pi)),
    ),
    "a switch of the state": (
        lambda p: last(lambda y, t: np.where(y < 1, p, 0.5), 0, [0, 2]),
        *(2.0, 1.75, 0.125),
    ),
    "the same on a time": (
        lambda p: last(lambda y, t: np.where(y < 1, p, 0.5), 0, [0, 0.5, 2]),
        *(2.0, 1.75, 0.125),
    ),
    "the time of a switch": (lambda p: area(lambda t: np.where(t < p, 1, 0), 1, 2), 1.0, 1, 1),
    "three at once": (
        lambda p: area(lambda t: (t < p) + 2.0 * (t < 1) + 4.0 * (t >= 2 * p - 1), 2),
        *(1.0, 7, -7),
    ),
    "the end": (lambda p: area(lambda t: np.where(t < 1, 1, 0), p), 2.0, 1, 0),
    "backward": (lambda p: area(lambda t: np.where(t < -p, 3, 1), -2), 0.5, -5, 2),
    "a faint force in args": (
        lambda p: last(lambda y, t, a: a * np.sin(50 * t) - y, 1, [0, 2], args=(p,)),
        *(1e-5, E(-2) + 1e-5 * RIPPLE, RIPPLE),
    ),
    "no force": (
        lambda p: last(lambda y, t: p * np.sin(50 * t) - y, 1, [0, 2]),
        *(0.0, E(-2), RIPPLE),
    ),
    "Torricelli's tank": (
        lambda p: drained(lambda h: p * np.sqrt(np.maximum(h, 0))),
        *(1.0, 2 / 3, -2 / 3),
    ),
    "a pumped tank": (lambda p: drained(lambda h: np.where(h > 0, p, 0)), 1.0, 0.5, -0.5),
    "rest on a sign": (lambda p: drained(lambda h: p * np.sign(h)), 1.0, 0.5, -0.5),
    "a tank that starts empty": (
        lambda p: last(lambda y, t: 1 - p * np.sqrt(np.maximum(y, 0)), 0, [0, 40]),
        *(1.0, 1, -2),
    ),
    "a spike in a table": (
        lambda p: area(lambda t: np.interp(t, [0, 5, 5.01, 5.02, 9], p * np.eye(5)[2]), 10),
        *(1.0, 0.01, 0.01),
    ),
    "a table whose edge moves": (
        lambda p: area(lambda t: np.searchsorted(p * np.array([1.0, 2.0]), t), 5),
        *(1.0, 7, -3),
    ),
    "crests": (
        lambda p: area(lambda t: np.where(np.sin(5 * t) > p, 1, 0), 0.8 * np.pi),
        *(0.99, 0.8 * math.acos(0.99), -0.8 / math.sqrt(1 - 0.99**2)),
    ),
    "a dip": (lambda p: area(lambda t: 1.0 * ((t - 13) ** 2 < p * p), 100), 0.01, 0.02, 2),
    "the nearest entry": (
        lambda p: area(lambda t: np.argmin(abs(np.array([0.0, 1.0, 4.0]) * p - t)), 5),
        *(1.0, 7, -3),
    ),
    "an angle's cut": (
        lambda p: area(lambda t: np.arctan2(np.sin(p * t), np.cos(p * t)), 4),
        *(1.0, 8 - 2 * np.pi * (4 - np.pi), 8 - 2 * np.pi**2),
    ),
    "a period of inf": (lambda p: area(lambda t: 2 * (t % np.inf < p), 4), 1.0, 2, 2),
    "a sign as a quotient": (lambda p: area(lambda t: (t - p) / abs(t - p), 4), 1.1, 1.8, -2),
    "a pole after a lag": (
        lambda p: area(lambda t: np.where(t > p, 0.8 * (t - p) ** -0.2, 0), 4),
        *(1.1, 2.9**0.8, -0.8 * 2.9**-0.2),
    ),
}
UNCOMPILED = {
    "a force from a potential": (
        lambda p: pushed(lambda x: grad(lambda x: p * abs(x))(x)),
        *(1.0, 7.5 - 6 * ROOT2, 4.5 - 3 * ROOT2),
    ),
    "a question about the type of t": (
        lambda p: area(lambda t: (t < p) * isinstance(t, float), 4),
        *(1.0, 1, 1),
    ),
    "a cache": (lambda p: area(lambda t: p * cached(t), 4), 2.0, 6, 3),
    "an if with a late parameter": (
        lambda p: last(lambda y, t: -y if t < 1 else -p * y, 1, [0, 2]),
        *(2.0, E(-3), -E(-3)),
    ),
    "int": (lambda p: area(lambda t: [1, 0, 5, 2][int(t / p)], 3.5), 1.0, 7, 0),
    "bisect": (lambda p: area(lambda t: bisect.bisect([p, p + 1e-3], t) % 2, 50), 7.0, 1e-3, 0),
    "Python's booleans": (lambda p: area(lambda t: (t > p) + (t > 2) - ~(t > 1), 3), 1.0, 2, -1),
    "math beside a switch": (
        lambda p: area(lambda t: math.cos(t) * (t < p), 3),
        *(1.0, math.sin(1), math.cos(1)),
    ),
    "math in a gap": (
        lambda p: last(lambda y, t, c: 1.0 * (math.exp(t) < c), 0, [0, 3], args=(p,)),
        *(2.0, math.log(2), 0.5),
    ),
    "math and a closure": (
        lambda p: area(lambda t: np.sign(math.exp(t) - p) + (math.exp(t) < p), 3),
        *(2.0, 3 - math.log(2), -0.5),
    ),
    "digitize": (
        lambda p: area(lambda t: np.digitize(t, p * np.array([1.001, 1.0])) % 2, 50),
        *(7.0, 7e-3, 1e-3),
    ),
    "math and no force": (
        lambda p: last(lambda y, t: p * math.sin(50 * t) - y, 1, [0, 2]),
        *(0.0, E(-2), RIPPLE),
    ),
    "interp1d": (
        lambda p: area(lambda t: p * scipy.interpolate.interp1d([0, 2, 4], [0, 3, 1], 0)(t), 3),
        *(1.0, 3, 3),
    ),
}


@pytest.mark.parametrize("name", [*COMPILED, *UNCOMPILED])
def test_values_and_slopes_of_closed_forms(name):
    f, p, value, slope = (COMPILED | UNCOMPILED)[name]
    ways = [(f, value), (jacfwd(f), slope), (value_and_grad(f), (value, slope))]
    if name in COMPILED:
        ways += [(jit(f), value), (jit(grad(f)), slope)]
    for way, want in ways:
        assert_allclose(way(p), want, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("wrap", [lambda f: f, jit], ids=["plain", "jit"])
def test_each_example_has_its_own_switches(wrap):
    f, p = COMPILED["a switch of the state"][0], np.array([0.25, 0.8, 2.0])
    assert_allclose(wrap(vmap(f))(p), [0.5, 1.375, 1.75])
    assert_allclose(wrap(vmap(grad(f)))(p), [2, 0.5 / 0.64, 0.125])
    assert_allclose(wrap(grad(lambda p: vmap(f)(p).sum()))(p), [2, 0.5 / 0.64, 0.125])


@pytest.mark.parametrize("wrap", [lambda f: f, jit], ids=["plain", "jit"])
def test_booleans_add_as_they_do_under_scipy(wrap):
    def f(y, t):  # Python's add up, and NumPy's give their "or"
        return [(t > 1) + (t > 2), np.greater(t, 1) + np.greater(t, 2), (y[0] > 0) + (y[0] > 1)]

    def final(end):
        return odeint(f, [0, 0, 0], [0, end])[-1]

    assert_allclose(wrap(final)(3.0), [3, 2, 2])
    assert_allclose(wrap(vmap(final))(np.array([3.0, 4.0])), [[3, 2, 2], [5, 3, 3]])


@pytest.mark.parametrize("wrap", [lambda f: f, jit], ids=["plain", "jit"])
def test_higher_derivatives_follow_a_switch_too(wrap):
    jump = COMPILED["a switch of the state"][0]  # 2 − 1 / 2p
    assert_allclose(wrap(hessian(jump))(2.0), -1 / 8)
    assert_allclose(wrap(jacfwd(jacfwd(jacfwd(jump))))(2.0), 3 / 16)
    assert_allclose(wrap(hessian(lambda p: area(lambda t: np.maximum(t - p, 0), 3)))(1.0), 1)


@pytest.mark.parametrize("small", [0, 1e-15, 1e-12, 1e-9])
def test_a_sign_with_a_guard_against_zero(small):
    for sign in (lambda x: x / (abs(x) + small), lambda x: x / np.maximum(abs(x), small)):
        found = jit(value_and_grad(lambda p, sign=sign: pushed(lambda x: p * sign(x))))(1.0)
        # Within a layer of 1e-12, a v that was of size 1 has only four digits.
        assert_allclose(found, [7.5 - 6 * ROOT2, 4.5 - 3 * ROOT2], rtol=5e-4)


def test_a_root_after_a_lag_has_a_second_derivative():
    def f(p):
        return area(lambda t: np.where(t > p, np.sqrt(t - p), 0), 4)

    assert_allclose(jit(hessian(f))(1.1), 0.5 / math.sqrt(2.9), rtol=1e-4)


@pytest.mark.parametrize("gap", [lambda t, p: np.tan(p * t) - 1, lambda t, p: (t - p) ** 3])
def test_a_switch_with_no_finite_speed_is_named(gap):
    with pytest.raises(IntegrationError, match="cannot follow the switch `>`"):
        grad(lambda p: area(lambda t: 1.0 * (gap(t, p) > 0), 3))(1.0)


@pytest.mark.parametrize("wrap", [lambda f: f, jit], ids=["plain", "jit"])
def test_a_root_or_a_pole_before_a_switch_gives_no_false_derivative(wrap):
    with pytest.raises(TypeError, match="square root"):
        wrap(hessian(lambda p: area(lambda t: np.sqrt(np.maximum(p - t, 0)), 3)))(1.1)
    with pytest.raises(IntegrationError, match="pole"):
        wrap(grad(lambda p: area(lambda t: np.where(t < p, (p - t) ** -0.2, 0), 3)))(1.1)


def test_an_f_with_a_memory_has_a_value_but_no_derivative():
    def heated(power):
        is_on = True

        def f(y, t):
            nonlocal is_on
            is_on = False if y > 1 else True if y < 0 else is_on
            return power if is_on else -1

        return last(f, 0, np.linspace(0, 2.25, 6))

    def latched(rate):
        times = []

        def f(y, t):
            times.extend([t] * bool(y > 1 and not times))
            return t - times[0] if times else rate

        return last(f, 0, [0, 2])

    for f, value in ((heated, 0.75), (latched, 2.125)):
        assert_allclose(f(2.0), value, rtol=1e-6)
        with pytest.raises(TypeError, match="remembers"):
            grad(f)(2.0)


def test_a_table_of_doses_in_pandas():
    doses = pytest.importorskip("pandas").DataFrame({"at": [0.5, 2], "rate": [50, 100]})
    assert_allclose(
        area(lambda t: doses.rate[(doses["at"] <= t) & (doses["at"] > t - 0.01)].sum(), 40), 1.5
    )


def test_thousands_of_knots_are_no_chatter():
    knots, readings = np.linspace(0, 10, 10_000), np.random.default_rng(0).random(10_000)
    found = jit(value_and_grad(lambda p: area(lambda t: p * np.interp(t, knots, readings), 10)))
    assert_allclose(found(1.0), scipy.integrate.trapezoid(readings, knots), rtol=1e-7)


def test_a_flux_limiter_has_a_derivative():
    def advected(speed, solve=odeint):
        def f(u, t):
            a, b = u - np.roll(u, 1), np.roll(u, -1) - u
            flux = u + np.where(a * b > 0, np.sign(a) * np.minimum(abs(a), abs(b)), 0) / 2
            return -speed * (flux - np.roll(flux, 1))

        return solve(f, np.repeat([0.0, 1, 0], [3, 7, 10]), [0, 4])[-1, 8]

    precise = functools.partial(scipy.integrate.odeint, rtol=1e-12, atol=1e-12, mxstep=10**5)
    want = (advected(1.001, precise) - advected(0.999, precise)) / 0.002
    assert_allclose(jit(grad(advected))(1.0), want, rtol=1e-4)


def test_f_gets_a_copy_of_its_args():
    def f(y, t, rate):
        rate *= 2
        return -rate * y

    def end(rate):
        return last(f, 1, [0, 1], args=(rate,))

    assert_allclose([end(np.ones(1)), *grad(end)(np.ones(1))], [E(-2), -2 * E(-2)], rtol=1e-6)


def test_a_second_derivative_that_cannot_move_t_is_refused():
    with pytest.raises(TypeError, match="plain number"):
        hessian(UNCOMPILED["math beside a switch"][0])(1.0)


def test_a_faint_slope_is_resolved_beside_a_huge_one():
    def f(p):
        return last(lambda y, t: p[0] * np.sin(50 * t) - p[1] * y, 1e12, [0, 2])

    assert_allclose(jit(grad(f))(np.array([0.0, 1.0])), [RIPPLE, -2e12 * E(-2)], rtol=1e-5)


def test_f_may_fill_one_array_every_time():
    slope = np.zeros(2)

    def spring(y, t):
        slope[0], slope[1] = y[1], (5 if 1 < t < 1.001 else 0) - y[0]
        return slope

    kick = 5 * (math.cos(1.999) - math.cos(2))
    assert_allclose(odeint(spring, [1, 0], [0, 3])[-1, 0], math.cos(3) + kick, rtol=1e-7)


def test_a_pulse_is_seen_though_f_needs_plain_arrays():
    def f(y, t):
        mass = np.array([[2 + 0 * y[0], 0], [0, 1]])
        return np.linalg.solve(mass, np.array([1.0 * (7 < t < 7.01), 0]))

    assert_allclose(odeint(f, [0, 0], [0, 100])[-1], [0.005, 0])


@pytest.mark.parametrize("unit", [1e-100, 1e-9, 1e12])
def test_a_cosine_in_any_unit(unit):
    t = np.linspace(0, 20, 5)
    y = odeint(lambda y, t: [y[1] / unit**2, -y[0] * unit**2], [unit, 0], t)
    assert_allclose(y[:, 0] / unit, np.cos(t), atol=1e-6)


def test_a_given_atol_is_absolute():
    calls = []
    odeint(lambda y, t: calls.append(t) or [y[1], -100 * y[0]], [1e-9, 0], [0, 3], atol=1e-3)
    assert len(calls) < 400


def test_rounding_noise_is_not_followed():
    def shares(y, t):  # they add up to 1, so the last slope and the gap are noise
        y = y[:3] / np.maximum(y[:3].sum(), 1)
        return [y[2] - y[0], y[0] - y[1], y[1] - y[2], y.sum() - 1]

    cycle = np.roll(np.eye(3), 1, 0) - np.eye(3)
    want = scipy.linalg.expm(5 * cycle) @ [0.7, 0.2, 0.1]
    assert_allclose(odeint(shares, [0.7, 0.2, 0.1, 0], [0, 5])[-1], [*want, 0], atol=1e-7)


@pytest.mark.parametrize("wrap", [lambda f: f, jit], ids=["plain", "jit"])
def test_f_may_iterate(wrap):
    def root(a):
        return while_loop(lambda x: abs(x * x - a) > 1e-13, lambda x: (x + a / x) / 2, a)

    assert_allclose(wrap(lambda y0: last(lambda y, t: root(y[0]), y0, [0, 2]))(1.0), 4)


def test_a_scan_does_not_hide_its_pulses():
    def doses(p):
        def dosed(t):
            return scan(lambda s, at: (s + p * (abs(t - at) < 0.01), None), 0.0, [3.0, 70.0])[0]

        return area(dosed, 100)

    assert_allclose([doses(1.0), jit(doses, quiet=True)(1.0)], 0.04)


@pytest.mark.parametrize("wrap", [lambda f: f, grad, jit])
def test_chatter_names_its_switch(wrap):
    def friction(force):
        return last(lambda v, t: np.abs(force + 0 * t) - np.sign(v), 1.0, [0, 5])

    line = friction.__code__.co_firstlineno + 1
    with pytest.raises(IntegrationError, match=rf"t = 2:.*`sign` in line {line} of .* chatters"):
        wrap(friction)(0.5)


def test_a_fit_of_repeated_doses():
    def level(t, k, volume):
        rise = lambda y, t: np.where(t % 12 < 0.5, 200, 0) / volume - k * y  # noqa: E731
        return odeint(rise, 0, np.append(0, t))[1:, 0]

    t = np.linspace(15, 120, 8)
    since = np.maximum(t[:, None] - 12 * np.arange(11), 0)
    y = 200 * (np.exp(-0.05 * np.maximum(since - 0.5, 0)) - np.exp(-0.05 * since)).sum(1)
    assert_allclose(optim.curve_fit(level, t, y, [0.08, 30]).x, [0.05, 20], rtol=1e-6)


@pytest.mark.filterwarnings("ignore:Excess work")  # SciPy's, at a trial far from the answer
def test_a_stiff_fit_is_sent_to_scipy():
    def robertson(y, t, k):
        return [
            1e4 * y[1] * y[2] - k * y[0],
            k * y[0] - y[1] * (1e4 * y[2] + 3e7 * y[1]),
            3e7 * y[1] ** 2,
        ]

    def model(t, k, solve=odeint):
        return solve(robertson, [1, 0, 0], t, (k,))[:, 0]

    t = np.array([0, 1, 10, 100, 1000])
    y = model(t, 0.04, scipy.integrate.odeint)
    with pytest.raises(IntegrationError, match=r"scipy\.integrate\.odeint"):
        optim.curve_fit(model, t, y, [0.03])
    fit = optim.curve_fit(lambda t, k: model(t, k, scipy.integrate.odeint), t, y, [0.03])
    assert_allclose(fit.x, 0.04, rtol=1e-4)


PULSES = [
    lambda t, start, width: np.where((t >= start) & (t < start + width), 1.0, 0.0),
    lambda t, start, width: 1.0 * (abs(t - start - width / 2) < width / 2),
    lambda t, start, width: (np.sign(t - start) - np.sign(t - start - width)) / 2,
    lambda t, start, width: np.heaviside(t - start, 0.5) * np.heaviside(start + width - t, 0.5),
    lambda t, start, width: 1.0 * (np.floor(np.clip((t - start) / width, -0.5, 1.5)) == 0),
]
STEPS = [
    lambda a, level: np.where(a > level, 1.0, 0.0),
    lambda a, level: (1 + np.sign(a - level)) / 2,
    lambda a, level: np.clip(np.ceil(a / level) - 1, 0, 1),
]


def slopes(y, is_dosed, is_high, excess, p):
    """A dose of area p[1] raises a; b grows faster while a is above the level p[4]."""
    a, b = y
    return [p[1] / p[3] * is_dosed - p[0] * a, 0.2 + is_high * p[5] + excess - 0.5 * b]


def piece_by_piece(p, y0, times, period):
    starts = p[2] + period * np.arange(math.ceil((times[-1] - p[2]) / period))
    edges = sorted({*times, *(x for x in [*starts, *(starts + p[3])] if x < times[-1])})
    y, found = np.array(y0), [y0]
    for t, end in itertools.pairwise(edges):
        is_dosed = (t + end) / 2 > p[2] and ((t + end) / 2 - p[2]) % period < p[3]
        is_high = y[0] > p[4]
        while t < end:

            def crosses(t, y):
                return y[0] - p[4]

            crosses.terminal, crosses.direction = True, -1 if is_high else 1
            piece = scipy.integrate.solve_ivp(
                lambda t, y, d=is_dosed, h=is_high: slopes(y, d, h, h * (y[0] - p[4]), p),
                *((t, end), y, "DOP853"),
                **{"events": crosses, "rtol": 1e-13, "atol": 1e-14},
            )
            t, y, is_high = piece.t[-1], piece.y[:, -1], not is_high
        found += [y] * (end in times)
    return np.array(found)


@pytest.mark.parametrize("seed", range(15))
def test_drawn_pulses_switches_and_units(seed):
    rng = np.random.default_rng(seed)
    units, second = 10.0 ** rng.integers(-12, 13, 2), 10.0 ** rng.integers(-6, 7)
    p = rng.uniform([0.3, 1, 0.5, -4, 0.3, -2], [1, 2, 2, -0.5, 0.8, 2])
    p[3] = 10 ** p[3]
    y0, period = rng.choice([0, 1.0], 2), rng.choice([4.0, 100.0])
    times = [0, *np.sort(rng.uniform(0, 10, rng.integers(3))), 10]
    pulse, step, weights = PULSES[seed % 5], STEPS[seed % 3], rng.normal(size=(len(times), 2))

    def total(p):
        def f(y, t):
            y, t = y / units, t / second
            is_dosed, excess = pulse(t % period, p[2], p[3]), np.maximum(y[0] - p[4], 0)
            return np.stack(slopes(y, is_dosed, step(y[0], p[4]), excess, p)) * units / second

        return (odeint(f, y0 * units, np.multiply(times, second)) / units * weights).sum()

    def reference(p):
        return (piece_by_piece(p, y0, times, period) * weights).sum()

    nudges = np.diag(np.where(np.arange(6) == 3, p[3] * 1e-2, 1e-5))
    want = [(reference(p + d) - reference(p - d)) / (2 * d.sum()) for d in nudges]
    derivative = [grad, jacfwd][seed % 2](total)
    value, gradient = value_and_grad(total)(p)
    assert_allclose([total(p), value, jit(total)(p)], reference(p), atol=1e-6)
    for found in (gradient, jit(derivative)(p)):
        assert_allclose(found, want, rtol=1e-4, atol=1e-4)
