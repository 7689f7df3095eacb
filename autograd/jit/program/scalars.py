"""Scalar terms, sorted into batches of one op each.

An unrolled loop has hundreds of thousands of them. So a term costs a few notes here, and
the rest is done for all of them at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from autograd.jit.native import routines
from autograd.jit.native.machine import Kernel, MachineCode
from autograd.jit.native.routines import REGISTER, ScalarBatch
from autograd.jit.program.terms import Term, Untraceable
from autograd.jit.program.views import Buffer, Region

KINDS = 1023  # a term's rank has its kernel's number in these bits, and its depth above them
TOO_FAR = "its scalars lie in more than 4 GB of working memory"
_rank = attrgetter("rank")


class Waiting:
    """The scalars that are not in a step yet."""

    def __init__(self) -> None:
        self.terms: list[Term] = []
        self.kernels: list[ScalarBatch] = []
        self._numbers: dict[Any, int] = {}

    def add(self, term: Term) -> None:
        deepest = 0
        for arg in term.args:
            if arg.rank > deepest:
                deepest = arg.rank
        kind = (term.op, term.param, arg.dtype, term.dtype)
        if (number := self._numbers.get(kind)) is None:
            number = self._numbers[kind] = len(self.kernels)
            op = f"is {term.param}" if term.op == "guard" else term.op
            self.kernels.append(ScalarBatch(op, tuple(x.dtype for x in term.args), term.dtype))
        term.rank = (deepest | KINDS) + 1 + number
        self.terms.append(term)


class Chain:
    """The batches of one step. Their results lie side by side, in the order of their ranks."""

    def __init__(self, waiting: Waiting, place_of: Callable[[Term], Region]) -> None:
        terms, waiting.terms = sorted(waiting.terms, key=_rank), []
        self._ranks, self.size = list(map(_rank, terms)), len(terms)
        for number, term in enumerate(terms):
            term.rank, term.chain, term.number = 0, self, number
        outside: dict[Term, int] = {}
        self._args = [
            arg.number if arg.chain is self else outside.setdefault(arg, self.size + len(outside))
            for term in terms
            for arg in term.args
        ]
        self._kernels = {kind: waiting.kernels[kind] for kind in {r & KINDS for r in self._ranks}}
        self.results = Buffer(self.size * REGISTER)
        self.inputs = list(map(place_of, outside))

    def view(self, term: Term) -> Region:
        return Region(self.results, term.number * REGISTER, (), (), term.dtype)

    def kernels(self) -> Iterator[Kernel]:
        yield from self._kernels.values()
        yield routines.leave

    def words(self, code: Mapping[Kernel, MachineCode]) -> bytes:
        """For each batch: its kernel's address, then 32 bits each for its count and its places."""
        own = np.arange(self.size) * REGISTER + self.results.start
        places = np.append(own, workspace_offsets(self.inputs))
        if places.max() >> 32:
            raise Untraceable(TOO_FAR)
        address, arity = np.zeros((2, max(self._kernels) + 1), np.int64)
        for kind, kernel in self._kernels.items():
            address[kind], arity[kind] = code[kernel].address, len(kernel.inputs)
        ranks = np.array(self._ranks)
        firsts = np.flatnonzero(np.diff(ranks, prepend=0))
        kinds, counts = ranks[firsts] & KINDS, np.diff(firsts, append=self.size)
        lengths = 4 + counts * arity[kinds]
        heads = (np.cumsum(lengths) - lengths)[:, None] + np.arange(4)
        words, is_arg = np.empty(lengths.sum(), np.uint32), np.ones(lengths.sum(), bool)
        is_arg[heads] = False
        words[heads] = np.stack([address[kinds], address[kinds] >> 32, counts, own[firsts]], 1)
        words[is_arg] = places[np.fromiter(self._args, np.intp, len(self._args))]
        return words.tobytes() + np.int64(code[routines.leave].address).tobytes()


def workspace_offsets(views: Any) -> Any:
    return np.array([view.buffer.start + view.offset for view in views], np.int64)
