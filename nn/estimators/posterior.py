"""Tanh networks for one target, each with a Gaussian posterior over its weights (MacKay, 1992).

The weights share one prior, whose width the evidence sets. A group of them, such as those from one
input, gets a narrower one where the evidence clearly asks for it. That switches an idle input off.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.graph.tensor import Tensor
from autograd.per_sample import parameter_jacobian
from nn.data import Array
from nn.data.sampling import chunks
from nn.estimators.base import in_chunks, output_of, size_of_network
from nn.estimators.rows import Misses, Rows
from nn.layers.linear import Linear, Sequential
from optim.second_order.levenberg_marquardt import LevenbergMarquardt

_ROUND = 8  # steps between two updates of the prior
_CLEARLY = 5.0  # how much narrower a group's own prior must be than the shared one
_FIRST = 0.01  # the first round all but ignores the prior, so that the networks drift apart
_MOST_CHANGE = 3.0  # of a prior's width in one update


def work_of_step(rows: int, sizes: Sequence[int]) -> float:
    """The multiplications in one step of Levenberg-Marquardt."""
    weights = size_of_network(sizes)
    smaller = min(rows, weights)
    return float(rows * weights * (smaller + 100) + smaller**3)


def _free(network: Sequential) -> list[Any]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]


def _jacobian(network: Sequential, x: Array) -> Array:
    return np.asarray(parameter_jacobian(network(x), _free(network)))


def output_variance(network: Sequential, covariance: Array, x: Array) -> Array:
    """J C Jᵀ for each row: how far the output moves as the weights vary over their posterior."""
    jacobian = _jacobian(network, x)
    return np.asarray(np.maximum(np.einsum("ij,ij->i", jacobian @ covariance, jacobian), 0.0))


class Member:
    """A network, with the prior and the posterior of those of its weights that are not frozen.

    `groups` has the group of each weight, and `prior` the standard deviation of each group.
    """

    def __init__(self, network: Sequential, groups: Array, least: Any) -> None:
        self.network, self.groups, self.steps, self.level = network, groups, 0, math.inf
        self.prior = np.maximum(np.sqrt(self._squares() / np.bincount(groups)), least)

    @staticmethod
    def of_all_weights(network: Sequential, relevance: Array) -> Member:
        """There is a group for each input, one for the first biases, and one for the rest."""
        units, inputs = network[0].weight.shape
        groups = np.append(np.tile(np.arange(inputs), units), np.full(units, inputs))
        groups = np.append(groups, np.full(network.num_parameters() - len(groups), inputs + 1))
        return Member(network, groups, np.append(relevance, np.ones(groups[-1] + 1 - inputs)))

    @staticmethod
    def of_last_layer(network: Sequential, target: int) -> Member:
        """One output of a network whose hidden layers are taken as given."""
        weight, bias = network[-1].weight.data[[target]], network[-1].bias.data[[target]]
        head = Linear(weight.size, 1, init=lambda shape: (weight, bias))
        return Member(network[:-1].freeze().append(head), np.zeros(weight.size + 1, int), 1e-6)

    def _squares(self) -> Array:
        weights = np.concatenate([parameter.data.ravel() for parameter in _free(self.network)])
        return np.bincount(self.groups, weights**2)

    def weigh_evidence(self, rows: Rows, level: float) -> None:
        """Find the posterior at this level of noise, and from it a better level and prior."""
        root, gram = np.sqrt(rows.precision), np.zeros((len(self.groups),) * 2)
        for part in chunks(len(root)):
            jacobian = _jacobian(self.network, rows.x[part]) * root[part, None]
            gram += jacobian.T @ jacobian
        self.residuals = rows.y - output_of(self.network, rows.x)[:, 0]
        self.misfit = float(np.sum((root * self.residuals) ** 2))
        widths = np.outer(*[self.prior[self.groups]] * 2)
        gram *= widths
        level = max(level, 1e-13 * float(gram.trace()))  # or rounding would swamp the prior
        inverse = np.linalg.inv(gram / level + np.eye(len(gram)))
        self._spread = inverse * widths / level  # the covariance, for a level of 1
        fixed = np.bincount(self.groups, np.maximum(1 - inverse.diagonal(), 1e-12))
        self.effective_parameters = float(fixed.sum())
        self.level = float(rows.level(self.misfit, self.effective_parameters))
        squares = self._squares()
        wanted = np.minimum(_CLEARLY**2 * squares / fixed, squares.sum() / fixed.sum()) ** 0.5
        least = np.maximum(self.prior / _MOST_CHANGE, 1e-6)
        self.prior = np.clip(wanted, least, self.prior * _MOST_CHANGE)

    @property
    def covariance(self) -> Array:
        return np.asarray(self.level * self._spread)

    def is_tight(self, rows: Rows) -> bool:
        """Near a curve through every row, further steps only fit the noise."""
        return self.steps >= 3 * _ROUND and self.effective_parameters > rows.measurements / 2

    def misses(self, rows: Rows) -> Misses:
        """Leaving out each row in turn, as if the network were linear in its weights."""
        spread = in_chunks(lambda x: output_variance(self.network, self._spread, x), rows.x)
        return rows.left_out(self.residuals, spread)


def _residuals(weights: list[Tensor], widths: list[Tensor], h: Any, y: Any, root: Any) -> Any:
    """Of the network whose parameters are weights · widths."""
    for i in range(0, len(weights), 2):
        h = ((np.tanh(h) if i else h) * widths[i]) @ weights[i].T
        h = h + weights[i + 1] * widths[i + 1]
    return (h - y) * root


class Trainer:
    """Levenberg-Marquardt for networks of one shape, which so share its machine code.

    It works on each weight over the width of its prior, where the prior is plain weight decay.
    """

    def __init__(self, sizes: Sequence[int]) -> None:
        shapes = [shape for n, m in itertools.pairwise(sizes) for shape in [(m, n), (m,)]]
        self._weights = [Tensor(np.zeros(shape)) for shape in shapes]
        self._widths = [Tensor(np.ones(shape[-1]), requires_grad=False) for shape in shapes]
        self._starts = np.cumsum([0] + [weight.size for weight in self._weights[:-1]])
        self._residuals = functools.partial(_residuals, self._weights, self._widths)
        self._optimizer = LevenbergMarquardt(self._weights)

    def train(self, member: Member, rows: Rows, steps: int, most_noise: float) -> None:
        """Descend and weigh the evidence in turn, for at most so many steps.

        Early residuals are misfit, and to take them for noise would flatten the network. So the
        level is held to `most_noise`, which another fit has reached.
        """
        self._optimizer.reset()
        level = min(member.level, most_noise) if member.steps else _FIRST * most_noise
        data = rows.x, rows.y[:, None], np.sqrt(rows.precision)[:, None]
        parts = [
            *zip(_free(member.network), self._weights, self._widths, self._starts, strict=True)
        ]
        for done in range(0, steps, _ROUND):
            before = member.misfit if member.steps else math.inf
            for own, weight, width, start in parts:
                width.data = member.prior[member.groups[start : start + width.size]]
                weight.data = own.data / width.data
            self._optimizer.weight_decay = level
            descent = self._optimizer.iterate(self._residuals, *data)
            member.steps += len(list(itertools.islice(descent, min(_ROUND, steps - done))))
            for own, weight, width, _ in parts:
                own.data = weight.data * width.data
            member.weigh_evidence(rows, level)
            level = min(member.level, most_noise)
            if abs(before - member.misfit) < 0.3 * level or member.is_tight(rows):
                break
