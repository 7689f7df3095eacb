"""Gaussian process regression: choose the kernel's three scales by the marginal likelihood."""

from scipy.optimize import minimize

import autograd.numpy as np
from autograd import jit, value_and_grad
from autograd.scipy.linalg import cho_solve

rng = np.random.default_rng(0)
x = np.sort(rng.uniform(-3, 3, 40))
y = np.sin(2 * x) + 0.1 * rng.normal(size=x.size)


def kernel(a, b, height, length):
    return height**2 * np.exp(-0.5 * (np.subtract.outer(a, b) / length) ** 2)


def loss(log_scales):
    """−log p(y), which is (yᵀK⁻¹y + log det K + n log 2π) / 2."""
    height, length, noise = np.exp(log_scales)
    L = np.linalg.cholesky(kernel(x, x, height, length) + noise**2 * np.eye(len(x)))
    alpha = cho_solve((L, True), y)
    return 0.5 * y @ alpha + np.log(np.diag(L)).sum() + 0.5 * len(x) * np.log(2 * np.pi)


start = np.log([1.0, 1.0, 0.3])
step = jit(value_and_grad(loss))
height, length, noise = np.exp(minimize(step, start, jac=True, method="L-BFGS-B").x)

grid = np.linspace(-2.5, 2.5, 50)
K = kernel(x, x, height, length) + noise**2 * np.eye(len(x))
mean = kernel(grid, x, height, length) @ np.linalg.solve(K, y)
error = np.abs(mean - np.sin(2 * grid)).max()
print(f"height {height:.2f}, length {length:.2f}, noise {noise:.3f}; largest error {error:.3f}")
