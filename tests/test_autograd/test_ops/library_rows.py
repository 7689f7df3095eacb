"""Calls of the rows of linear algebra, and of the special functions that have an order."""

import numpy as np

from autograd.ops import linalg, rounding, special

rng = np.random.default_rng(5)


def plain(*shape):
    return rng.uniform(-1, 1, shape)


def regular(*shape):
    """Matrices whose eigenvalues and singular values are real, positive and well apart."""
    return 0.15 * plain(*shape) + np.eye(*shape[-2:]) * np.arange(1, shape[-1] + 1)


def joined(row, *signs, **params):
    """All results in one vector. An eigenvector's sign may jump, so those are squared."""

    def f(a):
        parts = zip(row(a, **params), signs, strict=True)
        return np.concatenate([x * x if is_free else x for x, is_free in parts], axis=None)

    return f


def with_order(row, *orders):
    return [(lambda x: row(*orders, x), x) for x in (0.7, np.array([0.6, 0.8]))]


ORDERED = ["zeta", "gammainc", "gammaincc", "stdtr", "jv", "yv", "iv", "ive", "kv"]
SINGULAR = np.array([[1.0, 2.0, 0.5], [2.0, 4.0, 1.0], [0.3, -1.0, 0.7]])

LIBRARY = {
    **{name: with_order(getattr(special, name), 1.5) for name in ORDERED},
    "betainc": with_order(special.betainc, 2.5, 1.5),
    "hyp2f1": with_order(special.hyp2f1, 0.5, 0.3, 2.5),
    "binom": [(special.binom, 3.4, 1.2), (special.binom, np.array([[3.4], [2.1]]), np.ones(2) / 2)],
    "round": [(lambda x: rounding.decimal(x, 1), 0.43)],
    **{  # away from their jumps
        name: [(row, 1.3, 0.5), (row, np.array([[1.3], [-0.8]]), np.array([0.5, -0.7]))]
        for name in ("floor_divide", "remainder", "fmod")
        for row in [getattr(rounding, name)]
    },
    "rint": [(rounding.rint, 0.3), (rounding.rint, np.array([-0.7, 1.2]))],
    "trusted": [(lambda x: x * linalg.trusted(x, order=1), plain(2))],
    "solve": [
        (linalg.solve, regular(2, 2), plain(2, 2, 1)),
        (linalg.solve, regular(2, 2, 2), plain(2, 3)),
    ],
    "solve_triangular": [
        (lambda a, b: linalg.substitute(a, b, lower=True), regular(2, 2, 2), plain(2, 1)),
    ],
    "inv": [(linalg.inv, regular(2, 2, 2))],
    "pinv": [
        (lambda a: linalg.pinv(a, cutoff=1e-15), regular(2, 2, 3)),
        (lambda a: linalg.pinv(a, cutoff=0.7), regular(3, 2)),
    ],
    "cholesky": [(linalg.cholesky, regular(3, 3)), (linalg.cholesky, regular(2, 2, 2))],
    "qr": [(joined(linalg.qr, False, False), regular(2, 3, 2))],
    "expm": [(linalg.expm, plain(2, 2, 2))],
    "cofactors": [(linalg.cofactors, regular(3, 3) / 2)],
    "det": [(linalg.det, SINGULAR), (linalg.det, plain(2, 2, 2))],
    "slogdet": [(joined(linalg.slogdet, False, False), -regular(3, 3))],
    "eig": [(joined(linalg.eig, False, True), regular(2, 2, 2))],
    "eigh": [(joined(linalg.eigh, False, True, UPLO="L"), regular(3, 3))],
    "eigvalsh": [(lambda a: linalg.eigvalsh(a, UPLO="U"), regular(2, 2, 2))],
    "svd": [
        (joined(linalg.svd, True, False, True, full_matrices=True), regular(2, 3)),
        (joined(linalg.svd, True, False, True, full_matrices=False), regular(1, 4, 2)),
    ],
    "svdvals": [(linalg.svdvals, regular(2, 2, 3))],
    "convolve": [
        (lambda a, v, mode=mode: linalg.convolved(a, v, mode=mode), plain(n), plain(m))
        for mode, n, m in [("full", 3, 2), ("valid", 4, 2), ("valid", 2, 2)]
    ],
}
