"""`Regressor`: a smooth curve through measurements, with error bars."""

from __future__ import annotations

import functools
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted

from autograd.base.mode import changed_mode
from autograd.graph.tensor import Tensor
from autograd.per_sample import Graph
from nn.data import Array, as_finite, as_table
from nn.estimators import adam, posterior
from nn.estimators.base import Estimator, in_chunks, merged, output_of, rounded, size_of_network
from nn.estimators.export import numpy_source
from nn.layers.linear import Sequential
from nn.layers.scaling import mean_and_spread


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """Fits y = f(X) in the data's own units, and says how sure it is.

    It averages a few tanh networks. Small problems get Levenberg-Marquardt with Bayesian
    regularisation (`method="lm"`), and large ones Adam (`method="adam"`). A setting left at None
    follows from the problem's size. `max_iter` counts steps for "lm", and epochs for "adam".

    After `fit`, with one number for each target:

    - `chi2_`: Σ ((prediction − y) / sigma)². Without `sigma`, `noise_std_` stands in for it.
    - `effective_parameters_`: how many weights the data determine (for "adam", of the last layer).
    - `reduced_chi2_`: χ² / (rows − effective parameters), near 1 if `sigma` was right.
    - `noise_std_`: the scatter of a measurement: estimated, or the root mean square of `sigma`.

    >>> x = np.linspace(0, 3, 30)[:, None]
    >>> model = Regressor(random_state=0).fit(x, np.sin(x), sigma=0.01)
    >>> model.predict([[1.0]]).round(2), model.predict_gradient([[1.0]]).round(1)
    (array([0.84]), array([[0.5]]))
    """

    _methods = ("lm", "adam")
    _saved_as = "Regressor"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, sigma: Any = None) -> Self:
        """Learn from the rows of X and their targets y, which may have several columns.

        `sigma` is the measurements' standard deviation: one number, one for each row, or one for
        each entry of y. A `sample_weight` of 2 counts a row twice.
        """
        return self._fit_or_keep(X, y, sample_weight, sigma)

    def _fit(self, *data: Any) -> None:
        rows = self._standardized(*data)
        self.method_, groups = self._trained(rows)
        members = [member for group in groups for member in group]
        self.networks_ = [[member.network for member in group] for group in groups]
        self.covariances_ = [member.covariance for member in members]
        hidden = [tuple(layer.out_features for layer in g[0].network[:-1:2]) for g in groups]
        self.hidden_layer_sizes_ = hidden[0] if len(groups) == 1 else tuple(hidden)
        self.n_iter_ = max(member.steps for member in members)

        count = rows.weights.sum()
        effective = np.array([np.mean([m.effective_parameters for m in g]) for g in groups])
        noise = np.array([np.median([m.noise for m in group]) for group in groups])
        chi2 = posterior.chi_squared(self._mean(rows.x), rows) / np.maximum(noise, 1e-150) ** 2
        noise *= np.sqrt(rows.weights @ rows.sigma**2 / count)
        self.effective_parameters_, self.chi2_ = _per_target(effective), _per_target(chi2)
        self.reduced_chi2_ = _per_target(chi2 / np.maximum(count - effective, 1e-9 * count))
        self.noise_std_ = _per_target(noise * self.y_scale_)

    def _standardized(self, X: Any, y: Any, sample_weight: Any, sigma: Any) -> posterior.Rows:
        x, weights = self._training_rows(X, y, sample_weight)
        y = check_array(as_table(y, "y", np.float64), input_name="y")
        known = sigma is not None
        sigma = _checked_sigma(sigma if known else 1.0, y.shape, may_be_zero=False)
        x, y, sigma, weights = (part[weights > 0] for part in (x, y, sigma, weights))

        # A wild measurement with a huge error bar should not set the scale.
        typical = np.median(np.unique(sigma, axis=0), axis=0)
        trust = weights[:, None] / np.hypot(1.0, sigma / typical) ** 2
        self.y_mean_, spread = mean_and_spread(y, trust)
        self.y_scale_ = np.maximum(spread, typical * known)
        scale = np.where(self.y_scale_ > 0, self.y_scale_, 1.0)
        if known:
            digits, exponents = np.frexp(sigma / scale)
            sigma = np.ldexp(rounded(digits), exponents)
        x, y = self._fit_scaling(x, weights), rounded((y - self.y_mean_) / scale)
        weights, x, y, sigma = merged(weights, x, y, sigma)
        return posterior.Rows(weights, x, y, sigma, known)

    def _trained(self, rows: posterior.Rows) -> tuple[str, list[list[posterior.Member]]]:
        """The method that suits the problem's size, and its networks for each target."""
        (count, inputs), targets = rows.x.shape, rows.y.shape[1]
        width = int(np.clip(600 // inputs, 4, 12))
        ladder = [(units,) for units in (2, 4, 8) if units <= width] + [(width, width)]
        candidates = list(dict.fromkeys((inputs, *self._hidden(h), 1) for h in ladder))
        is_small = (
            size_of_network(candidates[-1]) <= 1500
            and targets * posterior.work_of_step(count, candidates[-1]) <= posterior.WORK / 30
        )
        effort = self.n_networks, self.max_iter, self._random()
        if self.method == "lm" or (self.method == "auto" and is_small):
            return "lm", posterior.by_levenberg_marquardt(rows, candidates, *effort)
        return "adam", posterior.by_adam(rows, (inputs, *self._hidden(adam.HIDDEN), 1), *effort)

    def _mean(self, x: Array) -> Array:
        """The average output for each target, in standardised units."""
        totals = [sum(output_of(net, x) for net in group) / len(group) for group in self.networks_]
        return np.column_stack(totals)

    def predict(self, X: Any, return_std: bool = False, *, sigma: Any = None) -> Any:
        """The fitted value for each row, and with `return_std` the error bar of a new measurement.

        The error bar combines the curve's uncertainty with the measurement's own `sigma`, which is
        `noise_std_` unless given. `sigma=0` leaves the uncertainty of the curve alone.
        """
        x = self._scaled(X)
        mean = self._mean(x)
        prediction = self._shaped(self.y_mean_ + self.y_scale_ * mean)
        if not return_std:
            return prediction
        noise = self.noise_std_ if sigma is None else _checked_sigma(sigma, mean.shape, True)
        with changed_mode(recording=True):
            variance = in_chunks(self._variance, x)
        return prediction, self._shaped(np.hypot(self.y_scale_ * np.sqrt(variance), noise))

    def _variance(self, x: Array) -> Array:
        """The curve's variance for each target: within a network's posterior, and between them."""
        covariances, columns = iter(self.covariances_), []
        for group in self.networks_:
            within = [posterior.output_variance(net, next(covariances), x) for net in group]
            between = np.var([output_of(net, x)[:, 0] for net in group], axis=0)
            # The median, since one network with almost no weight decay claims to know nothing.
            columns.append(np.median(within, axis=0) + between)
        return np.column_stack(columns)

    def predict_gradient(self, X: Any) -> Array:
        """∂prediction/∂X in the data's units: (rows, inputs), or (rows, targets, inputs)."""
        x = self._scaled(X)
        with changed_mode(recording=True):
            slopes = [in_chunks(functools.partial(_slopes, group), x) for group in self.networks_]
        return self._shaped(np.stack(slopes, axis=1) * self.y_scale_[:, None] / self.x_scale_)

    def export(self, path: Any = None, name: str = "predict") -> str:
        """The source of a function equal to `predict`, which needs only NumPy.

        It is also written to `path`, if that is given.
        """
        check_is_fitted(self)
        source = numpy_source(self, name)
        if path is not None:
            with open(path, "w", encoding="utf-8") as file:
                file.write(source)
        return source

    def _shaped(self, by_target: Array) -> Array:
        return by_target[:, 0] if len(self.networks_) == 1 else by_target

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _slopes(networks: list[Sequential], rows: Array) -> Any:
    """Rows do not interact, so the gradient of their sum holds the gradient of each."""
    x = Tensor(rows)
    total = sum(network(x).sum() for network in networks) / len(networks)
    return Graph([total], [x]).gradient(total)[0]


def _per_target(numbers: Array) -> Any:
    return float(numbers[0]) if len(numbers) == 1 else numbers


def _checked_sigma(sigma: Any, shape: tuple[int, ...], may_be_zero: bool) -> Array:
    table = as_finite(np.atleast_1d(sigma), "sigma", np.float64)
    if table.shape not in ((1,), shape[:1], (shape[0], 1), (1, shape[1]), shape):
        raise ValueError(
            f"sigma must be one number, one for each of {shape[0]} rows, or one for each entry "
            f"of y, but has shape {table.shape}"
        )
    table = table.reshape(len(table), -1)
    wrong = (table < 0 if may_be_zero else table <= 0).any(axis=1)
    if wrong.any():
        limit = "cannot be negative" if may_be_zero else "must be above 0"
        raise ValueError(f"sigma {limit}, but is {table[wrong][0].min():g} in row {wrong.argmax()}")
    return np.broadcast_to(table, shape)
