"""A borrowed name has its owner's meaning, or raises and says why."""

import math
import re

import numpy as np
import pytest
import scipy.fft
import scipy.integrate
import scipy.interpolate
import scipy.linalg
import scipy.optimize
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd import Tensor, Value, grad
from autograd.base.foreign import SPELLINGS
from autograd.interop.table import FUNCTIONS

Q = np.array([[1.0, 2.0], [3.0, 4.0]])


def test_logarithms_are_exact_at_powers_of_their_base(run):
    assert np.floor(np.log10(Value(1000.0))).data == 3
    powers = np.arange(-20.0, 21)
    assert_array_equal(run(np.log10, np.array([float(f"1e{n:.0f}") for n in powers])), powers)
    assert_array_equal(np.log2(Tensor(2.0 ** np.arange(60))).data, np.arange(60))
    assert np.cbrt(Value(-27.0)).data == np.cbrt(-27.0)  # which is −3 on some processors only


def test_logaddexp_keeps_a_small_term(run):
    assert_allclose(np.logaddexp(0, Value(-40.0)).data, math.exp(-40), 1e-15)
    value, slope = run(ag.value_and_grad(lambda x: np.logaddexp(0, x)), -40.0)
    assert_allclose([value, slope], math.exp(-40), 1e-14)
    assert run(grad(grad(lambda x: np.logaddexp(x, 1.0))), 1.0) == 0.25
    impossible = grad(lambda x: np.logaddexp(np.logaddexp(x - np.inf, -np.inf), x))
    assert run(impossible, 1.0) == 1


def test_heaviside_with_a_node_for_its_value_at_zero():
    at_zero = Tensor([0.5] * 3)
    y = np.heaviside([0, 1, -1], at_zero)
    y.sum().backward()
    assert (y.tolist(), at_zero.grad.tolist()) == ([0.5, 1, 0], [1, 0, 0])


def test_a_weighted_average_of_integers_does_not_overflow(run):
    x = np.array([50000, 60000], np.int32)
    assert_allclose(run(lambda x: np.average(x, weights=x), x), 610000 / 11)


def test_integers_made_from_a_node_stay_integers(run):
    def interpolated(table, x):
        left = np.floor(x).astype(int)
        right, part = np.mod(left + 1, 3), x - left
        return np.sum((1 - part) * table[left % 3] + part * table[right])

    slopes = run(grad(interpolated, (0, 1)), np.array([1.0, 2.0, 5.0]), np.array([0.5, 2.25]))
    assert_allclose(np.concatenate(slopes), [0.75, 0.5, 0.75, 1, -4])


def test_a_ufunc_of_a_float_is_numpys_float_when_compiled(run):
    x = np.ones(2, np.float32)
    assert run(lambda k, x: np.exp(k) * x, 0.5, x).dtype == np.float64
    assert run(lambda k, x: (k * k) * x, 0.5, x).dtype == np.float32


def test_another_ufunc_of_the_same_name_is_not_taken_for_ours():
    class Ufunc:  # NumPy hands over the object itself, whatever made it
        __name__ = "power"

        def __call__(self, *inputs):
            return inputs[0].__array_ufunc__(self, "__call__", *inputs)

    with pytest.raises(TypeError, match="the ufunc power has no derivative rule"):
        Ufunc()(Tensor([2.0]), 3.0)
    assert scipy.special.expm1 is not np.expm1 and scipy.special.expm1 not in FUNCTIONS
    assert_allclose(grad(scipy.special.expm1)(1.0), math.e)


def test_round_and_remainders(run):
    assert round(Value(2.675), 2).data == round(2.675, 2) == run(lambda x: round(x, 2), 2.675)
    assert round(Value(2.5)) == 2 and type(round(Tensor(3.5))) is int
    assert round(Tensor([1.26, -3.14]), 1).tolist() == [1.3, -3.1]
    assert run(grad(lambda x: x * round(x, 1)), 1.26) == 1.3
    assert run(grad(lambda x, y: x % y + x // y, (0, 1)), 7.0, 2.0) == (1, -3)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda q: np.take_along_axis(q, np.array([1, 0]), 1), r"labels\[:, None\]"),
        (lambda q: q.dot(q[0], np.zeros(2)), "takes 2 positional"),
        (lambda q: np.dot(q, q[0], np.zeros(2)), "dot with 3 arguments"),
        (lambda q: np.diff(q, -1), "did you mean axis"),
        (lambda q: q.transpose(-2, -1), r"x.transpose\(\(-2, -1\)\).*x.mT"),
        (lambda q: q.transpose(0, 1), "two readings"),
        (lambda q: q.norm(1), r"axis=1.*p=1"),
        (lambda q: q.repeat(2, 1), r"np.repeat.*np.tile"),
        (lambda q: q.var(False), "by keyword"),
        (lambda q: q.sum(0, np.float32), "by keyword"),
        (lambda q: q.max(keepdim=True), "need one `dim`"),
        (lambda q: q.view(np.int64), "use astype"),
        (lambda q: np.ravel(q, "K"), "no layout in memory"),
        (lambda q: np.exp(q, out=np.zeros((2, 2))), "cannot store a node"),
        (lambda q: np.add.at(np.zeros(2), [0, 0], q[0]), "autograd.numpy.zeros"),
        (lambda q: np.sum(q, 0, None, np.zeros(2)), "sum with out"),
        (lambda q: np.exp(q, where=q > 1), "exp with where"),
        (lambda q: np.pad(q, 1, "mean"), "mode='mean'"),
        (lambda q: np.pad(q, 1, "reflect", reflect_type="odd"), "with reflect_type"),
        (lambda q: np.quantile(q, 0.5, method="lower"), "method='lower'"),
        (lambda q: np.unwrap(q), "NumPy's unwrap has no derivative rule"),
        (lambda q: scipy.special.struve(0, q), "SciPy's struve has no derivative rule"),
        (lambda q: scipy.special.jv(q, 1.0), "none for argument 1"),
        (lambda q: q * 1j, "complex"),
        (np.fft.rfft, "np.fft.rfft needs complex numbers"),
        (scipy.fft.fft, "scipy.fft.* needs complex numbers"),
        (lambda q: np.linalg.eig(q * [[0, -1], [1, 0]]), "complex eigenvalues"),
        (scipy.linalg.cholesky, "scipy.linalg's cholesky.*autograd.scipy.linalg"),
        (scipy.special.logsumexp, "scipy.special's logsumexp.*autograd.scipy.special"),
        (scipy.stats.norm.logpdf, "scipy.stats's logpdf.*autograd.scipy.stats"),
        (lambda q: scipy.stats.norm(q[0, 0]).cdf(1), "autograd.scipy.stats"),
        (lambda q: scipy.integrate.quad(lambda t: q[0, 0] * t, 0, 1), "quad.*fixed_quad"),
        (lambda q: scipy.integrate.solve_ivp(lambda t, y: q @ y, (0, 1), [1, 0]), "odeint"),
        (lambda q: scipy.integrate.odeint(lambda y, t: q @ y, [1, 0], [0, 1]), "use odeint"),
        (lambda q: scipy.interpolate.CubicSpline([0, 1], q), "np.interp"),
        (lambda q: scipy.optimize.brentq(lambda x: x - q[0, 0], 0, 9), "brentq.*Newton"),
    ],
)
def test_what_we_cannot_follow_raises(f, message):
    with pytest.raises((TypeError, ValueError, SystemError)) as caught:
        f(Tensor(Q))
    # SciPy 1.18's brentq calls its function again after an error, which Python then wraps.
    error = caught.value.__cause__ if caught.type is SystemError else caught.value
    assert isinstance(error, TypeError | ValueError) and re.search(message, str(error))
    assert "np.stack" not in str(error)


@pytest.mark.parametrize("name", ["bisect", "brenth", "brentq", "ridder"])
def test_a_root_finder_is_refused_at_the_first_call_of_its_function(name):
    q, calls = Tensor(Q), []
    with pytest.raises(TypeError, match=f"{name}.*Newton"):
        getattr(scipy.optimize, name)(lambda x: calls.append(x) or x - q[0, 0], 0, 9)
    assert calls == [0]


def test_without_a_gradient_to_lose_any_function_works():
    x = Tensor([0.0, 7.0], requires_grad=False)
    assert_array_equal(np.unwrap(x), np.unwrap(x.data))
    assert_array_equal(np.fft.fft(x), [7, -7])
    with pytest.raises(ValueError, match="read-only"):  # rather than writing to a copy
        np.copyto(x, 1.0)


@pytest.mark.parametrize(
    "call",
    """
    x.sum(dim=1); x.sum(1, keepdim=True); x.mean(dim=(0, 2)); x.prod(dim=0, keepdim=True)
    x.max(dim=1).values; x.max(dim=-1).indices; x.min(1, keepdim=True)[0]; (x * 0).max(dim=0)[0]
    x.var(dim=1); x.std(0, keepdim=True); x.var(dim=1, unbiased=False); x.std(unbiased=True)
    x.var(dim=0, correction=0); x.norm(); x.norm(p=1); x.norm(dim=1); x.norm(3, dim=0, keepdim=True)
    x.logsumexp(dim=1); x.softmax(dim=0); x.log_softmax(dim=1); x.cumsum(dim=1); x.cumprod(dim=2)
    x.argmax(dim=1); x.argmin(dim=0, keepdim=True); x.argsort(dim=1); x.any(dim=0); x.all(dim=1)
    x.view(-1, 4); x.view((4, 6)); x.unsqueeze(-1); x.squeeze(dim=0); x[:1].squeeze(dim=0)
    x.transpose(0, 1); x @ x.transpose(-2, -1); x[0].transpose(1, 0); x[0].t(); x.permute(2, 0, 1)
    x.flatten(); x.flatten(1); x.flatten(0, 1); x.flatten(start_dim=1); x.numel(); x.dim()
    x.clone()
    x.detach().cpu().numpy(); x.masked_fill(x > 0, -2.0); x[:, :1].expand(5, -1, 3, -1); x.mT
    x.gather(1, x.argsort(dim=1)[:, :2, :3]); x.tril(); x.triu(1); x.clamp(min=0); x.pow(3)
    x.square(); x.contiguous(); x.float(); x.float().double(); x.abs().log10(); x.round(decimals=1)
    """.replace("\n", ";")
    .strip("; ")
    .split(";"),
    ids=str.strip,
)
def test_pytorchs_spellings(call, torch):
    data = np.random.default_rng(0).normal(size=(2, 3, 4))
    ours, theirs = Tensor(data), torch.tensor(data, requires_grad=True)
    found, expected = (eval(call.strip(), {"x": x}) for x in (ours, theirs))
    if getattr(expected, "requires_grad", False):
        seed = np.cos(np.arange(expected.numel())).reshape(expected.shape)
        found.backward(seed)
        expected.backward(torch.tensor(seed))
        assert_allclose(ours.grad, theirs.grad, 1e-6, 1e-12)
        found, expected = found.data, expected.detach()
    assert_allclose(found, np.asarray(expected), 1e-6, strict=True)


@pytest.mark.parametrize(
    ("owner", "thing"), [("Tensor", Tensor(Q)), ("Value", Value(1.0)), ("autograd", ag)]
)
def test_a_name_that_we_lack_says_what_to_write(owner, thing):
    for names, advice in SPELLINGS[owner].items():
        for name in names.split():
            with pytest.raises(AttributeError) as caught:
                getattr(thing, name)
            assert str(caught.value).endswith(advice)
