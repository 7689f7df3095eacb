"""`explain`: a diagnosis, together with its picture."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from autograd.diagnose.explain import Diagnosis, output_of
from autograd.graph.node import Node
from autograd.show.pictures.drawing import Drawing, draw


class Explanation(Diagnosis):
    """What `explain` found. Print it, or show it in a notebook with its picture."""

    def draw(self, **options: Any) -> Drawing:
        """The graph with the path from the fault to the output lit. Takes `draw`'s options."""
        options.setdefault("caption", str(self).splitlines()[0])
        return draw(self.output, highlight=self.path, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the picture as SVG, PNG, PDF or DOT."""
        self.draw().save(path)

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        if self._origin is None:
            return {"text/plain": str(self)}
        return self.draw(caption="").below(str(self), "The graph, with the path lit")


def explain(node: Node | Callable[..., Any], /, *args: Any) -> Explanation:
    """Find the first op that made a NaN or an infinity, in a result or else in its gradient.

    Give it a node, or a function and its arguments: it runs the function and so can name the
    source line as well. Branches that were not selected are ignored, and nothing is changed.

    >>> from autograd import Value
    >>> print(explain((2 * Value(-1.0).log()).tanh() ** 2))  # doctest: +ELLIPSIS
    In the forward pass, 'log' made the first NaN.
      operands:  −1
      reason:    log(x) is finite only for x > 0
      source:    ...
      path:      log → * → tanh → ** → output
    """
    return Explanation(output_of(node, *args))
