"""Which parts of a model train: all that look as if they should, and none that were frozen."""

from __future__ import annotations

import numpy as np

from autograd import random
from autograd.base.inputs import as_operand, private
from autograd.graph.node import Node, next_serial
from autograd.graph.state import data_of
from nn.layers.members import leaves_behind
from nn.layers.module import Module
from nn.losses.modules import loss_name
from nn.training.batches import Rows
from nn.training.problem import TrainingLoss
from optim.optimizer import Optimizer

# A model's last op and a loss that do not go together, with what does.
_MISMATCHES = {
    ("softmax", "cross_entropy"): "leave the softmax out, as the loss applies it itself",
    ("softmax", "nll_loss"): "end it in LogSoftmax, as the loss takes logarithms",
    ("sigmoid", "binary_cross_entropy_with_logits"): (
        "leave the sigmoid out, as the loss applies it itself"
    ),
}


def start_training(model: Module) -> Module:
    """`model.train()`, except that a frozen part keeps its statistics and drops nothing out."""
    modules = model.train().modules()
    # `freeze()` marks the parts without parameters too. Thawing its parameters by hand undoes that.
    marked = [module for module in modules if module._frozen]
    thawed = {p.requires_grad for module in marked for p in module.parameters()} == {True}
    if marked or not all(p.requires_grad for p in model.parameters()):
        for module in modules[1:]:
            trains = {p.requires_grad for p in module.parameters()}
            if trains == {False} or (module._frozen and not trains and not thawed):
                module.eval()
    return model


class Audit:
    """Finds what would spoil training in silence: weights left as they are, or the wrong loss."""

    def __init__(self, objective: TrainingLoss, optimizer: Optimizer, rows: Rows) -> None:
        self.names = {node: name for name, node in objective.model.named_parameters()}
        start = next_serial()
        with random.rewound():
            output = as_operand(objective.model(private(rows[0][:2])))
        used = leaves_behind(output)
        last, loss = getattr(getattr(output, "op", None), "name", ""), loss_name(objective.loss)
        self.mismatch = ""
        if remedy := _MISMATCHES.get((last, loss)):
            self.mismatch = f"a model that ends in a {last} learns badly under {loss}; {remedy}"
        held = set(optimizer.parameters)
        own = [node for node in self.names if node.requires_grad]
        self.idle = {node: data_of(node) for node in own if node in held and node not in used}
        # A leaf that the call itself made, such as a first hidden state, is no weight.
        strays = [n for n in used if n._serial < start and n not in self.names and n not in held]
        self.left_out = ""
        if missing := [node for node in own if node not in held]:
            self.left_out = (
                f"the optimizer does not hold {self._listed(missing)}, so fit will not train them; "
                "make it from model.parameters() once the model is complete, or freeze them. "
            )
        if strays:
            self.left_out += (
                f"The model computes with {self._listed(strays)}, which fit will neither train nor "
                "nn.save keep, since model.parameters() does not list them. Make each an attribute "
                "of the model, as an nn.Parameter, or else give it requires_grad=False."
            )

    def unused(self) -> str:
        """After training: the weights that the output does not depend on, and that never moved."""
        still = [node for node, was in self.idle.items() if np.array_equal(data_of(node), was)]
        if not still:
            return ""
        return (
            f"fit did not train {self._listed(still)}, since no gradient reaches them; "
            "use them in forward without .data or .item(), or freeze them"
        )

    def _listed(self, nodes: list[Node]) -> str:
        shown = [
            repr(name)
            if (name := self.names.get(node) or node.label)
            else f"a {type(node).__name__} of shape {np.shape(data_of(node))}"
            for node in nodes[:6]
        ]
        return ", ".join(shown) + f" and {len(nodes) - 6} more" * (len(nodes) > 6)
