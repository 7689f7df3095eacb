"""Networks for one target, each with a Gaussian posterior over its weights (MacKay, 1992).

Everything here is in standardised units. A residual is (output − y) / sigma, and `noise` is the
residuals' standard deviation: 1 where sigma is known, and estimated otherwise.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.per_sample import parameter_jacobian
from autograd.primitive import Numeric
from nn.data import Array
from nn.estimators import adam
from nn.estimators.base import in_chunks, new_network, output_of, size_of_network
from nn.linear import Linear, Sequential
from nn.losses import mse_loss
from optim.levenberg_marquardt import LevenbergMarquardt

# Work is counted in multiplications, not seconds, so that every machine gives the same fit.
WORK = 4e10
FEWEST_NETWORKS, MOST_NETWORKS = 3, 10
_FEWEST_STEPS, _MOST_STEPS = 40, 300


class Rows(NamedTuple):
    """Distinct measurements. `sigma` is all ones unless it is `known`."""

    weights: Array
    x: Array
    y: Array
    sigma: Array
    known: bool

    def column(self, j: int) -> Rows:
        return self._replace(y=self.y[:, [j]], sigma=self.sigma[:, [j]])


class Member(NamedTuple):
    """One trained network. `covariance` is that of its parameters that are not frozen."""

    network: Sequential
    covariance: Array
    noise: float
    effective_parameters: float
    steps: int


def work_of_step(rows: int, sizes: Sequence[int]) -> float:
    """The multiplications in one step of Levenberg-Marquardt."""
    weights = size_of_network(sizes)
    smaller = min(rows, weights)
    return float(rows * weights * (smaller + 100) + smaller**3)


def by_levenberg_marquardt(
    rows: Rows,
    sizes: Sequence[int],
    count: int | None,
    max_steps: int | None,
    random: np.random.Generator,
) -> list[list[Member]]:
    """For each target, `count` networks, or else as many as its share of the work allows."""
    targets = rows.y.shape[1]
    affordable = WORK / targets / work_of_step(len(rows.x), sizes)
    max_steps = max_steps or int(np.clip(affordable / FEWEST_NETWORKS, 100, _MOST_STEPS))
    groups = []
    for target in range(targets):
        members: list[Member] = []
        while len(members) < (count or MOST_NETWORKS):
            members.append(
                _bayesian_fit(new_network(sizes, random), rows.column(target), max_steps)
            )
            spent = sum(member.steps for member in members)
            if count is None and len(members) >= FEWEST_NETWORKS and spent >= affordable:
                break
        groups.append(_without_stuck(members, rows.column(target)))
    return groups


def _bayesian_fit(network: Sequential, rows: Rows, max_steps: int) -> Member:
    def residuals(x: Numeric, y: Numeric, sigma: Numeric) -> Numeric:
        return (network(x) - y) / sigma

    data = rows.x, rows.y, rows.sigma
    weights = None if (rows.weights == 1).all() else rows.weights
    optimizer = LevenbergMarquardt(
        network.parameters(), bayesian=True, noise=1.0 if rows.known else None
    )
    losses = []
    for loss in itertools.islice(optimizer.iterate(residuals, *data, weights=weights), max_steps):
        losses.append(loss)
        # The last few percent take many steps, which are better spent on another network.
        if len(losses) >= _FEWEST_STEPS and abs(losses[-11] - loss) <= 0.05 * loss:
            break
    covariance = optimizer.covariance(residuals, *data, weights=weights)
    noise = (2 * optimizer.beta) ** -0.5 if optimizer.beta else 0.0
    return Member(network, covariance, noise, optimizer.effective_parameters, len(losses))


def _without_stuck(members: list[Member], rows: Rows) -> list[Member]:
    """Leave out a network that misses by far more than the others, as in a poor local minimum."""
    misses = [chi_squared(output_of(member.network, rows.x), rows).item() for member in members]
    return [m for m, miss in zip(members, misses, strict=True) if miss <= 4 * np.median(misses)]


def chi_squared(output: Array, rows: Rows) -> Any:
    """Σ weight · residual², for each target."""
    return rows.weights @ ((output - rows.y) / rows.sigma) ** 2


def by_adam(
    rows: Rows,
    sizes: Sequence[int],
    count: int | None,
    epochs: int | None,
    random: np.random.Generator,
) -> list[list[Member]]:
    """The targets share the hidden layers, and only the last layer gets a posterior."""
    targets = rows.y.shape[1]

    def loss(output: Numeric, y_and_sigma: Numeric, sample_weight: Numeric) -> Numeric:
        y, sigma = y_and_sigma[:, :targets], y_and_sigma[:, targets:]
        return mse_loss(output / sigma, y / sigma, sample_weight=sample_weight)

    data = rows.x, np.hstack([rows.y, rows.sigma]), rows.weights
    groups: list[list[Member]] = [[] for _ in range(targets)]
    for _ in range(count or adam.NETWORKS):
        network = new_network([*sizes[:-1], targets], random)
        steps, held = adam.train_by_adam(network, loss, data, epochs, random)
        held_out = Rows(*(part[held] for part in rows[:4]), rows.known)  # type: ignore[arg-type, call-arg]
        misses = chi_squared(output_of(network, held_out.x), held_out) / held_out.weights.sum()
        for target, group in enumerate(groups):
            noise = 1.0 if rows.known else max(float(misses[target]) ** 0.5, 1e-8)
            group.append(_last_layer_posterior(network, target, rows.column(target), noise, steps))
    return groups


def _last_layer_posterior(
    network: Sequential, target: int, rows: Rows, noise: float, steps: int
) -> Member:
    weight, bias = network[-1].weight.data[[target]], network[-1].bias.data[[target]]
    head = Linear(weight.size, 1, init=lambda shape: (weight, bias))
    single = network[:-1].freeze().append(head)
    decay = noise**2 / float(np.mean(np.append(weight, bias) ** 2))
    covariance = LevenbergMarquardt(head.parameters(), weight_decay=decay, noise=noise).covariance(
        lambda x, y, sigma: (single(x) - y) / sigma,
        rows.x,
        rows.y,
        rows.sigma,
        weights=rows.weights,
    )
    effective = len(covariance) - decay * float(np.trace(covariance)) / noise**2
    return Member(single, covariance, noise, effective, steps)


def output_variance(network: Sequential, covariance: Array, x: Array) -> Array:
    """J C Jᵀ for each row: how far the output moves as the weights vary over their posterior."""
    free = [parameter for parameter in network.parameters() if parameter.requires_grad]

    def variance(rows: Array) -> Any:
        jacobian = parameter_jacobian(network(rows), free)
        return np.einsum("ij,ij->i", jacobian @ covariance, jacobian)

    return np.maximum(in_chunks(variance, x), 0.0)
