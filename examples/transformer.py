"""A character-level transformer in NumPy, which learns a sentence and then recites it."""

import autograd.numpy as np
from autograd import jit, value_and_grad
from autograd.scipy.special import log_softmax, softmax

text = "the slope of a sum is the sum of the slopes. "
letters = sorted(set(text))
codes = np.array([letters.index(c) for c in text * 2])
context, width, heads = 16, 24, 2
windows = np.lib.stride_tricks.sliding_window_view(codes, context + 1)[: len(text)]

rng = np.random.default_rng(0)
shapes = {
    "letter": (len(letters), width),
    "place": (context, width),
    "qkv": (width, 3 * width),
    "mix": (width, width),
    "up": (width, 2 * width),
    "down": (2 * width, width),
    "out": (width, len(letters)),
}
start = {name: rng.normal(0, 0.2, shape) for name, shape in shapes.items()}


def normalize(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def attention(p, x):
    batch, length, _ = x.shape
    q, k, v = (z.reshape(batch, length, heads, -1) for z in np.split(x @ p["qkv"], 3, axis=-1))
    scores = np.einsum("bihd,bjhd->bhij", q, k) / np.sqrt(q.shape[-1])
    weights = softmax(np.where(np.tri(length, dtype=bool), scores, -np.inf), axis=-1)
    return np.einsum("bhij,bjhd->bihd", weights, v).reshape(x.shape) @ p["mix"]


def logits(p, tokens):
    x = p["letter"][tokens] + p["place"][: tokens.shape[1]]
    x = x + attention(p, normalize(x))
    x = x + np.maximum(normalize(x) @ p["up"], 0) @ p["down"]
    return normalize(x) @ p["out"]


def loss(p):
    log_p = log_softmax(logits(p, windows[:, :-1]), axis=-1)
    return -np.take_along_axis(log_p, windows[:, 1:, None], axis=-1).mean()


step = jit(value_and_grad(loss))
p, velocity = start, dict.fromkeys(start, 0.0)
for _ in range(200):
    value, slopes = step(p)
    velocity = {name: 0.9 * velocity[name] + slopes[name] for name in p}
    p = {name: p[name] - 0.1 * velocity[name] for name in p}

recited = list(codes[:context])
while len(recited) < len(text):
    recited.append(logits(p, np.array([recited[-context:]]))[0, -1].argmax())
recited = "".join(letters[code] for code in recited)
print(f"loss {value:.3f}: {recited}")
