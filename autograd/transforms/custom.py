"""A user's own operation: one more row for the table."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.base.inputs import as_array, as_operand, private
from autograd.base.mode import current_mode
from autograd.base.primitive import Numeric, Primitive, Rule, shape_of
from autograd.base.symbolic import FORMULAS, Symbolic, has_derivative
from autograd.graph.zeros.masks import Selected, reach, unmasked
from autograd.ops.elementwise import where
from autograd.ops.shapes import broadcast_to


class CustomPrimitive(Primitive):
    """A row whose kernel and rules we know nothing about, so each result is checked."""

    custom = True

    def __init__(self, name: str, forward: Callable[..., Any], *rules: Rule | None) -> None:
        self.forward, self.given_rules = forward, rules
        checked = (rule and functools.partial(self._share, i) for i, rule in enumerate(rules))
        super().__init__(name, self._kernel, *checked, doc=forward.__doc__)

    def __call__(self, *operands: Numeric, **params: Any) -> Numeric:
        if self.given_rules and len(operands) != len(self.given_rules):
            raise TypeError(
                f"'{self.name}' has {len(self.given_rules)} rules but got {len(operands)} inputs; "
                "give one rule for each input, or None for an input without a gradient"
            )
        # The rules read the settings later, when the caller may have refilled an array.
        params = {k: v.copy() if type(v) is np.ndarray else v for k, v in params.items()}
        return super().__call__(*operands, **params)

    def _kernel(self, *values: Any, **params: Any) -> Any:
        """Floats give a float, and arrays an array, in the inputs' precision."""
        result = as_array(self.forward(*map(_protected, values), **params))
        arrays = [x for x in values if type(x) is not float]
        if not arrays and not result.shape:
            return float(result)
        return result.astype(np.result_type(*(x for x in arrays if _is_real(x)), 1.0))

    def _share(self, position: int, g: Numeric, *values: Numeric, **params: Any) -> Numeric:
        """The user's rule may call any library, and then runs on plain numbers only."""
        numbers = (g, *values)
        if not any(isinstance(x, Symbolic) for x in numbers):
            return self._checked_share(position, *numbers, **params)
        is_formula = getattr(g, "_level", 0) >= FORMULAS
        builds_graph = is_formula or any(map(has_derivative, (unmasked(g), *values)))
        if (
            builds_graph
            or current_mode().tracer is None
            or (type(g) is Selected and g.live is not True)
        ):
            try:
                share = self._checked_share(position, *numbers, **params)
                if type(g) is not Selected or type(share) is Selected:
                    return share
            except Exception:
                if builds_graph and type(g) is not Selected:
                    raise
        if type(g) is not Selected:  # a compiled program calls the rule, and a batch loops over it
            return _opaque(self, position)(*numbers, **params)
        share, live = (
            self._share(position, g.value, *values, **params),
            reach(self, [g.live], (), {}),
        )
        return Selected(share if live is True else where(live, share, 0.0), live, g._level)

    def _checked_share(self, position: int, g: Numeric, *values: Numeric, **params: Any) -> Numeric:
        rule: Any = self.given_rules[position]
        share = rule(*map(_protected, (g, *values)), **params)
        if share is None:
            raise TypeError(f"the rule of '{self.name}' for input {position} returned None")
        share = as_operand(share)
        wanted, given = shape_of(values[position + 1]), np.shape(share)
        if not given:
            return broadcast_to(share, wanted) if wanted else share
        if len(given) < len(wanted) or any(
            need not in (1, got) for need, got in zip(wanted[::-1], given[::-1], strict=False)
        ):
            raise ValueError(
                f"the rule of '{self.name}' for input {position} returned shape {given}, "
                f"but that input has shape {wanted}"
            )
        return share.copy() if isinstance(share, np.ndarray) else share


def _is_real(x: Any) -> bool:
    return np.asarray(x).dtype.kind == "f"


def _protected(x: Any) -> Any:
    """The graph's numbers for a user's function: read-only, and with IEEE arithmetic."""
    if type(x) is float:
        return np.float64(x)
    if isinstance(x, np.ndarray):
        x = x.view()
        x.flags.writeable = False
    return private(x) if isinstance(x, Symbolic) else x


@functools.lru_cache(maxsize=256)
def _opaque(op: CustomPrimitive, position: int) -> Primitive:
    return CustomPrimitive(f"∂{op.name}", functools.partial(op._checked_share, position))


def primitive(name: str, forward: Callable[..., Any], *rules: Rule | None) -> Primitive:
    """Define an operation by its forward function and one derivative rule for each input.

    `forward` gets plain numbers or arrays. `rule(g, out, *inputs)` returns g · ∂out/∂input. If
    it uses only operators and NumPy functions that have rules, higher derivatives work too.

    >>> from autograd import grad
    >>> cube = primitive("cube", lambda x: x**3, lambda g, out, x: g * 3 * x**2)
    >>> grad(cube)(2.0), grad(grad(cube))(2.0)
    (12.0, 12.0)
    """
    if not rules or not all(rule is None or callable(rule) for rule in rules):
        raise TypeError(f"'{name}' needs a rule for each input: lambda g, out, x: g * slope")
    for rule in rules:
        code = getattr(rule, "__code__", None)
        if code and not code.co_flags & inspect.CO_VARARGS and code.co_argcount < 2 + len(rules):
            raise TypeError(
                f"each rule of '{name}' gets g, the result and the {len(rules)} input(s), as in "
                f"lambda g, out, x: g * slope, but one takes only {code.co_argcount} arguments"
            )
    return CustomPrimitive(name, forward, *rules)
