"""Second-order training beside its peers: Levenberg-Marquardt steps, and BFGS to a given loss.

    python -m benchmarks.run 12 13 14 15

Each function checks that both sides compute the same thing, and returns callables by name.
"""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable
from typing import Any

import numpy as np

import autograd
import nn
import optim
from autograd.per_sample import parameter_jacobian
from benchmarks.timing import Contestants, call_first
from optim.parameters import Parameters

STEPS = 20  # a Levenberg-Marquardt call makes a new optimizer and this many steps, from one start


def problem(sizes: tuple[int, ...], rows: int) -> tuple[Any, Parameters, Any, Any]:
    """A tanh network, its parameters, and noisy samples of a smooth function."""
    autograd.seed(0)
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (rows, sizes[0]))
    y = np.sin(3 * x[:, :1]) + x[:, -1:] * np.cos(2 * x.sum(1, keepdims=True))
    layers = [part for n in itertools.pairwise(sizes) for part in (nn.Linear(*n), nn.Tanh())]
    model = nn.Sequential(*layers[:-1])
    return model, Parameters(model), x, y + 0.01 * rng.normal(size=y.shape)


def jax_residuals(flat: Parameters, x: Any, y: Any) -> Callable[..., Any]:
    """The same network in JAX, as a function of the flat vector."""
    import jax

    jax.config.update("jax_enable_x64", True)
    x, y = jax.numpy.asarray(x), jax.numpy.asarray(y)

    def residuals(w: Any, args: Any = None) -> Any:
        pieces = [w[at].reshape(shape) for at, shape in zip(flat.slices, flat.shapes, strict=True)]
        h = x
        for weight, bias in zip(pieces[:-2:2], pieces[1:-2:2], strict=True):
            h = jax.numpy.tanh(h @ weight.T + bias)
        return (h @ pieces[-2].T + pieces[-1] - y).ravel()

    return residuals


def our_steps(model: Any, flat: Parameters, x: Any, y: Any) -> Callable[[], float]:
    start = flat.vector()

    def run() -> float:
        flat.assign(start)
        opt = optim.LevenbergMarquardt(model.parameters())
        for _ in range(STEPS):
            opt.step(lambda: model(x) - y)
        assert opt.status is None  # every step was a real one
        return opt.loss / len(y)

    return run


def check_progress(contestants: Contestants, y: Any) -> Contestants:
    """The damping rules differ, so the paths do. Each must explain most of the variance."""
    for name, loss in zip(contestants, call_first(contestants), strict=True):
        assert loss < 0.25 * y.var(), f"{name} got only to {loss}"
    return contestants


def lm_small() -> Contestants:
    """Levenberg-Marquardt, 1-10-1 on 200 rows, beside Optimistix with its whole loop compiled.

    Optimistix counts a rejected trial as a step, and stepgrad only accepted ones.
    """
    import jax
    import optimistix

    model, flat, x, y = problem((1, 10, 1), 200)
    residuals, start = jax_residuals(flat, x, y), jax.numpy.asarray(flat.vector())
    ours = parameter_jacobian(model(x) - y, flat.nodes)
    np.testing.assert_allclose(ours, jax.jit(jax.jacfwd(residuals))(start), atol=1e-12)
    solver = optimistix.LevenbergMarquardt(rtol=0.0, atol=0.0)

    @jax.jit
    def solve(w: Any) -> Any:
        found = optimistix.least_squares(residuals, solver, w, max_steps=STEPS, throw=False)
        return (residuals(found.value) ** 2).mean()

    both = {"stepgrad": our_steps(model, flat, x, y), "Optimistix": lambda: float(solve(start))}
    return check_progress(both, y)


def _beside_torch(sizes: tuple[int, ...]) -> Contestants:
    import torch
    import torch_levenberg_marquardt as tlm

    model, flat, x, y = problem(sizes, 1500)
    layers = [p for n in itertools.pairwise(sizes) for p in (torch.nn.Linear(*n), torch.nn.Tanh())]
    twin = torch.nn.Sequential(*layers[:-1]).double()
    start, inputs, targets = (torch.tensor(a) for a in (flat.vector(), x, y))
    torch.nn.utils.vector_to_parameters(start.clone(), twin.parameters())
    np.testing.assert_allclose(twin(inputs).detach(), model(x).data, atol=1e-12)
    weights = {name: tensor.clone() for name, tensor in twin.state_dict().items()}

    def theirs() -> float:
        twin.load_state_dict(weights)
        trainer = tlm.training.LevenbergMarquardtModule(twin, solve_method="cholesky")
        for _ in range(STEPS):
            loss = trainer.training_step(inputs, targets)[1]
        return float(loss)

    contestants = {"stepgrad": our_steps(model, flat, x, y)}
    for threads in sorted({1, os.cpu_count() or 1}):
        call: Any = functools.partial(theirs)
        call.prepare = functools.partial(torch.set_num_threads, threads)
        contestants[f"torch-levenberg-marquardt ({threads} thread{'s' * (threads > 1)})"] = call
    return check_progress(contestants, y)


def lm_medium() -> Contestants:
    """Levenberg-Marquardt, 5-20-1 on 1,500 rows, beside torch-levenberg-marquardt's Cholesky."""
    return _beside_torch((5, 20, 1))


def lm_large() -> Contestants:
    """The same on 5-20-20-1."""
    return _beside_torch((5, 20, 20, 1))


def _to_a_loss(kind: Any, scipy_name: str, goal: float = 1e-3) -> Contestants:
    import jax
    from scipy.optimize import minimize

    model, flat, x, y = problem((5, 20, 1), 1500)
    residuals, start, opt = jax_residuals(flat, x, y), flat.vector(), kind(model.parameters())
    compiled = jax.jit(jax.value_and_grad(lambda w: (residuals(w) ** 2).mean()))
    nn.mse_loss(model(x), y).backward()
    np.testing.assert_allclose(flat.gradient(), compiled(start)[1], atol=1e-12)

    def ours() -> float:
        flat.assign(start)
        opt.reset()
        return next(loss for loss in opt.iterate(lambda: nn.mse_loss(model(x), y)) if loss <= goal)

    def loss_and_gradient(w: Any) -> tuple[float, Any]:
        loss, gradient = compiled(w)
        return float(loss), np.asarray(gradient)

    def stop_at_goal(intermediate_result: Any) -> None:
        if intermediate_result.fun <= goal:
            raise StopIteration

    def theirs() -> float:
        found = minimize(
            loss_and_gradient, start, jac=True, method=scipy_name, tol=0, callback=stop_at_goal
        )
        return float(found.fun)

    both = {"stepgrad": ours, "SciPy + jax.jit": theirs}
    assert max(call_first(both)) <= goal
    return both


def bfgs() -> Contestants:
    """BFGS to a mean squared error of 0.001, 5-20-1 on 1,500 rows."""
    return _to_a_loss(optim.BFGS, "BFGS")


def lbfgs() -> Contestants:
    """The same with L-BFGS, each side with its default history."""
    return _to_a_loss(optim.LBFGS, "L-BFGS-B")


ROWS = [
    (12, "Levenberg-Marquardt step of a new optimizer, 1-10-1 × 200", 1, 2, lm_small, STEPS),
    (13, "Levenberg-Marquardt step, 5-20-1 × 1,500", 2, 4, lm_medium, STEPS),
    (14, "Levenberg-Marquardt step, 5-20-20-1 × 1,500", 1.5, 2, lm_large, STEPS),
    (15, "BFGS to a loss, 5-20-1 × 1,500", 1.8, 4, bfgs),
    (15, "L-BFGS to a loss, 5-20-1 × 1,500", 4, 8, lbfgs),
]
