"""What the engine asks of a tracer, such as the one behind `jit`.

While a tracer is active, every plain number that could differ in another call is represented by a
*stand-in*: an untracked node. The engine tells the tracer whenever a number enters or leaves a
node, so nothing can be frozen into a compiled program unnoticed.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    from autograd.base.primitive import Primitive
    from autograd.graph.node import Node

Field = Literal["_data", "_grad"]


class Tracer(Protocol):
    def apply(self, op: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        """Evaluate one operation and remember it."""

    def read(self, node: Node, field: Field) -> Any:
        """A stand-in for the node's data or gradient. A gradient that is still unset is None."""

    def write(self, node: Node, field: Field, value: Any) -> None:
        """Set the node's data or gradient to a stand-in or a constant."""

    def update_in_place(self, node: Node, result: Node) -> Node:
        """Finish `node += ...`, which changes an array but only rebinds a node."""

    def is_stand_in(self, node: Node) -> bool:
        """Whether an untraced call would have a plain number or array here."""

    def decide(self, node: Node) -> bool:
        """The node's truth value, on which Python is about to branch."""

    def escape(self, node: Node, how: str) -> Any:
        """The node's number is about to leave the graph. Return it, or raise."""

    def backward(self, order: Sequence[Node]) -> AbstractContextManager[None]:
        """The block in which these nodes are differentiated."""
