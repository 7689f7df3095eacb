"""Penalties on large weights, to add to a loss.

Each takes a model, or any list of its parameters. Of a model it takes the weights that connect
units, and leaves out biases and the scales of normalisation layers: shrinking those makes the
function no simpler, and only pulls the output away from the data's level.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from autograd.base.primitive import Numeric
from autograd.base.symbolic import Symbolic
from autograd.graph.node import Node
from autograd.graph.value import Value
from autograd.ops import reductions
from autograd.ops.elementwise import absolute
from autograd.ops.scalar_lists import total
from autograd.ops.shapes import stack, to_scalar
from nn.layers.module import Module
from nn.layers.normalization import BatchNorm1d, LayerNorm
from optim.checks import number

Weights = Module | Node | Iterable[Node]


def weights_of(model: Weights) -> list[Node]:
    """The parameters that a penalty applies to, each once."""
    if not isinstance(model, Module):
        return [model] if isinstance(model, Node) else list(dict.fromkeys(model))
    scales = {m.weight for m in model.modules() if isinstance(m, BatchNorm1d | LayerNorm)}
    return [
        p
        for name, p in model.named_parameters()
        if p not in scales and name.rpartition(".")[2] not in ("b", "bias", "biases")
    ]


def _summed(size: Callable[[Numeric], Numeric], model: Weights) -> Numeric:
    weights = weights_of(model)
    scalars = [w for w in weights if isinstance(w, Value)]
    terms = [reductions.sum(size(w)) for w in weights if not isinstance(w, Value)]
    if scalars:
        terms.append(to_scalar(reductions.sum(size(stack(scalars)))))
    if not terms:
        raise ValueError("there are no weights to penalise; pass a model or a list of parameters")
    return total(*terms) if terms[1:] else terms[0]


def _strength(strength: Numeric) -> Numeric:
    return strength if isinstance(strength, Symbolic) else number("strength", strength, 0)


def l1_penalty(model: Weights, strength: Numeric = 1.0) -> Numeric:
    """strength · Σ |w|. Its pull does not fade near zero, so useless weights end up there.

    >>> l1_penalty([Value(3.0), Value(-4.0)], 0.5).data
    3.5
    """
    return _strength(strength) * _summed(absolute, model)


def l2_penalty(model: Weights, strength: Numeric = 1.0) -> Numeric:
    """strength · Σ w². Under SGD it equals a `weight_decay` of 2 · strength.

    >>> l2_penalty([Value(3.0), Value(-4.0)]).data
    25.0
    """
    return _strength(strength) * _summed(lambda w: w**2.0, model)


def elastic_net_penalty(model: Weights, strength: Numeric = 1.0, l1_ratio: float = 0.5) -> Numeric:
    """strength · (l1_ratio · Σ |w| + (1 − l1_ratio) · Σ w²).

    >>> elastic_net_penalty([Value(3.0), Value(-4.0)]).data
    16.0
    """
    share = l1_ratio if isinstance(l1_ratio, Symbolic) else number("l1_ratio", l1_ratio, 0, 1)
    return _strength(strength) * _summed(
        lambda w: share * absolute(w) + (1 - share) * w**2.0, model
    )
