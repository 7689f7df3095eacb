"""`vmap` calls its function once, so a draw from NumPy or Python would serve all examples."""

from __future__ import annotations

import gc
import inspect
import pickle
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType, ModuleType

import numpy as np

from autograd.base.symbolic import Symbolic

_LIBRARIES = sys.stdlib_module_names | {"autograd", "nn", "optim", "numpy", "scipy"}


@contextmanager
def no_shared_draws(*roots: object) -> Iterator[None]:
    """Raise if the block draws from a generator that these objects can reach.

    NumPy's global one always counts, since libraries draw from it, as SciPy's `rvs` does.
    """
    generators = list(_generators([*roots, np.random.mtrand._rand]))
    before = list(map(pickle.dumps, generators))
    yield
    if list(map(pickle.dumps, generators)) != before:
        raise RuntimeError(
            "under vmap, a draw from np.random, random or a generator of your own would be the "
            "same for all examples. Use autograd.random.normal or uniform, or pass the draws in."
        )


def _generators(pending: list[object]) -> Iterator[object]:
    """Follow what objects hold, and the names in the user's code through modules."""
    seen: dict[int, object] = {}
    while pending:
        if id(x := pending.pop()) in seen or isinstance(x, Symbolic | ModuleType):
            continue
        seen[id(x)] = x
        # A `RandomState` keeps every second normal draw in reserve, apart from its bits.
        is_numpys = isinstance(x, np.random.BitGenerator | np.random.RandomState)
        if is_numpys or type(x) is random.Random:
            yield x
        elif isinstance(x, FunctionType):
            pending += x.__closure__, x.__defaults__, x.__kwdefaults__
            pending += _named(x.__code__, x.__globals__) if _is_users(x) else ()
        elif type(x).__name__ == "Compiled":  # whose guards hold whole modules' globals
            pending.append(vars(x).get("__wrapped__"))
        elif not isinstance(x, type) or _is_users(x):
            pending += filter(gc.is_tracked, gc.get_referents(x))


def _is_users(x: FunctionType | type) -> bool:
    return str(x.__module__).partition(".")[0] not in _LIBRARIES


def _named(code: CodeType, scope: dict[str, object]) -> list[object]:
    # A name that is no global may be a module that the code imports by itself.
    found = [scope.get(name, sys.modules.get(name)) for name in code.co_names]
    for module in filter(inspect.ismodule, found):  # which grows meanwhile, as by `np.random`
        members = map(vars(module).get, code.co_names)
        found += [x for x in members if not any(x is other for other in found)]
    return found + [
        x for inner in filter(inspect.iscode, code.co_consts) for x in _named(inner, scope)
    ]
