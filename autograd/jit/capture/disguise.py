"""Questions that a stand-in would answer differently from the number that it stands for.

Python lets no object intercept `isinstance`, and a node hashes by identity, in C, for speed. So
while user code that could ask runs in a trace, both are replaced by versions that know the tracer.
"""

from __future__ import annotations

import dis
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import CodeType
from typing import Any

from autograd.graph.node import Node
from autograd.graph.operators import Operators
from autograd.jit.capture.origin import Origin, origin_of
from autograd.jit.capture.stand_in import StandIn

HASHING_STEPS = frozenset({"CONTAINS_OP", "BUILD_SET", "BUILD_MAP"})
HASHING_NAMES = frozenset({"hash", "set", "frozenset", "dict", "defaultdict", "Counter", "get"})


def is_stand_in(x: Any) -> bool:
    return isinstance(x, StandIn)


def _isinstance(x: Any, kinds: Any) -> bool:
    return isinstance(x, kinds) or (is_stand_in(x) and isinstance(x.value, kinds))


def _hasattr(x: Any, name: str) -> bool:
    return hasattr(x.value if is_stand_in(x) else x, name)


def _hash(node: Node) -> int:
    caller = sys._getframe(1)
    by_user = origin_of(caller.f_code.co_filename) is Origin.USER
    if (by_user or caller.f_globals.get("__name__") == "collections") and is_stand_in(node):
        return hash(node._numbers("a set or a dict key"))
    return object.__hash__(node)


BUILT_INS = {"isinstance": _isinstance, "hasattr": _hasattr}
_lock = threading.Lock()
_traces: Counter[tuple[int, str]] = Counter()  # how many rely on each replacement, in any thread


@contextmanager
def _replaced(owner: Any, name: str) -> Iterator[None]:
    """Replace the nodes' hash if `owner` is their class, or else a built-in in these globals."""
    key = id(owner), name
    with _lock:
        _traces[key] += 1
        if owner is Operators:
            setattr(owner, name, _hash)
        else:
            owner[name] = BUILT_INS[name]
    try:
        yield
    finally:
        with _lock:
            _traces[key] -= 1
            if not _traces[key]:
                del _traces[key]
                if owner is Operators:
                    setattr(owner, name, object.__hash__)
                else:
                    owner.pop(name, None)


def is_replacement(thing: Any) -> bool:
    return any(thing is replacement for replacement in BUILT_INS.values())


def disguise_for(code: CodeType, scope: dict[str, Any], until: ExitStack) -> None:
    """Put in place what this user code needs, until the stack is closed."""
    for name, replacement in BUILT_INS.items():
        if name in code.co_names and scope.get(name, replacement) is replacement:
            until.enter_context(_replaced(scope, name))
    steps = (step.opname for step in dis.get_instructions(code))
    if HASHING_NAMES.intersection(code.co_names) or HASHING_STEPS.intersection(steps):
        until.enter_context(_replaced(Operators, "__hash__"))
