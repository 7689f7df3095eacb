"""A trace serves every model of its structure, is never stale for one, and keeps none alive."""

import gc
import types
import weakref

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import autograd
import nn
import optim
from autograd import Tensor, Value, jit
from autograd.jit import cache, policy, when_it_pays

X = np.linspace(-1, 1, 24).reshape(12, 2)
Y = np.sin(3 * X[:, :1])


def network(activation=nn.Tanh, width=4):
    return nn.Sequential(nn.Linear(2, width), activation(), nn.Linear(width, 1))


def train(build, y=Y, compile=True, **settings):
    autograd.seed(1)
    model = build()
    opt = optim.Adam(model.parameters(), **settings)
    return nn.fit(model, X, y, opt, epochs=4, batch_size=5, progress=False, compile=compile).loss


def test_a_second_fit_does_not_trace(traces):
    first, count = train(network), len(traces)
    assert train(network) == first
    assert_allclose(train(network, -Y, lr=0.1), train(network, -Y, False, lr=0.1), rtol=1e-11)
    assert len(traces) == count > 0


def tied():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.Linear(2, 1))
    model[1].weight = model[0].weight
    return model


def test_every_difference_between_models_counts():
    def frozen():
        model = network()
        model[0].freeze()
        return model

    builds = [
        *(network, frozen, tied, lambda: network(nn.ReLU), lambda: network(width=5)),
        *(lambda s=s: network(lambda: nn.LeakyReLU(s)) for s in (0.1, 0.5)),
        lambda: network().astype("float32"),
        lambda: nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.Linear(2, 1)),
        tied,
    ]
    for build in builds:
        assert_allclose(train(build), train(build, compile=False), rtol=1e-5)
    settings = {"betas": (0.5, 0.6), "lr": 0.1}
    assert_allclose(train(network, **settings), train(network, Y, False, **settings), rtol=1e-11)


def test_a_new_optimizer_does_not_trace(traces):
    model, losses = network(), []
    start = model.state_dict()
    for _ in range(3):
        model.load_state_dict(start)
        opt, count = optim.LevenbergMarquardt(model.parameters()), len(traces)
        losses.append([opt.step(lambda: model(X) - Y) for _ in range(5)])
    assert len(traces) == count > 0
    assert losses[0] == losses[1] == losses[2]


def test_further_fits_of_new_data_do_not_trace(traces):
    t = np.linspace(0, 2, 20)

    def residuals(p, y):
        return p[0] * np.exp(-p[1] * t) - y

    for k in np.linspace(1, 3, 150):
        count = len(traces) if k < 2.5 else count  # noqa: F821
        fit = optim.least_squares(residuals, [1.0, 1.0], args=(2 * np.exp(-k * t),))
        assert_allclose(fit.x, [2, k], rtol=1e-6)
    assert len(traces) == count > 0


def test_the_cache_keeps_no_model_or_data_alive():
    model, data = network(), X.copy()
    jit(lambda model=model, data=data: model(data).sum().backward())()
    nn.fit(model, data, Y, epochs=2, progress=False)
    optim.LBFGS(model.parameters()).step(lambda m=model, x=data: nn.mse_loss(m(x), Y))
    references = [weakref.ref(x) for x in (model, model[0], data, model[0].weight.data)]
    del model, data
    gc.collect()
    assert cache._kept and [reference() for reference in references] == [None] * 4


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cache, "MAX_KEPT", 3)
    for k in range(5):
        jit(lambda x, k=k: x * k)(1.0)
    assert len(cache._kept) == 3
    monkeypatch.setattr(cache, "MAX_BYTES", 10**6)
    for size in (20_000, 20_001, 20_002, 200_000):
        jit(lambda x, data=np.arange(size): (x * data).sum())(1.0)  # noqa: B008
    assert 0 < sum(trace.bytes for _, trace in cache._kept) <= 10**6


def test_what_is_one_object_or_two(traces):
    def make(a, b):
        return jit(lambda: (a.w * b.w * (2 if a is b else 1)).backward())

    def holder(w):
        return types.SimpleNamespace(w=w)

    for _ in range(2):
        v, w = Value(3.0), Value(5.0)
        one = holder(w)
        for a, b, slope in ((holder(v), one, 3), (holder(w), one, 10), (one, one, 20)):
            w.grad = None
            make(a, b)()
            assert w.grad == slope
    assert len(traces) <= 4


def test_results_and_effects_go_to_the_new_objects(traces):
    def make(w, items):
        def step(x):
            w.data -= x
            return w, items

        return jit(step)

    first, second = ((Tensor([k]), [1]) for k in (1.0, 5.0))
    for w, items in (first, second):
        got = make(w, items)(0.5)
        assert got[0] is w and got[1] is items
    assert (first[0].item(), second[0].item(), len(traces)) == (0.5, 4.5, 1)


def test_captured_numbers_and_ops_are_not_mistaken():
    def scaled(k):
        return jit(lambda x: x * k)

    def through_an_op(box):
        return jit(lambda x: autograd.primitive("k", lambda x: x * box[0](), lambda g, y, x: g)(x))

    for k in (2.0, 7.0):
        assert scaled(k)(1.0) == scaled(np.array(k))(1.0) == k
        assert through_an_op([np.array([k]).sum])(1.0) == k


def test_a_function_that_is_expected_to_pay_compiles_at_once(traces):
    for expected, count in ((1, 0), (10**6, 1)):
        assert when_it_pays(lambda x: x * 3, ops=1, expected=expected)(1.0) == 3
        assert len(traces) == count


def test_short_uses_add_up_and_changing_data_is_traced_ever_more_rarely(traces):
    patience = policy.patience(1000, 0)
    for k in range(40 * patience):
        data = np.array([float(k)])
        assert_array_equal(when_it_pays(lambda x, data=data: x * data, ops=1000)(2.0), 2 * k)
        assert bool(traces) == (k >= patience) or abs(k - patience) < 3
    assert len(traces) <= 6
