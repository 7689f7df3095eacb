"""Forward mode, the choice between the modes, and how their cost grows."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
import nn
from autograd import grad, hessian, jacfwd, jacobian, jvp


def peak_bytes(f, *args):
    tracemalloc.start()
    try:
        return f(*args), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_jvp_keeps_no_graph():
    def long_loop(x):
        for _ in range(5000):
            x = x * 1.0001
        return x

    slope, peak = peak_bytes(jvp, long_loop, 1.0, 2.0)
    assert slope == pytest.approx(2 * 1.0001**5000) and type(slope) is float
    assert peak < 50_000


def test_structures_and_types(run):
    def f(p):
        return {"y": p["a"] * p["b"], "constant": 2.0}

    point = {"a": 2.0, "b": np.float32([1, 3])}
    found = run(lambda p: jvp(f, p, {"a": 1, "b": [0, 1]}), point)
    assert_allclose(found["y"], np.float32([1, 5]), strict=True)
    assert found["constant"] == 0
    for derive in (jacfwd, jacobian):
        blocks = run(derive(f), point)
        assert_allclose(blocks["y"]["a"], [1, 3])
        assert_allclose(blocks["y"]["b"], 2 * np.eye(2))
        assert type(blocks["constant"]["a"]) is float


def test_nested_tangents_stay_apart(run):
    assert run(jacfwd(lambda x: x * jacfwd(lambda y: x + y)(1.0)), 1.0) == 1
    assert run(jacfwd(lambda x: x * grad(lambda y: x * y)(1.0)), 3.0) == 6
    assert run(grad(lambda x: x * jvp(lambda y: x * y, 1.0, 1.0)), 3.0) == 6


def test_what_stops_a_gradient_stops_a_tangent():
    def f(x):
        with ag.no_grad():
            constant = x * x
        return x * constant + x.detach() * x.data + x.item() * (x if x > 0 else -x)

    assert jvp(f, 2.0, 1.0) == grad(f)(2.0) == 6
    with pytest.raises(TypeError, match="cut the gradient"):
        jvp(float, 1.0, 1.0)


def test_a_models_tangent_can_be_trained():
    model, x = nn.Sequential(nn.Linear(1, 3), nn.Tanh(), nn.Linear(3, 1)), np.ones((4, 1))
    found = []
    for slopes in (jvp(model, x, np.ones((4, 1))), ag.elementwise_grad(model)(x)):
        model.zero_grad()
        (slopes**2).sum().backward()
        found.append(model[0].weight.grad)
    assert_allclose(*found)
    with ag.no_grad():
        assert type(jvp(model, x, x)) is np.ndarray


def test_the_second_call_after_a_nan_draws_the_same_numbers_and_changes_nothing():
    count = ag.Value(0.0, requires_grad=False)

    def f(x):
        count.data += 1
        return np.sqrt(x * np.array([0.0, 1.0])) * ag.random.uniform()

    ag.seed(0)
    factor, following = ag.random.uniform(2)
    ag.seed(0)
    assert_allclose(jvp(f, 1.0, 1.0), [0, factor / 2])
    assert (ag.random.uniform(), count.data) == (following, 1)


def test_a_million_residuals_in_two_parameters():
    t = np.linspace(0, 1, 1_000_000)
    found, peak = peak_bytes(jacobian(lambda p: p[0] * np.exp(-p[1] * t)), np.array([2.0, 3.0]))
    assert_allclose(found, np.stack([np.exp(-3 * t), -2 * t * np.exp(-3 * t)], 1))
    assert peak < 30 * t.nbytes


def test_jacfwd_of_many_inputs_goes_in_chunks():
    x = np.linspace(0, 1, 3000)
    found, peak = peak_bytes(jacfwd(lambda x: np.sin(x).sum()), x)
    assert_allclose(found, np.cos(x))
    assert peak < 8 * 3000**2


def test_hvp_of_a_loop_over_entries_is_linear():
    def chain(x):
        return sum(x[i] * x[i + 1] ** 2 for i in range(len(x) - 1))

    peaks = []
    for x in (np.ones(500), np.ones(2000)):
        found, peak = peak_bytes(ag.hvp, chain, x, x)
        assert_allclose(found, [2, *[6] * (len(x) - 2), 4])
        peaks.append(peak)
    assert peaks[1] < 5 * peaks[0]


@pytest.mark.parametrize("derive", [jacobian, jacfwd, lambda f: hessian(lambda x: f(x).sum())])
def test_what_cannot_fit_is_refused(derive):
    with pytest.raises(MemoryError, match=r"1,000,000 × 1,000,000.*8,000.0 GB.*hvp"):
        derive(np.sin)(np.ones(1_000_000))
