"""Graphs of single numbers, beside micrograd, JAX and CasADi."""

from __future__ import annotations

import contextlib
import functools
import gc
import tracemalloc
from collections.abc import Callable
from typing import Any

import casadi
import jax
import jax.numpy as jnp
import micrograd.engine
import micrograd.nn
import numpy as np

import autograd
import nn
from benchmarks.timing import Contestants, call_first

jax.config.update("jax_enable_x64", True)
VALUES = {"stepgrad": autograd.Value, "micrograd": micrograd.engine.Value}


def expression(a: Any, b: Any, relu: Callable[[Any], Any]) -> Any:
    """Fifteen operations, of every kind that micrograd has."""
    c = a * b + b**2
    d = relu(c - a) * 0.5 + c
    e = (d + 1.5) / (a * a + 2.0)
    return e * d - relu(b) * a


def eager_expression() -> Contestants:
    def run(kind: Any) -> tuple[float, float]:
        a, b = kind(-1.5), kind(2.0)
        expression(a, b, kind.relu).backward()
        return a.grad, b.grad

    np.testing.assert_allclose(*map(run, VALUES.values()))
    return {name: functools.partial(run, kind) for name, kind in VALUES.items()}


def chain(factor: Any = 0.999, recording: bool = True, is_first: bool = True) -> Contestants:
    """200 ops, one step aside from plain floats. micrograd has those, and always records."""

    def run(kind: Any, factor: Any) -> float:
        y = x = kind(0.5)
        for _ in range(100):
            y = (factor * y if is_first else y * factor) + x
        if recording:
            y.backward()
        return float(x.grad if recording else y.data)

    def ours() -> float:
        with contextlib.nullcontext() if recording else autograd.no_grad():
            return run(autograd.Value, factor)

    theirs = functools.partial(run, VALUES["micrograd"], 0.999)
    np.testing.assert_allclose(ours(), theirs())
    return {"stepgrad": ours, "micrograd": theirs}


CHAINS = {
    "with an `np.float64`": functools.partial(chain, np.float64(0.999), is_first=False),
    "with an `np.float64` first": functools.partial(chain, np.float64(0.999)),
    "with a frozen operand first": functools.partial(
        chain, autograd.Value(0.999, requires_grad=False)
    ),
    "under `no_grad()`": functools.partial(chain, recording=False),
}


def _buffered(function: casadi.Function, *inputs: Any) -> Callable[[], Any]:
    """CasADi's fastest call from Python, on arrays that are set once."""
    buffer, evaluate = function.buffer()
    outputs = [np.zeros(function.nnz_out(i)) for i in range(function.n_out())]
    for i, array in enumerate(inputs):
        buffer.set_arg(i, memoryview(array))
    for i, array in enumerate(outputs):
        buffer.set_res(i, memoryview(array))

    def call(_alive: Any = (buffer, inputs)) -> Any:
        evaluate()
        return outputs

    return call


def _casadi_relu(x: Any) -> Any:
    return casadi.fmax(x, 0)


def compiled_expression() -> Contestants:
    f = functools.partial(expression, relu=autograd.relu)
    ours = autograd.jit(autograd.value_and_grad(f, (0, 1)))
    theirs = jax.jit(jax.value_and_grad(functools.partial(expression, relu=jax.nn.relu), (0, 1)))
    a, b = casadi.SX.sym("a"), casadi.SX.sym("b")
    y = expression(a, b, _casadi_relu)
    function = casadi.Function("f", [a, b], [y, casadi.gradient(y, casadi.vertcat(a, b))])
    contestants = {
        "stepgrad": functools.partial(ours, -1.5, 2.0),
        "jax.jit": functools.partial(theirs, jnp.array(-1.5), jnp.array(2.0)),
        "CasADi": functools.partial(function, -1.5, 2.0),
    }
    for value, slopes in call_first(contestants):
        found = np.append(np.array(value), np.array(slopes))
        np.testing.assert_allclose(found, np.append(*contestants["stepgrad"]()))
    return contestants


ROWS = np.random.default_rng(0).normal(size=(100, 3)).tolist()


def _mlp_pass(model: Any) -> Callable[[], Any]:
    def loss_and_backward() -> Any:
        model.zero_grad()
        loss = sum((model([a, b]) - y) ** 2 for a, b, y in ROWS) / len(ROWS)
        loss.backward()
        return loss

    return loss_and_backward


def eager_mlp() -> Contestants:
    ours, theirs = nn.MLP(2, [16, 16, 1]), micrograd.nn.MLP(2, [16, 16, 1])
    pairs = list(zip(ours.parameters(), theirs.parameters(), strict=True))
    for mine, other in pairs:
        other.data = mine.data
    contestants = {"stepgrad": _mlp_pass(ours), "micrograd": _mlp_pass(theirs)}
    np.testing.assert_allclose(*(call().data for call in contestants.values()))
    np.testing.assert_allclose(
        *([p.grad for p in side] for side in zip(*pairs, strict=True)), atol=1e-12
    )
    return contestants


def _casadi_mlp(model: nn.MLP) -> Callable[[], Any]:
    weights = casadi.SX.sym("w", model.num_parameters())
    loss = 0
    for *x, y in ROWS:
        w = iter(casadi.vertsplit(weights))
        for width in (16, 16, 1):
            x = [sum(next(w) * value for value in x) + next(w) for _ in range(width)]
            x = [_casadi_relu(value) for value in x] if width > 1 else x
        loss += (x[0] - y) ** 2 / len(ROWS)
    function = casadi.Function(
        "f", [weights], [loss, casadi.densify(casadi.gradient(loss, weights))]
    )
    return _buffered(function, np.array([p.data for p in model.parameters()]))


def compiled_mlp() -> Contestants:
    model = nn.MLP(2, [16, 16, 1])
    built = functools.cache(lambda: _casadi_mlp(model))  # by its first call, as ours is traced
    contestants = {"stepgrad": autograd.jit(_mlp_pass(model)), "CasADi SX": lambda: built()()}
    loss, theirs = call_first(contestants)
    ours = [loss.data, *(p.grad for p in model.parameters())]
    np.testing.assert_allclose(ours, np.concatenate(theirs), atol=1e-12)
    return contestants


def bytes_per_node(count: int = 20_000) -> dict[str, float]:
    """What a node of a product of two nodes holds after the backward pass."""

    def measure(kind: Any) -> float:
        x, y = kind(1.0001), kind(0.5)
        gc.collect()
        tracemalloc.start()
        level = [x * y for _ in range(count // 2)]
        while len(level) > 1:  # a tree, since micrograd cannot walk a long chain
            level = [a + b for a, b in zip(level[::2], level[1::2], strict=False)] + level[
                len(level) // 2 * 2 :
            ]
        (level[0] * 1.5).backward()
        gc.collect()
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return size / count

    return {name: measure(kind) for name, kind in VALUES.items()}
