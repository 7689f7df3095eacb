"""Newton, DFP, BFGS and LBFGS, their line search, and what every closure optimizer promises."""

import copy
import pickle

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

import autograd
import nn
import optim
from autograd import Tensor, Value
from autograd.jit import policy
from optim import BFGS, DFP, LBFGS, LevenbergMarquardt, Newton, Status
from optim.parameters import Parameters
from optim.second_order.line_search import Line

ALL = [Newton, DFP, BFGS, LBFGS, LevenbergMarquardt]
ROOT = np.random.default_rng(0).normal(size=(6, 6))
A, B = ROOT @ ROOT.T + np.eye(6), np.arange(6.0)
X = np.random.default_rng(1).normal(size=(30, 2))
Y = np.sin(X[:, :1]) * X[:, 1:]


def quadratic(w):
    return w @ A @ w / 2 - B @ w


def valley(w):
    return np.concatenate([10 * (w[1:] - w[:-1] ** 2), 1 - w[:-1]])


def closure_for(kind, residuals):
    return residuals if kind is LevenbergMarquardt else lambda: (residuals() ** 2).sum()


@pytest.mark.parametrize("matrix_free", [False, True])
def test_newton_solves_a_quadratic_in_one_step(matrix_free):
    w = Tensor(np.ones(6))
    Newton([w], matrix_free=matrix_free).step(lambda: quadratic(w))
    np.testing.assert_allclose(w.data, np.linalg.solve(A, B), atol=1e-9)


@pytest.mark.parametrize("matrix_free", [False, True])
@pytest.mark.parametrize("start", [(1.0, 0.0), (1.0, 0.01), (0.0, 0.0)])
def test_newton_leaves_a_saddle(matrix_free, start):
    x, y = map(Value, start)
    opt = Newton([x, y], matrix_free=matrix_free)
    losses = list(opt.iterate(lambda: x * x + (y * y - 1) ** 2))
    assert opt.status.success and losses == sorted(losses, reverse=True)
    assert (x.data, abs(y.data)) == pytest.approx((0, 1))


def test_newton_on_a_singular_hessian():
    result = optim.minimize(lambda p: (p[0] + p[1] - 2) ** 2, [0, 0, 5], "newton")
    assert result.success
    np.testing.assert_allclose(result.x, [1, 1, 5], atol=0.01)


def test_newton_is_matrix_free_on_many_weights():
    w, target = Tensor(np.zeros(50_000)), np.linspace(-0.1, 0.1, 50_000)
    opt = Newton([w])
    for _ in range(4):
        opt.step(lambda: np.cosh(w - target).sum())
    np.testing.assert_allclose(w.data, target, atol=1e-9)


@pytest.mark.parametrize("kind", [DFP, BFGS])
def test_n_exact_searches_solve_a_quadratic_and_find_its_inverse_hessian(kind):
    w = Tensor(np.ones(6))
    opt = kind([w], c2=1e-10)
    for _ in range(6):
        assert abs(A @ w.data - B).max() > 1e-6
        opt.step(lambda: quadratic(w))
    np.testing.assert_allclose(w.data, np.linalg.solve(A, B), atol=1e-9)
    np.testing.assert_allclose(opt.inverse_hessian, np.linalg.inv(A), atol=1e-7)


@pytest.mark.parametrize("kind", [DFP, BFGS])
def test_updates_follow_the_textbook_and_stay_positive_definite(kind):
    w = Tensor([-1.2, 1.0, 0.5])
    opt = kind([w])
    for number in range(15):
        before, h = w.data.copy(), opt.inverse_hessian.copy()
        opt.step(lambda: (valley(w) ** 2).sum())
        s, y, new = w.data - before, rosen_der(w.data) - rosen_der(before), opt.inverse_hessian
        np.testing.assert_allclose(new @ y, s, atol=1e-10)
        np.testing.assert_allclose(new, new.T, atol=1e-12)
        assert np.linalg.eigvalsh(new).min() > 0
        v = np.eye(3) - np.outer(s, y) / (y @ s)
        kept = v @ h @ v.T if kind is BFGS else h - np.outer(h @ y, h @ y) / (y @ h @ y)
        if number:
            np.testing.assert_allclose(new, kept + np.outer(s, s) / (y @ s), atol=1e-9)


def test_lbfgs_steps_along_bfgs_on_its_last_pairs():
    w, pairs = Tensor([-1.2, 1.0, 0.5, 2.0]), []
    opt = LBFGS([w], history_size=3)
    for _ in range(12):
        before = w.data.copy()
        opt.step(lambda: (valley(w) ** 2).sum())
        if pairs:
            s, y = pairs[-1]
            h = np.eye(4) * (s @ y) / (y @ y)
            for s, y in pairs[-3:]:
                v = np.eye(4) - np.outer(s, y) / (y @ s)
                h = v @ h @ v.T + np.outer(s, s) / (y @ s)
            lengths = (before - w.data) / (h @ rosen_der(before))
            np.testing.assert_allclose(lengths, abs(lengths[0]), rtol=1e-6)
        pairs.append((w.data - before, rosen_der(w.data) - rosen_der(before)))


@pytest.mark.parametrize("c2", [0.9, 0.1, 1e-3])
def test_the_line_search_meets_the_strong_wolfe_conditions(c2):
    rng = np.random.default_rng(0)
    for scale in np.logspace(-12, 12, 49):
        x = rng.normal(size=3)
        p = -scale * rosen_der(x) * rng.uniform(0.1, 1, 3)
        line = Line(lambda x: (rosen(x), rosen_der(x)), x, rosen(x), rosen_der(x), p)
        length, slope = line.search(1.0, 1e-4, c2).length, rosen_der(x) @ p
        assert rosen(x + length * p) <= rosen(x) + 1e-4 * length * slope
        assert abs(rosen_der(x + length * p) @ p) <= c2 * abs(slope)


def test_without_the_line_search_newton_overshoots():
    x = Value(2.0)
    Newton([x], line_search=False).step(lambda: (1 + x * x).sqrt())
    assert x.data == pytest.approx(-8)  # x ← −x³


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_an_error_at_a_trial_point_restores_the_parameters(kind, error):
    w, calls = Tensor([-1.2, 1.0]), []

    def failing():
        calls.append(w.data.tolist())
        if calls[-1] != calls[0]:
            raise error
        return valley(w)

    opt = kind([w])
    with pytest.raises(error):
        opt.step(closure_for(kind, failing))
    assert w.data.tolist() == [-1.2, 1.0] and opt.status is None
    list(opt.iterate(closure_for(kind, lambda: valley(w))))
    np.testing.assert_allclose(w.data, [1, 1])


@pytest.mark.parametrize("kind", ALL)
def test_dropout_masks_stay_fixed_and_statistics_update_once(kind):
    layers = nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Dropout(0.3), nn.Linear(4, 1)
    model = nn.Sequential(*layers)
    opt = kind(model.parameters())
    for step in range(5):
        twin = copy.deepcopy(model)
        autograd.seed(step)
        before, next_draw = ((twin(X) - Y) ** 2).sum().data, autograd.random.uniform()
        autograd.seed(step)
        assert opt.step(closure_for(kind, lambda: model(X) - Y)) == pytest.approx(before)
        assert autograd.random.uniform() == next_draw
        for found, expected in zip(model.buffers(), twin.buffers(), strict=True):
            np.testing.assert_allclose(found.data, expected.data, atol=1e-12)
        autograd.seed(step)
        assert ((copy.deepcopy(model)(X) - Y) ** 2).sum().data == pytest.approx(opt.loss)
        assert opt.loss < before


@pytest.mark.parametrize("kind", ALL)
def test_a_nan_loss_leaves_the_running_statistics_alone(kind):
    model = nn.Sequential(nn.BatchNorm1d(2), nn.Linear(2, 1))
    opt, before = kind(model.parameters()), model.state_dict()
    opt.step(closure_for(kind, lambda: model(np.where(X > 1, np.inf, X)) - Y))
    assert opt.status is Status.NOT_FINITE
    np.testing.assert_equal(model.state_dict(), before)


@pytest.mark.parametrize("kind", ALL)
def test_a_users_own_statistic_updates_once_a_step(kind):
    w, steps = Tensor([-1.2, 1.0]), Tensor([0.0], requires_grad=False)

    def counted():
        steps.data += 1
        return valley(w)

    opt = kind([w])
    for _ in range(5):
        opt.step(closure_for(kind, counted))
    assert steps.item() == 5


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_steps_are_compiled_and_match_eager_ones(monkeypatch, kind, dtype):
    losses, x, y = [], X.astype(dtype), Y.astype(dtype)
    for patience in (10**9, 1):
        monkeypatch.setattr(policy, "patience", lambda ops, entries, calls=patience: calls)
        autograd.seed(0)
        model = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1)).astype(dtype)
        opt = kind(model.parameters())
        closure = closure_for(kind, lambda: model(x) - y)  # noqa: B023
        losses.append([opt.step(closure) for _ in range(3)])
    np.testing.assert_allclose(*losses, rtol=1e-7 if dtype == "float64" else 0.02)
    programs = opt._objective._programs._compiled.values()
    assert [p.eager_reason for p in programs] in ([None], [None, None])
    assert all(p.dtype == dtype and not p.grad.any() for p in model.parameters())


@pytest.mark.parametrize("kind", ALL)
def test_float32_converges(kind):
    w = Tensor(np.float32([-1.2, 1.0]))
    opt = kind([w])
    assert len(list(opt.iterate(closure_for(kind, lambda: valley(w * 1.1))))) < 200
    assert opt.status.success and w.data == pytest.approx(1 / 1.1, abs=1e-4)


@pytest.mark.parametrize("kind", ALL)
def test_frozen_and_repeated_parameters(kind):
    a, b = Value(0.0), Tensor([5.0], requires_grad=False)
    opt, closure = kind([a, b, a]), closure_for(kind, lambda: np.stack([a - b[0], b[0] - 1]))
    list(opt.iterate(closure))
    assert (a.data, b.item()) == pytest.approx((5, 5))
    b.requires_grad = True
    list(opt.iterate(closure))
    assert (a.data, b.item()) == pytest.approx((1, 1))


@pytest.mark.parametrize("kind", ALL)
def test_a_changed_closure_is_followed_after_convergence(kind):
    w, target = Tensor([0.0, 0.0]), np.array([1.0, 2.0])
    opt, closure = kind([w]), closure_for(kind, lambda: w - target)
    for goal in ([1.0, 2.0], [-3.0, 4.0]):
        target[:] = goal
        for _ in range(15):
            opt.step(closure)
        assert opt.status is Status.CONVERGED and w.data == pytest.approx(goal)


@pytest.mark.parametrize("kind", ALL)
def test_saved_state_and_pickles_continue_the_same_run(uncompiled, kind):
    def run(opt, steps):
        (w,) = opt.parameters
        return [opt.step(closure_for(kind, lambda: valley(w))) for _ in range(steps)]

    opt = kind([Tensor([-1.2, 1.0, 0.5])])
    run(opt, 4)
    loaded, pickled = kind([Tensor(opt.parameters.vector())]), pickle.loads(pickle.dumps(opt))
    loaded.load_state_dict(opt.state_dict())
    assert run(opt, 4) == run(loaded, 4) == run(pickled, 4)


@pytest.mark.parametrize(
    "make", [DFP, BFGS, LevenbergMarquardt, lambda p: Newton(p, matrix_free=False)]
)
def test_dense_methods_refuse_many_weights_at_once(make):
    with pytest.raises(ValueError, match="200,000; use LBFGS"):
        make([Tensor(np.zeros(200_000))])


@pytest.mark.parametrize("kind", ALL)
def test_closures_that_cannot_work(kind):
    w = Tensor([1.0, 2.0])
    opt, stale = kind([w]), closure_for(kind, lambda: w * 2)()
    with pytest.raises(TypeError, match=r"opt.step\(lambda"):
        opt.step(stale)
    with pytest.raises(TypeError, match=r"opt.step\(lambda"):
        opt.step()
    with pytest.raises(ValueError, match="anew"):
        opt.step(lambda: stale)
    with pytest.raises(ValueError, match="does not depend"):
        opt.step(lambda: w.data.sum())
    with pytest.raises(TypeError, match="returned None"):
        opt.step(lambda: None)
    assert Parameters([w]).vector().tolist() == [1, 2]
