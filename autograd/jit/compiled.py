"""The interface of a compiled function. For now every call runs eagerly."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.node import Node


class Compiled:
    def __init__(self, function: Callable[..., Any], quiet: bool, after: int) -> None:
        self.function = function
        self.eager_reason: str | None = "there is no compiler yet"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def scan(self, *batches: Any) -> Any:
        results = (self(*args) for args in zip(*batches, strict=True))
        return np.array([r.item() if isinstance(r, Node) else float(r) for r in results])


def jit(function: Callable[..., Any], *, quiet: bool = False, after: int = 0) -> Compiled:
    return Compiled(function, quiet, after)
