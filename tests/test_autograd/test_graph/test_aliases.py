"""Habits from NumPy that share or copy memory. The plain call on arrays is the reference."""

import copy
import pickle
from collections import OrderedDict, namedtuple

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import autograd.numpy as anp
import optim
from autograd import Tensor, Value, grad, jacfwd, jacobian, jit, jvp, no_grad, odeint, scan, vmap

X = np.array([[0.3, -1.2, 0.8], [1.5, 0.6, -0.4]])
XS = np.stack([X, X[::-1] * 1.1])
TRANSFORMS = {
    "grad": lambda f: grad(f)(X),
    "jvp": lambda f: jvp(f, X, X),
    "vmap": lambda f: vmap(f)(XS),
    "vmap(grad)": lambda f: vmap(grad(f))(XS),
    "jit(grad)": lambda f: jit(grad(f), quiet=True)(X),
}


def slopes(f, x):
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([(f(x + step) - f(x - step)) / 2e-6 for step in steps], x.shape)


def pivoting(y):
    place = np.argmax(y[:, 0])
    row, other = y[place], y[1 - place][::2]
    row /= row[0]
    other -= row[:2]
    y[0] += 1
    y[place][1] = other[1]
    return np.concatenate([row, other])


def pivoting_in_a_loop(y):
    def turn(carry, place):
        row = carry[place]
        row *= np.cos(carry.sum())
        return carry, None

    return scan(turn, y, np.array([0, 1, 1, 0, 1]))[0]


def through(take, writes=True):
    def program(y):
        view = take(y)
        if writes:
            view *= 3
        y *= y
        return view

    return program


def of_a_transpose(y):
    z = y.T * 2
    flat = z.ravel()  # a copy, since z lies by columns
    z += 1
    return flat


def like_a_transpose(y):
    z = np.zeros_like(y.T)
    flat, rows = z.ravel(), z.T.ravel()  # a copy, and a view
    z[0, 1] = y[0, 0]
    return np.concatenate([flat, rows])


PROGRAMS = {
    "zeros_like": like_a_transpose,
    "pivot": pivoting,
    "pivot in scan": pivoting_in_a_loop,
    "array": through(lambda y: anp.array(y, copy=False)),
    "astype": through(lambda y: np.astype(y, float, copy=False)),
    "einsum": through(lambda y: np.einsum("ii->i", y[:, 1:])),
    "diagonal": through(lambda y: np.diagonal(y[:, 1:]), writes=False),
    "windows": through(lambda y: sliding_window_view(y, 2, 1), writes=False),
    "power": through(lambda y: np.linalg.matrix_power(y[:, 1:], 1)),
    "columns": through(lambda y: y[:, [0, 2]].ravel()[:3]),
    "transpose": of_a_transpose,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_views_under_every_transform(name):
    def f(x):
        found = np.concatenate([PROGRAMS[name](y := x * 1.0), y], axis=None)
        return np.sin(found) @ np.cos(np.arange(found.size))

    values, gradients = [f(x) for x in XS], [slopes(f, x) for x in XS]
    assert_allclose(f(Tensor(X, requires_grad=False)).item(), values[0])
    assert_allclose(vmap(f)(XS), values)
    assert_allclose(list(map(compiled := jit(f), XS)), values)
    assert compiled.eager_reason is None
    for derive in (grad, jacfwd, lambda f: jit(grad(f))):
        assert_allclose(list(map(derive(f), XS)), gradients, atol=1e-6)
    assert_allclose(vmap(grad(f))(XS), gradients, atol=1e-6)


@pytest.mark.parametrize("take", [np.asarray, lambda y: np.asarray(y.T[1:])[0]])
def test_asarray_shows_later_writes(take):
    def f(x):
        seen = take(y := x * 1.0)
        y *= y
        y[0, 1] = y[1, 1] * 3
        return seen.sum()

    assert_allclose(vmap(f)(XS), [f(x) for x in XS])
    for derive in (grad, jacfwd):
        assert_allclose(derive(f)(X), slopes(f, X), atol=1e-6)


def test_so_does_a_view_that_has_no_row():
    y = Tensor(X, requires_grad=False)
    rolled = np.rollaxis(y, 1)
    y[0] = 3.0
    assert_array_equal(rolled, np.transpose([[3.0] * 3, X[1]]))


def test_arrays_inside_the_args_of_a_solver_or_of_odeint_are_private():
    def residuals(p, data):
        data["y"] -= p[0]
        return data["y"]

    def decay(y, t, data):
        data["y"] *= 2
        return -data["y"][0] * y

    data = {"y": np.array([1.0, 2.0, 6.0])}
    assert optim.least_squares(residuals, [0.0], args=(data,)).x == pytest.approx([3])
    found = optim.minimize(lambda p, data: (residuals(p, data) ** 2).sum(), [0.0], args=(data,))
    assert found.x == pytest.approx([3])
    assert odeint(decay, 1.0, [0, 1], args=(data,))[-1] == pytest.approx(np.exp(-2))
    assert data["y"].tolist() == [1, 2, 6]


@pytest.mark.parametrize("make", [np.array, lambda x: Tensor(x, requires_grad=False), Tensor])
@pytest.mark.parametrize(
    "take", [lambda x: x[0], lambda x: x.T[1:].T, lambda x: x[np.argmax(x[:, 0])][1:]]
)
def test_jit_returns_a_view_of_its_argument(take, make):
    compiled = jit(take)
    for numbers in (*XS, X):
        x, expected = make(numbers), numbers.copy()
        with no_grad():
            compiled(x)[...] = take(expected)[...] = 7.0
        assert_array_equal(x.tolist(), expected)
    assert compiled.eager_reason is None


def test_the_results_of_jit_share_their_memory():
    compiled = jit(lambda x: {"all": (y := x * 2), "row": y[1]})
    for x in XS:
        found = compiled(x)
        found["all"] += 1
        assert_array_equal(found["row"], 2 * x[1] + 1)


@pytest.mark.parametrize("derive", [grad, jacobian, jacfwd, lambda f: jit(grad(f), quiet=True)])
@pytest.mark.parametrize("kind", [dict, OrderedDict])
def test_arrays_inside_other_arguments_are_private(derive, kind):
    def f(x, state):
        assert type(state) is kind
        state["v"] += 1
        state["pair"].rows[0] *= 3
        state["log"].append("called")
        state["calls"] += 1
        return x * (state["v"].sum() + state["pair"].rows[0].sum())

    v, row = np.zeros(2), np.ones(2)
    state = kind(v=v, pair=namedtuple("Pair", "rows size")([row], 1), log=[v], calls=0)
    assert derive(f)(1.0, state) == derive(f)(1.0, state=state) == 8
    assert v.tolist() == [0, 0] and row.tolist() == [1, 1]
    assert state["v"] is state["log"][0] is v and state["pair"].rows[0] is row
    assert state["calls"] == 2 and state["log"][1:] == ["called"] * 2


@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_never_cuts_the_gradient_or_stays_a_view(twin):
    for x in (1.0, X):
        with pytest.raises(TypeError, match=r"np\.copy"):
            grad(lambda x: np.sum(twin(x) * x))(x)

    def f(x):
        x[1, 0] = 5.0
        row, whole = twin(x[0]), twin(x)
        row *= 2
        whole[1] = 0.0
        return x + row + whole

    assert_allclose(vmap(f)(XS), [f(x) for x in XS.copy()])
    assert_allclose(jvp(f, X, X), f(2 * X) - f(X.copy()))


def doubled_by_a_helper(x):
    y = x * 1.0
    alias = np.asarray(y)
    alias *= 2
    return y.sum()


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_write_to_asarray_is_never_lost(name):
    with pytest.raises(ValueError, match="read-only"):
        TRANSFORMS[name](doubled_by_a_helper)
    assert_allclose(doubled_by_a_helper(Tensor(X, requires_grad=False)).item(), 2 * X.sum())
    assert_allclose(jit(doubled_by_a_helper, quiet=True)(X), 2 * X.sum())


def test_the_shape_cannot_be_set():
    def f(x):
        y = x * 1.0
        y.shape = (3, 2)
        return y[0]

    assert_array_equal(jit(f, quiet=True)(X), X[0, :2])
    with pytest.raises(AttributeError, match="shape"):
        vmap(f)(XS)


@pytest.mark.parametrize(
    "order",
    [
        np.max,
        lambda a: a.min(),
        lambda a: np.sort(a)[0],
        lambda a: np.clip(a, 0, 1).sum(),
        lambda a: np.maximum(a, 0).sum(),
        lambda a: a[a.argmax()],
    ],
)
@pytest.mark.parametrize("derive", [grad, jacfwd, lambda f: jit(grad(f), quiet=True)])
def test_an_array_of_objects_is_not_ordered_past_a_nan(order, derive):
    def f(x):
        return order(np.array([x[0], x[1], x[2]]))

    slope = derive(f)
    assert_allclose(slope(X[0]), slopes(f, X[0]), atol=1e-6)
    with pytest.raises(ValueError, match="overlook the NaN"):
        slope(np.array([0.3, np.nan, 0.8]))
    assert max(Value(1.0), Value(np.nan)).data == max(1.0, np.nan)


@pytest.mark.parametrize("f", [lambda a, b: np.logical_and(a, b), lambda a, b: np.logical_or(a, b)])
def test_logic_on_an_array_of_objects(f):
    def total(x):
        return (f(*np.asarray(x)) * x[0]).sum()

    assert_allclose(jit(total, quiet=True)(X), X[0].sum())
    with pytest.raises(ValueError, match="no booleans"):
        grad(total)(X)
