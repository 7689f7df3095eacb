"""One step of a pass, and what can be asked of it."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any, Literal, cast

import numpy as np

from autograd.base.primitive import Numeric
from autograd.base.text import for_print
from autograd.graph.node import Node
from autograd.show.formulas.formula import Formula, Name, Tangent
from autograd.show.formulas.latex import LATEX, aligned
from autograd.show.formulas.notation import MATRICES
from autograd.show.pictures.graph import NamedGraph
from autograd.show.stepping import wording
from autograd.show.stepping.quiz import Question, question_for
from autograd.show.stepping.sums import EntrySum, Sums

_TITLES = {  # in reverse mode, and in forward mode
    "inputs": ("The inputs", "The inputs"),
    "forward": ("Forward pass", "Forward mode: the value"),
    "seed": ("Backward pass: start at the output", "Forward mode: start at the input"),
    "backward": ("Backward pass", ""),
    "tangent": ("", "Forward mode: the derivative"),
    "result": ("The gradients", "The derivative"),
}


@dataclass(eq=False, repr=False)
class Step:
    """One step. It prints as the chain rule in symbols and numbers.

    A backward step follows the edge from `node` to `source`, its input number `position`, and a
    tangent step of forward mode follows it the other way. The `share` that is sent is `upstream`,
    the derivative that arrives, times `slope` (None unless both ends are scalars). `total` is the
    receiver's derivative so far. In a forward step the value of `node` is computed.
    """

    phase: Literal["inputs", "forward", "seed", "backward", "tangent", "result"]
    graph: NamedGraph
    top: str  # what the derivatives are of; in forward mode, what they are by
    node: Node
    source: Node | None = None
    position: int = 0
    upstream: Numeric = None
    slope: float | None = None
    share: Numeric = None
    before: Numeric = None  # the receiver's derivative from earlier steps, if it had any
    total: Numeric = None
    rule: Formula | None = None  # of the slope if there is one, and otherwise of the share
    notes: list[str] = field(default_factory=list)
    grads: dict[Node, Numeric] = field(default_factory=dict)  # the answer, in the last step
    is_forward_mode: bool = False
    receiver: Any = None  # None unless the step follows an edge
    senders: dict[Node, Numeric] = field(
        default_factory=dict
    )  # several if an op has several results

    @property
    def title(self) -> str:
        return _TITLES[self.phase][self.is_forward_mode]

    @property
    def goes_back(self) -> bool:
        return not self.is_forward_mode and self.phase not in ("inputs", "forward")

    def name(self, node: Node) -> str:
        return self.graph.name(node)

    def derivative(self, name: str) -> Name:
        """What the derivative at a node is called: ∂f/∂q, or dq/dx in forward mode."""
        return Tangent((name, self.top)) if self.is_forward_mode else (self.top, name)

    @functools.cached_property
    def arriving(self) -> dict[Any, Formula]:
        """A symbol for the derivative of each sender."""
        return {x: Formula(g, self.derivative(self.name(x))) for x, g in self.senders.items()}

    def named_rule(self) -> Formula:
        """A symbol in place of a rule that cannot be written out."""
        value, node = self.share if self.slope is None else self.slope, cast(Any, self.node)
        return Formula(value, f"the rule of {node.op.name}")

    @functools.cached_property
    def text(self) -> str:
        return wording.as_text(self, MATRICES)

    def __repr__(self) -> str:
        return for_print(self.text)

    def latex(self) -> str:
        """The step as an `align*` environment."""
        return aligned([wording.lines(self, LATEX)])

    def entry(self, *index: Any) -> EntrySum:
        """The sum behind one entry of the share of a step between arrays.

        >>> from autograd import Stepper, Tensor
        >>> w, x = Tensor([[1.0, 2.0], [3.0, 4.0]]), Tensor([5.0, 6.0])
        >>> y = w @ x
        >>> Stepper(y, seed=[1.0, 10.0])[-2].entry(0)
        ∂L/∂x[0] += w[0, 0] · ∂L/∂y[0] + w[1, 0] · ∂L/∂y[1]
            = 1 · 1 + 3 · 10 = 31
        """
        if self.receiver is None or self.slope is not None:
            raise ValueError(
                "only a step along an edge between arrays has entries; print this step"
            )
        shape = np.shape(self.share)
        index = tuple(index[0]) if len(index) == 1 and np.ndim(index[0]) else index
        if len(index) != len(shape) or not all(
            -n <= i < n for i, n in zip(index, shape, strict=True)
        ):
            raise IndexError(f"a gradient of shape {shape} has no entry {list(index)}")
        return self.sums[int(np.ravel_multi_index(index, shape, mode="wrap")) if shape else 0]

    @functools.cached_property
    def sums(self) -> Sums:
        return Sums(self)

    @property
    def question(self) -> Question | None:
        """What a quiz asks at this step, if it follows an edge. Try `question.check(answer)`."""
        return question_for(self) if self.receiver is not None else None
