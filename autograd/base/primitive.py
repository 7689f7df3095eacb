"""A primitive is one row of the table of operations: a kernel and its derivative rules."""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Callable, Container, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np

from autograd.base.inputs import as_operand
from autograd.base.mode import current_mode, quiet
from autograd.base.symbolic import Numeric as Numeric
from autograd.base.symbolic import Shape, settled
from autograd.base.symbolic import Symbolic as Symbolic
from autograd.base.symbolic import shape_of as shape_of

Rule: TypeAlias = Callable[..., Numeric]
# For each input, the axis that runs along an axis of the result, or None if it has no such axis.
Followed: TypeAlias = Sequence[int | None]

_ARRAY, _LOWEST = np.ndarray, -math.inf
PRIMITIVES: dict[str, Primitive] = {}  # every built-in row, by name


class Primitive:
    """An operation with one rule per input: `rule(g, out, *inputs)` is g · ∂out/∂input.

    `array` is its kernel. Settings such as `axis` reach kernel and rules by keyword. An input
    without a rule, such as an index, gets no gradient. If the kernel returns a tuple, `out` and `g`
    are tuples too, and `g` holds None for an output that was not used.

    A row of this class is *opaque*: nothing else is known about it, and it is always right, if
    slow. The kinds in `kinds.py` say more, and so do these:

    - `variadic`: any number of inputs; the single rule returns a list with a share for each.
    - `composite`: the kernel is written in other rows. Without rules, theirs are used.
    - `moves`: it only moves, repeats and adds up entries.
    - `discrete`: the result is a plain boolean or integer, not a node.
    - `overflows`: from finite inputs other than 0, an infinite result is an overflow, not a pole.
    - `annulled_by`: the inputs in which a zero gives 0 whatever the others are, where it gives 0.
    - `kink(*inputs)`: true where there is no derivative, and the rule follows a convention.
    - `numpy`: the names of the ufuncs that mean this row, if the kernel is not that ufunc itself.

    In pictures and steps an op is written as a call, `name(x, y)`, unless its row says otherwise:

    - `sign`: the operator that stands before its one input, or between several.
    - `written`: a template such as "|{0}|", or a function of inputs and settings that may give one.
    - `convention`: what the rule does at a kink, in words.
    """

    custom = False  # true for a user's own op
    moves = False
    checks = False  # it is there to raise an error, and so runs even if its result is not used
    hides_zeros = False  # its masks are coarser than those of an uncompiled call, as a loop's are
    scalar: Any = None  # a kernel on Python's floats
    is_arithmetic = False  # it has that, and a rule for each input
    # The rule of a composite row that has none. The transforms, which lie above, provide it.
    through_kernel: ClassVar[Callable[..., list[Numeric]]]

    def __init__(
        self,
        name: str,
        array: Callable[..., Any],
        *rules: Rule | None,
        doc: str | None = None,
        variadic: bool = False,
        composite: bool = False,
        moves: bool = False,
        discrete: bool = False,
        overflows: bool = False,
        annulled_by: Sequence[int] = (),
        kink: Callable[..., Any] | None = None,
        numpy: str = "",
        sign: str = "",
        written: str | Callable[..., str | None] | None = None,
        convention: str = "",
    ) -> None:
        self.name = self.__name__ = name
        self.array, self.__doc__ = array, doc
        self.is_derived = composite and not rules and not discrete
        self.rules: tuple[Any, ...] = (self._derived_rule,) if self.is_derived else rules
        self.variadic, self.composite = variadic or self.is_derived, composite
        # The positions of the inputs to which a gradient flows.
        self.with_rules: Container[int] = (
            range(sys.maxsize)
            if self.variadic
            else {i for i, rule in enumerate(rules) if rule is not None}
        )
        self.moves, self.discrete = moves or self.moves, discrete
        self.overflows, self.annulled_by, self.kink = overflows, annulled_by, kink
        self.numpy = [*numpy.split(), *([array.__name__] if isinstance(array, np.ufunc) else [])]
        self.sign, self.written, self.convention = sign, written, convention
        self._most_inputs = getattr(array, "nin", sys.maxsize)
        if not self.custom:
            PRIMITIVES[name] = self

    def __call__(self, *operands: Numeric, **params: Any) -> Numeric:
        """Apply the operation: nodes give a node, and plain numbers give a plain number."""
        leader, level, has_ints = None, _LOWEST, False
        for x in operands:
            kind = type(x)
            if kind is float or (kind is _ARRAY and not x.dtype.hasobject):
                continue
            if isinstance(x, Symbolic):
                if x._aliasing is not None and x._settled() is not x:
                    return self(*map(settled, operands), **params)
                if (own := x._level) > level:
                    leader, level = x, own
            elif kind is int:
                has_ints = True
            elif kind is not bool and not isinstance(x, np.generic):
                return self(*map(as_operand, operands), **params)  # lists, DataFrames
        if leader is not None:
            if (on_op := current_mode().on_op) is not None:
                return on_op(leader, self, operands, params)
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
            if self.custom or type(error) is not ValueError:  # such as a singular matrix
                raise
            shapes = " and ".join(str(np.shape(value)) for value in values)
            problem = (
                f"shapes {shapes} do not fit" if values[1:] else f"shape {shapes} does not fit"
            )
            raise ValueError(f"{problem} the op '{self.name}': {error}") from None

    def has_rule(self, position: int) -> bool:
        """Whether a gradient flows to the input at this position."""
        return position in self.with_rules

    def batch(self, operands: Sequence[Any], batched: Sequence[bool], **params: Any) -> Numeric:
        """The results for many examples, which lie along the first axis of `batched` operands."""
        return NotImplemented

    def follow(self, axis: int, out: Shape, /, *inputs: Any, **params: Any) -> Followed | None:
        """Where a (negative) axis of the result lies in the inputs, or None if the op mixes it."""
        return None

    def _derived_rule(self, g: Numeric, out: Numeric, *inputs: Numeric, **params: Any) -> Any:
        return Primitive.through_kernel(self, g, inputs, params)

    @property
    def __signature__(self) -> inspect.Signature:
        """For `help` and editors: the inputs have the names that the rules give them."""
        rule = next(filter(None, self.rules), None)
        names = list(inspect.signature(rule).parameters.values())[2:] if rule else []
        inputs = names or [inspect.Parameter("x", inspect.Parameter.POSITIONAL_ONLY)]
        if self.variadic or self.custom:
            return inspect.Signature(inputs)
        first = [p.replace(kind=p.POSITIONAL_ONLY, annotation=p.empty) for p in inputs]
        return inspect.Signature(first)

    def __repr__(self) -> str:
        return f"<primitive {self.name}>"
