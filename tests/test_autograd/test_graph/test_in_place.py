"""Arrays change in place as NumPy's do, and single numbers as floats do, under every transform."""

import copy
import gc
import operator
import pickle
import sys
import warnings
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import autograd.numpy as anp
import nn
import optim
from autograd import Tensor, Value, grad, no_grad
from tests.test_autograd.test_interop.test_numpy import CALLS, prepared
from tests.test_autograd.test_ops.test_rows import differences

VIEWS = [
    lambda xp, y: y,
    lambda xp, y: y.T,
    lambda xp, y: y[::-1],
    lambda xp, y: y[-1],
    lambda xp, y: y[..., 1:],
    lambda xp, y: y[..., 0],
    lambda xp, y: y[None][0],
    lambda xp, y: y.ravel()[:3],  # a view or a copy, by the layout
    lambda xp, y: y.reshape(y.shape[::-1]),
    lambda xp, y: y.T.copy(),
    lambda xp, y: y[[0, -1]],
    lambda xp, y: xp.transpose(y),
    lambda xp, y: xp.flip(y, 0),
    lambda xp, y: xp.array_split(y, 2)[0],
    lambda xp, y: xp.array(y),
    lambda xp, y: xp.asarray(y),
]
CHANGES = [operator.iadd, operator.isub, operator.imul, operator.itruediv, operator.ipow]


def damp(y, c):
    y *= c


def random_program(seed, xp=anp):
    """f(x, w) for two 3 × 3 arrays. It changes them, and others, through many names."""
    steps = np.random.default_rng(seed).integers(10**6, size=(12, 4))

    def program(x, w):
        arrays, kept = [x, xp.ones((3, 3)) * x * w, xp.ones((3, 3)), xp.array(w), x * 2], []
        for action, target, source, choice in steps:
            y, other = arrays[target % len(arrays)], arrays[source % len(arrays)]
            number = 1.5 + np.sin(other.sum() * w[0, 1]) / 2
            key = [0, -1, (..., 0), slice(1, None), [0, -1], ...][choice % 6]
            action %= 10
            if action < 3:
                view = VIEWS[choice % len(VIEWS)](xp, y)
                arrays += [view] if np.ndim(view) and view.size else []
            elif action == 3:
                change = CHANGES[choice % 5]
                change(y, 2 if change is operator.ipow else number)
            elif action == 4:
                damp(y, np.cos(other if other.shape == y.shape else y))
            elif action == 5:
                y[key] = np.sin(y[key]) * number
            elif action == 6:
                y[key] -= y[key] * 0.5 if source % 2 else number
            elif action == 7:
                for row in y:  # of a vector, these are single numbers, which do not write through
                    row += 0.25
            elif action == 8:
                alias = total = y.sum()
                total *= 3
                y += y[::-1]
                kept.append(np.sin(alias + total))
            else:
                kept.append((np.sin(y) * number).sum())
        weighted = [(np.sin(y) * np.arange(1, y.size + 1).reshape(y.shape)).sum() for y in arrays]
        return sum(weighted + kept)

    return program


@pytest.mark.parametrize("seed", [*range(60), 204, 225, 1001, 1019, 1109, 1202])
def test_random_programs(seed):
    f = random_program(seed)
    x, w, v = np.random.default_rng(seed).uniform(-0.8, 0.8, size=(3, 3, 3))
    given = np.stack([x, w])

    def numpys(x, w):
        return random_program(seed, np)(x.copy(), w.copy())

    def check(found, expected):
        assert_allclose(found, expected, 1e-5, 1e-6)
        assert_array_equal([x, w], given)

    def of_copies(x, w):
        return f(anp.array(x), anp.array(w))

    def in_scan(x, w):
        return ag.scan(lambda c, row: (c, f(c, row)), anp.array(x), np.stack([w, w]))[1][0]

    value, slopes = numpys(x, w), differences(numpys, [x, w])
    leaves = Tensor(x), Tensor(w)
    (y := f(*(leaf.copy() for leaf in leaves))).backward()
    check(y.item(), value)
    check([leaf.grad for leaf in leaves], slopes)
    check(f(Tensor(x), Tensor(w)).item(), value)
    check(f(Tensor(x, requires_grad=False), Tensor(w, requires_grad=False)).item(), value)
    with no_grad():
        check(f(Tensor(x) * 1, Tensor(w) * 1).item(), value)
    check(grad(f, (0, 1))(x, w), slopes)
    check(ag.jvp(lambda pair: f(*pair), (x, w), (v, -v)), np.sum((slopes[0] - slopes[1]) * v))
    check(ag.vmap(f)(np.stack([x, v]), np.stack([w, w])), [value, numpys(v, w)])
    check(ag.vmap(grad(f, 1))(x[None], w[None])[0], slopes[1])
    check(ag.vmap(grad(f))(x[None], w[None])[0], slopes[0])
    check(grad(lambda x, w: ag.vmap(f)(x[None], w[None])[0], (0, 1))(x, w), slopes)
    check(grad(in_scan, (0, 1))(x, w), slopes)
    curvature = ag.hvp(lambda pair: f(*pair), (x, w), (v, v))
    check(ag.jvp(grad(lambda pair: f(*pair)), (x, w), (v, v)), curvature)
    if seed < 12:
        for function in (of_copies, in_scan):
            fast = ag.jit(ag.value_and_grad(function, (0, 1)))
            fast(v, x)
            found = fast(x, w)
            check(found[0], value)
            check(found[1], slopes)
        mutable = x.copy(), w.copy(), x.copy(), w.copy()
        check(ag.jit(of_copies)(x, w), value)
        random_program(seed, np)(*mutable[:2])  # a plain call changes its arguments
        check(ag.jit(f, quiet=True)(*mutable[2:]), value)
        check(mutable[2:], mutable[:2])


@pytest.mark.parametrize("family", CALLS)
def test_numpys_functions_give_a_copy_where_they_do_on_arrays(family):
    """Changing a result in place reaches the arguments only if it does so in NumPy."""

    def arguments_after(f, args):
        results = f(*args)
        for y in results if isinstance(results, tuple | list) else [results]:
            if np.ndim(y) and y.dtype.kind == "f":
                y += 1.0
        return [x for x in args if x.shape]  # single numbers behave as floats

    for call in (x for x in CALLS[family] if "broadcast_arrays" not in x):  # NumPy warns there
        f, args = prepared(call, "float64")
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            try:
                expected = arguments_after(f, [x.copy() for x in args])
                f(*map(Tensor, args))
            except (ArithmeticError, LookupError, TypeError, ValueError):
                continue
            found = arguments_after(f, [Tensor(x) * 1 for x in args])
        for ours, theirs in zip(found, expected, strict=True):
            assert_array_equal(ours.data, theirs, call)


def test_a_helper_that_changes_its_argument_in_a_solver():
    def f(x, target):
        damp(x, 2.0)
        target -= 1
        return ((x - target) ** 2).sum()

    target = np.array([3.0, 5.0])
    assert_allclose(optim.minimize(f, np.zeros(2), args=(target,)).x, [1, 2], 1e-6)
    assert target.tolist() == [3, 5]


def test_residuals_that_are_computed_in_place():
    def residuals(x):
        x -= 3
        return x

    start = np.zeros(2)
    assert_allclose(optim.least_squares(residuals, start).x, 3)
    assert start.tolist() == [0, 0]


@pytest.mark.parametrize("rows", [(), (2,)])
def test_a_model_that_changes_its_data_in_curve_fit(rows):
    def line(t, slope, height):
        t -= 1
        return slope * t + height

    t = np.arange(5.0)
    y = np.broadcast_to(2 * (t - 1) + 3, (*rows, 5))
    fit = optim.curve_fit(line, t, y, [1, 1], batched=bool(rows))
    assert_allclose(fit.params["height"], 3, 1e-6)
    assert t.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("batch_size", [None, 4])
@pytest.mark.parametrize("kind", [optim.Adam, optim.LBFGS, optim.LevenbergMarquardt])
def test_fit_never_changes_its_data(kind, batch_size):
    class Doubling(nn.Linear):
        def forward(self, x):
            x *= 2
            return super().forward(x)

    x, model = np.linspace(-1, 1, 8)[:, None], Doubling(1, 1, init="zeros")
    optimizer = kind(model.parameters(), **({"lr": 0.05} if kind is optim.Adam else {}))
    nn.fit(model, x, 3 * x, optimizer, epochs=200, batch_size=batch_size, progress=False)
    assert_allclose(nn.predict(model, x), 3 * x, atol=0.01)
    assert_array_equal(x[:, 0], np.linspace(-1, 1, 8))


def test_a_view_shows_what_a_compiled_call_changes():
    state = Tensor([1.0, 2.0], requires_grad=False)
    first, fast = state[:1], ag.jit(lambda c: damp(state, c))
    for expected in (2, 4, 8):
        fast(2.0)
        assert first.item() == expected


@pytest.mark.parametrize("compiled", [False, True])
def test_momentum_by_hand(compiled):
    def step(ps, vs, gradient):
        with no_grad():
            for p, v in zip(ps, vs, strict=True):
                v *= 0.9
                v += gradient(p)
                p -= 0.1 * v

    def slope(p):
        return p.grad

    def our_step():
        ps[0].grad = None
        (ps[0] ** 2).sum().backward()
        step(ps, vs, slope)

    ps, vs = [Tensor([1.0, 2.0])], [Tensor(np.zeros(2), requires_grad=False)]
    plain = [np.array([1.0, 2.0])], [np.zeros(2)]
    ours = ag.jit(our_step) if compiled else our_step
    for _ in range(4):
        ours()
        step(*plain, lambda p: 2 * p)
    assert_allclose([ps[0].data, vs[0].data], np.concatenate(plain))
    assert ps[0].op is None and ps[0].requires_grad


@pytest.mark.parametrize(
    "view",
    [
        anp.transpose,
        lambda a: anp.reshape(a, 4),
        lambda a: anp.split(a, 1)[0],
        lambda a: anp.broadcast_to(a, (1, 2, 2)),
    ],
)
@pytest.mark.parametrize("zeros", [anp.zeros, lambda shape: Tensor(np.zeros(shape))])
def test_a_view_shows_a_later_assignment(view, zeros):
    def f(x):
        a = zeros((2, 2))
        a[0] = x
        seen = view(a)
        a[1] = 10 * x
        return seen.sum()

    value, slope = ag.value_and_grad(f)(np.array([1.0, 2.0]))
    assert (np.asarray(getattr(value, "data", value)), slope.tolist()) == (33, [11, 11])


def test_a_row_of_plain_numbers_writes_through_to_an_array_with_nodes():
    def f(x, zeros=anp.zeros):
        a = zeros((2, 2))
        a[0] = x
        row = a[1]
        row += 3
        row[0] = 5.0
        return (a[0] * a[1]).sum()

    x = np.array([1.0, 2.0])
    assert f(Tensor(x)).item() == f(x, np.zeros) == 11
    assert grad(f)(x).tolist() == [5, 3]


@pytest.mark.parametrize("make", [anp.array, Tensor, lambda rows: anp.array(rows) * Value(1.0)])
@pytest.mark.parametrize("kind", [np.random.RandomState, np.random.default_rng])
@pytest.mark.filterwarnings("ignore:you are shuffling a 'Tensor'")
def test_shuffling_keeps_the_rows(make, kind):
    rows = np.arange(12.0).reshape(6, 2)
    ours = make(rows)
    kind(0).shuffle(ours)
    kind(0).shuffle(rows)
    assert ours.tolist() == rows.tolist()


def test_an_array_can_hold_the_numbers_of_an_inner_transform(run):
    def h(x, p):
        c = anp.array(x)
        tail = c[1:]
        c[0] = p * p
        c += p
        tail *= p
        return (c * c).sum()

    x, p = np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([0.5, 2.0])
    expected = [differences(lambda p, x=x: h(x, p), [p])[0] for x, p in zip(x, p, strict=True)]
    assert_allclose(run(ag.vmap(grad(h, argnums=1)), x, p), expected, 1e-6)
    assert_allclose(run(ag.vmap(ag.jacfwd(h, argnums=1)), x, p), expected, 1e-6)


@pytest.mark.parametrize("ones", [anp.ones, np.ones])
def test_a_carry_can_hold_nodes(run, ones):
    def f(r):
        def body(c, _):
            c[0] += r
            c *= r
            return c, None

        return ag.scan(body, ones(2), length=2)[0].sum()

    assert run(grad(f), 2.0) == 24  # of r³ + 3r²


def test_a_loops_body_changes_an_array_between_two_uses(run):
    def f(w):
        def body(total, _):
            scale = w * 2
            total = total + scale * total
            scale += 1
            return total * scale, None

        return ag.scan(body, np.ones(2), length=2)[0].sum()

    w = np.array([0.5, 1.0])
    assert_allclose(run(f, w), ((1 + 2 * w) ** 4).sum())
    assert_allclose(run(grad(f), w), 8 * (1 + 2 * w) ** 3)


def test_an_array_from_outside_cannot_keep_a_batch():
    total = Tensor([1.0, 2.0]) * 1
    with pytest.raises(TypeError, match="outside"):
        ag.vmap(lambda x: damp(total, x))(np.ones((3, 2)))
    assert total.tolist() == [1, 2]


@pytest.mark.parametrize("make", [np.array, anp.array, Tensor])
def test_the_arguments_of_transforms_are_private(make):
    def f(x, y):
        x *= 2
        y *= 3
        return (x * y).sum()

    x, y = make([1.0, 2.0]), make([1.0, 1.0])
    assert grad(f)(x, y).tolist() == grad(f)(x, y=y).tolist() == [6, 6]
    assert ag.vmap(f, (0, None))(x[None], y).tolist() == [18]
    assert ag.scan(lambda c, row: (c, f(c, row)), x, y[None])[1].tolist() == [18]
    ag.gradcheck(f, x, y)
    ag.explain(f, x, y)
    assert (x.tolist(), y.tolist()) == ([1, 2], [1, 1])
    assert getattr(x, "op", None) is None


@pytest.mark.parametrize("make", [np.array, Tensor])
def test_grads_kin_change_a_private_copy(make):
    def square(x):
        x *= x
        return x

    x, v = make([1.0, 2.0]), np.ones(2)
    for jacobian in (ag.jacobian, ag.jacfwd):
        assert jacobian(square)(x).tolist() == [[2, 0], [0, 4]]
    for found in (ag.jvp(square, x, v), ag.vjp(square, x, v), ag.elementwise_grad(square)(x)):
        assert found.tolist() == [2, 4]
    assert ag.hessian(lambda x: square(x).sum())(x).tolist() == [[2, 0], [0, 2]]
    assert (x.tolist(), v.tolist()) == ([1, 2], [1, 1])


def test_the_functions_of_a_while_loop_change_private_copies(run):
    def is_small(c):
        c -= 5
        return c.sum() < 0

    def doubled(c):
        c *= 2
        return c

    def f(x):
        return (ag.while_loop(is_small, doubled, x) + x).sum()

    assert run(f, np.ones(2)) == 18
    assert run(ag.jacfwd(f), np.ones(2)).tolist() == [9, 9]


def test_odeints_f_changes_a_private_copy(run):
    def slope(y, t):
        y *= -0.5
        return y

    def f(y0):
        return (ag.odeint(slope, y0, np.array([0.0, 1.0]))[-1] + y0).sum()

    assert_allclose(run(f, np.array([1.0, 2.0])), 3 * (np.exp(-0.5) + 1), 1e-6)
    assert_allclose(run(grad(f), np.array([1.0, 2.0])), np.exp(-0.5) + 1, 1e-6)


def test_the_results_of_transforms_are_arrays_of_their_own():
    x = Tensor(np.ones((2, 2))) * 1
    for y in (ag.vmap(lambda row: row)(x), ag.vmap(lambda row: row[:1])(x)):
        y += 1
    assert x.tolist() == [[1, 1], [1, 1]]

    def second_slope(x):
        first, second = grad(lambda a, b: ((a + b) ** 2).sum() / 4, (0, 1))(x, x)
        first += 1
        tangent = ag.jvp(lambda a: a, x, second)
        tangent += 1
        return second

    assert ag.vmap(second_slope)(np.ones((1, 2))).tolist() == [[1, 1]]
    assert grad(lambda x: (second_slope(x) ** 2).sum())(np.ones(2)).tolist() == [2, 2]


def test_a_tracked_leaf_becomes_a_result():
    p = alias = Tensor([1.0, 2.0])
    scale = Value(3.0)
    p *= scale
    (alias**2).sum().backward()
    assert (alias.tolist(), alias.grad.tolist(), scale.grad) == ([3, 6], [6, 12], 30)


@pytest.mark.parametrize(
    "run",
    [
        lambda f, x: f(Tensor(x)),
        lambda f, x: f(Tensor(x, requires_grad=False)),
        lambda f, x: f(Tensor(x) * 1),
        lambda f, x: grad(f)(x),
        lambda f, x: ag.jvp(f, x, x),
        lambda f, x: ag.vmap(f)(x[None]),
    ],
)
def test_shape_and_dtype_stay(run):
    def widened(y):
        y += np.ones((1, 2))

    def kept(y):
        y += np.ones(2)
        assert y.dtype == np.float32
        return y.sum()

    with pytest.raises(ValueError, match=r"y = y \+ x"):
        run(widened, np.ones(2))
    run(kept, np.ones(2, np.float32))


def test_integers_do_not_become_floats():
    with pytest.raises(TypeError, match=r"y = y \* x"):
        ag.vmap(lambda y: damp(y, 0.5))(np.ones((2, 2), int))


@pytest.mark.parametrize("make", [Value, Tensor, lambda x: Tensor([x])[0]])
def test_single_numbers_behave_as_floats(make):
    first = second = make(2.0)
    second *= 3
    assert (first.item(), second.item()) == (2, 6)


@pytest.mark.parametrize(
    "update",
    [
        no_grad()(lambda p: p.__isub__(0.1 * p.grad)),
        no_grad()(lambda p: p.__setitem__(0, 1.0)),
        lambda p: setattr(p, "data", p.data.__isub__(1.0)),
        lambda p: optim.SGD([p], lr=0.1),
    ],
)
def test_a_leaf_that_became_a_result_is_no_weight(update):
    p = Tensor([1.0, 2.0])
    p *= 0.5
    p.sum().backward()
    with pytest.raises(RuntimeError, match="was a leaf"):
        update(p)
    assert p.tolist() == [0.5, 1]


class Biases(nn.Module):
    def __init__(self):
        self.plain, self.frozen = Tensor([1.0]), nn.Parameter([1.0], requires_grad=False)
        self.listed = []
        self.listed.append(Tensor([1.0]))


@pytest.mark.parametrize(
    "twin", [lambda m: m, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_sum_may_start_at_any_parameter(twin):
    optim.SGD([own := Tensor([1.0])], lr=0.1)
    model = twin(Biases())
    for bias in (own, model.plain, model.frozen, model.listed[0]):
        total = bias
        total += 2
        assert (total.item(), bias.item(), bias.op) == (3, 1, None)


def test_a_graph_with_changes_in_place_is_freed_at_once():
    gc.disable()
    try:
        h = Tensor([1.0, 2.0]) * 1
        inner = weakref.ref(branch := np.tanh(h))
        h += branch
        h[0] = h[1] * 2
        h.sum().backward()
        del h, branch
        assert inner() is None
    finally:
        gc.enable()


def test_an_assigned_array_elsewhere_costs_backward_nothing():
    def calls():
        y, events = (Tensor([1.0, 2.0]) * Value(2.0)).sum(), []
        before = sys.getprofile()
        sys.setprofile(lambda frame, event, _: events.append(event))
        try:
            y.backward()
        finally:
            sys.setprofile(before)
        return len(events)

    _, alone = calls(), calls()
    elsewhere = Tensor([1.0, 2.0]) * 1
    elsewhere[0] = 5.0
    assert type(elsewhere) is Tensor and calls() == alone
