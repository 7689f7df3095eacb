import tracemalloc

import numpy as np
import pytest

import autograd
import nn
import optim
from autograd import Tensor, Value, grad
from optim import LevenbergMarquardt, Status
from optim.numerics import linear_algebra
from optim.parameters import Parameters
from optim.second_order import residuals


def network(*hidden, inputs=2, outputs=1, width=5):
    autograd.seed(1)
    return nn.Sequential(nn.Linear(inputs, width), *hidden, nn.Tanh(), nn.Linear(width, outputs))


def samples(rows, outputs=1):
    x = np.random.default_rng(0).normal(size=(rows, 2))
    return x, np.sin(x[:, :outputs]) * x[:, 1:]


def linear_problem(rows, columns):
    rng = np.random.default_rng(rows)
    a = rng.normal(size=(rows, columns))
    return a, a @ rng.normal(size=columns) + 0.5 * rng.normal(size=rows)


@pytest.mark.parametrize("rows, columns", [(30, 4), (4, 30), (200, 90), (90, 200)])
@pytest.mark.parametrize("decay", [0.0, 0.7])
def test_a_step_solves_the_damped_normal_equations(rows, columns, decay):
    a, y = linear_problem(rows, columns)
    start = np.linspace(-1, 1, columns)
    w = Tensor(start)
    opt = LevenbergMarquardt([w], damping=0.1, weight_decay=decay)
    before = opt.step(lambda: a @ w - y)
    mu = 0.1 * (a * a).sum(0).max()
    gradient = a.T @ (a @ start - y) + decay * start
    expected = start - np.linalg.solve(a.T @ a + (mu + decay) * np.eye(columns), gradient)
    np.testing.assert_allclose(w.data, expected, atol=1e-12)
    assert before == pytest.approx(np.sum((a @ start - y) ** 2))
    assert opt.loss == pytest.approx(np.sum((a @ expected - y) ** 2))
    assert opt.mu == pytest.approx(mu / 3)  # the linear model was exact


def test_nielsens_damping_step_by_step():
    def r(p):
        return np.stack([10 * (p[1] - p[0] ** 2), 1 - p[0]])

    p, w = np.array([-1.2, 1.0]), Tensor([-1.2, 1.0])
    opt, mu, rejections = LevenbergMarquardt([w]), 1e-3 * 577, 0
    for _ in range(10):
        j, nu = np.array([[-20 * p[0], 10], [-1, 0]]), 2
        while True:
            v = np.linalg.solve(j.T @ j + mu * np.eye(2), -j.T @ r(p))
            rho = (r(p) @ r(p) - r(p + v) @ r(p + v)) / (np.sum((j @ v) ** 2) + 2 * mu * v @ v)
            if rho > 0:
                break
            mu, nu, rejections = mu * nu, 2 * nu, rejections + 1
        p, mu = p + v, mu * max(1 / 3, 1 - (2 * rho - 1) ** 3)
        opt.step(lambda: r(w))
        np.testing.assert_allclose([*w.data, opt.mu], [*p, mu], rtol=1e-8)
    assert rejections


def test_geodesic_acceleration_shortens_a_narrow_valley():
    def valley(p):
        return np.stack([1000 * (p[1] - p[0] ** 2), 1 - p[0]])

    plain, bent = (optim.least_squares(valley, [-1.2, 1], geodesic=g) for g in (False, True))
    assert plain.success and bent.success and 2 * bent.nit < plain.nit


def test_the_sine_is_solved_from_30_of_30_starts(uncompiled):
    x = np.linspace(-1, 1, 41)[:, None]
    y = np.sin(np.pi * x)
    for seed in range(30):
        autograd.seed(seed)
        model = nn.Sequential(nn.Linear(1, 5), nn.Tanh(), nn.Linear(5, 1))
        opt = LevenbergMarquardt(model.parameters())
        losses = zip(range(100), opt.iterate(lambda: model(x) - y), strict=False)  # noqa: B023
        assert any(loss / 41 <= 0.002 for _, loss in losses), seed


@pytest.mark.parametrize("shape", [(60, 12), (12, 60)])
def test_a_condition_number_whose_square_is_beyond_float64(shape):
    rng = np.random.default_rng(0)
    left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    a = left * np.logspace(0, -11, 12) @ right
    truth = right.sum(0)
    fit = optim.least_squares(lambda w: a @ w - a @ truth, np.zeros(shape[1]))
    assert fit.success
    np.testing.assert_allclose(right @ fit.x, np.ones(12), atol=1e-3)


def test_many_weights_and_few_residuals_need_no_square_matrix():
    a, y = linear_problem(5, 20_000)
    w = Tensor(np.zeros(20_000))
    opt = LevenbergMarquardt([w])
    for _ in range(2):
        opt.step(lambda: a @ w - y)
    np.testing.assert_allclose(w.data, np.linalg.pinv(a) @ y, atol=1e-9)


@pytest.mark.parametrize("rows, columns", [(50, 6), (150, 70)])
def test_bayesian_regularisation_equals_bayesian_ridge(rows, columns):
    linear_model = pytest.importorskip("sklearn.linear_model")
    a, y = linear_problem(rows, columns)
    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    ridge = linear_model.BayesianRidge(fit_intercept=False, tol=1e-14, **flat).fit(a, y)
    w = Tensor(np.zeros(columns))
    opt = LevenbergMarquardt([w], bayesian=True)
    assert len(list(opt.iterate(lambda: a @ w - y))) < 60 and opt.status.success
    np.testing.assert_allclose(w.data, ridge.coef_, atol=1e-9)
    np.testing.assert_allclose([2 * opt.alpha, 2 * opt.beta], [ridge.lambda_, ridge.alpha_], 1e-7)
    np.testing.assert_allclose(opt.covariance(lambda: a @ w - y), ridge.sigma_, atol=1e-9)
    fixed = columns - ridge.lambda_ * np.trace(ridge.sigma_)
    assert opt.effective_parameters == pytest.approx(fixed)


def test_with_known_noise_the_prior_maximises_the_evidence():
    from scipy import optimize, stats

    a, y = linear_problem(8, 20)
    w = Tensor(np.zeros(20))
    opt = LevenbergMarquardt([w], bayesian=True, noise=0.5)
    list(opt.iterate(lambda: a @ w - y))

    def surprise(alpha):
        return -stats.multivariate_normal(cov=a @ a.T / (2 * alpha) + np.eye(8) / 4).logpdf(y)

    best = optimize.minimize_scalar(surprise, bounds=(0.01, 100), options={"xatol": 1e-9})
    assert (opt.alpha, opt.beta) == pytest.approx((best.x, 2.0), rel=1e-5)


def trained(x, y, *, hidden=(), weights=None, as_data=True, **settings):
    model = network(*hidden, outputs=y.shape[1])
    opt = LevenbergMarquardt(model.parameters(), **settings)
    for _ in range(5):
        if as_data:
            opt.step(lambda x, y: model(x) - y, x, y, weights=weights)
        else:
            opt.step(lambda: model(x) - y, weights=weights)
    return Parameters(model).vector(), opt


def test_weights_are_repeated_rows():
    x, y = samples(40, outputs=2)
    counts = np.arange(40) % 3
    expected, _ = trained(x.repeat(counts, 0), y.repeat(counts, 0), bayesian=True)
    y[counts == 0] = np.nan
    for weights in (counts, counts[:, None].tolist(), np.column_stack([counts, counts])):
        found, opt = trained(x, y, weights=weights, bayesian=True)
        np.testing.assert_allclose(found, expected, atol=1e-9)
        assert opt.count == 2 * counts.sum()


@pytest.mark.parametrize("batch_norm", [False, True])
@pytest.mark.parametrize("settings", [{}, {"geodesic": True, "bayesian": True}])
def test_chunks_change_nothing(monkeypatch, batch_norm, settings):
    monkeypatch.setattr(residuals, "CHUNK", 4096)
    x, y = samples(300, outputs=2)
    runs = [
        trained(x, y, hidden=[nn.BatchNorm1d(5)] * batch_norm, as_data=as_data, **settings)
        for as_data in (True, False)
    ]
    (chunked, many), (whole, few) = runs
    np.testing.assert_allclose(chunked, whole, atol=1e-8)
    assert (many.evaluations == few.evaluations) == batch_norm  # whose rows cannot be parted


ROWS = np.random.default_rng(0).normal(size=(3000, 3))
COLUMNS = {  # of a linear model whose rows cannot be taken apart
    "a running sum": lambda x: np.cumsum(x, axis=0),
    "the number of the row": lambda x: x * np.arange(len(x))[:, None],
    "rows that are not given to step": lambda x: x * ROWS,
    "a long delay": lambda x: x + delayed(x, 100),
    "an echo beyond a chunk": lambda x: np.column_stack([x[:, :2], delayed(x, 500)[:, 2]]),
    "groups that a chunk would part": lambda x: x + x[np.arange(len(x)) // 16 * 16],
    "an echo from the first rows in the last": lambda x: x + delayed(x, 2900),
    "a late change": lambda x: x * np.where(np.arange(len(x)) < 600, 1, 2)[:, None],
}


def delayed(x, lag):
    return np.concatenate([np.zeros((lag, 3)), x])[: len(x)]


@pytest.mark.parametrize("name", COLUMNS)
def test_rows_that_depend_on_their_place_stay_together(monkeypatch, name):
    monkeypatch.setattr(residuals, "CHUNK", 4096)
    columns, y, w = COLUMNS[name], np.sin(np.arange(3000) / 100), Tensor(np.zeros(3))
    list(LevenbergMarquardt([w]).iterate(lambda x, y: columns(x) @ w - y, ROWS, y))
    np.testing.assert_allclose(w.data, np.linalg.lstsq(columns(ROWS), y)[0], rtol=1e-6)


@pytest.mark.parametrize("through_fit", [False, True])
def test_so_do_rows_with_an_echo_from_very_far(monkeypatch, through_fit):
    class Echo(nn.Linear):
        def forward(self, x):
            return super().forward(x + delayed(x, 70_000))

    monkeypatch.setattr(residuals, "CHUNK", 1 << 16)
    x, model = np.random.default_rng(0).normal(size=(100_000, 3)), Echo(3, 1, bias=False)
    y = (x + delayed(x, 70_000)) @ [[1.0], [2.0], [3.0]]
    opt = LevenbergMarquardt(model.parameters())
    if through_fit:
        nn.fit(model, x, y, opt, progress=False)
    else:
        list(opt.iterate(lambda x, y: model(x) - y, x, y))
    np.testing.assert_allclose(model.weight.data, [[1, 2, 3]], rtol=1e-6)


def test_chunks_do_not_hide_a_column_minus_a_flat_array(monkeypatch):
    monkeypatch.setattr(residuals, "CHUNK", 512)
    x, w = ROWS[:300], Tensor(np.zeros((3, 1)))
    with pytest.raises(ValueError, match="were broadcast"):
        LevenbergMarquardt([w]).step(lambda rows: rows @ w - x[:, 0], x)


def test_after_a_first_forward_pass_memory_does_not_grow_with_the_rows(monkeypatch, uncompiled):
    monkeypatch.setattr(residuals, "CHUNK", 1 << 18)
    model, peaks = network(width=25), {}
    opt = LevenbergMarquardt(model.parameters())
    for rows in (50, 5_000, 50_000):  # the first loads SciPy
        x, y = samples(rows)
        for step in ("first", "later"):
            tracemalloc.start()
            assert opt.step(lambda x, y: model(x) - y, x, y) > opt.loss
            peaks[step, rows] = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
    assert peaks["later", 50_000] < 1.3 * peaks["later", 5_000]
    assert peaks["first", 50_000] < 2.5 * 50_000 * 25 * 8  # a hidden layer and its tanh


def test_a_physics_informed_network():
    model, t = network(inputs=1), np.linspace(0, 1, 20)[:, None]
    slope = grad(lambda t: model(t).sum())
    opt = LevenbergMarquardt(model.parameters())
    for _ in range(60):
        opt.step(lambda: np.concatenate([slope(t) + 2 * model(t), model(t[:1]) - 1]))
    np.testing.assert_allclose(model(t).data, np.exp(-2 * t), atol=1e-4)


def test_a_scalar_network_follows_its_vectorized_twin():
    scalar, (x, y) = nn.MLP(2, [3, 1]), samples(20)
    twin = scalar.vectorized()
    first, second = (LevenbergMarquardt(m.parameters()) for m in (scalar, twin))
    pairs = list(zip(x.tolist(), y[:, 0].tolist(), strict=True))
    for _ in range(4):
        found = first.step(lambda: [scalar(row) - target for row, target in pairs])
        assert found == pytest.approx(second.step(lambda: twin(x).reshape(-1, 1) - y))


@pytest.mark.parametrize(
    "loss",
    [
        nn.mse_loss,
        nn.l1_loss,
        lambda out, y: nn.cross_entropy(out, np.zeros(6, int)),
        lambda out, y: 0.5 * ((out - y) ** 2).sum() + 0.1 * out[0, 0],
        lambda out, y: sum((out[i, 0] - y[i, 0]) ** 2 for i in range(6)) / 6,
    ],
)
def test_a_loss_is_refused(loss):
    model, (x, y) = network(outputs=2), samples(6, outputs=2)
    with pytest.raises(ValueError, match=r"residuals themselves.*LBFGS"):
        LevenbergMarquardt(model.parameters()).step(lambda: loss(model(x), y))


@pytest.mark.parametrize("after", [lambda r: r, lambda r: (2 * r).ravel()])
def test_a_column_against_a_flat_array_is_refused(after):
    model, (x, y) = network(), samples(6)
    with pytest.raises(ValueError, match=r"\(6, 1\) and \(6,\) were broadcast"):
        LevenbergMarquardt(model.parameters()).step(lambda: after(model(x) - y.ravel()))


def test_a_square_table_of_data_is_not_a_broadcast_mistake():
    u = np.arange(4.0)
    table = 2 * u[:, None] + 3 * u
    fit = optim.least_squares(lambda p: p[0] * u[:, None] + p[1] * u - table, [0, 0])
    np.testing.assert_allclose(fit.x, [2, 3])


@pytest.mark.parametrize("weights", [[1, 2], [1, -1, 1], [0, 0, 0], [1, np.nan, 1], 2.0])
def test_bad_weights(weights):
    a = Value(1.0)
    with pytest.raises(ValueError, match="weights"):
        LevenbergMarquardt([a]).step(lambda: a * np.ones(3), weights=weights)
    assert a.data == 1.0


def test_a_nan_jacobian_of_finite_residuals_is_mended():
    a = Value(0.0)
    opt = LevenbergMarquardt([a])
    list(opt.iterate(lambda: [a * a.sqrt() - 1]))
    assert opt.status is Status.CONVERGED and a.data == pytest.approx(1)


def test_too_many_weights_and_residuals():
    w = Tensor(np.zeros(6000))
    with pytest.raises(ValueError, match="6,000 weights and 6,000 residuals; use LBFGS"):
        LevenbergMarquardt([w]).step(lambda: w - 1)


@pytest.mark.parametrize("size", [5, 100, 301])
def test_cholesky_is_accurate_on_a_nearly_singular_matrix_and_refuses_an_indefinite_one(size):
    t = np.linspace(0, 1, size)
    matrix, shift = np.exp(-((t[:, None] - t) ** 2)), 1e-11 * (1 + t)
    upper = linear_algebra.cholesky(matrix, shift)
    np.testing.assert_allclose(np.triu(upper).T @ upper, matrix + np.diag(shift), rtol=1e-14)
    assert linear_algebra.cholesky(matrix, shift - (t == 1)) is None
