"""Which line of the user's code made each node. Finding out is slow, so it is done on request."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NamedTuple

from autograd.base.mode import changed_mode, current_mode
from autograd.graph.node import Node
from autograd.graph.notes import note, noted

_LIBRARIES = frozenset({"autograd", "nn", "optim", "numpy", "contextlib"})


class SourceLine(NamedTuple):
    """A line of code. It prints as `model.py:12: h = np.log(x)`."""

    file: str
    line: int
    function: str

    @property
    def text(self) -> str:
        """The line itself, or "" where Python does not keep it."""
        import linecache

        return linecache.getline(self.file, self.line).strip()

    @property
    def place(self) -> str:
        """The file's name and the line's number. A notebook cell has no name worth showing."""
        in_cell = "ipykernel_" in self.file or self.file.startswith("<ipython")
        return f"line {self.line}" if in_cell else f"{os.path.basename(self.file)}:{self.line}"

    def __str__(self) -> str:
        return f"{self.place}: {self.text}" if self.text else self.place


def is_librarys(frame: FrameType) -> bool:
    """Whether this frame runs our code or NumPy's, and not the user's."""
    return frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES


def _calling_line() -> SourceLine | None:
    """The innermost line outside the library."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if not is_librarys(frame):
            return SourceLine(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)
        frame = frame.f_back
    return None


@contextmanager
def record_sources() -> Iterator[None]:
    """Make every op in this block remember its source line, for pictures and diagnoses.

    >>> from autograd import Value
    >>> with record_sources():
    ...     y = Value(2.0).exp()
    >>> source_of(y) is not None, source_of(y * 2)
    (True, None)
    """
    enclosing = current_mode().on_node

    def note_line(node: Node) -> None:
        note(node, source=_calling_line())
        if enclosing is not None:
            enclosing(node)

    with changed_mode(on_node=note_line):
        yield


def source_of(node: Node) -> SourceLine | None:
    """The line that made this node, if that happened inside `record_sources()`."""
    return noted(node, "source")  # type: ignore[no-any-return]
