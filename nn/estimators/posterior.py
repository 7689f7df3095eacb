"""Networks for one target, each with a Gaussian posterior over its weights (MacKay, 1992).

Everything here is in standardised units. A residual is (output − y) / sigma, and `noise` is the
residuals' standard deviation: 1 where sigma is known, and estimated otherwise.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.base.primitive import Numeric
from autograd.per_sample import parameter_jacobian
from nn.data import Array
from nn.estimators import adam
from nn.estimators.base import new_network, output_of, size_of_network
from nn.estimators.workbench import COMPILE_AFTER, Workbench
from nn.layers.linear import Linear, Sequential
from nn.losses import mse_loss
from optim.second_order.levenberg_marquardt import LevenbergMarquardt
from optim.second_order.objective import Objective

# Work is counted in multiplications, not seconds, so that every machine gives the same fit.
WORK = 4e10
FEWEST_NETWORKS, MOST_NETWORKS = 3, 10
_FEWEST_STEPS, _TRIAL_STEPS, _MOST_STEPS = 28, 40, 300
_FOLDS = 4
_FIRST_DECAY = 1e-3  # from which the evidence rule sets out


class Rows(NamedTuple):
    """Distinct measurements. `sigma` is all ones unless it is `known`."""

    weights: Array
    x: Array
    y: Array
    sigma: Array
    known: bool

    def column(self, j: int) -> Rows:
        return self._replace(y=self.y[:, [j]], sigma=self.sigma[:, [j]])

    def chosen(self, rows: Array) -> Rows:
        return Rows(self.weights[rows], self.x[rows], self.y[rows], self.sigma[rows], self.known)

    @property
    def repeats(self) -> Array | None:
        return None if (self.weights == 1).all() else self.weights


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
    candidates: Sequence[Sequence[int]],
    count: int | None,
    max_steps: int | None,
    random: np.random.Generator,
) -> list[list[Member]]:
    """For each target, `count` networks, or else as many as its share of the work allows.

    `candidates` are the layer sizes to choose from, the largest last.
    """
    targets, groups, bench = rows.y.shape[1], [], Workbench()
    trial_steps = min(max_steps or _TRIAL_STEPS, _TRIAL_STEPS)
    for column in map(rows.column, range(targets)):
        sizes = _best_sizes(bench, column, candidates, trial_steps, random)
        affordable = WORK / targets / work_of_step(len(rows.x), sizes)
        # Where rows are few, more networks help more than more steps do.
        fewest = 100 if _has_plenty(rows, sizes) else _TRIAL_STEPS
        limit = max_steps or int(np.clip(affordable / 8, fewest, _MOST_STEPS))
        members: list[Member] = []
        while len(members) < (count or MOST_NETWORKS):
            members.append(_bayesian_fit(bench, new_network(sizes, random), column, limit))
            spent = sum(member.steps for member in members)
            if count is None and len(members) >= FEWEST_NETWORKS and spent >= affordable:
                break
        groups.append(_without_stuck(members, column))
    return groups


def _has_plenty(rows: Rows, sizes: Sequence[int]) -> bool:
    return len(rows.x) >= 10 * size_of_network(sizes)


def _best_sizes(
    bench: Workbench,
    rows: Rows,
    candidates: Sequence[Sequence[int]],
    max_steps: int,
    random: np.random.Generator,
) -> Sequence[int]:
    """The layer sizes that best predict held-out rows.

    The evidence rule alone is not enough where the weights are about as many as the rows: it can
    settle on a curve through every point, and conclude that there is no noise.
    """
    count, largest = len(rows.x), candidates[-1]
    if len(candidates) == 1 or _has_plenty(rows, largest):
        return largest
    if count < 2 * _FOLDS:
        return candidates[0]
    misses = np.zeros(len(candidates))
    # The rows are sorted, so every fourth one covers the whole range.
    for fold in range(min(_FOLDS, math.ceil(150 * _FOLDS / count))):
        is_held = (np.arange(count) + 2) % _FOLDS == fold
        kept, held = rows.chosen(~is_held), rows.chosen(is_held)
        for i, sizes in enumerate(candidates):
            pair = [new_network(sizes, random) for _ in range(2)]
            for network in pair:
                with bench.holding(network) as (twin, objective):
                    _descend(twin, objective, kept, max_steps)
            a, b = ((output_of(network, held.x) - held.y) / held.sigma for network in pair)
            # Of the error that two networks do not share, an average of ten keeps a tenth.
            misses[i] += (held.weights @ (0.9 * a * b + 0.1 * (a * a + b * b) / 2)).item()
    misses[-1] *= 0.9  # the largest gains the most from the rows that were held out
    return candidates[int(misses.argmin())]


def _residuals(network: Sequential, rows: Rows) -> tuple[Any, ...]:
    """The closure and its data, as the optimizer takes them."""
    return (lambda x, y, sigma: (network(x) - y) / sigma), rows.x, rows.y, rows.sigma


def _descend(
    network: Sequential, objective: Objective, rows: Rows, max_steps: int
) -> tuple[LevenbergMarquardt, int]:
    optimizer = LevenbergMarquardt(
        network.parameters(),
        weight_decay=_FIRST_DECAY / float(np.median(rows.sigma)) ** 2,
        bayesian=True,
        noise=1.0 if rows.known else None,
    )
    optimizer.share(objective, COMPILE_AFTER)
    losses = []
    for loss in optimizer.iterate(*_residuals(network, rows), weights=rows.repeats):
        losses.append(loss)
        # The last gains take many steps, which are better spent on another network.
        is_level = len(losses) >= _FEWEST_STEPS and abs(losses[-11] - loss) <= 0.1 * loss
        # Near a curve through every point, further steps only fit the noise.
        is_tight = len(losses) >= _FEWEST_STEPS and optimizer.effective_parameters > len(rows.x) / 2
        if is_level or is_tight or len(losses) == max_steps:
            break
    return optimizer, len(losses)


def _bayesian_fit(bench: Workbench, network: Sequential, rows: Rows, max_steps: int) -> Member:
    with bench.holding(network) as (twin, objective):
        optimizer, steps = _descend(twin, objective, rows, max_steps)
        covariance = optimizer.covariance(*_residuals(twin, rows), weights=rows.repeats)
    noise = (2 * optimizer.beta) ** -0.5 if optimizer.beta else 0.0
    return Member(network, covariance, noise, optimizer.effective_parameters, steps)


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
        held_out = rows.chosen(held)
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
    optimizer = LevenbergMarquardt(head.parameters(), weight_decay=decay, noise=noise)
    covariance = optimizer.covariance(*_residuals(single, rows), weights=rows.repeats)
    effective = len(covariance) - decay * float(np.trace(covariance)) / noise**2
    return Member(single, covariance, noise, effective, steps)


def output_variance(network: Sequential, covariance: Array, x: Array) -> Array:
    """J C Jᵀ for each row: how far the output moves as the weights vary over their posterior."""
    free = [parameter for parameter in network.parameters() if parameter.requires_grad]
    jacobian = parameter_jacobian(network(x), free)
    return np.asarray(np.maximum(np.einsum("ij,ij->i", jacobian @ covariance, jacobian), 0.0))
