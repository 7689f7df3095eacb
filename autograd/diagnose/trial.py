"""A function at one point: what the rules claim about its slopes, against what it really does."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.base.primitive import Numeric, shape_of
from autograd.base.symbolic import zeros_like
from autograd.diagnose.differences import EPSILON, Array, Verdict, compare
from autograd.graph.backward import youngest_first
from autograd.graph.node import Node, next_serial
from autograd.graph.passes import gradients
from autograd.graph.rehearsal import rehearsal
from autograd.graph.sources import record_sources
from autograd.graph.state import assign, is_tracked
from autograd.graph.zeros.masks import Selected
from autograd.ops.shapes import concatenate, size_of

Program = Callable[[], Numeric]
FEW_OUTPUTS = 32  # up to here every output is also checked by itself


class Claims(NamedTuple):
    """The results of some backward passes, one in each row."""

    upstream: Array  # the gradient that was sent into the outputs
    slopes: Array  # the gradient that arrived at the variables
    noise: Array  # see `compare` for these two
    grain: Array


class Mismatch(NamedTuple):
    """A derivative that is wrong. Positions count through the flattened variables or outputs."""

    entry: int
    output: int | None  # None for a weighted sum of outputs
    analytic: float
    numeric: float
    tolerance: float


class Pass:
    """One run of a program, and its graph."""

    def __init__(self, program: Program) -> None:
        start = next_serial()
        self.output = program()
        self.order, self.leaves = youngest_first(filter(is_tracked, [self.output]), start)
        self.outside = [leaf for leaf in self.leaves if leaf._serial < start and leaf.op is None]
        self.numbers = flat([self.output])

    def gradients(self, upstream: Array, as_nodes: bool = False) -> dict[Any, Numeric]:
        """Each node's gradient. Outputs whose upstream gradient is 0 count as unselected."""
        if not is_tracked(self.output):
            return {}
        weights = upstream.reshape(shape_of(self.output))
        seed = self.output.seed(weights)
        seeds = {self.output: seed if weights.all() else Selected(seed, weights != 0)}
        grads = gradients(
            seeds, self.order, self.leaves, as_nodes=as_nodes, every_node=not as_nodes
        )
        return {node: g for node, g in grads.items() if g is not None}


def flat(items: Sequence[Numeric]) -> Array:
    """The numbers of some nodes, arrays and floats as one float64 vector."""
    arrays = [x._current if isinstance(x, Node) else x for x in items]
    return np.concatenate(arrays or [()], axis=None, dtype=float)


def _finite_sum(numbers: Array) -> float:
    return float(numbers[np.isfinite(numbers)].sum())


class Trial:
    """Checks the derivatives of `program()` in the leaves `variables`.

    `live` marks the outputs that matter. `program` runs only in rehearsals.
    """

    def __init__(self, program: Program, variables: list[Node], live: Any = True) -> None:
        self.program, self.variables = program, variables
        self.point = flat(variables)
        self.starts = np.cumsum([0, *map(size_of, variables)])
        with rehearsal(), record_sources():
            self.base = Pass(program)
        self.live = live & np.isfinite(self.base.numbers)
        self.random = np.random.default_rng(0)  # the same verdict every time
        self.unchecked: list[int] = []  # the entries in which there is no derivative

        # Two upstream gradients of opposite sign, so that no rule is right by ignoring either.
        sizes = self.random.uniform(0.5, 1.5, (2, self.live.size))
        signs = self.random.choice([-1.0, 1.0], self.live.size)
        self.weights = sizes * [signs, -signs] * self.live

    def locate(self, entry: int) -> tuple[Node, tuple[int, ...]]:
        """The variable that holds an entry, and the index there."""
        place = int(np.searchsorted(self.starts, entry, side="right")) - 1
        variable = self.variables[place]
        index = np.unravel_index(entry - self.starts[place], shape_of(variable))
        return variable, tuple(map(int, index))

    def moved(self, entries: Array, shifts: Array, run: Callable[[Program], Any] = Pass) -> Any:
        """Run the program with some entries shifted."""
        point = self.point.copy()
        point[entries] += shifts
        with rehearsal():
            for place in set(self.starts.searchsorted(entries, "right").tolist()):
                variable = self.variables[place - 1]
                numbers = point[self.starts[place - 1] : self.starts[place]]
                assign(variable, variable._like(numbers.reshape(shape_of(variable))))
            return run(self.program)

    def derivative(self) -> Program:
        """The program for this one's gradient: checking that checks the next order."""
        upstream = self.weights[0] if self.live.size > 1 else self.live * 1.0

        def gradient() -> Numeric:
            grads = Pass(self.program).gradients(upstream, as_nodes=True)
            return concatenate([grads.get(x, zeros_like(x)) for x in self.variables], axis=None)

        return gradient

    def claims(self, outputs: Sequence[int]) -> Claims:
        """Backward passes from each of these outputs alone, and then from all at once, twice."""
        upstream = np.vstack([np.equal.outer(outputs, np.arange(self.live.size)), self.weights])
        slopes, noise, grain = [], [], []
        nodes: list[Any] = []
        for row in upstream:
            grads = self.base.gradients(row)
            grads = {x: g for x, g in grads.items() if not isinstance(g, tuple)}  # its parts count
            slopes.append(flat([grads[x] if x in grads else zeros_like(x) for x in self.variables]))
            # Rounding a node by ε · |value| moves the output by that times the node's gradient.
            if not nodes or list(map(id, grads)) != list(map(id, nodes)):
                nodes = list(grads)
                # An op that rounds to fewer digits than its result's type holds says so.
                each = [getattr(x.op, "epsilon", np.finfo(x.dtype).eps) for x in nodes]
                precision, sizes = np.repeat(each, list(map(size_of, nodes))), abs(flat(nodes))
            sway = abs(flat(list(grads.values()))) * precision
            final = EPSILON * _finite_sum(abs(row * self.base.numbers))
            noise.append(final + _finite_sum(sway * sizes))
            grain.append(_finite_sum(sway))
        return Claims(upstream, np.array(slopes), np.array(noise), np.array(grain))

    def change(self, entries: Array, shifts: Array) -> Array:
        """How far the outputs move. NaN if the shifted point is outside the function's domain."""
        try:
            numbers = self.moved(entries, shifts, lambda program: flat([program()]))
        except (ArithmeticError, ValueError):
            numbers = np.zeros(0)
        if numbers.shape != self.live.shape:
            return np.full(self.live.shape, np.nan)
        return np.where(self.live, numbers - self.base.numbers, 0.0)

    def direction(self, entries: Array) -> Array:
        """A random direction that moves these entries, each in proportion to its size."""
        scale: Array = np.maximum(abs(self.point[entries]), 1.0)
        count = len(entries)
        if count > 1:
            scale *= self.random.uniform(0.5, 1, count) * self.random.choice([-1, 1], count)
        return scale

    def probe(self, entries: Array, claims: Claims, along: Array | None = None) -> Verdict:
        """Compare slopes along a direction that moves these entries."""
        size = abs(self.point[entries])
        direction = self.direction(entries) if along is None else along
        # A tiny input may need a tiny step, as log does at 1e-100.
        last_step = max(2.0**-50 * size[size > 0].min(initial=1.0), 1e-300)
        found = compare(
            lambda step: self.change(entries, step * direction),
            claims.upstream,
            claims.slopes[:, entries] @ direction,
            claims.noise,
            claims.grain,
            last_step,
        )
        unit = abs(direction[0])
        return found._replace(slope=found.slope / unit, tolerance=found.tolerance / unit)

    def search(self, probes: int, judge_kinks: bool = False) -> Mismatch | None:
        """The first wrong derivative, if any.

        With more entries than `probes`, several move at once, and a group that fails is halved
        until one entry is left. So every entry is covered, however large the model.
        """
        entries = np.flatnonzero(np.isfinite(self.point))
        if not entries.size or not self.live.any():
            return None
        few = self.live.sum() <= min(FEW_OUTPUTS, 4e6 / (len(self.point) + self.live.size))
        outputs = np.flatnonzero(self.live).tolist() if few else []
        claims = self.claims(outputs)
        undefined = entries[np.isnan(claims.slopes[:, entries]).any(axis=0)][:1]
        groups = (
            [undefined] if undefined.size else np.array_split(entries, min(probes, len(entries)))
        )
        groups.reverse()
        spare = 2 * len(groups)  # for telling the entries at a kink from their neighbours
        while groups:
            group = groups.pop()
            found = self.probe(group, claims)
            rough = found.kinked | found.unknown
            wrong = found.wrong & ~rough
            if len(group) > 1 and (wrong.any() or (rough.any() and spare > 0)):
                spare -= 2
                groups += np.array_split(group, 2)[::-1]
                continue
            if len(group) == 1:
                wrong |= np.isnan(claims.slopes[:, group[0]])
                if judge_kinks:  # in a sum of outputs, several kinks could hide one another
                    wrong[: len(outputs)] |= found.wrong[: len(outputs)]
                if wrong.any():
                    return self._narrowed(group, outputs, claims, found, int(wrong.argmax()))
            if rough.any():
                self.unchecked += group.tolist()
        return None

    def _narrowed(
        self, entry: Array, outputs: list[int], claims: Claims, found: Verdict, row: int
    ) -> Mismatch:
        """Describe a mismatch, by a single output if the one that moves most shows it too."""
        if not outputs:
            movement = abs(self.change(entry, 1e-6 * np.maximum(abs(self.point[entry]), 1.0)))
            most = [int(np.where(self.live, np.nan_to_num(movement), -1).argmax())]
            again = self.probe(entry, alone := self.claims(most))
            if again.wrong[0]:
                outputs, claims, found, row = most, alone, again, 0
        numbers = claims.slopes[row, entry[0]], found.slope[row], found.tolerance[row]
        output = outputs[row] if row < len(outputs) else None
        return Mismatch(int(entry[0]), output, *map(float, numbers))
