"""`gradcheck`: compare a function's derivatives with finite differences."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd.diagnose import blame, message
from autograd.diagnose.nonfinite import find_origin
from autograd.diagnose.subject import Subject
from autograd.diagnose.trial import Mismatch, Trial
from autograd.graph.node import Node
from autograd.graph.rehearsal import rehearsal
from autograd.graph.sources import SourceLine, source_of
from autograd.ops.shapes import size_of
from autograd.transforms.loops.row import repeat

WORK = 40_000  # ops × directions; past it, the entries of a large model are moved in groups


class GradcheckError(AssertionError):
    """A derivative is wrong. The fields say what the message does, and are None where unknown.

    - `op`, `source`: the name of the op at fault, and the line that used it.
    - `input`, `index`: the variable, and the entry in it, whose derivative is wrong.
    - `analytic`, `numeric`: that derivative by the rules, and by finite differences.
    - `pattern`: such as "sign flipped", "constant factor 2", "upstream gradient ignored" or "cut".
    """

    op: str | None = None
    source: SourceLine | None = None
    input: str | None = None
    index: tuple[int, ...] | None = None
    analytic: float | None = None
    numeric: float | None = None
    pattern: str | None = None


@dataclass(frozen=True)
class Checked:
    """A passed check: the variables it covered, and the entries in which there is no derivative."""

    inputs: tuple[str, ...]
    entries: int
    order: int
    kinks: tuple[str, ...]
    only_ours: bool = False  # the function has no op with a rule of the user's

    def __repr__(self) -> str:
        count = f"{self.entries:,} {'entry' if self.entries == 1 else 'entries'}"
        notes = f"; no derivative in {_some(self.kinks)}" if self.kinks else ""
        notes += "\nOnly stepgrad's own rules were checked; see check_engine." * self.only_ours
        return f"gradcheck passed to order {self.order}: {count} of {_some(self.inputs)}{notes}"


def _some(names: tuple[str, ...]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4:,} more" if names[4:] else "")


def gradcheck(f: Callable[..., Any], *args: Any, order: int = 1) -> Checked:
    """Check the derivatives of `f(*args)` up to `order`; a wrong one raises `GradcheckError`.

    It covers the floats and float arrays in `args`, nested or not, and every parameter that `f`
    uses: `f` may be a module, take one, or capture one. Integers are passed on as they are,
    unless there is nothing else to differentiate. The check runs in float64 with dropout held
    fixed, and changes nothing. Where `f` has no derivative, as at a kink, it warns.

    >>> gradcheck(lambda x, y: np.tanh(x * y).sum(), np.array([0.5, -1.0]), 2.0, order=2)
    gradcheck passed to order 2: 3 entries of x, y
    Only stepgrad's own rules were checked; see check_engine.
    """
    __tracebackhide__ = True  # pytest shows the caller's line, and not this function
    if not callable(f):
        raise TypeError(f"gradcheck takes a function and its arguments, but got {f!r:.60}")
    if not isinstance(order, int | np.integer) or order < 1:
        raise ValueError(f"order must be a whole number from 1 up, but got {order!r}")
    with rehearsal(), np.errstate(all="ignore"):
        outcome = _check(Subject(f, args), order)
    if isinstance(outcome, GradcheckError):
        raise outcome
    if outcome.kinks:
        warnings.warn(
            f"gradcheck found no derivative to check in {_some(outcome.kinks)}: the function has "
            "a kink, a jump or the edge of its domain there. Move the point a little.",
            stacklevel=2,
        )
    return outcome


def _check(subject: Subject, order: int) -> Checked | GradcheckError:
    names, variables = subject.names, list(subject.names)
    if not sum(map(size_of, variables)):
        raise ValueError("there is nothing to check: pass floats, arrays or a module after f")
    first = trial = Trial(subject.program, variables)
    if np.isnan(first.base.numbers).any() or not first.live.any():
        return _undefined(first)
    if not np.array_equal(first.moved(np.zeros(0, int), np.zeros(0)).numbers, first.base.numbers):
        raise ValueError(
            "the function gives another result each time, so it has no derivative to check. Draw "
            "random numbers outside it, or with autograd.random, which gradcheck holds fixed."
        )
    unchecked: set[int] = set()
    for degree in range(1, order + 1):
        trial = first if degree == 1 else Trial(trial.derivative(), variables)
        cost = 40 + sum(1 + size_of(node) // 200 for node in trial.base.order)
        mismatch = trial.search(probes=max(16, WORK // cost))
        fault = next(filter(None, _faults(first, trial, degree, mismatch)), None)
        if mismatch or fault:
            return _failure(trial, names, degree, mismatch, fault)
        unchecked.update(trial.unchecked)
    kinks = tuple(message.entry_name(first, names, entry) for entry in sorted(unchecked))
    only_ours = not any(x.op.custom or x.op is repeat for x in first.base.order)  # a loop hides ops
    return Checked(tuple(names.values()), len(first.point), order, kinks, only_ours)


def _faults(
    first: Trial, trial: Trial, degree: int, mismatch: Mismatch | None
) -> Iterator[blame.Fault | None]:
    """Check ops one by one. A user's own always is: the whole function may drown its error."""
    variable = trial.locate(mismatch.entry)[0] if mismatch else None
    for graph, order in [(trial, 1), (first, degree)][:degree]:
        for call in blame.calls(graph, variable):
            if mismatch or call.op.custom:
                yield blame.fault_in(call, order)


def _undefined(trial: Trial) -> GradcheckError:
    origin = find_origin(trial.base.output) if isinstance(trial.base.output, Node) else None
    node = origin and origin.node
    what = "is not finite" if trial.live.size else "returns no numbers"
    text = f"the function {what} at this point, so there is no derivative to check"
    where = message.place_of(node)
    return _located(GradcheckError(text + (f"; that begins{where}" if where else "")), node)


def _failure(
    trial: Trial,
    names: dict[Node, str],
    degree: int,
    mismatch: Mismatch | None,
    fault: blame.Fault | None,
) -> GradcheckError:
    lines, node, pattern = [], None, None
    if fault is not None:
        node, pattern = fault.node, fault.pattern
        lines += message.accuse(fault)
    if mismatch is not None:
        head, *values = message.describe(trial, names, mismatch, degree, "f")
        lines += [f"In the whole function, {head}" if fault else f"Wrong: {head}", *values]
    if fault is not None:
        inputs = fault.trial.variables
        local = {x: "input" if len(inputs) == 1 else f"input{i}" for i, x in enumerate(inputs)}
        head, *values = message.describe(fault.trial, local, fault.mismatch, fault.order, "out")
        if mismatch is None or values != lines[-2:]:
            lines += [f"In the op alone, {head}", *values]
        if mismatch is None:
            trial, names, mismatch = fault.trial, local, fault.mismatch
    assert mismatch is not None
    variable, index = trial.locate(mismatch.entry)
    if fault is None:
        if np.isfinite(mismatch.analytic):
            pattern, node = blame.other_cause(trial, mismatch)
        else:
            origin = find_origin(trial.base.output)
            pattern, node = "not finite", origin and origin.node
        lines += message.excuse(pattern, names[variable], node)

    error = _located(GradcheckError("\n".join(lines)), node)
    error.input, error.index, error.pattern = names[variable], index, pattern
    error.analytic, error.numeric = mismatch.analytic, mismatch.numeric
    return error


def _located(error: GradcheckError, node: Node | None) -> GradcheckError:
    if node is not None and node.op is not None:
        error.op, error.source = node.op.name, source_of(node)
    return error
