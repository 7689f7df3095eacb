"""Seeded random programs that run on this engine and on PyTorch."""

import numpy as np

import autograd

# Each takes the library first. Inputs are shifted or squashed into the op's domain.
UNARY = [
    *(
        lambda m, x, name=name: getattr(m, name)(x)
        for name in ("sin", "cos", "tanh", "arctan", "arcsinh", "erf", "sigmoid", "relu", "abs")
    ),
    *(
        lambda m, x, name=name: getattr(m, name)(0.9 * m.sin(x))
        for name in ("exp", "expm1", "log1p", "tan", "arcsin", "arccos", "arctanh", "sinh", "cosh")
    ),
    lambda m, x: -x,
    lambda m, x: m.log(x * x + 0.5),
    lambda m, x: m.sqrt(x * x + 0.5),
    lambda m, x: m.arccosh(x * x + 1.5),
    lambda m, x: m.tanh(x) ** 3,
    lambda m, x: 1.5 ** m.cos(x),
    lambda m, x: 2 - x / 3,
    lambda m, x: m.clip(x, -0.71, 0.93),
]
BINARY = [
    lambda m, x, y: x + y,
    lambda m, x, y: x - 0.7 * y,
    lambda m, x, y: x * m.tanh(y),
    lambda m, x, y: x / (1 + y * y),
    lambda m, x, y: (1.5 + m.sin(x)) ** m.cos(y),
    lambda m, x, y: m.arctan2(x, y * y + 0.3),
    lambda m, x, y: m.hypot(x, y * y + 0.3),
    lambda m, x, y: m.maximum(x, y + 0.11),
    lambda m, x, y: m.minimum(x, y - 0.13),
    lambda m, x, y: m.where(x > y + 0.17, x, y + 0.17),
]
# From a 3 × 3 matrix to anything that broadcasts against one.
ON_MATRICES = [
    lambda m, x, y: x @ m.tanh(y),
    lambda m, x, y: x[0] @ m.tanh(y),
    lambda m, x, y: x.T,
    lambda m, x, y: x.sum(0),
    lambda m, x, y: x.mean(1)[:, None],
    lambda m, x, y: m.tanh(x).prod(1),
    lambda m, x, y: x.max(),
    lambda m, x, y: x.min(),
    lambda m, x, y: (x * x + 0.1).norm(),
    lambda m, x, y: x.cumsum(1) / 2,
    lambda m, x, y: m.logsumexp(x, 0),
    lambda m, x, y: m.softmax(x, 1),
    lambda m, x, y: m.log_softmax(x, 0),
    lambda m, x, y: x[[0, 2, 0]],
    lambda m, x, y: x.reshape(9)[1:7:2],
    lambda m, x, y: m.concatenate([x, y], 1)[:, 2:5],
    lambda m, x, y: m.stack([x, y]).mean(0),
]


def random_program(seed, length=12):
    """`(f, arguments)`. Odd seeds work on arrays; `f(*tensors, library=torch)` works too."""
    rng = np.random.default_rng(seed)
    on_arrays = seed % 2
    shapes = [(3, 3), (3,), (3, 1)]
    arguments = [rng.normal(size=shape) if on_arrays else float(rng.normal()) for shape in shapes]
    steps = []
    for known in range(3, 3 + length):
        table = (UNARY, BINARY, ON_MATRICES)[rng.integers(2 + on_arrays)]
        places = [known - 1 - rng.integers(3), rng.integers(known)][: 1 if table is UNARY else 2]
        steps.append((table[rng.integers(len(table))], places))

    def program(*inputs, library=autograd):
        values = list(inputs)
        for step, places in steps:
            operands = [values[place] for place in places]
            if step in ON_MATRICES:
                operands = [library.broadcast_to(x, (3, 3)) for x in operands]
            values.append(step(library, *operands))
        total = (
            values[-1] + values[-2] * values[-3] + library.sin(values[0] * values[1] + values[2])
        )
        return total.sum() if on_arrays else total

    return program, arguments
