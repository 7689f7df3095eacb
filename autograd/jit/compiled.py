"""`jit`: keep a function's traces, run the one whose guards hold, or else make a new one."""

from __future__ import annotations

import functools
import sys
import types
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.base.mode import current_mode
from autograd.base.tree import leaves_of, tree_map
from autograd.graph.assignment.assignable import Assignable, unwrapped
from autograd.graph.node import Node
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.jit import cache, policy
from autograd.jit.capture.guards import MISS
from autograd.jit.program.terms import Untraceable

if TYPE_CHECKING:
    from autograd.jit.replay import Replay

MAX_TRACES = 32
KEEPS_CHANGING = (
    "its shapes, branches or captured values keep changing; pass what changes as a float or array "
    "argument, and choose with np.where rather than if"
)


class EagerWarning(UserWarning):
    """A function under `jit` runs without being compiled. Its results are right, only slower."""


class Compiled:
    """A function under `jit`. `eager_reason` says why it was last not compiled, or is None."""

    def __init__(
        self, function: Callable[..., Any], quiet: bool = False, after: int = 0, patience: int = 0
    ) -> None:
        if not callable(function):
            raise TypeError(f"jit takes a function, but got {function!r:.60}; write jit(f)(x)")
        functools.update_wrapper(self, function, updated=())
        self.__wrapped__ = function
        self.eager_reason: str | None = None
        self._quiet, self._after, self._patience = quiet, after, patience
        self._budget = policy.Budget()  # with a patience, its family's takes its place
        self._replays: list[Replay] = []  # the most recently used first
        self._latest: Callable[[Any, Any], Any] = lambda args, kwargs: MISS
        self._calls = self._misses = 0  # since the budget, and since the cache, last took note
        self._takes_nodes = self._has_warned = False

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._calls += 1
        result = self._latest(args, kwargs)
        return self._call_otherwise(args, kwargs) if result is MISS else result

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        # `@jit` has taken the name under which pickle would look for the function.
        function: Any = self.__wrapped__
        if type(function) is types.FunctionType and _named_like(function) is self:
            function = self._by_name
        return Compiled, (function, self._quiet, self._after, self._patience)

    @functools.cached_property
    def _by_name(self) -> Callable[..., Any]:
        """A copy of the function, which any process finds under this attribute's name."""
        f: Any = self.__wrapped__
        twin = types.FunctionType(f.__code__, f.__globals__, None, f.__defaults__, f.__closure__)
        functools.update_wrapper(twin, f)
        del twin.__wrapped__  # type: ignore[attr-defined]
        twin.__kwdefaults__, twin.__qualname__ = f.__kwdefaults__, f"{f.__qualname__}._by_name"
        return twin

    def _call_otherwise(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._after > 0:
            self._after -= 1
            return self._plain(args, kwargs)
        if _needs_graph(args, kwargs):
            return self.__wrapped__(*args, **kwargs)
        if any(isinstance(x, Assignable) for x in leaves_of((args, kwargs))):
            args, kwargs = tree_map(unwrapped, (args, kwargs))
            return self(*args, **kwargs)
        for replay in self._replays[1:]:
            if (result := replay.run(args, kwargs)) is not MISS:
                self._prefer(replay)
                return result
        self._misses += 1
        if self._misses.bit_count() == 1 or self._may_trace():  # looking has its price too
            family = policy.family_of([self.__wrapped__, *args])
            if self._patience:
                self._budget = policy.pooled_budget(family, self._patience)
            for trace in cache.traces_of(family):
                bound = trace.bound_to(self.__wrapped__, args, kwargs)
                if bound is not None and (result := bound.run(args, kwargs)) is not MISS:
                    self._adopt(bound, family)
                    return result
        self._budget.earn(self._calls)
        self._calls = 0
        if self._may_trace():
            try:
                result = self._trace(args, kwargs).run(args, kwargs)
            except Untraceable as refusal:
                reason, place = refusal.reason, refusal.place
            else:
                # A comparison can tip the other way by rounding, and fail the trace's own guard.
                return self._plain(args, kwargs) if result is MISS else result
            result = self._plain(args, kwargs)  # first, since it may simply be a call that raises
            self._budget.refuse()
            self._explain(reason, place)
            return result
        if self._replays and self.eager_reason is None:
            self._explain(KEEPS_CHANGING, None)
        return self._plain(args, kwargs)

    def _may_trace(self) -> bool:
        return self._budget.traces >= 1 and self._budget.wait <= 0

    def _trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Replay:
        from autograd.jit.record import record  # loads LLVM

        replay = record(self.__wrapped__, args, kwargs)
        self._budget.spend(replay.size)
        self._adopt(replay, policy.family_of([self.__wrapped__, *args]))
        return replay

    def _adopt(self, replay: Replay, family: Hashable) -> None:
        self.eager_reason, self._misses = None, 0
        self._prefer(replay)
        if replay.unbound is not None:
            cache.keep(family, replay.unbound)

    def _prefer(self, replay: Replay) -> None:
        others = [other for other in self._replays if other is not replay]
        self._replays, self._latest = [replay, *others[: MAX_TRACES - 1]], replay.run

    def _plain(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call the function itself, on nodes only if it has shown that it cannot do without."""
        if not self._takes_nodes:
            try:
                return self.__wrapped__(*args, **kwargs)
            except AttributeError as error:
                given = any(error.obj is x for x in leaves_of((args, kwargs)))
                if not (given and _is_input(error.obj) and hasattr(Tensor, error.name or "")):
                    raise
                self._takes_nodes = True  # it calls `x.tanh()`, say, as it may when compiled
        args, kwargs = tree_map(_as_node, (args, kwargs))
        return tree_map(_as_plain, self.__wrapped__(*args, **kwargs))

    def _explain(self, reason: str, place: tuple[str, int] | None) -> None:
        code = getattr(self.__wrapped__, "__code__", None)
        filename, line = place or ((code.co_filename, code.co_firstlineno) if code else ("?", 0))
        self.eager_reason = f"{reason} ({filename}, line {line})"
        if not (self._quiet or self._has_warned):
            self._has_warned = True
            name = getattr(self, "__name__", type(self.__wrapped__).__name__)
            message = f"jit runs {name} without compiling it, because {self.eager_reason}"
            warnings.warn(message, EagerWarning, stacklevel=4)

    def program(self, *args: Any, **kwargs: Any) -> str:
        """The simplified program for these arguments, as text. Nothing is run or changed.

        >>> print(jit(lambda x: (x * 1 + 2) * (x + 2)).program(1.0))
        v0: float64 = input argument 0
        v1: float64 = v0 + 2.0
        v2: float64 = v1 * v1
        return v2
        """
        from autograd.jit.record import describe

        try:
            return describe(self.__wrapped__, args, kwargs)
        except Untraceable as refusal:
            raise TypeError(f"there is no program, because {refusal.reason}") from None

    def scan(self, *batches: Any) -> Any:
        """Call the function on `batches[0][i], batches[1][i], ...` for each i, in one native loop.

        The function returns one number, and `scan` the array of them.

        >>> jit(lambda row: (row * row).sum()).scan(np.array([[1.0, 2.0], [3.0, 4.0]]))
        array([ 5., 25.])
        """
        arrays = [np.asarray(batch) for batch in batches]
        if len({len(x) for x in arrays}) != 1:
            raise ValueError(
                f"scan needs batches of one length, but got {[len(x) for x in arrays]}"
            )
        results = np.empty(len(arrays[0]))
        if len(results):
            arrays = [x if x[0].flags.c_contiguous else np.ascontiguousarray(x) for x in arrays]
        done = 0
        while done < len(results):
            result = self(*(x[done] for x in arrays))
            results[done] = result.item() if isinstance(result, Node | np.ndarray) else result
            done += 1
            if self._replays and len(results) - done > 3:
                from autograd.jit.scan import Turn, can_scan, scan

                if can_scan(self._replays[0], arrays):
                    rest = [x[done:] for x in arrays]
                    taken = scan([Turn(self._replays[0], rest, results[done:])])
                    done, self._calls = done + taken, self._calls + taken
        return results

    def scan_in_turns(self, stacks: Sequence[Sequence[Any]], rounds: int) -> list[Any] | None:
        """`scan` on stacks of different shapes, which take turns with equal shares in each round.

        The latest calls must have been on these shapes, in this order. Returns each stack's
        results, or None if the run ended early, after any number of steps.
        """
        from autograd.jit.scan import Turn, can_take_turns, scan

        replays = self._replays[: len(stacks)][::-1]
        turns = [Turn(r, s, np.empty(len(s[0]))) for r, s in zip(replays, stacks, strict=False)]
        if len(turns) < len(stacks) or not can_take_turns(turns):
            return None
        self._calls += (taken := scan(turns, rounds))
        results = [turn.results for turn in turns]
        return results if taken == sum(map(len, results)) else None


def _named_like(function: types.FunctionType) -> Any:
    """What goes by the function's name in its module."""
    found = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        found = getattr(found, name, None)
    return found


def _is_input(x: Any) -> bool:
    return isinstance(x, float) or (isinstance(x, np.ndarray) and x.dtype.kind == "f")


def _as_node(x: Any) -> Any:
    kind = Value if isinstance(x, float) else Tensor
    return kind(x, requires_grad=False) if _is_input(x) else x


def _as_plain(x: Any) -> Any:
    return x.data if isinstance(x, Node) and not x.requires_grad else x


def _needs_graph(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether something around this call is recording it: `grad`, another trace, or a graph."""
    mode = current_mode()
    if mode.differentiating or mode.tracer or mode.on_node or mode.on_write:
        return True
    return any(isinstance(x, Node) and x.op is not None for x in leaves_of((args, kwargs)))


def jit(function: Callable[..., Any], *, quiet: bool = False, after: int = 0) -> Compiled:
    """Compile a function, a gradient or a whole training step to machine code.

    The result is what the plain call would have returned, with the same effects on gradients and
    parameters. What cannot be replayed runs uncompiled, with one warning unless `quiet`. With
    `after=n`, the first n calls run uncompiled, for a function that may be called only a few times.

    >>> from autograd import grad
    >>> slope = jit(grad(lambda x: x**3 if x > 0 else -x))
    >>> slope(2.0), slope(3.0), slope(-1.0)
    (12.0, 27.0, -1.0)
    """
    return Compiled(function, quiet, after)


def when_it_pays(
    function: Callable[..., Any], ops: float, entries: float = 0, expected: float | None = None
) -> Compiled:
    """`jit` for the library's own loops. A plain call runs so many ops over so many entries.

    Given the number of calls that are `expected`, it goes by that and by its own calls alone, so a
    run repeats to the last bit. Otherwise it counts the calls of all functions of the same code.
    """
    patience = policy.patience(ops, entries)
    if expected is None:
        return Compiled(function, quiet=True, patience=patience)
    return Compiled(function, quiet=True, after=0 if expected >= patience else patience)
