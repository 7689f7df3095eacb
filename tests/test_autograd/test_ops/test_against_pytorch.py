import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag


def reference(torch, f, arguments):
    """The value, the gradient, and the gradient of its squared length."""
    leaves = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in arguments]
    value = f(*leaves, library=torch)
    first = torch.autograd.grad(value, leaves, create_graph=True)
    second = torch.autograd.grad(sum((g * g).sum() for g in first), leaves)
    return [x.detach().numpy() for x in (value, *first, *second)]


def ours(f):
    def squared_length(*args):
        return sum(ag.sum(g * g) for g in ag.grad(f, (0, 1, 2))(*args))

    def derivatives(*args):
        value, first = ag.value_and_grad(f, (0, 1, 2))(*args)
        return [value, *first, *ag.grad(squared_length, (0, 1, 2))(*args)]

    return derivatives


def assert_agree(found, expected, seed):
    for one, other in zip(found, expected, strict=True):
        assert np.isfinite(other).all()
        assert_allclose(one, other, rtol=1e-10, atol=1e-10, err_msg=f"seed {seed}")


def test_random_programs(torch, random_program):
    for seed in range(100):
        f, arguments = random_program(seed)
        expected = reference(torch, f, arguments)
        assert_agree(ours(f)(*arguments), expected, seed)
        leaves = [ag.Tensor(x) if np.ndim(x) else ag.Value(x) for x in arguments]
        f(*leaves).backward()
        assert_agree([x.grad for x in leaves], expected[1:4], seed)


@pytest.mark.parametrize("seed", range(200, 208))
def test_compiled_random_programs(torch, random_program, seed):
    f, arguments = random_program(seed)
    fast = ag.jit(ours(f))
    for shift in (0.0, 0.37):
        moved = [x + shift for x in arguments]
        assert_agree(fast(*moved), reference(torch, f, moved), seed)
