"""How operations behave right now: whether they record, and who is watching them.

The mode lives in a `ContextVar`, so every thread and every asyncio task has its own.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import Context, ContextVar, copy_context
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable

    from autograd.base.tracer import Tracer


class Mode:
    """One setting of the engine.

    `recording` is false inside `no_grad`. `differentiating` is true inside `grad` and its kin.
    `on_node` is called with every new result, and `on_write` with a node whose data is about to
    change. `tracer` stands between the engine and its numbers.
    """

    __slots__ = ("differentiating", "on_node", "on_write", "ordinary", "recording", "tracer")

    def __init__(
        self,
        recording: bool = True,
        differentiating: bool = False,
        on_node: Callable[[Any], None] | None = None,
        tracer: Tracer | None = None,
        on_write: Callable[[Any], None] | None = None,
    ) -> None:
        self.recording = recording
        self.differentiating = differentiating
        self.on_node = on_node
        self.tracer = tracer
        self.on_write = on_write
        # The one flag that the fast paths read.
        self.ordinary = recording and on_node is None and tracer is None


_mode = ContextVar("stepgrad_mode", default=Mode())  # noqa: B039 - a Mode is never changed
current_mode = _mode.get


@contextmanager
def changed_mode(**changes: Any) -> Iterator[None]:
    """Run a block with some fields of the `Mode` replaced."""
    before = current_mode()
    fields = {name: getattr(before, name) for name in Mode.__slots__ if name != "ordinary"}
    _mode.set(Mode(**fields | changes))
    try:
        yield
    finally:
        _mode.set(before)


def no_grad() -> AbstractContextManager[None]:
    """Compute without recording a graph, in this thread or task only. Also a decorator.

    >>> from autograd import Value, no_grad
    >>> with no_grad():
    ...     y = Value(2.0) * 3
    >>> y.requires_grad
    False
    """
    return changed_mode(recording=False)


def _context_without_float_warnings() -> Context:
    with np.errstate(all="ignore"):
        return copy_context()


# `quiet().run(f, ...)` calls f with inf and NaN as ordinary results. NumPy keeps its error state
# in a ContextVar too, and entering a ready-made context costs a tenth of `with np.errstate(...)`.
quiet = Context().run(_context_without_float_warnings).copy
