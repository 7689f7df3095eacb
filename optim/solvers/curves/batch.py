"""One fit for each row of y. Blocks of rows take their steps together, so memory stays bounded."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from autograd import vmap
from autograd.base.tree import leaves_of, rebuilt
from autograd.jit import when_it_pays
from optim.numerics.box import Box
from optim.numerics.convergence import Status
from optim.numerics.linear_algebra import Array, Mask
from optim.solvers.curves import lockstep
from optim.solvers.curves.lockstep import IS_OVER, IS_TAKEN, Task
from optim.solvers.curves.many import Fits
from optim.solvers.curves.measurements import BadPoints
from optim.solvers.curves.result import CurveFit
from optim.solvers.curves.single import Request
from optim.solvers.curves.table import Table

BLOCK, SLICE = 1 << 19, 1 << 16  # measurements that are held at a time, and stepped in one call
QUIET_SECONDS = 2.0


def _mapped(method: Callable[..., Any], task: Task, rows: dict[str, Any], points: Any) -> Any:
    def one(rows: dict[str, Any], points: Any) -> Any:
        return method(task._replace(**rows), *points)

    return vmap(one, in_axes=(0, 1), out_axes=-1)(rows, points)


class Slices:
    """Many fits, whose model is mapped over slices of one size, so that it compiles once."""

    def __init__(self, table: Table, ops: int) -> None:
        most = max(SLICE // table.points, 1)
        self.size = min(1 << (table.count - 1).bit_length(), 1 << most.bit_length() - 1)
        entries = self.size * table.points * ops * (1 + len(table.layout.vector))
        calls = 10 * math.ceil(table.count / self.size)
        self._call = when_it_pays(_mapped, 100 + 20 * ops, 10 * entries, calls)
        self.box = Box(*(None if side is None else side[:, None] for side in table.box))
        self.robust = table.request.robust

    def choose(self, task: Task, by_row: tuple[str, ...], active: Any) -> None:
        """Work on these rows of the task's data from now on."""
        blanks: dict[str, Any] = dict.fromkeys(by_row)
        self._shared, self._count = task._replace(**blanks), len(active)
        padded = np.resize(active, -(-len(active) // self.size) * self.size)
        self._current = [
            {name: getattr(task, name).take(rows, axis=0) for name in by_row}
            for rows in padded.reshape(-1, self.size)
        ]
        self._order = (np.arange(len(padded)) % len(active)).reshape(-1, self.size)

    def of(self, method: Callable[..., Any], *points: Array) -> Any:
        parts = [
            self._call(method, self._shared, data, tuple(x.take(order, axis=1) for x in points))
            for data, order in zip(self._current, self._order, strict=True)
        ]
        columns = zip(*map(leaves_of, parts), strict=True)
        return rebuilt(parts[0], [np.concatenate(x, axis=-1)[..., : self._count] for x in columns])


def _in_lockstep(table: Table, rows: Any, fits: Fits, slices: Slices) -> Mask:
    """Fit these rows, and record those that end at a clear minimum. Returns which did."""
    task, by_row, counts, is_sound = table.task(rows)
    free, is_done = table.layout.free, np.zeros(len(rows), bool)
    state = lockstep.begun(slices.box.trial(task.start.T[free], np.zeros(1)))
    active, nit, chosen = np.flatnonzero(is_sound), np.zeros(len(rows), int), 0
    for _ in range(min(lockstep.MOST_TRIALS, table.request.max_iter)):
        if not len(active):
            break
        if len(active) != chosen:
            slices.choose(task, by_row, active)
        chosen, found = len(active), lockstep.advanced(slices, state.take(active, axis=1))
        state[:, active] = found
        nit[active] += found[IS_TAKEN] > 0
        active = active[found[IS_OVER] == 0]
    if not len(ended := np.flatnonzero(state[IS_OVER])):
        return is_done
    slices.choose(task, by_row, ended)
    is_clear, total, ways = lockstep.arrived(slices, state.take(ended, axis=1))
    if not len(done := ended[is_clear]):
        return is_done
    x, total, ways = task.start[done], total[is_clear], ways[..., is_clear]
    x[:, free], dof = state[: free.sum(), done].T, counts[done] - free.sum()
    one = task._replace(**{name: getattr(task, name)[done[0]] for name in by_row})
    if lockstep.confirms(one, x[0, free], total[0]):  # a plain call has the last word
        cov = np.einsum("kib,kjb->ijb", ways, ways) * (
            1 if table.request.is_absolute else total / dof
        )
        fits.record(rows[done], x, np.moveaxis(cov, -1, 0), total, dof, nit[done])
        is_done[done] = True
    return is_done


@contextlib.contextmanager
def _progress(total: int) -> Iterator[Callable[[int], None]]:
    """A bar that appears once the run has proved to be long."""
    began, done, bar = time.monotonic(), 0, None

    def advance(count: int) -> None:
        nonlocal done, bar
        done += count
        if bar is not None:
            bar.update(count)
        elif done < total and time.monotonic() - began > QUIET_SECONDS:
            from tqdm import tqdm

            bar = tqdm(total=total, initial=done, unit="fit", leave=False)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()


def _pilot(table: Table) -> CurveFit | None:
    """A first fit on its own. It shows what the model is like, and raises its author's mistakes."""
    errors: list[Exception] = []
    for row in np.linspace(0, table.count - 1, min(table.count, 16)).astype(int):
        try:
            if (fit := table.fit_one(row, may_compile=False)).status is not Status.NOT_FINITE:
                return fit
        except BadPoints:
            continue
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return None


def fit_rows(request: Request, x: Any, y: Any, p0: Any, sigma: Any) -> Fits:
    """Rows that lockstep cannot settle, and all those of a model that it cannot run, go alone."""
    table = Table(request, x, y, p0, sigma)
    fits, pilot = Fits(table), _pilot(table)
    ops = pilot.ops if pilot is not None and lockstep.suits(pilot) else 0
    slices = Slices(table, ops)
    block = max(BLOCK // table.points // slices.size, 1) * slices.size
    with _progress(table.count) as advance, contextlib.suppress(KeyboardInterrupt):
        for start in range(0, table.count, block):
            rows = np.arange(start, min(start + block, table.count))
            if ops:
                try:
                    with np.errstate(all="ignore"):
                        is_done = _in_lockstep(table, rows, fits, slices)
                except Exception:  # it may branch on a parameter, which `vmap` cannot follow
                    ops = 0
                else:
                    advance(int(is_done.sum()))
                    rows = rows[~is_done]
            for row in rows:
                try:
                    fit = table.fit_one(row, may_compile=not ops)
                except Exception as error:  # one bad row spoils no other
                    fits.record_error(row, error)
                else:
                    fits.record_fit(row, fit)
                advance(1)
    return fits
