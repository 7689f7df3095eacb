"""What `curve_fit(..., batched=True)` returns: an entry of everything for each fit."""

from __future__ import annotations

import collections
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from autograd import jacfwd, vmap
from autograd.transforms.functional import as_output
from optim.numerics.box import Box
from optim.numerics.convergence import Status
from optim.numerics.linear_algebra import Array, Mask
from optim.solvers.curves.result import CHANGED, CurveFit, FitWarning, by_name
from optim.solvers.curves.table import Table
from optim.solvers.function import sensitivity
from optim.solvers.layout import laid_out
from optim.solvers.report import Uncertain

MOST_CAUSES = 100


class Fits:
    """`x`, `cov`, `stderr`, `status`, `success`, `chi2`, `dof` and `nit`, with the fits in front.

    It unpacks as `popt, pcov = fits`. A fit that could not start has NaN and `Status.NOT_FINITE`,
    and `causes` says why for the first hundred of those.
    """

    def __init__(self, table: Table) -> None:
        self._table: Table | None = table
        self._layout, self._box, self.names = table.layout, table.box, table.layout.names
        shape, size = table.shape, len(self.names)
        self.x, self.cov = np.full((*shape, size), np.nan), np.full((*shape, size, size), np.nan)
        self.chi2, self.dof = np.full(shape, np.nan), np.full(shape, np.nan)
        self.nit = np.zeros(shape, int)
        self.status = np.full(shape, Status.INTERRUPTED, object)
        self.causes: dict[int, str] = {}
        self.finite_differences: str | None = None

    def record(self, rows: Any, x: Array, cov: Array, chi2: Array, dof: Array, nit: Any) -> None:
        """Fits that have converged, with the covariances of their free parameters."""
        if not (free := self._layout.free).all():
            cov = np.eye(len(free))[:, free] @ cov @ np.eye(len(free))[free]
        self._put(rows, x, cov, chi2, dof, nit, Status.CONVERGED)

    def record_fit(self, row: int, fit: CurveFit) -> None:
        self._put(row, fit.x, fit.cov, fit.chi2, fit.dof, fit.nit, fit.status)
        self.finite_differences = self.finite_differences or fit.finite_differences
        if fit.status is Status.NOT_FINITE:
            self.record_error(row, fit.message)

    def record_error(self, row: int, cause: Exception | str) -> None:
        self._put(row, np.nan, np.nan, np.nan, np.nan, 0, Status.NOT_FINITE)
        if len(self.causes) < MOST_CAUSES:
            self.causes[int(row)] = str(cause)

    def _put(self, rows: Any, *values: Any) -> None:
        place = np.unravel_index(rows, self.chi2.shape)
        fields = self.x, self.cov, self.chi2, self.dof, self.nit, self.status
        for field, value in zip(fields, values, strict=True):
            field[place] = value

    @property
    def success(self) -> Mask:
        return np.asarray(self.status == Status.CONVERGED)

    @property
    def cost(self) -> Array:
        return self.chi2 / 2

    @property
    def stderr(self) -> Array:
        return np.sqrt(self.cov.diagonal(axis1=-2, axis2=-1))

    @property
    def params(self) -> dict[str, Array]:
        return {name: self.x[..., i] for i, name in enumerate(self.names)}

    @property
    def errors(self) -> dict[str, Array]:
        return dict(zip(self.names, np.moveaxis(self.stderr, -1, 0), strict=True))

    @property
    def active_mask(self) -> Any:
        """In the shape of `x`: −1 on the lower bound, 1 on the upper one, else 0."""
        sides, free, (lower, upper) = np.zeros(self.x.shape, int), self._layout.free, self._box
        if lower is not None and upper is not None:
            sides[..., free] = (self.x[..., free] >= upper) * 1 - (self.x[..., free] <= lower)
        return sides

    @property
    def message(self) -> str:
        """How many fits ended in each way."""
        counts = collections.Counter(self.status.flat).most_common()
        text = f"{self.status.size} fits: " + ", ".join(f"{n} {s.name}" for s, n in counts)
        for row, cause in list(self.causes.items())[:1]:
            text += f"; in fit {row}, {cause}"
        if self.finite_differences:
            text += f"; they took finite differences because of {self.finite_differences}"
        return text

    def row(self, *index: int) -> CurveFit:
        """One of the fits in full, to print or to plot."""
        if self._table is None:
            raise AttributeError("the data are not pickled with the fits")
        row = int(np.arange(self.chi2.size).reshape(self.chi2.shape)[index])
        if not self.success[index]:
            return self._table.fit_one(row)
        fit, x = self._table.fit_one(row, start=self.x[index]), self.x[index]
        if not (abs(fit.x - x) <= 0.01 * self.stderr[index] + 1e-7 * abs(x)).all():
            raise RuntimeError(CHANGED)
        return fit

    def propagate(self, function: Callable[..., Any]) -> Uncertain:
        """For each fit, a function of the parameters that it names, with its standard error."""
        named, size = by_name(function, self.names), len(self.names)
        x, cov = self.x.reshape(-1, size), self.cov.reshape(-1, size, size)

        def f(p: Any) -> Any:
            return as_output(named({name: p[i] for i, name in enumerate(self.names)}))

        def one(p: Array) -> tuple[Array, Array]:
            layout = laid_out(p, Box())[0]
            return sensitivity(f, layout, Box())

        with np.errstate(all="ignore"):
            usable = np.isfinite(x).all(axis=1)
            value, slopes = one(x[usable][0])
            values = np.full((len(x), *value.shape), np.nan)
            jacobians = np.full((len(x), *slopes.shape), np.nan)
            try:
                values[usable] = vmap(f)(x[usable])
                jacobians[usable] = vmap(jacfwd(f))(x[usable]).reshape(-1, *slopes.shape)
                is_right = np.allclose(jacobians[usable][0], slopes, rtol=1e-6, atol=0)
            except Exception:  # the first call has shown that the function itself is sound
                is_right = False
            for row in () if is_right else np.flatnonzero(usable):
                values[row], jacobians[row] = one(x[row])
            is_open = np.isinf(cov.diagonal(axis1=1, axis2=2))[:, None]
            variances = (jacobians @ np.where(np.isinf(cov), 0.0, cov) * jacobians).sum(axis=-1)
            errors = np.where((is_open & (jacobians != 0)).any(axis=-1), np.inf, np.sqrt(variances))
        shape = self.chi2.shape + value.shape
        return Uncertain(values.reshape(shape), errors.reshape(shape))

    def _unpacked(self) -> tuple[Array, Array]:
        if not self.success.all():
            warnings.warn(f"some fits found no minimum. {self.message}", FitWarning, stacklevel=3)
        return self.x, self.cov

    def __iter__(self) -> Iterator[Array]:
        return iter(self._unpacked())

    def __getitem__(self, index: Any) -> Any:
        return self._unpacked()[index]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_table": None}

    def __repr__(self) -> str:
        lines, good, width = [self.message], self.success, max(map(len, self.names))
        for name, x, errors in zip(self.names, self.x[good].T, self.stderr[good].T, strict=True):
            if good.any():
                low, middle, high = np.percentile(x, [16, 50, 84])
                lines.append(
                    f"  {name:<{width}}  median {middle:.6g}, 68% within {low:.6g} to {high:.6g}, "
                    f"median error {np.median(errors):.2g}"
                )
        return "\n".join(lines)
