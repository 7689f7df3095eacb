"""Whose code is this? The answer decides how much of what it reads `jit` has to guard."""

from __future__ import annotations

import enum
import functools
import os
import sys
from typing import Any

import numpy as np


class Origin(enum.Enum):
    ENGINE = enum.auto()  # `autograd`, which reports to the tracer itself
    LIBRARY = enum.auto()  # its globals and classes are constant, but its objects can change
    USER = enum.auto()


GENERATED = "<stepgrad jit>"  # the file name of the source that `jit` writes
_ENGINE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_STANDARD = os.path.dirname(os.__file__) + os.sep
_LIBRARIES = (
    *(os.path.join(os.path.dirname(_ENGINE[:-1]), name, "") for name in ("nn", "optim")),
    *(os.path.join(os.path.dirname(np.__path__[0]), name, "") for name in ("numpy", "scipy")),
    "<frozen ",
)


@functools.cache
def origin_of(filename: str) -> Origin:
    if filename.startswith((_ENGINE, GENERATED)):
        return Origin.ENGINE
    standard = filename.startswith(_STANDARD) and "-packages" not in filename
    return Origin.LIBRARY if standard or filename.startswith(_LIBRARIES) else Origin.USER


def is_users(thing: Any) -> bool:
    """Whether a module or a class is the user's, so that its attributes could be rebound."""
    name = thing.__module__ if isinstance(thing, type) else getattr(thing, "__name__", "")
    if name in sys.builtin_module_names:
        return False
    filename = getattr(sys.modules.get(name), "__file__", None)
    return filename is None or origin_of(filename) is Origin.USER
