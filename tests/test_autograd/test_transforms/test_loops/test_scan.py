"""`scan` and `while_loop`, compiled and not, against loops written out and finite differences."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
import nn
from autograd import (
    Tensor,
    Value,
    grad,
    hessian,
    jacfwd,
    jacobian,
    jit,
    jvp,
    scan,
    vmap,
    while_loop,
)
from autograd.base.tree import leaves_of
from autograd.jit import EagerWarning
from autograd.jit.native import registers
from autograd.transforms.loops import row

rng = np.random.default_rng(0)
both = pytest.mark.parametrize("wrap", [lambda f: f, jit], ids=["plain", "jit"])


def written_out(body, carry, xs=None, length=None, reverse=False):
    count = len(xs) if length is None else length
    ys = [None] * count
    for i in range(count)[:: -1 if reverse else 1]:
        carry, ys[i] = body(carry, None if xs is None else xs[i])
    return carry, None if ys[0] is None else np.stack(ys)


def differences(f, h=1e-3):
    """The Jacobian, to fourth order in h."""

    def jacobian(x):
        units = np.eye(x.size).reshape(-1, *x.shape) * h
        columns = [8 * (f(x + u) - f(x - u)) - f(x + 2 * u) + f(x - 2 * u) for u in units]
        return np.stack(columns, -1).reshape(np.shape(columns[0]) + x.shape) / (12 * h)

    return jacobian


def assert_trees_close(got, want, **tolerance):
    for a, b in zip(leaves_of(got, want), leaves_of(want), strict=True):
        assert np.shape(a) == np.shape(b)
        assert_allclose(a, b, **{"atol": 1e-12} | tolerance)


def layer(kind, f, ours, weights):
    """Another function from two numbers to two, made by our transform or written out."""
    derivative = {"grad": grad, "jacfwd": jacfwd}.get(kind) if ours else differences
    loop = scan if ours else written_out
    if kind == "grad":
        return derivative(lambda x: (f(x) * weights[0]).sum())
    if kind == "jacfwd":
        return lambda x: derivative(f)(x) @ weights[1]
    if kind == "jit":
        return jit(f) if ours else f
    if kind == "vmap":
        each = vmap(f) if ours else lambda xs: np.stack([f(x) for x in xs])
        return lambda x: (each(x * weights) * weights).sum(0) / 2

    def looped(x):
        def body(carry, w):
            new = f(carry * 0.5 + w * x[0]) * 0.5
            return new, new * carry[1]

        last, ys = loop(body, x, weights * x[::-1], reverse=kind == "reverse scan")
        return last + (ys * weights).sum(0) / 3

    return looped


@pytest.mark.parametrize("seed", range(30))
def test_random_nestings(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    kinds = [*rng.choice(["grad", "jacfwd", "vmap", "scan", "reverse scan", "jit"], 3)]
    kinds.insert(rng.integers(2), "scan")
    monkeypatch.setattr(row, "PLAIN_OPS", 0 if seed % 8 == 0 else 10**6)
    monkeypatch.setattr(registers, "MAX_WORK", 0 if seed % 2 else registers.MAX_WORK)
    ours = theirs = lambda x: np.sin(x * x[::-1]) + np.where(x > -9, x / 2, 0.0)
    for kind in kinds:
        weights = rng.uniform(-1, 1, (3, 2))
        ours, theirs = layer(kind, ours, True, weights), layer(kind, theirs, False, weights)
    fast, tolerance = (
        jit(ours),
        1e-9 * 1000 ** max(0, sum(k in ("grad", "jacfwd") for k in kinds) - 1),
    )
    x, other = rng.uniform(-1, 1, (2, 2))
    assert_allclose(ours(x), theirs(x), atol=tolerance)
    assert_allclose(fast(x), ours(x), atol=1e-12)
    assert_allclose(fast(other), theirs(other), atol=tolerance)


def swing(p, steps):
    def step(state, _):
        speed = state[1] - 0.01 * (p[0] * np.sin(state[0]) + p[1] * state[1])
        return (state[0] + 0.01 * speed, speed), None

    return scan(step, (p[2], 0), length=steps)[0][0]


def test_the_program_is_the_same_at_any_length():
    p = np.array([9.8, 0.1, 1.0])
    short, long = (jit(grad(functools.partial(swing, steps=n))) for n in (300, 2_000_000))
    assert_allclose(short(p), differences(lambda p: swing(p, 300), 1e-4)(p), rtol=1e-7)
    assert long.program(p).replace("2000000", "300") == short.program(p)
    assert_allclose(long(p), 0, atol=1e-100)  # it has long since come to rest


@pytest.mark.parametrize("outer", [grad, jacfwd, jacobian, hessian, lambda f: jacobian(grad(f))])
def test_derivatives_of_a_long_loop(outer):
    f, p = outer(lambda p: swing(p, 500) ** 2), np.array([9.8, 0.1, 1.0])
    assert_allclose(jit(f)(p), f(p), rtol=1e-9)


@both
def test_trees_counters_and_integer_rows(wrap):
    def f(table, ids):
        def body(carry, x):
            picked = table[x["id"]] * x["scale"] + table[carry["i"]]
            new = {"i": carry["i"] + 1, "total": carry["total"] + picked.sum(), "none": None}
            return new, (picked, x["id"] + 1, picked[0] > 0)

        return scan(body, {"total": 0, "i": 0, "none": None}, {"id": ids, "scale": [1, 2, 3.0]})

    table, ids = rng.normal(size=(4, 2)), np.array([3, 0, 3])
    carry, (picked, following, signs) = wrap(f)(table, ids)
    want = table[ids] * [[1], [2], [3]] + table[:3]
    assert (carry["i"], carry["none"]) == (3, None)
    assert_allclose([carry["total"], *picked.flat], [want.sum(), *want.flat])
    assert_array_equal(following, ids + 1, strict=True)
    assert_array_equal(signs, want[:, 0] > 0, strict=True)
    slopes = wrap(grad(lambda table, ids: f(table, ids)[0]["total"]))(table, ids)
    assert_array_equal(slopes, [[3, 3], [1, 1], [1, 1], [4, 4]])


@both
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_recurrent_network_trains_its_captured_parameters(wrap, dtype):
    cell, gain = nn.Linear(12, 9).astype(dtype), Value(0.5)
    xs = rng.normal(size=(60, 5, 3)).astype(dtype)

    def gradients(loop, xs):
        cell.zero_grad()
        gain.grad = None

        def body(h, x):
            h = np.tanh(cell(np.concatenate([h, x], axis=1))) * gain
            return h, h[:, 0]

        last, ys = loop(body, np.zeros((5, 9), dtype), xs)
        ((ys**2).sum() + last.sum()).backward()
        return cell.weight.grad.copy(), cell.bias.grad.copy(), gain.grad

    got = wrap(functools.partial(gradients, scan))(xs)
    assert got[0].dtype == dtype
    assert_trees_close(got, gradients(written_out, xs), atol=1e-10 if dtype == "float64" else 1e-3)


@both
def test_no_turns_and_changes_in_place(wrap):
    def body(y, x):
        y += x
        return y, y

    start = np.zeros(2)
    run = wrap(lambda start, xs: scan(body, start, xs))
    assert_trees_close(run(start, np.ones((0, 2))), (np.zeros(2), np.zeros((0, 2))))
    assert_array_equal(run(start, np.ones((3, 2)))[1], [[1, 1], [2, 2], [3, 3]])
    assert not start.any()


@both
def test_detach_and_no_grad_hold_inside_a_body(wrap):
    def body(x, _):
        with autograd.no_grad():
            factor = x * 1.0
        return x * factor * x.detach(), None

    assert wrap(grad(lambda x: scan(body, x, length=2)[0]))(2.0) == 4.0 * 64.0


@both
def test_a_users_op_inside_a_loop(wrap):
    cube = autograd.primitive("cube", lambda x: np.power(x, 3), lambda g, out, x: 3 * g * x**2)
    xs = rng.normal(size=(700, 2)) / 3

    def f(a, loop=scan, op=cube):
        return loop(lambda c, x: (op(np.tanh(a * c + x)), None), np.ones(2), xs)[0].sum()

    want = grad(lambda a: f(a, written_out, lambda x: x**3))(0.9)
    assert_allclose([wrap(grad(f))(0.9), wrap(jacfwd(f))(0.9)], want)


TIMES = np.array([0.0, 2.0, 8.0])
ZEROS = {
    "a constant zero in xs": (
        lambda d: scan(lambda c, t: (c + np.sqrt(2 * d * t), None), 0.0, TIMES)[0],
        3,
    ),
    "a carried constant zero": (
        lambda d: scan(
            lambda c, _: ((c[0] + 2, c[1] + np.sqrt(2 * d * c[0])), None), (0.0, 0.0), length=2
        )[0][1],
        1,
    ),
    "an unselected branch": (
        lambda d: scan(lambda c, t: (c + np.where(t > 0, d / t, 0.0), None), 0.0, TIMES)[0],
        0.625,
    ),
    "unselected later turns": (
        lambda d: scan(lambda c, _: (np.exp(c), c), d, length=9)[1][1],
        np.e,
    ),
    "a missing measurement": (
        lambda d: scan(lambda c, y: (c * d, (c - y) ** 2), d, np.array([0, np.nan, 0]))[1][
            ::2
        ].sum(),
        8,
    ),
    "saturation": (
        lambda d: scan(lambda c, t: (c + 1 / (1 + np.exp(d * t * 400)), None), d, TIMES)[0],
        1,
    ),
}


@both
@pytest.mark.parametrize("mode", [grad, jacfwd])
@pytest.mark.parametrize("case", ZEROS)
def test_zeros_stay_zero(wrap, mode, case):
    f, slope = ZEROS[case]
    assert_allclose(wrap(mode(f))(1.0), slope)


@pytest.mark.parametrize("mode", [grad, jacfwd])
def test_what_masks_in_a_loop_cannot_settle_runs_uncompiled(mode):
    def from_rest(k):  # the carry is a constant zero in the first turn alone
        return scan(lambda c, _: (np.sqrt(k * c) + k, None), 0.0, length=2)[0]

    def pole(r):
        return scan(lambda c, _: (1 / (c + 0.5), None), 1 / r[0], length=1)[0]

    assert jit(mode(from_rest), quiet=True)(3.0) == 2
    assert np.isnan(jit(mode(pole), quiet=True)(np.zeros(1)))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("batched", [False, True])
def test_draws_are_those_of_the_plain_loop(batched, reverse):
    def walk(scale):
        def step(x, _):
            return x + scale * autograd.random.normal(2), x * autograd.random.normal()

        return (scan(step, np.zeros(2), length=30, reverse=reverse)[1] ** 2).sum()

    f, x = (vmap(grad(walk)), np.array([0.5, 2.0])) if batched else (grad(walk), 0.5)
    runs = []
    for function in (f, jit(f)):
        autograd.seed(1)
        runs.append([function(x) for _ in range(3)])
    assert_allclose(*runs)


def counting(x):
    i = 0

    def body(c, _):
        nonlocal i
        i += 1
        return c * i, None

    return scan(body, x, length=4)[0]


def iterating(x):
    factors = iter([1, 2, 3, 4])
    return scan(lambda c, _: (c * next(factors), None), x, length=4)[0]


def collecting(x):
    seen = []
    scan(lambda c, _: (seen.append(c) or c + 2, None), x, length=4)
    return sum(seen) + 8


def moving_a_node(x):
    total = Tensor([0.0])

    def body(c, _):
        total.data = total.data + 6
        return c, None

    return scan(body, x, length=4)[0] * total.data[0]


def branching(x):
    return scan(lambda c, _: (c * 4 if c < 2 else c + 10, None), x, length=3)[0]


@pytest.mark.parametrize(
    ("f", "reason"),
    [
        (counting, "body changes 'i'"),
        (iterating, "'factors', a list_iterator"),
        (collecting, "body changes 'seen'"),
        (moving_a_node, "body changes a node"),
        (branching, "body goes different ways"),
    ],
)
def test_a_body_that_cannot_be_traced_once_runs_uncompiled(f, reason):
    with pytest.warns(EagerWarning, match=reason):
        assert jit(f)(1.0) == 24


def test_a_branch_that_changes_in_a_later_call_is_not_stale():
    fast = jit(lambda x: scan(lambda c, _: (c + 1 if c < 5000 else c, None), x, length=3000)[0])
    assert (fast(0.0), fast.eager_reason) == (3000, None)
    with pytest.warns(EagerWarning, match="np.where"):
        assert fast(4000.0) == 5000


@both
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: scan(lambda c, _: (c * np.ones(2), None), x, length=3), "from number to shape"),
        (lambda x: scan(lambda c, _: ((c, c), None), x, length=3), r"to \(number, number\)"),
        (lambda x: scan(lambda c, _: ({"b": x}, None), {"a": x}, length=3), "structure"),
        (lambda x: scan(lambda c, _: c, x, length=3), "pair"),
        (lambda x: scan(lambda c, _: (c, None), x), "one length"),
        (lambda x: scan(lambda c, _: (c, None), x, (np.ones(2), np.ones(3))), "one length"),
        (lambda x: scan(lambda c, _: (c, None), x, np.ones(2), 3), "one length"),
        (lambda x: while_loop(lambda c: np.sum(c) < 9, lambda c: np.stack([c, c]), x), "structure"),
        (lambda x: while_loop(lambda c: c < 9, lambda c: c + 1, x * np.ones(2)), r"\.any\(\)"),
    ],
)
def test_bad_input(wrap, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        wrap(call)(1.0)


def root(a):
    return while_loop(lambda x: abs(x * x - a) > 1e-13 * a, lambda x: (x + a / x) / 2, a + 1)


@both
def test_while_loop_in_forward_mode_and_for_each_example(wrap):
    a = np.array([2.0, 1e-4, 1e9])
    fast = wrap(root)
    assert_allclose([fast(x) for x in a.tolist()], np.sqrt(a))
    assert_allclose(wrap(vmap(jacfwd(root)))(a), 0.5 / np.sqrt(a))
    assert_allclose(
        wrap(lambda a: jvp(vmap(jacfwd(root)), a, np.ones(3)))(a), -0.25 / a**1.5, rtol=1e-5
    )
    assert_allclose(wrap(lambda a: scan(lambda c, x: (c, root(x)), None, a)[1])(a), np.sqrt(a))

    def halvings(x):
        return while_loop(lambda s: s[0] > 1, lambda s: (s[0] / 2, s[1] + 1), (x, 0))[1]

    assert_array_equal(
        wrap(vmap(vmap(halvings)))(np.array([[0.5, 8], [1000, 2]])), [[0, 3], [10, 1]]
    )


def test_a_compiled_while_loop_says_that_it_has_no_reverse_mode():
    with pytest.warns(EagerWarning, match="while_loop has no reverse mode.*jacfwd"):
        assert_allclose(jit(grad(root))(4.0), 0.25)


@both
@pytest.mark.parametrize("mode", [grad, jacfwd])
def test_assignment_inside_a_body(wrap, mode):
    def body(y, x):
        change = np.zeros_like(y)
        change[0], change[1] = y[1] * x, -y[0]
        y[0] = y[0] + 1
        return y + change, y

    def expected(y, x):
        moved = np.stack([y[0] + 1, y[1]])
        return moved + np.stack([y[1] * x, -y[0]]), moved

    def f(loop, body, y):
        last, ys = loop(body, y, np.array([0.5, 2.0, -1.0]))
        return (ys**2).sum() + last @ y

    y = np.array([0.3, 0.7])
    want = differences(functools.partial(f, written_out, expected))(y)
    assert_allclose(wrap(mode(functools.partial(f, scan, body)))(y), want)


@both
def test_factorisations_with_several_results_inside_a_loop(wrap):
    def f(loop, a):
        def body(m, x):
            m = np.linalg.solve(a @ a.T + np.eye(2), m) + np.outer(x, x)
            return m, np.linalg.slogdet(m)[1] + np.linalg.eigh(m + m.T)[0][0]

        return loop(body, np.eye(2), np.array([[1.0, 2], [0.5, -1], [2, 0]]))[1].sum()

    a = np.array([[0.3, 0.1], [-0.2, 0.5]])
    want = differences(functools.partial(f, written_out))(a)
    for mode in (grad, jacfwd):
        assert_allclose(wrap(mode(functools.partial(f, scan)))(a), want, atol=1e-8)
