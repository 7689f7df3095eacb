"""A first look: differentiate an expression, draw its graph, and train a small network."""

import time

import numpy as np

import autograd
import nn
import optim
from autograd import Value

x, y, z = Value(-2.0), Value(5.0), Value(-4.0)
q = x + y
f = q * z
f.backward()
print(f"f = (x + y) * z = {f.data:g} at (-2, 5, -4)")
print(f"df/dx = {x.grad:g}, df/dy = {y.grad:g}, df/dz = {z.grad:g}")

try:
    autograd.draw(f).save("graph.png")
    print("Wrote its graph to graph.png\n")
except ImportError as error:
    print(f"No picture: {error}\n")

autograd.seed(0)
inputs = np.linspace(-1, 1, 100)[:, None]
targets = np.sin(np.pi * inputs)
model = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 1))
opt = optim.Adam(model.parameters(), lr=0.003)


@autograd.jit
def step(inputs, targets):
    opt.zero_grad()
    loss = nn.mse_loss(model(inputs), targets)
    loss.backward()
    opt.step()
    return loss


print("Fitting a sine with a 1-16-16-1 network, through jit")
start = time.perf_counter()
for count in range(2001):
    loss = step(inputs, targets)
    if count % 500 == 0:
        print(f"step {count:4}: loss {loss:.2e} after {time.perf_counter() - start:.3f} s")
