"""The data of many fits as users have it, read some rows at a time."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from autograd.base.inputs import private
from optim.numerics.linear_algebra import Array, Mask
from optim.solvers.curves.lockstep import Task
from optim.solvers.curves.measurements import floats, inputs, is_covariance, whitening_matrix
from optim.solvers.curves.result import CurveFit
from optim.solvers.curves.single import Request, parameters_of
from optim.solvers.layout import flattened


class Table:
    """The data of all the fits. x, sigma and p0 are each shared, or have a row for each fit."""

    def __init__(self, request: Request, x: Any, y: Any, p0: Any, sigma: Any) -> None:
        self.request, y = request, _array(y)
        if y.ndim < 2 or not y.size:
            raise ValueError(
                f"batched=True needs a row of y for each fit, but y has shape {y.shape}"
            )
        self.shape, self.points = y.shape[:-1], y.shape[-1]
        self.count, self.y = math.prod(self.shape), y
        self._read_starts(p0)
        self.layout, self.box = parameters_of(request, self._start(0, np.nan_to_num), clip=True)
        request.require_enough(self.points, self.layout, self.box)
        self.is_x_shared = self._is_shared(x)
        self.x = inputs(x)[0] if self.is_x_shared and not np.ma.isMaskedArray(x) else _array(x)
        self.sigma = None if sigma is None else _array(sigma)
        self.covariance: Array | None = None
        if self.sigma is not None:
            self._read_errors(self.sigma)

    def _read_starts(self, p0: Any) -> None:
        """Those that differ from row to row, by name or by position."""
        self.p0, self.starts = p0, {}
        if hasattr(p0, "columns"):
            self.p0 = p0 = dict(p0.items())
        if isinstance(p0, Mapping):
            columns = {name: floats(x, "p0")[0] for name, x in p0.items() if np.ndim(x)}
        elif isinstance(p0, list | tuple) and len({np.shape(x) for x in p0}) > 1:
            columns = {i: floats(x, "p0")[0] for i, x in enumerate(p0) if np.ndim(x)}
        else:
            columns = (
                dict(enumerate(np.moveaxis(floats(p0, "p0")[0], -1, 0))) if np.ndim(p0) > 1 else {}
            )
            self.p0 = [1.0] * len(columns) or p0
        for key, column in columns.items():
            if column.shape != self.shape:
                raise ValueError(
                    f"p0 must be one start, a row for each of the {self.count} fits, or a dict "
                    f"with a number or an array of shape {self.shape} for each parameter"
                )
            self.starts[key] = column

    def _start(self, row: int, convert: Any = float) -> Any:
        if not self.starts:
            return self.p0
        start = dict(self.p0) if isinstance(self.p0, Mapping) else list(self.p0)
        for key, column in self.starts.items():
            start[key] = convert(self._rows(column, row))
        return start

    def _is_shared(self, x: Any) -> bool:
        """An x in the shape of y may yet be several variables that all the fits share."""
        if isinstance(x, tuple | dict) or np.shape(x)[: len(self.shape)] != self.shape:
            return True
        if np.ndim(x) <= len(self.shape) or self.points not in np.shape(x)[len(self.shape) :]:
            return True
        if self.count > 100:
            return False
        try:
            with np.errstate(all="ignore"):
                curve = self.request.model(private(inputs(x)[0]), *flattened(self.layout.start))
        except Exception:
            return False
        return np.size(curve) == self.points and self.count > 1

    def _read_errors(self, sigma: Any) -> None:
        if sigma.shape == (self.points,) * 2 and (
            sigma.shape != self.y.shape or is_covariance(floats(sigma, "sigma")[0])
        ):
            self.covariance = floats(sigma, "sigma")[0]
            self._matrix = whitening_matrix(self.covariance)
            return
        if sigma.shape == self.shape and sigma.shape != (self.points,):
            sigma = sigma[..., None]
        if sigma.shape not in ((), (1,), (self.points,), (*self.shape, 1), self.y.shape):
            raise ValueError(
                f"sigma has shape {sigma.shape}, but y has shape {self.y.shape}; give one number, "
                "one for each point, for each fit or for each y, or the points' covariance matrix"
            )
        self.sigma = sigma

    def _rows(self, array: Any, rows: Any) -> Any:
        return array[np.unravel_index(rows, self.shape)]

    def _errors(self, rows: Any) -> Any:
        if self.covariance is not None or self.sigma is None or self.sigma.ndim < 2:
            return self.sigma
        return self._rows(self.sigma, rows)

    def fit_one(self, row: int, may_compile: bool = True, start: Any = None) -> CurveFit:
        x = self.x if self.is_x_shared else self._rows(self.x, row)
        if start is None:
            start = self._start(row)
        elif isinstance(self.p0, Mapping):  # a list would set free the defaults that stayed fixed
            named = zip(self.layout.names, start, self.layout.free, strict=True)
            start = {name: value for name, value, free in named if free or name in self.p0}
        y, sigma = self._rows(self.y, row), self._errors(row)
        return self.request.fit(x, y, start, sigma, clip=True, may_compile=may_compile)

    def task(self, rows: Any) -> tuple[Task, tuple[str, ...], Array, Mask]:
        """These fits, the fields with a row each, their counts of points, and which are sound."""
        request, names = self.request, self.layout.names
        start = np.tile(flattened(self.layout.start), (len(rows), 1))
        for key, column in self.starts.items():
            place = names.index(key) if isinstance(key, str) else key
            if not (isinstance(request.fixed, Mapping) and names[place] in request.fixed):
                start[:, place] = self._rows(column, rows)
        x = self.x if self.is_x_shared else floats(self._rows(self.x, rows), "x")[0]
        (y, gaps), whitener = floats(self._rows(self.y, rows), "y"), None
        gaps = np.isnan(y) if request.nan_policy == "omit" else gaps
        counts = np.full(len(rows), float(self.points))
        if self.covariance is not None:
            whitener = self._matrix
        elif self.sigma is not None or (gaps is not None and gaps.any()):
            sigma = floats(1.0 if self.sigma is None else self._errors(rows), "sigma")[0]
            whitener = np.where(sigma > 0, 1 / sigma, np.nan) * np.ones_like(y)
            if gaps is not None:
                y, whitener = np.where(gaps, 0.0, y), np.where(gaps, 0.0, whitener)
            counts -= (whitener == 0).sum(axis=1)  # also where sigma is infinite
        is_sound = np.isfinite(start).all(axis=1) & (counts > self.layout.free.sum())
        if (
            isinstance(x, np.ndarray) and x.dtype == float
        ):  # a model may hide a NaN, as `where` does
            is_known = np.isfinite(np.ma.filled(x, np.nan))
            is_sound &= is_known.reshape(1 if self.is_x_shared else len(rows), -1).all(axis=1)
        task = Task(
            request.model,
            tuple(self.layout.free.tolist()),
            self.box,
            request.robust,
            start,
            x,
            y,
            whitener,
        )
        by_row = {"start", "y"} | ({"x"} if not self.is_x_shared else set())
        by_row |= {"whitener"} if whitener is not None and self.covariance is None else set()
        return task, tuple(sorted(by_row)), counts, is_sound


def _array(data: Any) -> Any:
    """An array as it is, so that no copy of all the data is made."""
    return data if isinstance(data, np.ndarray) else floats(data, "the data")[0]
