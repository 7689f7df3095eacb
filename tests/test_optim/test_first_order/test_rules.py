"""The gradient methods against PyTorch, and what they promise about state and bad input."""

import copy
import math
import pickle

import numpy as np
import pytest

import optim
from autograd import Tensor, Value, jit
from optim.parameters import LARGE, Parameters

CASES = [
    ("SGD", {"lr": 0.05}),
    ("SGD", {"lr": 0.05, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.01}),
    ("SGD", {"lr": 0.02, "momentum": 0.9, "nesterov": True}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.01, "weight_decay": 0.1, "initial_accumulator_value": 0.5}),
    ("RMSprop", {"lr": 0.001}),
    ("RMSprop", {"lr": 0.001, "momentum": 0.5, "centered": True, "weight_decay": 0.01}),
    ("Adam", {}),
    ("Adam", {"lr": 0.01, "betas": (0.8, 0.9), "weight_decay": 0.1, "amsgrad": True}),
    ("AdamW", {"lr": 0.01}),
    ("Rprop", {}),
]
ALL = ["SGD", "Adagrad", "RMSprop", "Adam", "AdamW", "Rprop", "QuickProp", "DeltaBarDelta"]
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(20, 3)), RANDOM.normal(size=20)
# A matrix, two vectors, a single number, and a tensor large enough to be updated by itself.
START = [RANDOM.normal(size=shape) for shape in [(3, 4), (4,), (4,), (), (2, LARGE // 2)]]


def ours():
    return [Tensor(array) if array.ndim else Value(array) for array in START]


def theirs(torch):
    return [torch.tensor(array, requires_grad=True) for array in START]


def network_loss(params, x=X, y=Y):
    w, b, v, c, large = params
    return (((x @ w + b).tanh() @ v + c - y) ** 2).mean() + (c * large).tanh().mean() ** 2


def torch_loss(torch, params):
    return network_loss(params, torch.tensor(X), torch.tensor(Y))


def assert_equal_weights(params, expected, tolerance=1e-10):
    for p, q in zip(params, expected, strict=True):
        q = q.data if isinstance(q, Value | Tensor) else q.detach().numpy()
        np.testing.assert_allclose(p.data, q, rtol=0, atol=tolerance)


def run(step, count, compiled):
    step = jit(step) if compiled else step
    for _ in range(count):
        step()
    assert not compiled or step.eager_reason is None


eager_and_compiled = pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])


@eager_and_compiled
@pytest.mark.parametrize(("name", "settings"), CASES)
def test_100_steps_equal_pytorch(torch, name, settings, compiled):
    params, expected = ours(), theirs(torch)
    opt, oracle = getattr(optim, name)(params, **settings), getattr(torch.optim, name)
    oracle = oracle(expected, **settings)

    def step():
        opt.zero_grad()
        network_loss(params).backward()
        opt.step()

    run(step, 100, compiled)
    for _ in range(100):
        oracle.zero_grad()
        torch_loss(torch, expected).backward()
        oracle.step()
    assert np.abs(params[0].data - START[0]).max() > 0.01
    assert_equal_weights(params, expected)


@eager_and_compiled
@pytest.mark.parametrize("name", ["SGD", "Adam", "AdamW", "Rprop"])
def test_a_parameter_without_a_gradient_sits_out_as_in_pytorch(torch, name, compiled):
    settings = {"lr": 0.01} | ({"momentum": 0.9, "dampening": 0.5} if name == "SGD" else {})
    params, expected = ours(), theirs(torch)
    opt = getattr(optim, name)(params, **settings)
    oracle = getattr(torch.optim, name)(expected, **settings)
    step = (jit if compiled else lambda f: f)(lambda: opt.step(lambda: network_loss(params)).item())
    for frozen in [(1, 4), (), (0, 3), ()]:
        for i, (p, q) in enumerate(zip(params, expected, strict=True)):
            p.requires_grad = q.requires_grad = i not in frozen
        for _ in range(4):
            step()
            oracle.zero_grad()
            torch_loss(torch, expected).backward()
            oracle.step()
    assert_equal_weights(params, expected)
    assert opt.state_dict()["step"].tolist() == [12, 12, 16, 12, 12]


def test_a_frozen_parameter_ignores_its_stale_gradient():
    a, b = Value(1.0), Value(1.0)
    opt = optim.SGD([a, b], lr=0.5)
    (a + b).backward()
    b.requires_grad = False
    opt.step()
    assert (a.data, b.data) == (0.5, 1.0)


def test_a_parameter_listed_twice_moves_once():
    w = Value(1.0)
    optim.SGD([w, w], lr=0.1).step(lambda: w + 0)
    assert w.data == 0.9


def test_a_closure_may_call_backward_itself():
    w = Value(1.0)

    def closure():
        loss = 2 * w
        loss.backward()
        return loss

    assert optim.SGD([w], lr=0.25).step(closure).data == 2.0
    assert w.data == 0.5


@pytest.mark.parametrize("name", ALL)
def test_a_resumed_run_equals_an_unbroken_one(name):
    def steps(opt, count):
        for _ in range(count):
            opt.step(lambda: network_loss(opt.parameters.nodes))

    first = getattr(optim, name)(ours(), lr=0.003, **({"momentum": 0.9} if name == "SGD" else {}))
    first.parameters.nodes[1].requires_grad = False
    steps(first, 2)
    first.parameters.nodes[1].requires_grad = True
    steps(first, 3)
    resumed = getattr(optim, name)(copy.deepcopy(first.parameters.nodes))
    resumed.load_state_dict(first.state_dict())
    unpickled = pickle.loads(pickle.dumps(first))
    for opt in (first, resumed, unpickled):
        steps(opt, 5)
    assert_equal_weights(resumed.parameters, first.parameters, 0)
    assert_equal_weights(unpickled.parameters, first.parameters, 0)


def test_a_state_that_does_not_fit_changes_nothing():
    opt = optim.Adam([Tensor([1.0, 2.0])], lr=0.5)
    good = optim.Adam([Tensor([1.0, 2.0])]).state_dict()
    for state, message in [
        (optim.SGD([Tensor([1.0, 2.0])]).state_dict(), "does not belong"),
        (optim.Adam([Tensor([1.0])]).state_dict(), "other parameters"),
        (good | {"exp_avg": [0.0, math.nan]}, "inf or NaN"),
        (good | {"lr": -1.0}, "lr must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            opt.load_state_dict(state)
    assert opt.lr == 0.5


@eager_and_compiled
@pytest.mark.parametrize("bad", [math.inf, math.nan])
@pytest.mark.parametrize("name", ALL)
def test_a_gradient_that_is_not_finite_changes_nothing(name, bad, compiled):
    a, w = Value(1.0), Tensor([1.0, 2.0], label="w")
    opt = getattr(optim, name)([a, w])
    step = (jit if compiled else lambda f: f)(lambda k: opt.step(lambda: a + (k * w).sum()).item())
    step(-1.0)
    before, state = opt.parameters.vector(), opt.state_dict()
    with pytest.raises(optim.NonFiniteError, match=r"gradient of parameter 1 \('w'\)"):
        step(bad)
    np.testing.assert_array_equal(opt.parameters.vector(), before)
    np.testing.assert_equal(opt.state_dict(), state)


def test_an_overflow_of_the_step_or_of_the_state_is_refused():
    w = Tensor([1.0])
    with pytest.raises(optim.NonFiniteError, match="lower the learning rate"):
        optim.SGD([w], lr=1e300).step(lambda: 1e300 * w)
    with pytest.raises(optim.NonFiniteError):  # g² = inf would stop the weight for good
        optim.Adam([w]).step(lambda: 1e200 * w)
    assert w.data == [1.0]
    optim.SGD([w], lr=1.0).step(lambda: 1e200 * w)  # large, but finite
    assert w.data == [-1e200]


@pytest.mark.parametrize("name", ALL)
def test_precision_may_change_after_the_optimizer_is_made(name):
    def train(converted):
        params = [Tensor([1.0, 2.0]), Tensor([[3.0]]), Tensor(np.ones(LARGE))]
        opt = getattr(optim, name)(params)
        for i in range(4):
            for p in [params[place] for place in converted if i == 2]:
                p.data = p.data.astype(np.float32)
            opt.step(lambda: sum((p * p).mean() for p in params))
        return params

    for converted in [(0, 1, 2), (1,)]:
        params = train(converted)
        assert [i for i, p in enumerate(params) if p.dtype == np.float32] == list(converted)
        assert_equal_weights(params, train(()), 1e-5)


def test_a_step_past_float32_is_refused_beside_float64():
    a, b = Tensor([1.0]), Tensor([1.0])
    opt = optim.SGD([a, b], lr=1e30)
    b.data = b.data.astype(np.float32)
    with pytest.raises(optim.NonFiniteError):
        opt.step(lambda: a + 1e30 * b)


def test_steps_leave_handed_out_arrays_alone_and_see_changes_to_them():
    w = Tensor(np.ones(LARGE))
    opt = optim.QuickProp([w], lr=0.25)
    (w * w).sum().backward()
    kept, gradient = w.data, w.grad
    opt.step()
    gradient[:] = 0
    assert (kept == 1).all() and (opt.state_dict()["last_grad"] == 2).all()
    w.data[:] = 5
    optim.SGD([w], lr=1.0).step(lambda: w.sum())
    assert (w.data == 4).all()


def test_a_parameter_that_changed_shape_is_refused():
    for shape in (3, LARGE):
        w = Tensor(np.ones(shape))
        opt = optim.Adam([w])
        w.data = np.ones(1)
        with pytest.raises(ValueError, match="changed its shape"):
            opt.step(w.sum)


def test_the_flat_vector_round_trips():
    flat = Parameters([Value(1.0), Tensor(np.float32([[2, 3]])), Tensor(4.0)])
    assert flat.vector().tolist() == [1, 2, 3, 4] and flat.gradient().tolist() == [0, 0, 0, 0]
    flat.assign(np.array([5.0, 6, 7, 8]))
    value, matrix, single = flat
    assert type(value.data) is float and matrix.dtype == np.float32 and single.shape == ()
    assert flat.vector().tolist() == [5, 6, 7, 8]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("SGD", {"lr": -1}, "lr must be a finite number, at least 0"),
        ("SGD", {"lr": math.nan}, "lr must be"),
        ("SGD", {"lr": "0.1"}, "lr must be a number"),
        ("SGD", {"momentum": 1.5}, "momentum must be"),
        ("SGD", {"nesterov": True}, "needs a momentum"),
        ("Adagrad", {"eps": -1}, "eps must be"),
        ("RMSprop", {"alpha": 1}, "alpha must be .* below 1"),
        ("Adam", {"betas": (0.9, 1)}, r"betas\[1\] must be"),
        ("Adam", {"betas": 0.9}, "must be a pair"),
        ("AdamW", {"weight_decay": -1}, "weight_decay must be"),
        ("Rprop", {"etas": (1.2, 0.5)}, r"etas\[0\] must be"),
        ("Rprop", {"step_sizes": (1, 0.1)}, r"step_sizes\[1\] must be"),
        ("QuickProp", {"mu": 0}, "mu must be"),
        ("QuickProp", {"split": True}, "cannot tell which unit"),
        ("DeltaBarDelta", {"phi": 1}, "phi must be"),
    ],
)
def test_invalid_settings(name, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(optim, name)([Value(1.0)], **settings)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ([], "no parameters"),
        ([np.ones(2)], "wrap it in a Value or a Tensor"),
        ([Value(1.0) * 2], "only leaves"),
        ({Value(1.0)}, "fixed order"),
    ],
)
def test_invalid_parameters(params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        optim.SGD(params)


@eager_and_compiled
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("StepLR", {"step_size": 7, "gamma": 0.5}),
        ("ExponentialLR", {"gamma": 0.97}),
        ("CosineAnnealingLR", {"T_max": 30, "eta_min": 0.001}),
    ],
)
def test_schedules_and_clipping_equal_pytorch(torch, name, settings, compiled):
    params, expected = ours(), theirs(torch)
    opt, oracle = optim.SGD(params, 0.1, 0.9), torch.optim.SGD(expected, 0.1, 0.9)
    schedule = getattr(optim.lr_scheduler, name)(opt, **settings)
    their_schedule = getattr(torch.optim.lr_scheduler, name)(oracle, **settings)

    def step():
        opt.zero_grad()
        network_loss(params).backward()
        optim.clip_grad_value_(params, 0.8)
        optim.clip_grad_norm_(params, 0.5)
        opt.step()
        schedule.step()

    run(step, 40, compiled)
    for _ in range(40):
        oracle.zero_grad()
        torch_loss(torch, expected).backward()
        torch.nn.utils.clip_grad_value_(expected, 0.8)
        torch.nn.utils.clip_grad_norm_(expected, 0.5)
        oracle.step()
        their_schedule.step()
    assert schedule.get_last_lr() == pytest.approx(their_schedule.get_last_lr(), rel=1e-12)
    assert_equal_weights(params, expected)


def test_a_schedule_resumes():
    opt = optim.SGD([Value(0.0)], lr=1.0)
    schedule = optim.CosineAnnealingLR(opt, 3)
    schedule.step()
    resumed = optim.CosineAnnealingLR(opt, 3)
    resumed.load_state_dict(schedule.state_dict())
    resumed.step()
    assert opt.lr == pytest.approx(0.25)


def test_a_compiled_step_follows_a_rate_set_from_outside():
    w = Value(0.0)
    opt = optim.SGD([w])
    step = jit(lambda: opt.step(lambda: -w).item())
    for lr in range(100):  # more rates than a function is ever traced for
        opt.lr = lr
        step()
    assert w.data == sum(range(100)) and type(opt.lr) is float and step.eager_reason is None


@pytest.mark.parametrize(("order", "norm"), [(1, 7e200), (2, 5e200), (math.inf, 4e200)])
def test_clipping_a_huge_gradient_keeps_its_direction(order, norm):
    a, w = Value(0.0), Tensor([0.0])
    (3e200 * a - 4e200 * w).backward()
    assert optim.clip_grad_norm_([a, w], 1.0, order) == pytest.approx(norm)
    assert [a.grad, *w.grad] == pytest.approx([3e200 / norm, -4e200 / norm])


def test_textbook_momentum_and_nesterov_are_the_same_methods():
    lr, rho, x, v, ahead, u = 0.01, 0.9, 2.0, 0.0, 2.0, 0.0
    plain, nesterov = Value(2.0), Value(2.0)
    opts = optim.SGD([plain], lr, rho), optim.SGD([nesterov], lr, rho, nesterov=True)
    for _ in range(30):
        v = rho * v + lr * 4 * x**3
        x -= v
        u = rho * u - lr * 4 * (ahead + rho * u) ** 3
        ahead += u
        opts[0].step(lambda: plain**4)
        opts[1].step(lambda: nesterov**4)
    assert plain.data == pytest.approx(x, abs=1e-14)
    assert nesterov.data == pytest.approx(ahead + rho * u, abs=1e-14)  # the look-ahead point


class InPlaceMomentum(optim.FirstOrder):
    def update(self, w, g, state, lr, t):
        g += 0.1 * w
        m = state["m"]
        m *= 0.9
        m += g
        w -= lr * m
        return w, {}


class RebindingMomentum(optim.FirstOrder):
    def update(self, w, g, state, lr, t):
        state["m"] = 0.9 * state["m"] + g + 0.1 * w
        return w - lr * state["m"], {}


@pytest.mark.parametrize("wrap", [lambda step: step, jit], ids=["plain", "jit"])
@pytest.mark.parametrize("rule", [InPlaceMomentum, RebindingMomentum])
def test_a_rule_may_change_its_state_without_returning_it(rule, wrap):
    p, w, m = Tensor([1.0, -2.0]), np.array([1.0, -2.0]), 0.0
    opt = rule([p], 0.05, m=0.0)
    step = wrap(lambda: opt.step(lambda: (p * p).sum()))
    for _ in range(5):
        step()
        np.testing.assert_allclose(p.grad, 2 * w)
        m = 0.9 * m + 2.1 * w
        w = w - 0.05 * m
    p.grad = np.array([np.inf, 0.0])
    with pytest.raises(optim.NonFiniteError):
        opt.step()
    np.testing.assert_allclose([p.data, opt.state_dict()["m"]], [w, m])
