"""A new process, up to its first compiled training step: run with `stepgrad` or `jax`."""

import sys

import numpy as np

rng = np.random.default_rng(0)
x, y = rng.normal(size=(100, 2)), rng.normal(size=(100, 1))
weights = [rng.normal(size=shape) / 4 for shape in ((2, 16), (16, 16), (16, 1))]

if sys.argv[1] == "stepgrad":
    import autograd
    import nn
    import optim

    model = nn.MLP(2, [16, 16, 1], activation="tanh", init="zeros").vectorized()
    for layer, weight in zip(model[::2], weights, strict=True):
        layer.weight.data = weight.T
    opt = optim.Adam(model.parameters())

    @autograd.jit
    def step(x, y):
        opt.zero_grad()
        loss = nn.mse_loss(model(x), y)
        loss.backward()
        opt.step()
        return loss

    print(step(x, y).item())
    assert step.eager_reason is None
else:
    import jax
    import optax

    jax.config.update("jax_enable_x64", True)
    params = [(weight, np.zeros(weight.shape[1])) for weight in weights]
    adam = optax.adam(1e-3)

    def loss_of(params, x, y):
        for weight, bias in params[:-1]:
            x = jax.numpy.tanh(x @ weight + bias)
        return ((x @ params[-1][0] + params[-1][1] - y) ** 2).mean()

    @jax.jit
    def update(params, moments, x, y):
        loss, grads = jax.value_and_grad(loss_of)(params, x, y)
        changes, moments = adam.update(grads, moments)
        return optax.apply_updates(params, changes), moments, loss

    print(update(params, adam.init(params), x, y)[2].item())
