"""Cholesky factors and triangular systems, on one pool of threads.

NumPy and SciPy each bring a BLAS with its own threads, and a loop that wakes both runs many times
slower than either. So all large work goes to NumPy, and SciPy gets only what it runs on one thread.
"""

from __future__ import annotations

import functools
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

EPS = 2.0**-52
TINY = 12  # up to this size NumPy serves too, so that a first fit need not wait for SciPy to load
SMALL = 63  # LAPACK starts no threads for a matrix up to this size
BLOCKS_FROM, BLOCK = 200, 48


@functools.cache
def _scipy() -> Any:
    import scipy.linalg

    return scipy.linalg


def cholesky(matrix: Array, shift: Array | float = 0.0) -> Array | None:
    """The upper triangle U with UᵀU = matrix + diag(shift), or None if that is not definite."""
    size = len(matrix)
    if TINY < size <= SMALL:
        upper, failed = _scipy().lapack.dpotrf(_shifted(matrix, shift).T, 0, 1, 1)
        return None if failed else upper
    if size >= BLOCKS_FROM:
        return _cholesky_in_blocks(matrix, np.broadcast_to(shift, size))
    try:
        # Column-major suits LAPACK.
        return cast(Array, np.linalg.cholesky(_shifted(matrix, shift).T).T)
    except np.linalg.LinAlgError:
        return None


def _shifted(matrix: Array, shift: Array | float) -> Array:
    shifted = matrix.copy()
    shifted.ravel()[:: len(matrix) + 1] += shift
    return shifted


def _cholesky_in_blocks(matrix: Array, shifts: Array) -> Array | None:
    """Some columns at a time, so that nearly all the work is in matrix products."""
    size, lower = len(matrix), np.zeros(matrix.shape)
    for start in range(0, size, BLOCK):
        end = min(start + BLOCK, size)
        left = matrix[start:, start:end] - lower[start:, :start] @ lower[start:end, :start].T
        corner, below = cholesky(left[: end - start], shifts[start:end]), left[end - start :]
        if corner is None:
            return None
        lower[start:end, start:end] = corner.T
        if end < size:
            inverse = invert_upper(corner)
            rough = below @ inverse  # one correction wins back the digits that an inverse loses
            np.add(rough, (below - rough @ corner) @ inverse, out=lower[end:, start:end])
    return lower.T


def triangle_of(rows: Array) -> Array:
    """The R of rows = QR. RᵀR is rowsᵀrows, without the digits lost in forming that."""
    return cast(Array, np.linalg.qr(rows, "r"))


def solve_upper(upper: Array, vector: Array, transposed: bool = False) -> Array:
    """U⁻¹ v, or U⁻ᵀ v."""
    if len(upper) <= TINY:
        inverse = invert_upper(upper)
        return vector @ inverse if transposed else inverse @ vector
    return _scipy().blas.dtrsv(upper, vector, trans=transposed)  # type: ignore[no-any-return]


def solve_factored(upper: Array, vector: Array) -> Array:
    """(UᵀU)⁻¹ v."""
    if len(upper) <= TINY:
        return cast(Array, (inverse := invert_upper(upper)).dot(vector.dot(inverse)))
    return solve_upper(upper, solve_upper(upper, vector, True))


def invert_upper(upper: Array) -> Array:
    """U⁻¹, by halves: [[A, B], [0, C]]⁻¹ = [[A⁻¹, −A⁻¹BC⁻¹], [0, C⁻¹]]."""
    if len(upper) <= TINY:
        try:
            return cast(Array, np.linalg.inv(upper))
        except np.linalg.LinAlgError:
            return np.full(upper.shape, np.nan)
    if len(upper) <= SMALL:
        return _scipy().lapack.dtrtri(upper)[0]  # type: ignore[no-any-return]
    half = len(upper) // 2
    inverse = np.zeros(upper.shape)
    first = inverse[:half, :half] = invert_upper(upper[:half, :half])
    second = inverse[half:, half:] = invert_upper(upper[half:, half:])
    inverse[:half, half:] = -first @ upper[:half, half:] @ second
    return inverse
