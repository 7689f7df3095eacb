"""`odeint` against SciPy and closed forms."""

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
from numpy.testing import assert_allclose

from autograd import IntegrationError, grad, hessian, jacfwd, jit, odeint, vmap

both = pytest.mark.parametrize("wrap", [lambda f: f, jit], ids=["plain", "jit"])
modes = pytest.mark.parametrize("mode", [grad, jacfwd])

pytestmark = pytest.mark.usefixtures("odeint_in_python")


def predators(y, t, a, b, c, d):
    hares, lynxes = y
    return [a * hares - b * hares * lynxes, d * hares * lynxes - c * lynxes + np.sin(t) / 10]


def reference(p, t):
    return scipy.integrate.odeint(predators, p[:2], t, tuple(p[2:]), rtol=1e-12, atol=1e-12)


P, T = np.array([2.0, 1.0, 1.5, 1.0, 3.0, 1.0]), np.array([0, 0.3, 0.3, 2, 4])


@both
@pytest.mark.parametrize("t", [T, -T, T + 1e4, T[:1]], ids=["on", "back", "late", "none"])
def test_values_agree_with_scipy(wrap, t):
    solve = wrap(lambda p, t: odeint(predators, p[:2], t, tuple(p[2:])))
    assert_allclose(solve(P, t), reference(P, t), rtol=2e-6, strict=True)


@both
@modes
def test_derivatives_in_the_start_the_arguments_and_the_times(wrap, mode):
    weights, x = np.random.default_rng(0).normal(size=(4, 2)), np.append(P, [0.1, 0.4, 1, 3])
    fast = wrap(mode(lambda x: (odeint(predators, x[:2], x[6:], tuple(x[2:6])) * weights).sum()))

    def total(x):
        return (reference(x[:6], x[6:]) * weights).sum()

    for x in (x, x * 1.2):  # noqa: B020 - the second takes other steps
        want = [(total(x + u) - total(x - u)) / 2e-5 for u in np.eye(10) * 1e-5]
        assert_allclose(fast(x), want, rtol=1e-5, atol=1e-5)
    assert wrap is not jit or len(fast._replays) == 1


@both
def test_batches_and_second_derivatives(wrap):
    def decayed(k):
        return odeint(lambda t, y: -k * y, 1, [0, 0.5, 2], tfirst=True)[-1, 0]

    k = np.array([0.1, 1.0, 3.0])
    assert_allclose(wrap(vmap(grad(decayed)))(k), -2 * np.exp(-2 * k), rtol=1e-5)
    assert_allclose(wrap(grad(lambda k: vmap(decayed)(k).sum()))(k), -2 * np.exp(-2 * k), rtol=1e-5)
    for second in (hessian(decayed), grad(grad(decayed))):
        assert_allclose(wrap(second)(1.0), 4 * np.exp(-2), rtol=1e-5)


@both
@modes
def test_derivatives_are_resolved_where_the_solution_stands_still(wrap, mode):
    def at_rest(y0):
        return odeint(lambda y, t: [y[1], -25 * np.sin(y[0])], y0, [0.0, 6.0])[-1, 0]

    def undriven(a):
        return odeint(lambda y, t, a: a * np.cos(10 * t), 1.0, [0.0, 5.0], (a,))[-1, 0]

    want = scipy.linalg.expm(6 * np.array([[0, 1], [-25, 0]]))[0]
    assert_allclose(wrap(mode(at_rest))(np.zeros(2)), want, atol=1e-4)
    assert_allclose(wrap(mode(undriven))(0.0), np.sin(50) / 10, atol=1e-5)


@both
@modes
def test_a_zero_time_and_an_unselected_pole(wrap, mode):
    def f(d):
        return odeint(lambda y, t: np.sqrt(d * t) + np.where(t > 0, d * t / t, d), 0.0, [0, 1])[
            -1, 0
        ]

    assert_allclose(wrap(mode(f))(1.0), 1 / 3 + 1, rtol=1e-6)


@both
def test_stiff_and_exploding_systems_end_in_an_error(wrap):
    solve = wrap(lambda k: odeint(lambda y, t: k * y**2 - 1e-9, 1.0, [0.0, 0.1, 2.0]))
    assert_allclose(solve(-1.0)[-1], 1 / 3, rtol=1e-6)
    with pytest.raises(IntegrationError, match=r"t = 1\b.*explodes"):
        solve(1.0)
    with pytest.raises(IntegrationError, match="not finite"):
        solve(np.nan)
    with pytest.raises(IntegrationError, match="stiff"):
        wrap(lambda k: odeint(lambda y, t: -k * (y - np.cos(t)), 0.0, [0, 1], mxstep=300))(1e7)


def relaxing(k):
    return odeint(lambda y, t: -k * (y - np.cos(t)), 0.0, np.linspace(0, 1, 2000), mxstep=200)[
        -1, 0
    ]


def test_stiffness_ends_the_run_though_every_next_time_is_in_reach():
    with pytest.raises(IntegrationError, match="is stiff, and has forced 200"):
        relaxing(1e5)


@pytest.mark.parametrize("transform", [lambda f: f, grad, lambda f: vmap(jacfwd(f))])
def test_a_compiled_failure_needs_no_second_run_in_python(transform, monkeypatch):
    fast, k = jit(transform(relaxing)), 1.0 if transform is grad else np.ones(1)
    before = fast(k)
    with monkeypatch.context() as patch, pytest.raises(IntegrationError, match="stiff"):
        patch.setattr(type(fast), "_call_otherwise", None)
        fast(1e5 * k)
    assert fast(k) == before


def test_a_compiled_function_can_catch_the_failure():
    def safely(k):
        try:
            return relaxing(k)
        except IntegrationError:
            return -1.0

    fast = jit(safely, quiet=True)
    assert fast(1.0) > 0 and fast(1e5) == -1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"t": 3.0}, "list of times"),
        ({"t": [0, np.nan]}, "finite times"),
        ({"args": 2.0}, r"args=\(a,\)"),
        ({"rtol": -1}, "rtol"),
        ({"f": lambda y, t: [1, 2, 3]}, r"shape \(3,\)"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        odeint(**{"f": lambda y, t: -y, "y0": [1, 2], "t": [0, 1]} | change)
