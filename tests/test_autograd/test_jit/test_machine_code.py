"""Compiled programs against NumPy and mpmath, on this processor and on narrower ones."""

import gc
import multiprocessing
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
import nn
import optim
from autograd import Value, grad, jit, value_and_grad
from autograd.jit import cache
from autograd.jit.native import loops, machine, product

SPECIAL = [
    0.0,
    -0.0,
    np.inf,
    -np.inf,
    np.nan,
    1.0,
    -1.0,
    1e-310,
    1e-42,
    709.7,
    710,
    -745,
    88.7,
    1e30,
]


@pytest.fixture(params=[None, 32, 16], ids=["host", "32 bytes", "16 bytes"])
def any_width(request, monkeypatch):
    if request.param:
        narrow = machine.processor()._replace(vector_bytes=request.param, registers=16)
        monkeypatch.setattr(machine, "_cache", type(machine._cache)())
        for module in (loops, product):
            monkeypatch.setattr(module, "processor", lambda: narrow)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", ["exp", "expm1", "tanh", "log", "log1p", "sin", "cos", "erf"])
def test_vector_functions_are_accurate_and_right_at_the_edges(compiled, name, dtype):
    rng = np.random.default_rng(0)
    x = np.concatenate(
        [rng.normal(size=300) * 10 ** rng.uniform(-12, 2, 300), rng.uniform(-6, 6, 300)]
    )
    if name in ("sin", "cos"):
        x = np.concatenate([x, np.arange(1, 60000, 997) * np.pi / 2, [1e5, 1e9, 1e22]])
    x = (np.abs(x) if name.startswith("log") else x.clip(-80, 80) if "exp" in name else x).astype(
        dtype
    )
    f = getattr(autograd, name)
    with mpmath.workdps(60):
        exact = np.array([float(getattr(mpmath, name)(mpmath.mpf(float(v)))) for v in x])
    fast = compiled(lambda x: f(x))
    assert np.max(np.abs(fast(x) - exact) / np.spacing(np.abs(exact).astype(dtype))) <= 4
    edges = np.array(SPECIAL, dtype)
    got, want = fast(edges), f(edges)
    assert_allclose(
        got, want, rtol=4 * np.finfo(dtype).eps, atol=np.finfo(dtype).smallest_subnormal
    )
    assert_array_equal(np.signbit(got[:2]), np.signbit(want[:2]))


def awkward_array(rng, shape, dtype):
    """Sometimes not contiguous, and sometimes with inf, NaN and ties."""
    x = rng.normal(size=tuple(2 * n for n in shape)).astype(dtype)
    x = np.asarray(x[tuple(slice(None, None, 2 * rng.choice([1, -1])) for _ in shape)])
    if x.size and rng.random() < 0.2:
        x[tuple(rng.integers(n) for n in shape)] = rng.choice([np.inf, -np.inf, np.nan, 0.0])
    return x if rng.random() < 0.5 else x.copy(order=rng.choice(["C", "F"]))


def random_step(rng):
    """A function of two arrays with the same number of axes, which keeps that number."""
    axis, cut, flip = int(rng.integers(3)), int(rng.integers(3)), int(rng.choice([1, -1, 2]))
    reduce = rng.choice([np.sum, np.mean, np.prod, autograd.logsumexp, np.var, autograd.norm])
    unary = rng.choice(
        [np.tanh, np.sin, autograd.relu, autograd.sigmoid, np.abs, autograd.softplus]
    )

    def fit(x, y):  # y, cut and repeated until it broadcasts against x
        for a in range(3):
            if y.shape[a] not in (1, x.shape[a]):
                y = y.sum(a, keepdims=True)
        return y

    steps = [
        lambda x, y: unary(x) * fit(x, y),
        lambda x, y: np.where(x > fit(x, y), x / 3, np.exp(-abs(x))) - fit(x, y),
        lambda x, y: reduce(x, axis=axis, keepdims=True) + fit(x, y),
        lambda x, y: np.maximum(x, fit(x, y)).transpose(np.roll([0, 1, 2], axis).tolist()),
        lambda x, y: x[(slice(None),) * axis + (slice(cut, None, flip),)] ** 2,
        lambda x, y: np.concatenate([x, unary(x)], axis) / 2,
        lambda x, y: np.tanh(x @ np.swapaxes(x, 1, 2)),
        lambda x, y: np.tanh(np.swapaxes(x, 1, 2) @ (x + fit(x, y))),
        lambda x, y: x.reshape(x.shape[::-1]).cumsum(axis),
        lambda x, y: autograd.softmax(x, axis) if x.sum() > 0 else -x,
        lambda x, y: x - x.max(axis, keepdims=True) if x.size else x,
        lambda x, y: x[:, [0, -1, 0]] + x[0, 0, 0] if x.size else x,
    ]
    return steps[rng.integers(len(steps))]


@pytest.mark.parametrize("seed", range(30))
def test_random_programs_agree_with_eager(any_width, compiled, seed):
    rng = np.random.default_rng(seed)
    dtype = np.float32 if seed % 3 == 0 else np.float64
    steps = [random_step(rng) for _ in range(5)]

    def f(x, y):
        for step in steps:
            x, y = step(x, y), x
        return np.sin(x).sum() + y.sum()

    both = value_and_grad(f, (0, 1))
    fast = compiled(both)
    lengths, odds = [0, 1, 2, 3, 5, 8, 17], [0.02, 0.2, 0.18, 0.15, 0.15, 0.15, 0.15]
    shapes = rng.choice(lengths, (2, 3), p=odds).tolist()
    for _ in range(3):
        args = [awkward_array(rng, shape, dtype) for shape in shapes]
        for got, want in zip(
            *(autograd.base.tree.leaves_of(g(*args)) for g in (fast, both)), strict=True
        ):
            scale = np.max(np.abs(want), initial=1.0, where=np.isfinite(want))
            assert_allclose(got, want, rtol=0, atol=scale * np.finfo(dtype).eps * 2e4, strict=True)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_products_of_every_shape(any_width, compiled, dtype):
    rng = np.random.default_rng(1)
    fast = compiled(lambda a, b, c: (a @ b, a @ c.T, b.T @ a.T))
    for m, k, n in [
        (2, 2, 2),
        (7, 3, 33),
        (13, 17, 9),
        (1, 9, 70),
        (37, 1, 5),
        (9, 5, 1),
        (170, 160, 165),
        (5, 1031, 67),
        (811, 301, 3),
    ]:
        a, b = (rng.integers(-4, 5, shape).astype(dtype) for shape in ((m, k), (k, n)))
        first, second, third = fast(a, b, b.T.copy())
        assert_array_equal([first, second, third.T], [a @ b] * 3)


@pytest.mark.parametrize(
    "key",
    [
        lambda i, j: (i,),
        lambda i, j: (slice(None), i),
        lambda i, j: (i, j),
        lambda i, j: (i, slice(None, None, -1), j),
        lambda i, j: (..., j),
        lambda i, j: (None, 1, ..., j),
        lambda i, j: (i[:, None], None, np.array([0, 2]), slice(1, 3)),
        lambda i, j: (i[0], slice(None), j),
    ],
)
def test_integer_indices_as_inputs(compiled, key):
    x = np.random.default_rng(0).normal(size=(3, 4, 5))
    f = value_and_grad(lambda x, i, j: np.cumsum(x[key(i, j)] ** 2).sum())
    fast = compiled(f)
    for i, j in (([0, 2], [1, 1]), ([-1, -1], [-3, 3])):
        got, want = (g(x, np.array(i), np.array(j, np.int8)) for g in (fast, f))
        assert_allclose(np.append(*got), np.append(*want), rtol=1e-13)
    assert "call" not in fast.program(x, np.array(i), np.array(j))


def test_a_long_float32_sum_keeps_its_digits(compiled):
    assert compiled(np.sum)(np.full(3_000_001, 0.1, np.float32)) == pytest.approx(
        300000.1, rel=1e-6
    )


def test_unpickled_arrays(compiled):
    x = np.arange(4.0)
    assert compiled(lambda x: x * x)(pickle.loads(pickle.dumps(x))).tolist() == [0, 1, 4, 9]


def test_the_machine_code_of_a_long_graph_is_short(compiled):
    def chain(x, steps):
        for _ in range(steps):
            x = x + 0.001 * np.sin(x)
        return x

    fast = compiled(grad(chain))
    fast(1.0, 500)
    kernels = set(machine._cache)
    assert fast(1.0, 2100) == pytest.approx(grad(chain)(1.0, 2100), rel=1e-11)
    assert set(machine._cache) == kernels


def trainer(wrap, scalar=False):
    autograd.seed(0)
    model = nn.MLP(2, [3, 1], activation="tanh")
    model = model if scalar else model.vectorized()
    opt = optim.Adam(model.parameters(), lr=0.05)

    def step(x, y, weight):
        opt.zero_grad()
        loss = weight * nn.mse_loss(model(x), y)
        loss.backward()
        if weight > 0.1:
            opt.step()
        return loss

    return wrap(step), model


def test_a_second_model_compiles_nothing(compiled):
    trainer(compiled)[0](np.ones((5, 2)), np.ones(5), 1.0)
    kernels = set(machine._cache)
    trainer(compiled)[0](np.ones((5, 2)), np.ones(5), 1.0)
    assert set(machine._cache) == kernels


@pytest.mark.parametrize("scalar", [False, True])
def test_scan_equals_a_loop_also_when_a_guard_fails_on_the_way(compiled, scalar):
    rng = np.random.default_rng(0)
    batches = rng.normal(size=(41, 5, 2)), rng.normal(size=(41, 5)), rng.uniform(size=41)
    (step, plain_model), (fast, model) = trainer(lambda f: f, scalar), trainer(compiled, scalar)
    assert (batches[2] < 0.1).any()
    losses = [step(*args).item() for args in zip(*batches, strict=True)]
    assert_allclose(fast.scan(*batches), losses, rtol=1e-11)
    for got, want in zip(model.parameters(), plain_model.parameters(), strict=True):
        assert_allclose([got.data, got.grad], [want.data, want.grad], rtol=1e-10)


def test_scan_draws_what_a_loop_would_also_when_a_guard_fails(compiled):
    def noisy(x):
        total = (x * autograd.random.uniform(3)).sum()
        return total if total > 0 else 2 * total

    rows = np.random.default_rng(0).normal(1, 1, (60, 3))
    autograd.seed(1)
    want = [*map(noisy, rows), autograd.random.uniform()]
    autograd.seed(1)
    assert_allclose([*compiled(noisy).scan(rows), autograd.random.uniform()], want, rtol=1e-13)
    assert min(want) < 0


def test_scan_lets_go_of_its_batches_without_the_collector(compiled):
    fast, rows = compiled(lambda x: x.sum()), np.ones((20, 3))
    fast(rows[0].copy())
    held = weakref.ref(rows)
    gc.disable()
    try:
        assert fast.scan(rows).tolist() == [3] * 20
        del rows
        assert held() is None
    finally:
        gc.enable()


def test_parts_that_are_computed_inside_a_concatenation(compiled):
    def f(x, y):
        shared, outer = np.exp(x), x[:, :, None] * y[:, None, :]
        inner = np.concatenate([outer.reshape(5, -1), shared, -y, shared, x], axis=1)
        return np.concatenate([inner, (inner * 2)[::-1], (x.T * 3).reshape(1, -1)[:, :1] + inner])

    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(5, 3)), rng.normal(size=(5, 4))
    assert_allclose(compiled(f)(x, y), f(x, y), rtol=1e-14)


def test_the_caches_are_bounded_and_free_their_code(monkeypatch):
    monkeypatch.setattr(machine, "_cache", type(machine._cache)())
    monkeypatch.setattr(machine, "MAX_KERNELS", 6)
    monkeypatch.setitem(jit.__globals__, "MAX_TRACES", 2)
    monkeypatch.setattr(cache, "MAX_KEPT", 2)
    fast = jit(lambda x: x * x)
    fast(np.ones(2)), fast(np.ones(3))
    engine = weakref.ref(list(machine._cache.values())[-1].engine)
    for n in range(4, 12):
        assert fast(np.full(n, 3.0)).sum() == 9 * n
    gc.collect()
    assert engine() is None


def test_a_trace_does_not_keep_its_graph():
    x = Value(1.0)

    def count():
        return sum(type(thing) is Value for thing in gc.get_objects())

    fast, before = jit(lambda: sum(x * k for k in range(500)).backward()), count()
    fast()
    gc.collect()
    assert count() - before < 10


def test_threads_share_a_compiled_function(compiled):
    f = grad(lambda x, k: np.tanh(k * x @ x).sum())
    fast, x = compiled(f), np.random.default_rng(0).normal(size=(40, 40))
    ks = np.linspace(0, 1, 200).tolist()
    with ThreadPoolExecutor(4) as pool:
        assert_allclose(list(pool.map(lambda k: fast(x, k), ks)), [f(x, k) for k in ks], atol=1e-11)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_fork():
    fast = jit(lambda x: np.exp(x).sum())
    fast(np.zeros(3))

    def child():
        assert (fast(np.zeros(3)), fast(np.zeros(77))) == (3, 77)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    assert process.exitcode == 0
