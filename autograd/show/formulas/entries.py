"""One entry of a formula between arrays, as a formula between entries.

No op is known by name here. An elementwise op is applied to the matching entries. Any other is
tried on random numbers: if it is linear, or a product, its own rules say which entries it reads.
What is neither stays a symbol, such as softmax(z)[0, 1].
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from autograd.base.kinds import Elementwise
from autograd.base.mode import quiet
from autograd.base.text import subscript
from autograd.graph.recording import part
from autograd.ops import elementwise as ops
from autograd.ops.scalar_lists import total
from autograd.show.formulas.formula import Formula, Name, Tangent, derive
from autograd.show.formulas.notation import ATOM, TEXT

MAX_TERMS = 5000  # in the sum for one entry
Term = tuple[float, list[tuple[int, int]]]  # a factor, times entries: (which input, flat index)
Reader = Callable[[int], list[Term] | None]  # the terms of an entry of an op's result


class Slot(Formula):
    """The entry of `array` at the flat `index`."""

    __slots__ = ("array", "index")

    def __init__(self, array: Formula, index: int) -> None:
        name = array.name if array.op is None else TEXT.write(array, at_least=ATOM)
        super().__init__(np.asarray(array.value).flat[index], indexed(name, array.shape, index))
        self.array, self.index = array, index


def indexed(name: Any, shape: tuple[int, ...], index: int) -> Name | None:
    """
    >>> indexed("w", (2, 3), 4), indexed(("L", "b"), (3,), 2)
    ('w[1, 1]', ('L', 'b[2]'))
    """
    where = subscript(np.unravel_index(index, shape))
    if isinstance(name, Tangent):
        return Tangent((name[0] + where, name[1]))
    return name and ((name[0], name[1] + where) if isinstance(name, tuple) else name + where)


def slots(formula: Formula) -> Iterator[Slot]:
    if isinstance(formula, Slot):
        yield formula
    for arg in formula.args:
        yield from slots(arg)


def evaluate(formula: Formula, value_of: Callable[[Formula], Any]) -> Any:
    """The formula's value, with `value_of(part)` for each part for which that is not None."""
    if (value := value_of(formula)) is not None:
        return value
    values = [evaluate(arg, value_of) for arg in formula.args]
    if formula.op is None or all(
        x is arg.value for x, arg in zip(values, formula.args, strict=True)
    ):
        return formula.value
    if formula.op is part:
        return values[0][formula.params["place"]]
    return formula.op(*values, **formula.params)


def from_rounded(formula: Formula, digits: int) -> float:
    """What a reader gets who works from the numbers as they are shown."""

    def shown(part: Formula) -> float | None:
        is_number = part.op is None and isinstance(part.value, float | np.floating)
        return float(f"{part.value:.{digits}g}") if is_number else None

    return float(quiet().run(evaluate, formula, shown))


def added(terms: list[Formula]) -> Formula:
    if len(terms) < 2:
        return terms[0] if terms else Formula(0.0)
    return Formula(quiet().run(sum, [term.value for term in terms]), None, total, terms)


class Expansion:
    """The entries of a formula. `work` counts the terms that have been written so far.

    >>> a, b = Formula(np.ones((2, 2)), "a"), Formula(np.ones((2, 2)), "b")
    >>> TEXT.write(Expansion(a @ b.T).entry(1))
    'a[0, 0] · b[1, 0] + a[0, 1] · b[1, 1]'
    """

    def __init__(self, formula: Formula) -> None:
        self.formula, self.work = formula, 0
        self._readers: dict[int, Reader | None] = {}
        self._limit = 0

    def entry(self, index: int) -> Formula:
        """The entry at a flat index. Parts beyond `MAX_TERMS` terms are left as symbols."""
        self._limit = self.work + MAX_TERMS
        return quiet().run(self._at, self.formula, index)

    def _at(self, formula: Formula, index: int) -> Formula:
        op, args = formula.op, formula.args
        if op is None:
            return formula if formula.is_constant and not formula.shape else Slot(formula, index)
        value = np.asarray(formula.value).flat[index]
        if isinstance(op, Elementwise):
            parts = [self._at(x, _before_broadcast(index, formula.shape, x.shape)) for x in args]
            return Formula(value, None, op, parts, formula.params)
        if id(formula) not in self._readers:
            self._readers[id(formula)] = _reader(formula)
        reader = self._readers[id(formula)]
        terms = reader(index) if reader else None
        if terms is None or self.work + len(terms) > self._limit:
            return Slot(formula, index)
        self.work += len(terms)
        products = [_product([self._at(args[k], i) for k, i in entries]) for _, entries in terms]
        factors = [factor for factor, _ in terms]
        if len(set(factors)) == 1:
            return _scaled(factors[0], added(products))
        return added([*map(_scaled, factors, products)])


def _before_broadcast(index: int, shape: tuple[int, ...], own: tuple[int, ...]) -> int:
    if own in (shape, ()):
        return index if own else 0
    place = np.unravel_index(index, shape)[len(shape) - len(own) :]
    return int(np.ravel_multi_index(place, own, mode="clip"))


def _product(factors: list[Formula]) -> Formula:
    if len(factors) == 1:
        return factors[0]
    return Formula(factors[0].value * factors[1].value, None, ops.multiply, factors)


def _scaled(factor: float, term: Formula) -> Formula:
    """A mean reads better over its count than times a fraction."""
    if factor == 1:
        return term
    if 0 < factor < 1 and math.isclose(count := round(1 / factor), 1 / factor):
        return Formula(term.value * factor, None, ops.divide, [term, Formula(float(count))])
    return _product([Formula(factor), term])


def _reader(formula: Formula) -> Reader | None:
    """How the formula's op reads its inputs, or None if it is neither linear nor a product."""
    op: Any = formula.op
    values = [x.value for x in formula.args]
    if tuple in map(type, values):  # it picks one of an op's several results
        return None
    varied = [k for k in range(len(values)) if op.has_rule(k)]
    shapes, rng = [np.shape(values[k]) for k in varied], np.random.default_rng(0)

    def applied(inputs: Iterable[Any]) -> Formula:
        given = (dict(enumerate(values)) | dict(zip(varied, inputs, strict=True))).values()
        result = op(*given, **formula.params)
        return Formula(result, None, op, [*map(Formula, given)], formula.params)

    def f(*inputs: Any) -> Any:
        return applied(inputs).value

    a, b = ([rng.normal(size=shape) for shape in shapes] for _ in range(2))
    try:
        result = np.ravel(f(*a))
        mixed = np.ravel(f(*(x - 2 * y for x, y in zip(a, b, strict=True))))
        is_linear = np.allclose(mixed, result - 2 * np.ravel(f(*b)), atol=1e-4) and np.allclose(
            np.ravel(f(*(-x for x in a))), -result, atol=1e-4
        )
    except Exception:  # an op may refuse random numbers in any way that it likes
        return None
    flat = [np.ravel(x) for x in a]
    if not varied or not (is_linear or len(varied) > 1):
        return None
    numbered = [np.arange(1.0, x.size + 1).reshape(x.shape) for x in a]

    if is_linear and len(varied) == 1:  # if it only moves entries, one call shows where they all go
        origins = np.ravel(f(*numbered)).round().clip(0, flat[0].size).astype(int)
        if np.allclose(np.append(0, flat[0])[origins], result):
            return lambda i: [(1.0, [(varied[0], int(origins[i]) - 1)])] if origins[i] else []

    # In a product, the slope for an entry of the first input is the number of its partner.
    probe = applied(a if is_linear else [a[0], numbered[1], *a[2:]])

    def read(index: int) -> list[Term] | None:
        unit, terms = np.zeros(formula.shape), list[Term]()
        unit.flat[index] = 1
        for k, share in enumerate(derive(probe, probe.value, unit, varied)):
            slope = np.ravel(share.value)
            for j in np.flatnonzero(slope)[: MAX_TERMS + 1].tolist():
                if is_linear or k > 1:
                    terms.append((float(slope[j]), [(k, j)]))
                elif k == 0 and 1 <= slope[j] <= flat[1].size:
                    terms.append((1.0, [(0, j), (1, int(slope[j]) - 1)]))
        found = sum(c * math.prod(flat[k][j] for k, j in entries) for c, entries in terms)
        if not math.isclose(found, result[index], abs_tol=1e-4):
            return None
        return [(c, [(varied[k], j) for k, j in entries]) for c, entries in terms]

    return read
