"""How operations behave right now: whether they record, and who is watching them.

The mode lives in a `ContextVar`, so every thread and every asyncio task has its own.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import Context, ContextVar, copy_context
from typing import Any, NamedTuple

import numpy as np


class Settings(NamedTuple):
    recording: bool = True  # false inside `no_grad`
    updating: bool = False  # true inside the user's `no_grad`, where `p -= step` moves a leaf
    differentiating: bool = False  # true inside `grad` and its kin
    level: int = 0  # that of the innermost running transform; see symbolic.py
    batches: tuple[tuple[int, Any], ...] = ()  # each running `vmap`'s size, and how it wraps a draw
    on_node: Callable[[Any], None] | None = None  # is called with every new result
    on_write: Callable[[Any], None] | None = None  # and with a node whose data is about to change
    tracer: Any = None  # stands between nodes and their numbers; see hooks.py


class Mode:
    """`Settings` as attributes, and flags that sum them up for the fast paths."""

    __slots__ = (
        *Settings._fields,
        "settings",
        "ordinary",
        "traced",
        "plain",
        "heirs",
        "__weakref__",
    )

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.recording, self.updating, self.differentiating, self.level = settings[:4]
        self.batches, self.on_node, self.on_write, self.tracer = settings[4:]
        self.ordinary = self.recording and self.on_node is None and self.tracer is None
        self.traced = self.recording and self.on_node is None and self.tracer is not None
        self.plain = self.tracer is None and not self.level  # nodes hold floats and arrays
        self.heirs: weakref.WeakSet[Mode] | None = None


_mode = ContextVar("stepgrad_mode", default=Mode(Settings()))  # noqa: B039 - it never changes
current_mode = _mode.get


@contextmanager
def changed_mode(**changes: Any) -> Iterator[None]:
    """Run a block with some `Settings` replaced. A change of `recording` ends `updating`."""
    before = current_mode()
    if "recording" in changes:
        changes.setdefault("updating", False)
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
        mode.heirs = weakref.WeakSet()
        try:
            yield
        finally:
            _revert(mode, before)


def _revert(mode: Mode, before: Mode) -> None:
    """A task that was started in a block keeps the block's `Mode`. End that with the block."""
    for heir in [mode, *(mode.heirs or ())]:
        Mode.__init__(heir, before.settings)
        if before.heirs is not None:
            before.heirs.add(heir)


def new_level(**changes: Any) -> AbstractContextManager[None]:
    """The block in which a transform calls its function. Its level is `current_mode().level`."""
    return changed_mode(level=current_mode().level + 1, differentiating=True, **changes)


def _context_without_float_warnings() -> Context:
    with np.errstate(all="ignore"):
        return copy_context()


# `quiet().run(f, ...)` calls f with inf and NaN as ordinary results. NumPy keeps its error state
# in a ContextVar too, and entering a ready-made context costs a tenth of `with np.errstate(...)`.
quiet = Context().run(_context_without_float_warnings).copy
