"""Call a user's function at a point: on plain numbers, or on leaves of a graph."""

from __future__ import annotations

import functools
import inspect
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from autograd import IntegrationError, jacfwd
from autograd.base.inputs import as_array
from autograd.base.mode import changed_mode
from autograd.base.primitive import shape_of
from autograd.base.private import Copies
from autograd.graph.assignment.versions import Pinned
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.jit import jit
from autograd.ops.shapes import size_of
from autograd.per_sample import Graph
from autograd.transforms.tangents import Dual
from optim.numerics.linear_algebra import Array, Mask
from optim.second_order.derivatives import Derive, joined, numbers_of, require_residuals
from optim.second_order.residuals import per_residual
from optim.solvers.layout import Layout

OURS = tuple(
    str(Path(__file__).parents[2] / name / "_")[:-1] for name in ("autograd", "optim", "nn")
)
# What `math.exp`, `math.sqrt`, an interpolator or an integrator raise beyond their reach.
OUT_OF_DOMAIN = OverflowError, ValueError, IntegrationError


def recorded(
    f: Callable[..., Any], layout: Layout, pieces: Sequence[Any], args: Any, is_wide: bool
) -> tuple[Any, list[Any]]:
    """The result with its graph, and the leaves. A `Value` gives way to float32; a Tensor not."""
    leaves = [Tensor(x) if is_wide or shape_of(x) else Value(x) for x in pieces]
    given = Pinned(leaves)  # whatever `f` assigns to them
    with changed_mode(recording=True, differentiating=True):
        return joined(_result(f, layout, leaves, args)), list(given.sources)


def derived(derive: Derive, call: tuple[Any, ...], extra: tuple[Any, ...]) -> Any:
    return derive(*recorded(*call), *extra)


def derived_forward(derive: Derive, call: tuple[Any, ...], extra: tuple[Any, ...]) -> Any:
    """`derived` for `with_jacobian`, in forward mode: a loop runs once, for values and slopes."""
    f, layout, pieces, args, _ = call
    leaves, outputs = [Tensor(x) for x in pieces], []

    def residuals(variables: list[Any]) -> Any:
        output = joined(_result(f, layout, variables, args))
        outputs.append(output.primal if type(output) is Dual else output)
        return output

    with changed_mode(recording=True):
        blocks = jacfwd(residuals)(leaves)
    require_residuals(outputs[0], leaves)
    columns = [np.reshape(numbers_of(block), (size_of(outputs[0]), -1)) for block in blocks]
    return numbers_of(outputs[0]), np.concatenate(columns, axis=1)


def _result(f: Callable[..., Any], layout: Layout, pieces: Sequence[Any], args: Any) -> Any:
    with Copies() as copies:
        return f(layout.built(pieces), *map(copies.of, args))


def widened(data: Any) -> Any:
    """float32 arrays as float64, so that a fit is as precise as its data allow."""
    return data.astype(float) if getattr(data, "dtype", None) == np.float32 else data


def numbers_from(result: Any) -> Array:
    """What a plain call returned, as an array of floats. Masked entries are left out."""
    if type(result) is np.ndarray and result.dtype == float:
        return result.copy()  # the function may write to it again
    if isinstance(result, np.ma.MaskedArray):
        return result.compressed().astype(float)
    if result is not None and not isinstance(result, list | tuple):
        return as_array(numbers_of(result)).astype(float)
    return np.asarray(numbers_of(joined(result)), float)


def place_of(error: BaseException) -> str:
    """The line of the user's code at which an error was raised, or from which a library was."""
    frames = [
        x for x in traceback.extract_tb(error.__traceback__) if not x.filename.startswith(OURS)
    ]
    own = [x for x in frames if "-packages" not in x.filename] or frames
    return f"{own[-1].filename}, line {own[-1].lineno}: {own[-1].line}".rstrip(": ") if own else ""


class Calls:
    """f(x, *args) of the free entries of x."""

    def __init__(self, f: Callable[..., Any], layout: Layout, args: Any) -> None:
        if not callable(f):
            raise TypeError(f"f must be a function of x, but got {type(f).__name__}")
        self.f, self.layout = f, layout
        self.args = tuple(map(widened, args if isinstance(args, tuple) else (args,)))
        self.needs_nodes = self.is_wide = False
        self.shape: tuple[int, ...] | None = None  # of the first result
        self.escape: Exception | None = None  # the latest error that was taken for a NaN
        self._mask: Mask | None = None

    @property
    def place(self) -> str:
        """Where the user's function is defined."""
        functions = [inspect.unwrap(x) for x in (self.f, *self.args) if callable(x)]
        functions = [x for x in functions if hasattr(x, "__code__")]
        own = [x.__code__ for x in functions if not x.__code__.co_filename.startswith(OURS)]
        return f"{own[0].co_filename}, line {own[0].co_firstlineno}" if own else "the function"

    def at(self, point: Array) -> tuple[Any, ...]:
        """The arguments of `recorded`."""
        return self.f, self.layout, self.layout.pieces(point), self.args, self.is_wide

    def first(self, point: Array) -> Array:
        """The first plain call, whose errors are those of the function's author."""
        try:
            found = self.plain(point)
        except (AttributeError, TypeError) as error:
            self.needs_nodes = True  # it may call `x.tanh()`, say
            try:
                found = self.plain(point)
            except Exception:
                raise error from None
        self.shape = found.shape
        return found

    def compiled(self, point: Array) -> Array:
        """`plain` under `jit`, with no derivatives."""
        return self.plain(point, self._program)

    @functools.cached_property
    def _program(self) -> Callable[..., Any]:
        return jit(_result, quiet=True)

    def plain(self, point: Array, call: Callable[..., Any] = _result) -> Array:
        pieces = self.layout.pieces(point.copy())
        if self.needs_nodes:
            pieces = [Tensor(x, requires_grad=False) for x in pieces]
        try:
            result = call(self.f, self.layout, pieces, self.args)
        except OUT_OF_DOMAIN as error:
            if self.shape is None:
                raise
            self.escape = error
            return np.full(self.shape, np.nan)
        if self.shape is None and isinstance(result, np.ma.MaskedArray):
            self._mask = np.ma.getmaskarray(result)
        found = numbers_from(result)
        if self.shape is not None and found.shape != self.shape:
            return np.full(self.shape, np.nan)  # np.ma has masked what left the domain
        return found

    def unmasked(self, weights: Array) -> Array:
        """The weights of the residuals that are left, if the function returns a masked array."""
        if self._mask is None:
            return weights
        return per_residual("weights", weights, self._mask.shape)[~self._mask]


def first_gap(calls: Calls, point: Array, result: Array, has_graph: bool) -> str | None:
    """Which row is inf or NaN: of the data if the graph shows it, and else of the result."""
    arrays = [("the result", result)]
    if has_graph:
        with np.errstate(all="ignore"):
            output, leaves = recorded(*calls.at(point))
        inputs = (x for node in Graph([output], leaves).order for x in node.inputs)
        arrays[:0] = [
            ("the data", x) for x in inputs if type(x) is np.ndarray and np.isnan(x).any()
        ]
    for name, array in arrays:
        if array.size > 1 and (gaps := np.argwhere(~np.isfinite(array))).size:
            advice = "leave that row out" + ", or try another start" * (name == "the result")
            return (
                f"row {gaps[0][0]} of {name} is {array[tuple(gaps[0])]} "
                f"({len(gaps)} of its {array.size} entries are not finite); {advice}"
            )
    return None
