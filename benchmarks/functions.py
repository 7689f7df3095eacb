"""The workloads of the wide set that are not training steps."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.optimize
import torch
from sklearn.neural_network import MLPClassifier, MLPRegressor

import autograd
import nn
import optim
from benchmarks import steps
from benchmarks.timing import Contestants, call_first

partial = functools.partial


def agreeing(contestants: Contestants, tolerance: float = 1e-8) -> Contestants:
    ours, *others = call_first(contestants)
    for theirs in others:
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
    return contestants


def compiled(transform: str, f: Callable[..., Any], *args: Any) -> Contestants:
    """One derivative of `f(library, x)` under both compilers."""
    ours, theirs = partial(f, np), partial(f, jnp)
    if getattr(f, "func", f) is pendulum:
        theirs = partial(theirs, loop=jax.lax.fori_loop)
    if transform == "hvp":
        ours = partial(autograd.hvp, ours)
        theirs = lambda x, v, f=theirs: jax.jvp(jax.grad(f), (x,), (v,))[1]  # noqa: E731
    else:
        ours, theirs = getattr(autograd, transform)(ours), getattr(jax, transform)(theirs)
    calls = partial(autograd.jit(ours), *args), partial(jax.jit(theirs), *map(jnp.array, args))
    return agreeing(dict(zip(("stepgrad", "jax.jit"), calls, strict=True)))


def eager(transform: str, f: Callable[..., Any], x: Any) -> Contestants:
    ours = getattr(autograd, transform)(partial(f, np))
    theirs = getattr(torch.func, {"jacobian": "jacrev"}.get(transform, transform))(
        partial(f, torch)
    )

    def backward(x: Any) -> Any:
        return torch.autograd.grad(f(torch, x), x)[0]

    call: Any = partial(theirs, torch.tensor(x))
    if transform == "grad":  # the tape is faster than torch.func
        call = partial(backward, torch.tensor(x, requires_grad=True))
    call.prepare = partial(torch.set_num_threads, 1)
    return agreeing({"stepgrad": partial(ours, x), "PyTorch": call})


def python_loop(start: int, end: int, advance: Callable[..., Any], state: Any) -> Any:
    for i in range(start, end):
        state = advance(i, state)
    return state


def pendulum(count: int, xp: Any, p: Any, loop: Callable[..., Any] = python_loop) -> Any:
    stiffness, damping = p[0], p[1]

    def advance(_: Any, state: Any) -> Any:
        angle, speed = state
        speed = speed - 0.01 * (stiffness * xp.sin(angle) + damping * speed)
        return angle + 0.01 * speed, speed

    return loop(0, count, advance, (p[2], p[3]))[0]


def springs(xp: Any, x: Any) -> Any:
    return sum((x[i + 1] - x[i] ** 2) ** 2 for i in range(len(x) - 1))


def rosenbrock(xp: Any, x: Any) -> Any:
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def mixing(matrix: Any, xp: Any, x: Any) -> Any:
    return xp.tanh(xp.asarray(matrix) @ x) * xp.exp(-(x**2))


def minimum(x0: Any) -> Contestants:
    compiled_pair = jax.jit(jax.value_and_grad(partial(rosenbrock, jnp)))
    f = partial(rosenbrock, np)
    return agreeing(
        {
            "stepgrad": lambda: optim.minimize(f, x0).x,
            "SciPy + jax.jit": lambda: (
                scipy.optimize.minimize(compiled_pair, x0, jac=True, tol=1e-8).x
            ),
        },
        1e-5,
    )


def curve_fit(count: int) -> Contestants:
    t = np.linspace(0, 5, count)
    y = 2 * np.exp(-0.7 * t) * np.cos(3 * t) + 0.01 * np.random.default_rng(0).normal(size=count)

    def residuals(p: Any) -> Any:
        return p[0] * np.exp(-p[1] * t) * np.cos(p[2] * t) - y

    start = np.array([1.0, 1.0, 2.5])
    return agreeing(
        {
            "stepgrad": lambda: optim.least_squares(residuals, start).x,
            "SciPy": lambda: scipy.optimize.least_squares(residuals, start).x,
        },
        1e-5,
    )


def one_row(work: steps.Work) -> Contestants:
    model, row = steps.our_model(work)[0].eval(), work.data()[0][:1]
    fast = autograd.jit(lambda x: model(x).data)
    params, _, carried = steps.jax_update(work)[0]
    theirs = jax.jit(lambda x: steps.jax_forward(work, params, *carried, x)[0])
    return agreeing({"stepgrad": partial(fast, row), "jax.jit": partial(theirs, jnp.array(row))})


def checks(matrix: Any, x: Any) -> Contestants:
    given = torch.tensor(x, requires_grad=True)
    return {
        "stepgrad": lambda: autograd.gradcheck(partial(mixing, matrix, np), x),
        "PyTorch": lambda: torch.autograd.gradcheck(partial(mixing, matrix, torch), given),
    }


def classifiers(rows: int) -> Contestants:
    x, y = steps.Work((10, 3), rows, loss="cross_entropy").data()

    def score(model: Any) -> float:
        with warnings.catch_warnings(action="ignore"):
            return float(model.fit(x[::2], y[::2]).score(x[1::2], y[1::2]))

    models = {
        "stepgrad": nn.Classifier(random_state=0),
        "scikit-learn": MLPClassifier(random_state=0),
    }
    return agreeing({name: partial(score, model) for name, model in models.items()}, 0.1)


def regressors(rows: int) -> Contestants:
    """The two use different methods, so ours must be at least as accurate."""
    x, y = steps.Work((6, 1), rows).data()

    def error(model: Any) -> float:
        with warnings.catch_warnings(action="ignore"):
            return 1 - float(model.fit(x[::2], y[::2, 0]).score(x[1::2], y[1::2, 0]))

    models = {
        "stepgrad": nn.Regressor(random_state=0),
        "scikit-learn": MLPRegressor(random_state=0, solver="lbfgs", max_iter=2000, tol=0),
    }
    contestants = {name: partial(error, model) for name, model in models.items()}
    ours, theirs = call_first(contestants)
    assert ours <= theirs
    return contestants


def pictures(show: Callable[[Any], Any], width: int) -> Contestants:
    out = nn.MLP(2, [width, 1])([1.0, 2.0])
    out.backward()
    return {"stepgrad": lambda: show(out)._repr_mimebundle_()}


def workloads(rng: np.random.Generator) -> Iterator[tuple[str, Callable[[], Contestants]]]:
    count, n, width = (int(rng.integers(*bounds)) for bounds in ((100, 1000), (5, 80), (3, 100)))
    x, matrix = rng.uniform(0.2, 0.9, n), rng.normal(size=(n, n)) / n**0.5
    cases = {
        f"grad of an ODE, {count} steps": ("grad", partial(pendulum, count), rng.uniform(size=4)),
        f"grad with indexing in a loop, {n}": ("grad", springs, x),
        f"hessian, {n}": ("hessian", rosenbrock, x),
        f"jacobian, {n}": ("jacobian", partial(mixing, matrix), x),
    }
    for name, case in cases.items():
        yield f"jit {name}", partial(compiled, *case)
        yield f"eager {name}", partial(eager, *case)
    yield f"jit hvp, {n}", partial(compiled, "hvp", rosenbrock, x, x[::-1].copy())
    yield f"minimize, {n}", partial(minimum, x)
    yield f"least_squares, {count} points", partial(curve_fit, count)
    yield f"one row through {width}-{width}", partial(one_row, steps.Work((n, width, width, 1), 1))
    yield f"gradcheck, {n}", partial(checks, matrix, x)
    yield f"Classifier, {2 * count} rows", partial(classifiers, 4 * count)
    yield f"Regressor, {count} rows", partial(regressors, 2 * count)
    yield "draw, 2-3-1 MLP", partial(pictures, autograd.draw, 3)
    yield "Stepper, 2-3-1 MLP", partial(pictures, autograd.Stepper, 3)
