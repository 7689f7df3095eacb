"""How operations behave right now: whether they record, and who is watching them.

The mode lives in a `ContextVar`, so every thread and every asyncio task has its own.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import Context, ContextVar, copy_context
from typing import Any, NamedTuple

import numpy as np

next_serial = itertools.count(1).__next__  # numbers nodes in the order in which they are made


class Settings(NamedTuple):
    recording: bool = True  # false inside `no_grad`
    updating: bool = False  # true inside the user's `no_grad`, where `p -= step` moves a leaf
    differentiating: bool = False  # true inside `grad` and its kin
    level: int = 0  # that of the innermost running transform; see symbolic.py
    batches: tuple[tuple[int, Any], ...] = ()  # each running `vmap`'s size, and how it wraps a draw
    on_node: Callable[[Any], None] | None = None  # is called with every new result
    on_write: Callable[[Any], None] | None = None  # and with a node whose data is about to change
    on_op: Callable[..., Any] | None = None  # applies each op in place of its leading operand
    tracer: Any = None  # stands between nodes and tended numbers; see hooks.py
    starts: Mapping[float, int] = {}  # for each level, the serial number at which it began
    numpy_scalars: bool = False  # true inside a derivative in one of those; see truth.py


class Mode:
    """`Settings` as attributes, which are quicker to read."""

    __slots__ = (*Settings._fields, "settings", "plain", "ended_inside", "__weakref__")

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.recording, self.updating, self.differentiating, self.level, self.batches = settings[:5]
        self.on_node, self.on_write, self.on_op, self.tracer = settings[5:9]
        self.starts, self.numpy_scalars = settings[9:]
        self.plain = self.tracer is None and not self.level  # nodes hold floats and arrays
        # The modes of the `no_grad()` blocks that ended inside this one, and live on in tasks.
        self.ended_inside: weakref.WeakSet[Mode] | None = None


USUAL = Mode(Settings())
_mode = ContextVar("stepgrad_mode", default=USUAL)
current_mode = _mode.get


@contextmanager
def changed_mode(**changes: Any) -> Iterator[None]:
    """Run a block with some `Settings` replaced. A change of `recording` ends `updating`."""
    before = current_mode()
    if "recording" in changes:
        changes.setdefault("updating", False)
    if changes.get("level"):
        changes["starts"] = {**before.starts, changes["level"]: next_serial()}
    mode, is_abandoned = Mode(before.settings._replace(**changes)), False
    try:
        _mode.set(mode)
        yield
    except GeneratorExit:  # the collector may close a block that Ctrl-C left, much later
        is_abandoned = current_mode() is not mode
        raise
    finally:
        if not is_abandoned:
            _mode.set(before)


@contextmanager
def no_grad() -> Iterator[None]:
    """Compute without recording a graph, in this thread or task only. Also a decorator.

    Inside it, `p -= step` changes a tracked leaf in place.

    >>> from autograd import Value, no_grad
    >>> p = Value(2.0)
    >>> with no_grad():
    ...     y = p * 3
    ...     p -= 0.5
    >>> y.requires_grad, p.data, p.requires_grad
    (False, 1.5, True)
    """
    before = current_mode()
    with changed_mode(recording=False, updating=True):
        mode = current_mode()
        mode.ended_inside = weakref.WeakSet()
        try:
            yield
        finally:
            _revert(mode, before)


def _revert(mode: Mode, before: Mode) -> None:
    """A task that was started in a block keeps the block's `Mode`. End that with the block."""
    for ended in [mode, *(mode.ended_inside or ())]:
        Mode.__init__(ended, before.settings)
        if before.ended_inside is not None:
            before.ended_inside.add(ended)


def new_level(**changes: Any) -> AbstractContextManager[None]:
    """The block in which a transform calls its function. Its level is `current_mode().level`."""
    return changed_mode(level=current_mode().level + 1, differentiating=True, **changes)


def _context_without_float_warnings() -> Context:
    with np.errstate(all="ignore"):
        return copy_context()


# `quiet().run(f, ...)` calls f with inf and NaN as ordinary results. NumPy keeps its error state
# in a ContextVar too, and entering a ready-made context costs a tenth of `with np.errstate(...)`.
quiet = Context().run(_context_without_float_warnings).copy
