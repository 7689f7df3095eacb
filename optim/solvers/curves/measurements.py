"""The data of a curve fit as users have it, made into clean arrays and weighted residuals."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autograd.base.inputs import as_array, as_operand, private
from autograd.base.primitive import shape_of
from optim.numerics.linear_algebra import Array, Mask

UNIT = "Choose a unit, as with ({name} - start) / np.timedelta64(1, 'D')"


class BadPoints(ValueError):
    """Some of the numbers in the data cannot be fitted."""


class TooFewPoints(BadPoints, TypeError):
    """There are more parameters than points, for which SciPy raises a `TypeError`."""


class Measurements(NamedTuple):
    """`sigma` is None, an error for each measured y, or their covariance matrix.

    If some y are missing, `kept` has the places of the others in the flattened y. The model still
    gets every x, since its value at one point may depend on the others. Only points
    without an x are cut, and `cut` marks those among the given ones.
    """

    x: Any
    y: Array
    sigma: Array | None
    kept: NDArray[np.intp] | None = None
    cut: Mask | None = None

    @property
    def measured(self) -> Array:
        """y without what is missing."""
        return self.y if self.kept is None else self.y.take(self.kept)

    @property
    def is_correlated(self) -> bool:
        return self.sigma is not None and self.sigma.ndim > self.y.ndim

    @property
    def whitener(self) -> Array | None:
        """What turns misfits into independent residuals of variance 1."""
        if self.sigma is None:
            return None
        return whitening_matrix(self.sigma) if self.is_correlated else 1 / self.sigma


def whitening_matrix(covariance: Array) -> Array:
    """L⁻¹ for the covariance LLᵀ."""
    if not is_covariance(covariance):
        raise np.linalg.LinAlgError(
            "a sigma with a row and a column for each point is their covariance matrix, and must "
            "be symmetric and positive definite"
        )
    return np.linalg.inv(np.linalg.cholesky(covariance))


def is_covariance(matrix: Array) -> bool:
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    scales = np.sqrt(matrix.diagonal())
    return bool((abs(matrix - matrix.T) <= 1e-6 * scales * scales[:, None]).all())


def residuals(
    p: dict[Any, Any],
    model: Callable[..., Any],
    x: Any,
    y: Array,
    whitener: Array | None,
    kept: NDArray[np.intp] | None = None,
) -> Any:
    """The misfits of `model(x, *p)`, in units of their errors."""
    curve = model(private(x), *p.values())
    if curve is None:
        raise TypeError("the model returned None; it must return a value for each y")
    if type(curve) is not np.ndarray or curve.dtype != float:
        curve = as_operand(curve)
    if (shape := shape_of(curve)) != shape_of(y):
        if _squeezed(shape) == _squeezed(shape_of(y)):
            curve = np.reshape(curve, shape_of(y))
        elif _squeezed(shape):
            raise ValueError(
                f"the model returned shape {shape}, but y has shape {shape_of(y)}; it must return "
                "a value for each y"
            )
    misfit = curve - y if kept is None else np.take(curve - y, kept)
    if whitener is None:
        return misfit
    return whitener @ misfit if whitener.ndim > y.ndim else misfit * whitener


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]


def floats(data: Any, name: str) -> tuple[Array, Mask | None]:
    """float64 with NaN for what is masked or missing, and where that is, if anywhere."""
    if type(data) is np.ndarray and data.dtype == float:
        return data, None
    if isinstance(data, np.ma.MaskedArray):
        return np.where(data.mask, np.nan, floats(data.data, name)[0]), np.ma.getmaskarray(data)
    if holds_times(data):
        raise TypeError(f"{name} holds dates or durations. {UNIT.format(name=name)}")
    if hasattr(data, "to_numpy") and hasattr(data, "isna"):  # pandas has a missing value of its own
        return data.to_numpy(float, na_value=np.nan), None
    return as_array(data).astype(float), None


def holds_times(data: Any) -> bool:
    first = np.ravel(data[:1] if isinstance(data, list | tuple) else data)[:1]
    return first.dtype.kind in "mM" or any(
        hasattr(item, "isoformat") or hasattr(item, "total_seconds") for item in first
    )


def inputs(x: Any) -> tuple[Any, Mask | None]:
    """Numbers as float64, as SciPy passes them. Tables, dates and the like stay as they are."""
    if type(x) is np.ndarray and x.dtype == float:
        return x, None
    if hasattr(x, "columns"):
        return x.astype({c: float for c in x.columns if x[c].dtype == np.float32}), None
    if isinstance(x, list | tuple) and any(isinstance(row, np.ma.MaskedArray) for row in x):
        x = np.ma.stack(x)
    if isinstance(x, list | tuple | np.ndarray) or hasattr(x, "to_numpy"):
        try:
            return floats(x, "x")
        except (TypeError, ValueError):  # dates, labels, or arrays of different lengths
            pass
    return x, None


def errors_of(sigma: Any, shape: tuple[int, ...]) -> tuple[Array | None, Mask | None]:
    """`sigma` in the shape of y, or as a covariance matrix."""
    if sigma is None:
        return None, None
    sigma, mask = floats(sigma, "sigma")
    if sigma.size == 1 or _squeezed(sigma.shape) == _squeezed(shape):
        flat = sigma.reshape(shape if sigma.size > 1 else ())
        return np.broadcast_to(flat, shape), None if mask is None else mask.reshape(flat.shape)
    if len(shape) == 1 and sigma.shape == shape * 2:
        return sigma, None
    raise ValueError(
        f"sigma has shape {sigma.shape}, but y has shape {shape}; give one number, one for each y, "
        "or their covariance matrix"
    )


def _by_point(bad: Mask, shape: tuple[int, ...]) -> Mask | None:
    """Which of the points a mask over x belongs to. Several variables are rows, or else columns."""
    if bad.shape[-len(shape) :] == shape:
        return np.asarray(bad.reshape(-1, *shape).any(axis=0))
    if bad.shape[:1] == shape:
        return np.asarray(bad.reshape(*shape, -1).any(axis=1))
    return None


def _numbers_read(table: Any, curve: Callable[[Any], Any]) -> Array:
    """A table's numeric columns as rows, but for those with gaps that the model does without."""
    numbers = table.select_dtypes("number")
    array = numbers.to_numpy(float, na_value=np.nan).T
    is_read = np.ones(len(array), bool)
    for i in np.flatnonzero(~np.isfinite(array).all(axis=1)):
        with contextlib.suppress(Exception), np.errstate(all="ignore"):  # it asks for the column
            without = curve(table.drop(columns=[numbers.columns[i]]))
            is_read[i] = not np.array_equal(without, curve(table.copy()), equal_nan=True)
    return np.asarray(array[is_read])


def cleaned(
    x: Any, y: Any, sigma: Any, nan_policy: str | None, check: bool, curve: Callable[[Any], Any]
) -> Measurements:
    """A point is missing if it is masked, NaN where those are omitted, or has an infinite error.
    Other NaNs raise. `curve(x)` is the model at its start.
    """
    (x, x_mask), (y, y_mask) = inputs(x), floats(y, "y")
    if y.ndim != 1 and len(_squeezed(y.shape)) <= 1:
        y, y_mask = y.ravel(), None if y_mask is None else y_mask.ravel()
    if not y.size:
        raise ValueError("y is empty, so there is nothing to fit")
    sigma, sigma_mask = errors_of(sigma, y.shape)
    # The fit keeps its data, and the user may fill the same arrays with the next experiment.
    given = Measurements(*(a.copy() if type(a) is np.ndarray else a for a in (x, y, sigma)))
    numbers = _numbers_read(x, curve) if hasattr(x, "select_dtypes") else x
    is_numeric = type(numbers) is np.ndarray and numbers.dtype == float
    is_clean = np.isfinite(y).all() and (not is_numeric or np.isfinite(numbers).all())
    if is_clean and (
        sigma is None or ((given.is_correlated or sigma.min() > 0) and np.isfinite(sigma).all())
    ):
        return given

    left_out, lacks_x = np.zeros((2, *y.shape), bool)
    arrays = {"y": (y, y_mask)} | ({"x": (numbers, x_mask)} if is_numeric else {})
    if sigma is not None:
        errors = sigma.diagonal() if given.is_correlated else sigma
        arrays["sigma"] = errors, sigma_mask
        left_out |= errors == np.inf  # how users of SciPy give a point no weight
    for name, (array, mask) in arrays.items():
        gaps = np.isnan(array) if nan_policy == "omit" else mask
        if (
            gaps is not None
            and (points := _by_point(np.broadcast_to(gaps, array.shape), y.shape)) is not None
        ):
            left_out |= points
            lacks_x |= points & (name == "x")
    for name, (array, _) in arrays.items():
        bad = ~(array > 0) if name == "sigma" else ~np.isfinite(array) & check
        bad |= np.isnan(array) & (nan_policy == "raise")
        points = _by_point(bad, y.shape)
        if points is not None and (rows := np.argwhere(points & ~left_out)).size:
            kind = "zero, negative or NaN" if name == "sigma" else "inf or NaN"
            raise BadPoints(
                f"{name} is {kind} in row {rows[0][0]} ({len(rows)} of the {y.size} points); leave "
                "such points out, as nan_policy='omit' does for NaN"
            )
    if left_out.all():
        raise BadPoints(
            "every point is masked or NaN or has an infinite sigma, so there is nothing to fit"
        )
    x, y, sigma, kept = *given[:3], ~left_out
    if sigma is not None and left_out.any():
        sigma = sigma[np.ix_(kept, kept)] if given.is_correlated else sigma[kept]
    if (cut := lacks_x.ravel() if lacks_x.any() else None) is not None:
        x, y, kept = points_of(x, ~lacks_x), y[~lacks_x], kept[~lacks_x]
    places = None if kept.all() else np.flatnonzero(kept)
    return Measurements(x, np.where(kept, y, 0.0), sigma, places, cut)


def points_of(x: Any, chosen: Mask) -> Any:
    """The chosen points of an array or a table, whose variables are rows or else columns."""
    in_rows = type(x) is np.ndarray and x.shape[-chosen.ndim :] == chosen.shape
    return x[..., chosen] if in_rows else x[chosen]
