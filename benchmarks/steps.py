"""One training step, written for stepgrad, PyTorch and JAX, from the same weights and data."""

from __future__ import annotations

import functools
import itertools
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch

import autograd
import nn
import optim
from benchmarks.timing import Contestants, call_first

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)  # faster for steps this short

RATE, DROP = 1e-3, 0.1
# name: (the class in nn and torch.nn, the function in JAX)
ACTIVATIONS = {
    "tanh": ("Tanh", jnp.tanh),
    "relu": ("ReLU", jax.nn.relu),
    "sigmoid": ("Sigmoid", jax.nn.sigmoid),
    "leaky_relu": ("LeakyReLU", jax.nn.leaky_relu),
    "softplus": ("Softplus", jax.nn.softplus),
    "gelu": ("GELU", functools.partial(jax.nn.gelu, approximate=False)),
}
# name in nn and torch.nn.functional: each sample's loss in JAX
LOSSES = {
    "mse_loss": optax.squared_error,
    "l1_loss": lambda out, y: jnp.abs(out - y),
    "huber_loss": optax.huber_loss,
    "cross_entropy": optax.softmax_cross_entropy_with_integer_labels,
    "binary_cross_entropy_with_logits": optax.sigmoid_binary_cross_entropy,
}
# the class in optim and torch.optim: (its settings, the same in Optax)
OPTIMIZERS: dict[str, tuple[dict[str, Any], Any]] = {
    "Adam": ({}, optax.adam(RATE)),
    "AdamW": ({}, optax.adamw(RATE, weight_decay=0.01)),
    "SGD": ({"momentum": 0.9}, optax.sgd(RATE, momentum=0.9)),
    "RMSprop": ({}, optax.rmsprop(RATE, decay=0.99, eps_in_sqrt=False)),
    "Adagrad": ({}, optax.adagrad(RATE, initial_accumulator_value=0.0, eps=1e-20)),
}


@dataclass(frozen=True)
class Work:
    """`extra` is "", "batchnorm", "dropout" or "residual", and applies to each hidden layer."""

    sizes: tuple[int, ...]
    rows: int
    dtype: str = "float64"
    activation: str = "tanh"
    loss: str = "mse_loss"
    optimizer: str = "Adam"
    extra: str = ""

    def __str__(self) -> str:
        parts = (self.dtype, self.activation, self.loss, self.optimizer, self.extra)
        return f"{'-'.join(map(str, self.sizes))} × {self.rows}, {', '.join(filter(None, parts))}"

    @property
    def weight_count(self) -> int:
        return sum((a + 1) * b for a, b in itertools.pairwise(self.sizes))

    def data(self, rows: int | None = None) -> tuple[Any, Any]:
        rng, rows = np.random.default_rng(1), rows or self.rows
        x = rng.normal(size=(rows, self.sizes[0]))
        y = np.sin(x @ rng.normal(size=(self.sizes[0], self.sizes[-1])) / self.sizes[0] ** 0.5)
        if self.loss == "cross_entropy":
            return x.astype(self.dtype), y.argmax(1)
        return x.astype(self.dtype), (y > 0 if "binary" in self.loss else y).astype(self.dtype)

    def weights(self) -> list[Any]:
        rng = np.random.default_rng(0)
        pairs = itertools.pairwise(self.sizes)
        return [(rng.normal(size=(b, a)) / a**0.5).astype(self.dtype) for a, b in pairs]

    def layers(self, library: Any, residual: Callable[..., Any], linear: Callable[..., Any]) -> Any:
        """The network, from a library that has PyTorch's names."""
        *hidden, last = self.weights()
        layers = []
        for weight in hidden:
            normalized = self.extra == "batchnorm"
            block = [linear(weight, bias=not normalized)]
            block += [library.BatchNorm1d(len(weight))] if normalized else []
            block += [getattr(library, ACTIVATIONS[self.activation][0])()]
            block += [library.Dropout(DROP)] if self.extra == "dropout" else []
            layers += [residual(*block)] if self.skips(weight.shape) else block
        return library.Sequential(*layers, linear(last, bias=True))

    def skips(self, shape: tuple[int, ...]) -> bool:
        return self.extra == "residual" and shape[0] == shape[1]


def our_model(work: Work) -> tuple[Any, Any]:
    def linear(weight: Any, bias: bool) -> nn.Linear:
        layer = nn.Linear(*weight.shape[::-1], bias=bias, init="zeros")
        layer.weight.data = weight
        return layer

    model = work.layers(nn, nn.Residual, linear)
    model.astype(work.dtype)
    settings = OPTIMIZERS[work.optimizer][0]
    return model, getattr(optim, work.optimizer)(model.parameters(), lr=RATE, **settings)


def training_step(model: Any, opt: Any, loss_of: Callable[..., Any]) -> Callable[..., Any]:
    def step(x: Any, y: Any) -> Any:
        opt.zero_grad()
        loss = loss_of(model(x), y)
        loss.backward()
        opt.step()
        return loss

    return step


def our_step(work: Work, compiled: bool) -> Callable[..., Any]:
    step = training_step(*our_model(work), getattr(nn, work.loss))
    return autograd.jit(step) if compiled else step


class _TorchResidual(torch.nn.Sequential):
    def forward(self, x: Any) -> Any:
        return x + super().forward(x)


def torch_model(work: Work) -> Any:
    def linear(weight: Any, bias: bool) -> torch.nn.Linear:
        layer = torch.nn.Linear(*weight.shape[::-1], bias=bias)
        layer.weight.data = torch.tensor(weight)
        if bias:
            layer.bias.data.zero_()
        return layer

    return work.layers(torch.nn, _TorchResidual, linear).to(getattr(torch, work.dtype))


def torch_step(work: Work) -> Callable[..., Any]:
    model, settings = torch_model(work), OPTIMIZERS[work.optimizer][0]
    settings = settings | ({} if work.optimizer == "RMSprop" else {"fused": True})
    opt = getattr(torch.optim, work.optimizer)(model.parameters(), lr=RATE, **settings)
    return training_step(model, opt, getattr(torch.nn.functional, work.loss))


def torch_contestants(work: Work, x: Any, y: Any) -> dict[str, Callable[[], Any]]:
    """PyTorch on one thread, and on all."""
    contestants = {}
    for threads in sorted({1, os.cpu_count() or 1}):
        call: Any = functools.partial(torch_step(work), torch.tensor(x), torch.tensor(y))
        call.prepare = functools.partial(torch.set_num_threads, threads)
        contestants[f"PyTorch ({threads} thread{'s' * (threads > 1)})"] = call
    return contestants


def jax_forward(work: Work, params: Any, statistics: Any, key: Any, x: Any) -> tuple[Any, Any]:
    updated = []
    for layer, (mean, var) in zip(params[:-1], statistics, strict=True):
        h = x @ layer["w"]
        if work.extra == "batchnorm":
            mean, var = 0.9 * mean + 0.1 * h.mean(0), 0.9 * var + 0.1 * h.var(0, ddof=1)
            h = (h - h.mean(0)) / jnp.sqrt(h.var(0) + 1e-5) * layer["scale"]
        h = ACTIVATIONS[work.activation][1](h + layer["b"])
        if work.extra == "dropout":
            key, drawn = jax.random.split(key)
            h = jnp.where(jax.random.bernoulli(drawn, 1 - DROP, h.shape), h / (1 - DROP), 0)
        x = x + h if work.skips(layer["w"].shape) else h
        updated.append((mean, var))
    return x @ params[-1]["w"] + params[-1]["b"], (updated, key)


def jax_update(work: Work) -> tuple[Any, Callable[..., Any]]:
    """The first state, and the pure function (state, batch) -> (state, loss)."""
    params = [{"w": jnp.array(w.T), "b": jnp.zeros(len(w), w.dtype)} for w in work.weights()]
    normalized = work.extra == "batchnorm"
    for layer in params[:-1] if normalized else ():
        layer["scale"] = layer["b"] + 1
    statistics = [(p["b"] + 0, p["b"] + 1) if normalized else (None, None) for p in params[:-1]]
    key = jax.random.key(0) if work.extra == "dropout" else None
    opt = OPTIMIZERS[work.optimizer][1]

    def loss_of(params: Any, carried: Any, x: Any, y: Any) -> tuple[Any, Any]:
        out, carried = jax_forward(work, params, *carried, x)
        return LOSSES[work.loss](out, y).mean(), carried

    def update(state: Any, batch: Any) -> tuple[Any, Any]:
        params, moments, carried = state
        (loss, carried), grads = jax.value_and_grad(loss_of, has_aux=True)(params, carried, *batch)
        changes, moments = opt.update(grads, moments, params)
        return (optax.apply_updates(params, changes), moments, carried), loss

    return (params, opt.init(params), (statistics, key)), update


def stateful(state: Any, update: Callable[..., Any]) -> Callable[..., Any]:
    """A compiled JAX update that keeps its own state, and reuses that state's buffers."""
    compiled = jax.jit(update, donate_argnums=0)

    def step(*batch: Any) -> Any:
        nonlocal state
        state, loss = compiled(state, batch)
        return loss

    return step


def jax_step(work: Work) -> Callable[..., Any]:
    return stateful(*jax_update(work))


def step_contestants(work: Work, compiled: bool, peers: str) -> dict[str, Callable[[], Any]]:
    """Ours and the named peers, after checking that their first three losses agree."""
    x, y = work.data()
    contestants = {"stepgrad": functools.partial(our_step(work, compiled), x, y)}
    if "torch" in peers:
        contestants |= torch_contestants(work, x, y)
    if "jax" in peers:
        contestants["jax.jit"] = functools.partial(jax_step(work), jnp.array(x), jnp.array(y))
    firsts = zip(call_first(contestants), contestants.values(), strict=True)
    losses = [[first.item(), call().item(), call().item()] for first, call in firsts]
    for theirs in losses[1:]:
        np.testing.assert_allclose(losses[0], theirs, rtol=tolerance(work), err_msg=str(work))
    if not compiled:  # steady state: an eager loop compiles its large ops and its update by itself
        deadline = time.perf_counter() + 3
        while time.perf_counter() < deadline:
            contestants["stepgrad"]()
    return contestants


def tolerance(work: Work) -> float:
    """Each library draws its own dropout masks, so with those only the size can be compared."""
    return 10 if work.extra == "dropout" else 1e-6 if work.dtype == "float64" else 2e-3


def fit_contestants(work: Work, batches: int, epochs: int, rest: int = 0) -> Contestants:
    """Whole runs: `nn.fit` against epochs and batches inside `lax.scan`, both shuffling.

    Each epoch ends with a smaller batch of `rest` rows.
    """
    x, y = work.data(work.rows * batches + rest)
    state, update = jax_update(work)

    def run(state: Any, data: Any, shuffle: bool = batches > 1) -> tuple[Any, Any]:
        def epoch(state: Any, key: Any) -> tuple[Any, Any]:
            if batches == 1:
                return update(state, data)
            order = jax.random.permutation(key, len(x)) if shuffle else jnp.arange(len(x))
            rows, last = order[: len(x) - rest].reshape(batches, -1), order[len(x) - rest :]
            state, losses = jax.lax.scan(update, state, (data[0][rows], data[1][rows]))
            state, loss = update(state, (data[0][last], data[1][last])) if rest else (state, 0)
            return state, (losses.sum() * work.rows + loss * rest) / len(x)

        return jax.lax.scan(epoch, state, jax.random.split(jax.random.key(0), epochs))

    def ours(shuffle: bool = True) -> Any:
        model, opt = our_model(work)
        loss = getattr(nn, work.loss)
        return nn.fit(model, x, y, opt, loss, epochs, work.rows, shuffle, progress=False)

    data = jnp.array(x), jnp.array(y)
    theirs = jax.jit(run, static_argnums=2)
    contestants = {
        "stepgrad": ours,
        "JAX lax.scan": lambda: theirs(state, data)[1].block_until_ready(),
    }
    call_first(contestants)
    in_order = theirs(state, data, False)[1]
    np.testing.assert_allclose(ours(shuffle=False).loss[:5], in_order[:5], rtol=tolerance(work))
    return contestants
