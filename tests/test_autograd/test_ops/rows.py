"""Calls that exercise each row of the table. A new elementwise row needs no entry here."""

import numpy as np

import autograd as ag
from autograd.base.primitive import PRIMITIVES, Primitive
from autograd.ops import cusps, entropy, indexing, reductions, shapes, windows
from tests.test_autograd.test_ops.library_rows import LIBRARY

rng = np.random.default_rng(0)


def array(*shape):
    return rng.uniform(0.4, 1.6, shape) * rng.choice([-1, 1], shape)


def reduction(function, **extra):
    return [
        (lambda x: function(x, **extra), array(2, 3)),
        (lambda x: function(x, axis=0, **extra), array(3, 2)),
        (lambda x: function(x, axis=(0, 2), keepdims=True, **extra), array(2, 2, 3)),
    ]


def sliding(op, **settings):
    window = windows.Window((2, 3), (2, 2), (1, 2), (1, 1), ((1, 0), (0, 1)))
    return lambda *inputs: op(*inputs, window=window, **settings)


def normaliser(function):
    return [(function, array(2, 3)), (lambda x: function(x, axis=0), array(3, 2))]


# Three results, and no rule of its own.
moments = Primitive("moments", reductions.moments, composite=True)
MASK = np.array([True, False, True])
KEYS = [
    1,
    (0, -1, 1),
    (slice(None, None, -1), None, slice(1, 3)),
    (..., 0),
    [0, 0, -1],
    (slice(None), MASK),
    ([1, 0], slice(None), [1, 1]),
    (0, slice(None), [1, 0, 1]),
]
PRODUCTS = [
    ((3,), (3,)),
    ((2, 3), (3,)),
    ((3,), (3, 2)),
    ((2, 3), (3, 2)),
    ((2, 1, 2, 3), (2, 3, 1)),
    ((3,), (2, 3, 2)),
    ((2, 2, 3), (3,)),
]

# Each case is (function, *arguments).
WRITTEN = {
    **LIBRARY,
    "where": [
        (lambda x, y: ag.where(MASK, x, y), array(2, 1), array(3)),
        (lambda x, y: ag.where(x > y, x, y), 0.3, 0.7),
        (lambda x, y: ag.where(x > y, x, y), 0.7, 0.3),
    ],
    "cusp": [(lambda g, x: g * x + cusps.cusp(g, x, x == 0, False), array(2, 1), array(3))],
    "clip": [
        (ag.clip, np.array([-2.0, 0.1, 2.0]), np.array([[-1.0], [-0.5]]), 1.0),
        *((ag.clip, x, -1.0, 1.0) for x in (-2.0, 0.1, 2.0)),
    ],
    "sum": reduction(ag.sum),
    "mean": reduction(ag.mean),
    "mse": [(PRIMITIVES["mse"], array(2, 3), array(2, 3))],
    "normalize": [
        (lambda *args, axis=axis: PRIMITIVES["normalize"](*args, axis=axis, eps=0.01), *inputs)
        for axis in [(-1,), (-2,)]
        for inputs in [(array(4, 3), array(3), array(3))]
    ],
    "prod": [*reduction(ag.prod), (ag.prod, np.array([2.0, 0.0, 0.5, 0.0, 1.5]))],
    "max": reduction(ag.max),
    "min": reduction(ag.min),
    "var": reduction(ag.var) + reduction(ag.var, ddof=1)[:1],
    "std": reduction(ag.std) + reduction(ag.std, ddof=1)[:1],
    "norm": reduction(ag.norm),
    "logsumexp": reduction(ag.logsumexp),
    "cumsum": normaliser(ag.cumsum),
    "cumprod": [*normaliser(ag.cumprod), (ag.cumprod, np.array([2.0, 0.0, 0.5, 0.0, 1.5]))],
    "softmax": normaliser(ag.softmax),
    "log_softmax": normaliser(ag.log_softmax),
    "reshape": [(lambda x: ag.reshape(x, (3, -1)), array(2, 3)), (ag.ravel, 0.5)],
    "transpose": [(lambda x: ag.transpose(x, (1, 2, 0)), array(2, 3, 2))],
    "broadcast_to": [(lambda x: ag.broadcast_to(x, (2, 2, 3)), x) for x in (array(2, 1), 0.5)],
    "astype": [(lambda x: ag.astype(x, np.float64), x) for x in (array(3), 0.5)],
    "scalar": [(shapes.to_scalar, array(1, 1))],
    "concatenate": [
        (lambda x, y: ag.concatenate([x, y, np.ones((1, 2)), x]), array(1, 2), array(2, 2)),
        (lambda x, y: ag.concatenate([x, y], -1), array(2, 1), array(2, 2)),
    ],
    "stack": [
        (lambda x, y: ag.stack([x, y, x], 1), array(2), array(2)),
        (lambda x, y: ag.stack([x, 2.0, y]), 0.3, -0.7),
    ],
    "index": [(lambda x, key=key: x[key], array(2, 3, 2)) for key in KEYS],
    "scatter": [
        (lambda x: indexing.scatter(x, key=(slice(1, 3),), shape=(4,)), array(2)),
        (
            lambda x: indexing.scatter(x, np.array([2, 0, 2]), key=(indexing.ARRAY,), shape=(4,)),
            array(3),
        ),
    ],
    "@": [(ag.matmul, array(*left), array(*right)) for left, right in PRODUCTS],
    "linear": [(ag.linear, array(*rows, 3), array(2, 3), array(2)) for rows in [(), (2,), (2, 2)]],
    "conv2d": [(sliding(windows.conv2d, groups=2), array(1, 2, 2, 3), array(2, 1, 2, 2), array(2))],
    "conv_transpose2d": [
        (sliding(windows.conv_transpose2d, groups=1), array(1, 2, 2), array(1, 1, 2, 2))
    ],
    "correlate2d": [(sliding(windows.correlate2d, groups=1), array(1, 2, 3), array(1, 2, 2))],
    "max_pool2d": [(sliding(windows.max_pool2d), array(1, 2, 3))],
    "max_unpool2d": [(sliding(windows.max_unpool2d), array(1, 2, 2), array(1, 2, 3))],
    "avg_pool2d": [(lambda x: sliding(windows.avg_pool2d)(x, 4.0), array(1, 2, 3))],
    "spread2d": [(sliding(windows.spread2d), array(1, 2, 2))],
    "cross_entropy": [
        (lambda z: entropy.cross_entropy(z, np.eye(2, 3, dtype=np.int8), 2.0), array(2, 3)),
        (entropy.cross_entropy, array(2, 3), array(2, 3), 1.5),
    ],
    "Σ": [(lambda x, y: ag.sum([x, 2.0, y, x]), 0.3, -0.7)],
    "dot": [
        (lambda x, y, z: ag.dot([x, y], [z, 2.0]), 0.3, -0.7, 1.2),
        (lambda x, y, z: ag.dot([x, y], [x, z], bias=y), 0.3, -0.7, 1.2),
    ],
    "part": [(lambda x: sum((z * z).sum() for z in moments(x, axis=(-1,))), array(3))],
    "moments": [
        (lambda x: moments(x, axis=(-1,))[2], array(2, 3)),
        (lambda x: ag.concatenate(moments(x, axis=(-1,))), array(3)),
    ],
    "logΣexp": [(lambda x, y: ag.logsumexp([x, 0.5, y]), 0.3, -0.7)],
}


def elementwise_cases(op):
    """Floats and broadcast arrays, from every stretch of the real line where the op is defined."""
    count, cases = len(op.rules), []
    for centres in [(0.4, 0.8, 0.6), (-0.6, 1.3, 0.4), (1.2, -0.7, 0.4)]:
        floats = centres[:count]
        if np.isfinite(op(*floats)):
            sizes = [(2, 1), (3,), ()] if count > 1 else [(2, 2)]
            arrays = [
                x + rng.uniform(-0.1, 0.1, size) for x, size in zip(floats, sizes, strict=False)
            ]
            cases += [(op, *floats), (op, *arrays)]
    if count > 1:
        cases.append((op, 0.4, *cases[1][2:]))  # a Value that meets a Tensor
    return cases


def cases_of(name):
    op = PRIMITIVES[name]
    if name in WRITTEN:
        return WRITTEN[name]
    return elementwise_cases(op) if op.scalar and not op.variadic else []


CASES = {name: cases_of(name) for name, op in PRIMITIVES.items() if op.rules and name != "loop"}
