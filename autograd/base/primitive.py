"""A primitive is one row of the table of operations: a kernel and its derivative rules."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from autograd.base.mode import quiet

# A float, an array or a node. Rules use only operators and primitives, so they run on all three.
Numeric: TypeAlias = Any
Rule: TypeAlias = Callable[..., Numeric]

_ARRAY = np.ndarray
PRIMITIVES: dict[str, Primitive] = {}  # every built-in row, by name


class Symbolic:
    """Anything that takes over the primitives applied to it, as a node does to record them."""

    __slots__ = ()
    _priority = 0  # among several such operands, the highest decides

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        raise NotImplementedError


class Primitive:
    """An operation with one rule per input: `rule(g, out, *inputs)` is g · ∂out/∂input.

    `scalar` is the kernel on floats (None if there is none) and `array` the kernel on arrays.
    Settings such as `axis` reach kernel and rules by keyword. An input without a rule, such as
    a condition or an index, gets no gradient.

    - `variadic`: any number of inputs; the single rule returns a list with a share for each.
    - `selects`: a rule can send back an exact zero for an input that was not chosen.
    - `discrete`: the result is a plain boolean or integer, not a node.
    - `kink(*inputs)`: true where there is no derivative, and the rule follows a convention.
    """

    custom = False  # true for a user's own op

    def __init__(
        self,
        name: str,
        scalar: Callable[..., Any] | None,
        array: Callable[..., Any],
        *rules: Rule | None,
        doc: str | None = None,
        variadic: bool = False,
        selects: bool = False,
        discrete: bool = False,
        kink: Callable[..., Any] | None = None,
    ) -> None:
        self.name = self.__name__ = name
        self.scalar, self.array = scalar, array
        self.rules: tuple[Any, ...] = rules
        self.variadic, self.selects, self.discrete, self.kink = variadic, selects, discrete, kink
        self._most_inputs = getattr(array, "nin", sys.maxsize)
        self.__doc__ = doc
        if not self.custom:
            PRIMITIVES[name] = self

    @property
    def __signature__(self) -> inspect.Signature:
        """For `help` and editors: the inputs have the names that the rules give them."""
        rule = next(filter(None, self.rules), None)
        names = list(inspect.signature(rule).parameters.values())[2:] if rule else []
        inputs = names or [inspect.Parameter("x", inspect.Parameter.POSITIONAL_ONLY)]
        first = [p.replace(kind=p.POSITIONAL_ONLY, annotation=p.empty) for p in inputs]
        return inspect.Signature(inputs if self.variadic or self.custom else first)

    def __repr__(self) -> str:
        return f"<primitive {self.name}>"

    def __call__(self, *operands: Numeric, **params: Any) -> Numeric:
        """Apply the operation: nodes give a node, and plain numbers give a plain number."""
        leader, has_ints = None, False
        for operand in operands:
            kind = type(operand)
            if kind is _ARRAY or kind is float or kind is bool:
                continue
            if isinstance(operand, Symbolic):
                if leader is None or operand._priority > leader._priority:
                    leader = operand
            elif kind is int:
                has_ints = True  # a tracer needs to see them, to keep `labels + 1` whole numbers
            elif not isinstance(operand, np.generic):
                from autograd.base.inputs import as_operand  # lists, DataFrames: the slow way in

                return self(*map(as_operand, operands), **params)
        if leader is not None:
            return leader._apply(self, operands, params)
        if has_ints:
            operands = tuple([float(x) if type(x) is int else x for x in operands])
        return self.compute(operands, params)

    def compute(self, values: Sequence[Any], params: dict[str, Any]) -> Any:
        """Run the kernel on plain values, with IEEE results where Python's floats would raise."""
        if self.scalar is not None:
            for value in values:
                if type(value) is not float and type(value) is not bool:
                    break
            else:
                try:
                    return self.scalar(*values)
                except (ArithmeticError, ValueError):
                    return float(quiet().run(self.array, *values))
        if len(values) > self._most_inputs:  # NumPy would store its result in the extra one
            raise TypeError(
                f"'{self.name}' got {len(values)} inputs, but takes {self._most_inputs}"
            )
        try:
            if not params:  # passing no keywords takes as long as a small kernel
                return quiet().run(self.array, *values)
            return quiet().run(self.array, *values, **params)
        except ValueError as error:
            if self.custom:
                raise
            shapes = " and ".join(str(np.shape(value)) for value in values)
            problem = (
                f"shapes {shapes} do not fit" if values[1:] else f"shape {shapes} does not fit"
            )
            raise ValueError(f"{problem} the op '{self.name}': {error}") from None


def shape_of(x: Numeric) -> tuple[int, ...]:
    """The shape of a float, an array or a node."""
    return getattr(x, "shape", ())
