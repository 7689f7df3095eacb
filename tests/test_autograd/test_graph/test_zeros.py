"""Zeros in the data and overflows leave a gradient finite, in every mode and at every order."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
from autograd import grad, hessian, jacfwd, jacobian, jvp, vmap

T = np.array([0.0, 0.5, 2.0])
# name: (the model, in a library m; its value at t = 0, as a function of the parameters)
MODELS = {
    "diffusion": (lambda m, a, b, t: m.sqrt(2 * a * b * t), lambda a, b: 0),
    "anomalous diffusion": (lambda m, a, b, t: m.sqrt(a * t**b), lambda a, b: 0),
    "stretched exponential": (lambda m, a, b, t: m.exp(-((t / a) ** b)), lambda a, b: 1),
    "a root of a sum": (lambda m, a, b, t: m.sqrt(a * t + b * m.sin(a * t)), lambda a, b: 0),
    "a root of 1 - exp": (lambda m, a, b, t: b * m.sqrt(1 - m.exp(-a * t)), lambda a, b: 0),
    "Hill": (lambda m, a, b, t: a * t**b / (a**b + t**b), lambda a, b: 0),
    "Hill, inverted": (lambda m, a, b, t: b / (1 + (a / t) ** b), lambda a, b: 0),
    "four-parameter logistic": (lambda m, a, b, t: a + 1 / (1 + (t / a) ** -b), lambda a, b: a),
    "Arrhenius": (lambda m, a, b, t: a * m.exp(-b / t), lambda a, b: 0),
    "a root of Arrhenius": (lambda m, a, b, t: m.sqrt(a * m.exp(-b / t)), lambda a, b: 0),
    "log-logistic": (lambda m, a, b, t: a / (1 + m.exp(b * m.log(t))), lambda a, b: a),
    "log-normal": (lambda m, a, b, t: a * m.exp(-((m.log(t) - a) ** 2) / b), lambda a, b: 0),
    "a diffusion front": (lambda m, a, b, t: b * m.tanh(1 / m.sqrt(a * t)), lambda a, b: b),
    "a saturated edge": (lambda m, a, b, t: a / (1 + m.exp(b * (1 - t) * 1500)), lambda a, b: 0),
    "Richards": (lambda m, a, b, t: (1 + m.exp(a * (1 - t) * 700)) ** -b, lambda a, b: 0),
}
POINT = np.array([1.3, 0.6])


def exact(name, t, orders):
    model, at_zero = MODELS[name]
    f = (lambda a, b: model(mpmath, a, b, mpmath.mpf(t))) if t else at_zero
    with mpmath.workdps(40):
        return float(mpmath.diff(lambda a, b: mpmath.mpf(f(a, b)), tuple(POINT), orders))


def curve(name):
    def f(p, t=T):
        with np.errstate(all="ignore"):
            return MODELS[name][0](np, p[0], p[1], t)

    return f


@pytest.mark.parametrize("name", MODELS)
def test_first_derivatives(name, run):
    f, expected = curve(name), np.array([[exact(name, t, n) for n in [(1, 0), (0, 1)]] for t in T])
    ways = {
        "jacobian": jacobian(f),
        "jacfwd": jacfwd(f),
        "rows": lambda p: np.stack([grad(lambda p, i=i: f(p)[i])(p) for i in range(3)]),
        "jvp": lambda p: np.stack([jvp(f, p, v) for v in np.eye(2)], 1),
        "vmap(grad)": lambda p: vmap(grad(f), (None, 0))(p, T),
        "jacobian(vmap)": jacobian(lambda p: vmap(f, (None, 0))(p, T)),
    }
    for way, derivative in ways.items():
        assert_allclose(run(derivative, POINT), expected, 1e-9, 1e-30, err_msg=way)


@pytest.mark.parametrize("name", MODELS)
def test_second_derivatives(name):
    orders = [[(2, 0), (1, 1)], [(1, 1), (0, 2)]]
    expected = [[sum(exact(name, t, n) for t in T) for n in row] for row in orders]

    def total(p):
        return curve(name)(p).sum()

    for second in (
        hessian(total),
        jacfwd(grad(total)),
        jacobian(jacfwd(total)),
        jacfwd(jacfwd(total)),
    ):
        assert_allclose(second(POINT), expected, 1e-8, 1e-14)


@pytest.mark.parametrize("name", MODELS)
def test_values_and_backward(name):
    a, b = map(ag.Value, POINT)
    with np.errstate(all="ignore"):
        sum(MODELS[name][0](np, a, b, t) for t in T).backward()
    expected = [sum(exact(name, t, n) for t in T) for n in [(1, 0), (0, 1)]]
    assert_allclose([a.grad, b.grad], expected, 1e-9, 1e-30)


def test_one_program_serves_data_with_and_without_zeros():
    slope = ag.jit(grad(lambda d, t: np.sqrt(2 * d * t).sum()))
    for t in ([2.0, 8.0], [0.0, 2.0], [8.0, 0.0], [2.0, 2.0]):
        assert slope(1.0, np.array(t)) == pytest.approx(np.sqrt(np.divide(t, 2)).sum())
    assert slope.eager_reason is None


@pytest.mark.parametrize("product", [lambda x, w: x @ w, lambda x, w: ag.linear(x, w[None])[:, 0]])
def test_a_row_of_zeros_in_a_product(product, run):
    x = np.array([[0.0, 0.0], [1.0, 3.0]])
    for derive in (grad, jacfwd):
        found = run(derive(lambda w: np.sqrt(product(x, w)).sum()), np.ones(2))
        assert_allclose(found, [0.25, 0.75])


@pytest.mark.parametrize("derive", [grad, jacfwd])
@pytest.mark.parametrize(
    ("f", "point"),
    [
        (lambda x: np.cos(np.sqrt(x)), 0.0),  # −0.5
        (lambda r: 1 / (1 / r + 0.5), 0.0),  # 1, at a pole
        (lambda r: 1 / (1 + np.exp(-np.log(r))), 0.0),  # 1
        (lambda r: np.arctan(r**-1.0), 0.0),  # −1
        (lambda x: (x**3) ** (1 / 3), 0.0),  # 1
    ],
)
def test_what_cannot_be_known_is_nan_and_not_zero(f, point, derive, run):
    assert np.isnan(run(derive(f), point))


def test_a_zero_that_an_enclosing_level_differentiates_is_no_constant():
    def slope(t):
        return grad(lambda d: np.sqrt(d * t))(1.0)

    assert slope(0.0) == 0
    for derive in (grad, jacfwd):
        assert not np.isfinite(derive(slope)(0.0))  # it is 1 / (4√t)


@pytest.mark.parametrize("derive", [jacobian, jacfwd])
def test_a_tangent_that_overflows_before_its_number(derive, run):
    energy = np.array([0.1, *np.arange(700, 712)]) * 0.01

    def fermi(t):
        return 1 / (1 + np.exp(energy / t))

    expected = energy / 0.01**2 * np.exp(-energy / 0.01) / (1 + np.exp(-energy / 0.01)) ** 2
    assert_allclose(run(derive(fermi), 0.01), expected, 1e-9, 1e-290)


def test_an_overflow_that_does_not_saturate_stays_infinite():
    assert_allclose(jacfwd(np.exp)(np.array([800.0, 0.0])), [[np.inf, 0], [0, 1]])
    assert grad(lambda x: 1 / (1 + np.exp(x)))(800.0) == 0


@pytest.mark.parametrize("leaf", [ag.Value, ag.Tensor])
def test_an_inner_node_that_cannot_vary_has_its_true_gradient(leaf, run):
    def f(a):
        a.grad = None
        root = (dead := a.relu()).sqrt()
        (3 * root).backward()
        return root.grad, dead.grad, a.grad

    assert run(f, leaf(-1.0)) == (3, np.inf, 0)


@pytest.mark.parametrize("derive", [grad, jacfwd])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.log(1 + np.exp(x)),  # 1
        lambda x: np.log1p(np.exp(x)),  # 1
        lambda x: np.log(np.cosh(x)),  # 1
        lambda x: np.sqrt(np.exp(x)),  # e⁴⁰⁰ / 2
        lambda x: np.arcsinh(np.sinh(x)),  # 1
        lambda x: -np.log(1 / (1 + np.exp(x))),  # 1, and the quotient alone has saturated
    ],
)
def test_nothing_has_saturated_where_the_result_is_infinite(f, derive, run):
    for x in (800.0, np.array([90.0], np.float32)):
        assert np.isnan(run(derive(lambda x: np.sum(f(x))), x)).all()


@pytest.mark.parametrize("derive", [grad, jacfwd, jacobian])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sqrt(x * x),  # 1
        lambda x: x + (x**2 + 1) ** 0.5,  # 2
        lambda x: np.log1p(x * x) * 1e30,  # 2e30 / x
        lambda x: np.sqrt(np.dot(np.stack([x, x]).T, np.stack([x, x]))),  # √2
    ],
)
def test_nor_where_no_slope_overflows_on_the_way(f, derive, run):
    for x in (1e200, np.array([1e30], np.float32)):
        assert np.isnan(run(derive(lambda x: np.sum(f(x))), x)).all()


@pytest.mark.parametrize("derive", [jacobian, jacfwd])
def test_an_infinite_result_keeps_a_slope_that_is_known(derive, run):
    def f(x):
        return np.stack([x[0] * x[0], x[1] - np.inf, np.sqrt(x[1])])

    assert_allclose(run(derive(f), np.array([1e200, 4.0])), [[2e200, 0], [0, 1], [0, 0.25]])


def test_an_infinite_result_spoils_no_other_example_and_no_other_call(run):
    def f(x):
        return np.log(1 + np.exp(-x)) + 1 / (1 + np.exp(x))

    assert_allclose(run(vmap(grad(f)), np.array([800.0, -800.0, 0.0])), [0, np.nan, -0.75])
    slope = ag.jit(grad(f))
    assert_allclose([slope(x) for x in (800.0, 800.0, -800.0, 0.0)], [0, 0, np.nan, -0.75])


def test_an_infinite_result_of_a_compiled_loop():
    def f(x):
        return ag.scan(lambda total, t: (total + np.log(1 + np.exp(x * t)), None), 0.0, T)[0]

    slope = ag.jit(grad(f), quiet=True)
    assert slope(0.0) == pytest.approx(T.sum() / 2)
    assert np.isnan(slope(800.0))
    for derive in (grad, jacfwd):
        root = derive(lambda x: ag.scan(lambda c, _: (np.sqrt(c * c), None), x, length=2)[0])
        assert_allclose([*map(ag.jit(root, quiet=True), (3.0, 1e200))], [1, np.nan])


SECOND = [
    hessian,
    lambda f: jacfwd(grad(f)),
    lambda f: jacobian(jacfwd(f)),
    lambda f: jacfwd(jacfwd(f)),
]


@pytest.mark.parametrize(
    "size",
    [np.linalg.norm, np.std, lambda w: np.hypot(*w), lambda w: np.linalg.norm(w, 3)],
)
def test_a_slope_that_is_zero_by_convention_gives_no_false_curvature(size, run):
    def f(w):
        return np.cos(size(w))

    assert not run(grad(f), np.zeros(2)).any()
    for second in SECOND:
        assert np.isnan(run(second(f), np.zeros(2)).diagonal()).all()


def test_the_square_of_an_absolute_value_gets_no_false_curvature(run):
    for second in SECOND:
        assert np.isnan(run(second(lambda x: abs(x) ** 2), 0.0))
        assert run(second(lambda x: abs(x) ** 2), -0.5) == 2


def test_the_corner_of_a_penalty_adds_no_curvature_to_a_gradient(run):
    for second in SECOND[:2]:
        found = run(second(lambda w: np.sum(abs(w) + w**2)), np.array([0.0, 1.0]))
        assert_allclose(found, 2 * np.eye(2), atol=1e-14)


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda w: np.sum(np.where(abs(w) > 0.5, w * abs(w), w**2 / 2)), [[1, 0], [0, 2]]),
        (lambda w: np.linalg.norm(w, 3) ** 3, [[0, 0], [0, 6]]),
        (lambda w: np.sum(np.linalg.norm(w[:, None, None] - w[:, None], axis=2) ** 2), None),
        (lambda w: np.where(w[0] > 0, np.hypot(w[0], w[0]) * w[1], w @ w), [[2, 0], [0, 2]]),
        (lambda w: np.sum(np.hypot(w[0] * T, w[1] * T) ** 2), 2 * (T @ T) * np.eye(2)),
    ],
)
def test_a_cusp_that_does_not_matter_leaves_the_curvature_alone(f, expected, run):
    for second in SECOND:
        found = run(second(f), np.array([0.0, 1.0]))
        assert_allclose(found, [[4, -4], [-4, 4]] if expected is None else expected, atol=1e-14)


@pytest.mark.parametrize("derive", [grad, jacfwd])
def test_powers_of_zero(derive, run):
    assert run(derive(lambda x: x**x), 0.0) == -np.inf
    assert run(derive(lambda y: 0.0**y), 0.5) == run(derive(lambda x: x**0), 0.0) == 0
