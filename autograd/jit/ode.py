"""`odeint` compiles by itself, since even a short solve in Python costs a good part of compiling.

A tracked solution is then one node. Its Jacobian is found with it, because whatever f reads may
have changed by the time of the backward pass.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from types import CellType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from autograd.base.inputs import as_operand, private
from autograd.base.mode import changed_mode, current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, Symbolic, has_derivative, innermost
from autograd.base.tree import leaves_of, rebuilt, tree_map
from autograd.graph.state import data_of
from autograd.jit.compiled import Compiled
from autograd.ops import shapes
from autograd.transforms.batching import Batched, examples_of
from autograd.transforms.loops.scan import announce
from autograd.transforms.nested import pull_through
from autograd.transforms.ode.solve import MOST_STEPS, integrate
from autograd.transforms.tangents import Dual, split

MOST_TRACKED = 256  # entries, each with a column of the Jacobian
ABOVE_ALL = 1000  # a level above those of the caller's transforms


def odeint(
    f: Callable[..., Any],
    y0: Any,
    t: Any,
    args: Sequence[Any] = (),
    *,
    rtol: Any = None,
    atol: Any = None,
    hmax: float = 0.0,
    mxstep: int = 0,
    tfirst: bool = False,
) -> Any:
    """Solve y' = f(y, t, *args) from y(t[0]) = y0, as SciPy's `odeint` does. Row i is y(t[i]).

    It can be differentiated in `y0`, `t`, `args` and whatever `f` uses, and compiled. A step ends
    wherever a comparison, `%`, `abs` or the like in `f` flips. Its error stays below
    atol + rtol·|y|, where rtol defaults to 1.49e-8 and atol follows the size of the solution. No
    step is longer than 1/32 of the whole time, or than a positive `hmax`. `mxstep` (5,000) limits
    the steps between two times, and those that stiffness forces in all. Past it, or if y explodes
    or chatters, there is an `IntegrationError`.

    >>> from autograd import grad
    >>> decayed = lambda k: odeint(lambda y, t: -k * y, 2.0, [0.0, 1.0])[-1, 0]
    >>> print(f"{decayed(1.0):.6f} {grad(decayed)(1.0):.6f}")
    0.735759 -0.735759
    >>> filled = lambda end: odeint(lambda y, t: 3 if t < end else 0, 0.0, [0.0, 9.0])[-1, 0]
    >>> print(f"{filled(2.0):.6f} {grad(filled)(2.0):.6f}")
    6.000000 3.000000
    """
    if not isinstance(args, tuple | list):
        raise TypeError("odeint's args must be a tuple; for a single one, write args=(a,)")
    announce(mxstep or MOST_STEPS)
    options = rtol, atol, hmax, mxstep, tfirst
    if current_mode().tracer is None:
        problem = InitialValueProblem(*_opened(f), as_operand(y0), as_operand(t), args)
        if (solution := _compiled_solution(problem, options)) is not None:
            return solution
    return integrate(f, y0, t, args, *options)


class InitialValueProblem(NamedTuple):
    f: Callable[..., Any]
    captured: dict[int, Any]  # what belongs in the cells of f's closure, by their position
    y0: Numeric
    t: Numeric
    args: Sequence[Any]


def _opened(f: Callable[..., Any]) -> tuple[Callable[..., Any], dict[int, Any]]:
    """*Closure conversion*: the numbers that f captures become inputs, so that they may change."""
    captured = {}
    for i, cell in enumerate(f.__closure__ or () if type(f) is FunctionType else ()):
        x: Any = cell.cell_contents if cell != CellType() else None
        items = x.values() if type(x) is dict else x if type(x) in (list, tuple) else [x]
        if 0 < len(items) <= MOST_TRACKED and all(map(_is_real, items)):
            captured[i] = x
    return _closed(f, dict.fromkeys(captured)), captured


def _is_real(x: Any) -> bool:
    return isinstance(x, float | Symbolic) or (type(x) is np.ndarray and x.dtype.kind == "f")


def _closed(f: Any, captured: dict[int, Any]) -> Any:
    if not captured:
        return f
    cells = (CellType(captured[i]) if i in captured else x for i, x in enumerate(f.__closure__))
    closed = FunctionType(f.__code__, f.__globals__, None, f.__defaults__, tuple(cells))
    closed.__kwdefaults__ = f.__kwdefaults__
    return closed


def _solved(problem: InitialValueProblem, options: Any) -> Numeric:
    f, captured, y0, t, args = problem
    return integrate(_closed(f, captured), y0, t, args, *options)


def _traced(f: Any, problem: InitialValueProblem, options: Any, places: Sequence[int]) -> Any:
    """The solution, and its derivative in each entry of the leaves at these places.

    `f` is there for the cache, which goes by the functions among the arguments.
    """
    if (tracer := current_mode().tracer) is None:
        return None
    leaves = leaves_of(problem)
    count, start = sum(np.size(leaves[i]) for i in places), 0
    for i in places:
        units = np.eye(count, np.size(leaves[i]), -start).reshape(count, *np.shape(leaves[i]))
        leaves[i] = Dual(leaves[i], Batched(units, ABOVE_ALL), ABOVE_ALL + 1)
        start += np.size(leaves[i])
    with changed_mode(level=ABOVE_ALL + 1):
        found = _solved(rebuilt(problem, leaves) if places else problem, options)
    y, slopes = split(found, ABOVE_ALL + 1)
    if has_derivative(y) or getattr(y, "_level", 0) > 0:
        raise tracer.refusal("f reads a tracked number that is neither captured nor in args")
    return y, examples_of(np.zeros(y.shape) if slopes is None else slopes, ABOVE_ALL, count)


def _compiled_solution(problem: InitialValueProblem, options: Any) -> Numeric:
    """None if it has to be solved in Python."""
    leaves, mode = leaves_of(problem), current_mode()
    places = [i for i, x in enumerate(leaves) if has_derivative(x) and mode.recording]
    if sum(np.size(leaves[i]) for i in places) > MOST_TRACKED or mode.batches:
        return None
    numbers = tree_map(data_of, problem) if places else problem
    with changed_mode(differentiating=False, level=0, starts={}):
        found = Compiled(_traced, quiet=True, patience=1)(problem.f, numbers, options, places)
    if found is None or not places:
        return found and found[0]
    if not np.isfinite(found[1]).all():  # the zeros that stay zero are found on a graph
        return None
    return Linearized(numbers, options, places, *found)(*(leaves[i] for i in places))


class Linearized(Primitive):
    """A solve as an op of its tracked numbers. Only a higher derivative has to solve again."""

    custom = True

    def __init__(
        self, problem: InitialValueProblem, options: Any, places: list[int], y: Any, slopes: Any
    ) -> None:
        super().__init__("odeint", self._solution, self._shares, variadic=True)
        self.problem = tree_map(private, problem)
        self.options, self.places, self.y, self.slopes = options, places, y, slopes
        self.point = [leaves_of(self.problem)[i] for i in places]

    def _is_at_point(self, inputs: Iterable[Numeric]) -> bool:
        pairs = zip(inputs, self.point, strict=True)
        return all(not isinstance(x, Symbolic) and np.array_equal(x, known) for x, known in pairs)

    def _solution(self, *inputs: Numeric) -> Numeric:
        if self._is_at_point(inputs):
            return self.y
        leaves = leaves_of(self.problem)
        for i, x in zip(self.places, inputs, strict=True):
            leaves[i] = x
        y = _solved(rebuilt(self.problem, leaves), self.options)
        is_other = abs(innermost(y) - self.y).max() > 1e-4 * abs(self.y).max()
        if is_other and self._is_at_point(map(innermost, inputs)):
            raise RuntimeError(
                "a second derivative of odeint solves again, but something that f reads has "
                "changed since. Pass what changes in `args`."
            )
        return y

    def _shares(self, g: Numeric, out: Numeric, *inputs: Numeric) -> list[Numeric]:
        if not self._is_at_point(inputs):
            return pull_through(self._solution, inputs, g)
        flat, shares = self.slopes.reshape(len(self.slopes), -1) @ shapes.ravel(g), []
        for x in self.point:
            shares.append(shapes.reshape(flat[: np.size(x)], np.shape(x)))
            flat = flat[np.size(x) :]
        return shares
