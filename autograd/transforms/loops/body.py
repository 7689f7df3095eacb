"""A loop's body, written down once as a list of ops that can be run again on any numbers.

Whatever the body computes from outside numbers alone never gets here: it happens before the loop,
in the usual way. The outside numbers that do meet the loop's own become further inputs.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from autograd import random
from autograd.base.inputs import keeping_integers, private
from autograd.base.kinds import Elementwise
from autograd.base.mode import changed_mode, current_mode
from autograd.base.primitive import Primitive
from autograd.base.symbolic import (
    FLOAT,
    Numeric,
    Symbolic,
    has_derivative,
    innermost,
    is_float,
    shape_of,
)
from autograd.graph.assignment.writable import Writable
from autograd.graph.node import next_serial
from autograd.graph.operators import ArrayOperators
from autograd.graph.state import data_of
from autograd.ops import logic
from autograd.ops.elementwise import identity
from autograd.ops.shapes import cast, to_scalar
from autograd.transforms.batching import Batched

DEPARTS = (
    "an int outgrows 64 bits or meets a narrower integer, or Python would compute otherwise than "
    "NumPy; use floats"
)
BRANCHES = (
    "an `if` in a loop's body goes different ways in different turns (use np.where), or an int "
    "outgrows 64 bits (start it as a float)"
)
_DIVISIONS = frozenset({"/", "floor_divide", "remainder"})
_ARITHMETIC = _DIVISIONS | {"+", "-", "*", "**", "neg", "abs"}


class Place(int):
    """Stands for one of the body's numbers, where anything else is a constant."""


class BodyLine(NamedTuple):
    function: Callable[..., Any]  # a row, `data_of`, `anywhere` or `_expect`
    args: Sequence[Any]
    params: dict[str, Any]
    results: Sequence[Place]
    differentiated: bool

    @property
    def loop(self) -> Any:
        """The inner loop that it runs, if any. A user's op may have a setting of that name too."""
        return None if getattr(self.function, "custom", False) else self.params.get("loop")


class Body(NamedTuple):
    """`examples` has a plain number for each place: the one that it held in the first turn."""

    inputs: Sequence[Place]
    lines: Sequence[BodyLine]
    outputs: Sequence[Place]
    examples: Sequence[Any]
    latest: list[Any]  # the operands and results of the last run on plain numbers

    def run(self, inputs: Sequence[Numeric]) -> list[Numeric]:
        examples = self.examples
        found = {
            place: like(x, examples[place]) for place, x in zip(self.inputs, inputs, strict=True)
        }
        for function, args, params, results, differentiated in self.lines:
            values = [found[x] if type(x) is Place else x for x in args]
            if not differentiated:
                values = list(map(data_of, values))
            out = function(*values, **params)
            found.update(zip(results, out if type(out) is tuple else (out,), strict=False))
        return [like(found[place], examples[place]) for place in self.outputs]

    def ops(self) -> Iterator[Callable[..., Any]]:
        """What its lines call, and those of the loops in it."""
        for line in self.lines:
            yield from line.loop.body.ops() if line.loop else [line.function]

    def spread(self, flags: Sequence[bool], carries: int, derivative: bool) -> list[bool]:
        """The inputs that ever have a derivative, or else a batch axis, if these start with one."""
        reached = self._reached(flags, carries, derivative)
        return [place in reached for place in self.inputs]

    def _reached(self, flags: Sequence[bool], carries: int, derivative: bool) -> set[Place]:
        reached: set[Place] = set()

        def add(places: Iterable[Place]) -> None:
            reached.update(p for p in places if not derivative or is_real(self.examples[p]))

        add(itertools.compress(self.inputs, flags))
        while True:
            for line in self.lines:
                given = [type(x) is Place and x in reached for x in line.args]
                passes = line.differentiated if derivative else line.function is not anywhere
                if passes and any(given) and (inner := line.loop):
                    found = inner.body._reached(given[1:], inner.carries, derivative)
                    inside = [
                        *inner.body.inputs[: inner.carries],
                        *inner.body.outputs[inner.carries :],
                    ]
                    add(itertools.compress(line.results, map(found.__contains__, inside)))
                elif passes and any(given):
                    add(line.results)
            count = len(reached)
            add(
                x for x, y in zip(self.inputs[:carries], self.outputs, strict=False) if y in reached
            )
            if len(reached) == count:
                return reached


def dtype_in(x: Numeric) -> np.dtype[Any]:
    return getattr(x, "dtype", None) or np.dtype(type(x))


def is_real(x: Numeric) -> bool:
    return dtype_in(x).kind == "f"


def like(x: Numeric, example: Any) -> Numeric:
    """`x` as a float or as an array of some precision, whichever the example is."""
    if type(example) is float:
        return x if is_float(x) else to_scalar(x)
    dtype = dtype_in(example)
    return x if dtype_in(x) == dtype and not is_float(x) else cast(x, dtype=dtype)


def example_of(x: Numeric) -> Any:
    """The plain number under all levels, or that of a batch's first example."""
    if type(x) is Staged:
        return x.value
    if type(x) is Batched:
        first = example_of(x.examples)[0]
        return float(first) if x._is_float else first
    if isinstance(x, Symbolic):
        return example_of(x._inner()) if x._level >= 0 else x.value  # type: ignore[attr-defined]
    return x


def agrees_with_python(
    op: Primitive, operands: Sequence[Any], out: Any, may_catch: Callable[[], bool]
) -> Numeric:
    """The condition under which Python's own numbers would give this single result too.

    Its ints do not wrap, True + True is 2, and a division by zero raises. For floats we let that
    last one give inf, as on a node, unless the code may catch the error. And beside a narrower
    integer, an int takes that type, where the int64 that stands for it would widen the other.
    """
    if isinstance(op, Elementwise) and not op.discrete and any(map(_may_be_int, operands)):
        dtypes = [x.dtype for x in operands if hasattr(x, "dtype")]
        if any(dtype.kind in "iu" and dtype != np.int64 for dtype in dtypes):
            return False
    if op.name not in _ARITHMETIC or shape_of(out):
        return True
    if is_real(out):
        matters = op.name in _DIVISIONS and (may_catch() or not any(map(is_real, operands)))
        return not matters or operands[1] != 0
    limit = {"int64": 2.0**63 - 2.0**12, "bool": 2.0}.get(dtype_in(out).name)
    return not limit or abs(op(*(cast(x, dtype=FLOAT) for x in operands))) < limit


def _may_be_int(x: Numeric) -> bool:
    return isinstance(x, Symbolic) and not shape_of(x) and dtype_in(x) == np.int64


class Staged(Writable, ArrayOperators):
    """What a body gets while it is written down: a number that differs from turn to turn.

    It has NumPy's types. `is_pythons` says that in a plain loop it may have one of Python's.
    """

    __slots__ = (
        "__weakref__",
        "_aliasing",
        "_level",
        "is_pythons",
        "place",
        "requires_grad",
        "stage",
        "value",
    )

    def __init__(self, stage: Stage, example: Any, requires_grad: bool) -> None:
        self.stage, self.value, self._level = stage, example, stage.level
        self.requires_grad = requires_grad and is_real(example)
        self.place, self.is_pythons = Place(len(stage.examples)), False
        self._aliasing = None
        stage.examples.append(example)

    shape = property(lambda self: shape_of(self.value))
    dtype = property(lambda self: dtype_in(self.value))
    _is_float = property(lambda self: type(self.value) is float)
    _stays_inside = True
    data = property(data_of)

    def _become(self, other: Numeric) -> None:
        if not (type(other) is Staged and other.stage is self.stage):
            other = self.stage.add(identity, [other], {}, example_of(other), True)
        self.value, self.place, self.requires_grad = (
            other.value,
            other.place,
            other.requires_grad,
        )

    def _apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Numeric:
        with self.stage.tracer.watch.unwatched:
            is_pythons = all(map(_is_pythons, operands)) and bool(op.sign or op.name in _ARITHMETIC)
            if isinstance(op, Elementwise):
                operands = keeping_integers(operands)
                if any(getattr(x, "dtype", None) == np.float32 for x in operands):
                    operands = [_weak(x) for x in operands]
            out = op(*map(example_of, operands), **params)
            if not agrees_with_python(op, operands, out, self.stage.tracer.watch.has_handlers):
                raise self.stage.refusal(DEPARTS)
            result = self.stage.add(op, operands, params, out, current_mode().recording)
            if is_pythons:
                result.is_pythons = True
            return result

    def _inner(self) -> Numeric:
        return self

    def _detached(self) -> Numeric:
        return self.stage.add(data_of, [self], {}, self.value, False)

    def _numbers(self, how: str) -> Any:
        raise self.stage.refusal(
            f"a number of a loop's body leaves the graph through {how}; to go through a NumPy "
            "array, pass it to scan as xs"
        )

    def _without_level(self) -> Numeric:
        return self._numbers("a Value or a Tensor")

    def __bool__(self) -> bool:
        self.stage.add(_expect, [self, bool(self.value)], {}, (), False)
        return bool(self.value)

    def __invert__(self) -> Numeric:
        if self.is_pythons:
            raise self.stage.refusal("~ on a Python bool gives -1 or -2; use np.logical_not")
        return logic.invert(self)

    def __hash__(self) -> int:
        raise self.stage.refusal(
            "a number of a loop's body is a dict key or a member of a set; pass the entries as xs"
        )

    def __repr__(self) -> str:
        return repr(self._numbers("printing"))


def _is_pythons(x: Numeric) -> bool:
    return getattr(x, "is_pythons", False) or type(example_of(x)) in (int, bool, float)


def _weak(x: Numeric) -> Numeric:
    """Python's numbers do not widen a float32, as an int64 would."""
    return to_scalar(x) if type(x) is Staged and x.is_pythons and x.dtype != bool else x


class Stage:
    """A body that is being written down. Meanwhile the tracer hands it any draws."""

    def __init__(self, level: int) -> None:
        mode = current_mode()
        self.level, self.tracer, self.recording = level, mode.tracer, mode.recording
        self.start, self.is_open = next_serial(), True
        self.lines: list[BodyLine] = []
        self.examples: list[Any] = []
        self.captured: dict[tuple[int, type, int], tuple[Numeric, Numeric, Place]] = {}
        self.draws: list[tuple[Primitive, Staged]] = []
        self.refusal = self.tracer.refusal

    @contextmanager
    def writing(self) -> Iterator[None]:
        outer, self.tracer.stage = self.tracer.stage, self
        try:
            with changed_mode(level=self.level, batches=()):
                yield
        finally:
            self.tracer.stage = outer

    def draw(self, op: Primitive, params: dict[str, Any]) -> Numeric:
        """The numbers for all turns will be drawn before the loop."""
        with random.rewound():
            self.draws.append((op, Staged(self, op.array(**params), False)))
        return self.draws[-1][1]

    def place_of(self, x: Numeric) -> Place:
        if type(x) is Staged and x.stage is self:
            return x.place
        if type(x) is Staged and not x.stage.is_open:
            x._numbers("a variable outside it")
        version = getattr(getattr(x, "_aliasing", None), "version", 0)
        key = id(getattr(x, "term", x)), type(x), version  # two reads of p[0] are one term
        if key not in self.captured:
            with changed_mode(recording=self.recording):  # the body may go on to change x in place
                self.captured[key] = x, private(x), Staged(self, example_of(x), False).place
        return self.captured[key][2]

    def add(self, function: Any, args: Any, params: Any, out: Any, recording: bool) -> Numeric:
        if not self.is_open:
            raise self.refusal("a number of a loop's body is used after the loop; return it")
        # A rule's own loop is written down while nothing records, and may be differentiated later.
        differentiated = function is not data_of and (recording or not self.recording)
        active = differentiated and any(map(has_derivative, args))
        args = [
            self.place_of(x)
            if isinstance(x, Symbolic)
            else x.copy()
            if type(x) is np.ndarray
            else x
            for x in args
        ]
        results = [Staged(self, x, active) for x in (out if type(out) is tuple else (out,))]
        self.lines.append(
            BodyLine(function, args, params, [x.place for x in results], differentiated)
        )
        return tuple(results) if type(out) is tuple else results[0]

    def close(self, given: Sequence[Staged], results: Sequence[Numeric]) -> tuple[Body, list[Any]]:
        """The body without the lines that nothing needs, and the outside numbers that it takes."""
        outputs, self.is_open = list(map(self.place_of, results)), False
        needed, lines = set(outputs), []
        for line in reversed(self.lines):
            is_check = line.function is _expect or getattr(line.function, "checks", False)
            if is_check or not needed.isdisjoint(line.results):
                needed.update(x for x in line.args if type(x) is Place)
                lines.append(line)
        captured = [(x, place) for _, x, place in self.captured.values() if place in needed]
        inputs = [x.place for x in given] + [place for _, place in captured]
        return Body(inputs, lines[::-1], outputs, self.examples, []), [x for x, _ in captured]


def anywhere(condition: Numeric) -> Numeric:
    """Whether the condition holds for any example of any running `vmap`.

    It is a line of its own in a body, which may be run on a batch later.
    """
    x = innermost(condition)
    x = logic.any_true(x) if shape_of(x) else x
    return x.stage.add(anywhere, [x], {}, x.value, False) if type(x) is Staged else x


def _expect(x: Numeric, truth: bool) -> tuple[()]:
    if anywhere(logic.equal(x, 0.0) if truth else logic.not_equal(x, 0.0)):
        raise current_mode().tracer.refusal(BRANCHES)
    return ()
