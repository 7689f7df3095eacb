"""Run a function again and again without leaving a trace, as checks and diagnoses must."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from autograd.base.hooks import read, write
from autograd.base.mode import changed_mode, current_mode
from autograd.random import rewound


@contextmanager
def rehearsal() -> Iterator[None]:
    """Record a graph, then undo the block's random draws and its changes to the data of leaves.

    So each rehearsal of a model drops the same units, and its running statistics never move.

    >>> from autograd import Value
    >>> count = Value(0.0, requires_grad=False)
    >>> with rehearsal():
    ...     count.data += 1
    >>> count.data
    0.0
    """
    before: dict[Any, tuple[Any, Any]] = {}
    enclosing = current_mode().on_write

    def remember(node: Any) -> None:
        if node not in before:
            data = read(node, "_current")
            # Only an array that the user holds can be written to in place.
            is_lent = data is getattr(node, "_lent_current", None)
            before[node] = data, data.copy() if is_lent else None
        if enclosing is not None:
            enclosing(node)

    try:
        with rewound(), changed_mode(recording=True, differentiating=True, on_write=remember):
            yield
    finally:
        for node, (data, contents) in before.items():
            with changed_mode(on_write=None):
                write(node, "_current", data)
            if contents is not None:
                data[...] = contents
                node._lent_current = data
