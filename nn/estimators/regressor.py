"""`Regressor`: a smooth curve through measurements, with error bars."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted

from autograd.base.mode import changed_mode
from nn.data import Array, as_table
from nn.data.columns import columns_of, in_order
from nn.estimators import adam
from nn.estimators.base import (
    Estimator,
    in_chunks,
    new_network,
    output_of,
    size_of_network,
    slopes_of,
)
from nn.estimators.checks import checked_sigma, reject_merged_integers, unmasked
from nn.estimators.committee import Committee, usual_width
from nn.estimators.export import numpy_source
from nn.estimators.noise import NoiseCurve
from nn.estimators.posterior import output_variance, work_of_step
from nn.estimators.process import Process
from nn.estimators.rows import Rows
from nn.estimators.targets import best_target, expanded, expanded_std
from nn.training.fit import TrainingWarning

_SMALL = 4e10 / 30  # multiplications in a step of Levenberg-Marquardt, for all the targets
_PATTERN = (
    "neighbouring rows miss the fitted curve on the same side, so some of what it calls noise is "
    "structure; leave the settings at None, or fit a smaller range of X at a time"
)


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """Fits y = f(X) in the data's own units, and says how sure it is.

    The model is y = f(X) + noise. f is a blend of a Gaussian process and a few tanh networks, with
    a prior scale for each input. The noise is Gaussian with rare outliers, and its size may change
    with X and with f. Small problems get Levenberg-Marquardt with Bayesian regularisation
    (`method="lm"`), and large ones Adam (`method="adam"`). A setting left at None follows from the
    data. With `hidden_layer_sizes`, f is such networks alone. `max_iter` counts steps for "lm",
    and epochs for "adam".

    After `fit`, `outliers_` has the numbers of the rows that were set aside, and for each target:

    - `chi2_`: Σ ((prediction − y) / sigma)². Without `sigma`, the fitted noise stands in for it.
    - `effective_parameters_`: how many weights the data determine (for "adam", of the last layer).
    - `reduced_chi2_`: χ² / (rows − effective parameters), near 1 if `sigma` was right.
    - `noise_std_`: the root mean square of the fitted noise, or of `sigma`.
    - `process_share_`: the Gaussian process's share in the blend.
    - `y_knee_`: the |y| above which it was fitted on a logarithmic axis, or inf.

    >>> x = np.linspace(0, 3, 30)[:, None]
    >>> model = Regressor(random_state=0).fit(x, np.sin(x), sigma=0.01)
    >>> model.predict([[1.0]]).round(2), model.predict_gradient([[1.0]]).round(1)
    (array([0.84]), array([[0.5]]))
    """

    _methods = ("lm", "adam")
    _saved_as = "Regressor"
    _records: ClassVar[dict[str, Any]] = {"processes_": Process, "noise_curves_": NoiseCurve}
    # One for each target. Without them there are only the networks, and the noise is `noise_std_`.
    processes_: Sequence[Process] = ()
    noise_curves_: Sequence[NoiseCurve] = ()
    process_share_: Any = 0.0
    y_knee_: Any = np.array([np.inf])
    has_pattern_: Any = False
    inner_variances_: Sequence[Array] = ()  # under Adam, the process's among the rows
    target_columns_: tuple[str, ...] = ()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, sigma: Any = None) -> Self:
        """Learn from the rows of X and their targets y, which may have several columns.

        `sigma` is the measurements' standard deviation: one number, one for each row, or one for
        each entry of y. `sample_weight` says how much each row counts beside the others. If all
        are whole numbers, they are repeats: 2 is the same as that row twice.
        """
        return self._fit_or_keep(X, y, sample_weight, sigma)

    def _fit(self, *data: Any) -> None:
        x, y, sigma, weights, places = self._checked(*data)
        random = self._random()
        hidden = None if self.hidden_layer_sizes is None else self._hidden(())

        start = functools.partial(Committee, y.shape[1], hidden, self.max_iter)
        targets = [
            best_target(x, column, None if sigma is None else sigma[:, j], weights, start, random)
            for j, column in enumerate(y.T)
        ]
        fits = [target.fit for target in targets]
        self.method_ = self._chosen_method([fit.rows for fit in fits])
        if self.method_ == "lm":
            for fit in fits:
                fit.train(self.n_networks)
        else:
            self._train_by_adam(fits, [target.places for target in targets], random)

        self.has_pattern_ = np.array([fit.has_pattern for fit in fits])
        if self.has_pattern_.any():
            warnings.warn(_PATTERN, TrainingWarning, stacklevel=4)

        members = [member for fit in fits for member in fit.members]
        self.networks_ = [[member.network for member in fit.members] for fit in fits]
        self.covariances_ = [member.covariance for member in members]
        self.processes_ = [fit.process.posterior for fit in fits if hidden is None]
        some = fits[0].rows.x[:: 1 + len(fits[0].rows.x) // 2000]
        self.inner_variances_ = [
            np.quantile(process.variance(some), [0.9])
            for process in (self.processes_ if self.method_ == "adam" else ())
        ]
        self.process_share_ = _per_target(np.array([fit.share for fit in fits]))
        self.noise_curves_ = [fit.noise_of_new_rows() for fit in fits]
        self.y_knee_, self.y_mean_, self.y_scale_ = np.transpose([t.axis() for t in targets]).copy()
        sizes = [tuple(layer.out_features for layer in g[0][:-1:2]) for g in self.networks_]
        self.hidden_layer_sizes_ = sizes[0] if len(fits) == 1 else tuple(sizes)
        self.n_iter_ = max(member.steps for member in members)
        trust = [target.fit.rows.trust[target.places] for target in targets]
        self.outliers_ = places[np.min(trust, axis=0) < 0.5]

        mean, count = self._mean(x), weights.sum()
        noise = self._noise(x, mean) if sigma is None else sigma
        effective = np.array([fit.effective_parameters for fit in fits])
        with np.errstate(over="ignore"):
            chi2 = weights @ ((self._in_units(mean) - y) / np.where(noise > 0, noise, np.inf)) ** 2
        self.effective_parameters_, self.chi2_ = _per_target(effective), _per_target(chi2)
        self.reduced_chi2_ = _per_target(chi2 / np.maximum(count - effective, 1e-9 * count))
        self.noise_std_ = _per_target(np.hypot.reduce(noise * np.sqrt(weights / count)[:, None]))

    def _checked(
        self, X: Any, y: Any, sample_weight: Any, sigma: Any
    ) -> tuple[Array, Array, Array | None, Array, Array]:
        """Scaled x, y, sigma and the weights of the rows that have any, and those rows' numbers."""
        x, weights = self._training_rows(X, y, sample_weight)
        self.target_columns_, given = columns_of(y), unmasked(y, "y")
        y = check_array(as_table(given, "y", np.float64), input_name="y")
        reject_merged_integers(given, y, "y")
        places = np.flatnonzero(weights)
        if sigma is not None:
            sigma = checked_sigma(sigma, y.shape, self.target_columns_, False)[places]
        weights = weights[places]
        return self._fit_scaling(x[places], weights), y[places], sigma, weights, places

    def _chosen_method(self, columns: list[Rows]) -> str:
        inputs = self.n_features_in_
        sizes = (inputs, *self._hidden((usual_width(inputs),) * 2), 1)
        work = sum(work_of_step(len(rows.x), sizes) for rows in columns)
        by_size = "lm" if size_of_network(sizes) <= 1500 and work <= _SMALL else "adam"
        return by_size if self.method == "auto" else self.method

    def _train_by_adam(
        self, fits: list[Committee], inverses: list[Array], random: np.random.Generator
    ) -> None:
        """The targets share the hidden layers, and so need one table of rows."""
        table, repeats = np.unique(np.column_stack(inverses), axis=0, return_counts=True)
        columns = [fit.rows.chosen(rows) for fit, rows in zip(fits, table.T, strict=True)]
        # A target's row may be several rows here, which then divide its precision.
        parts = [repeats / np.bincount(rows, repeats)[rows] for rows in table.T]
        precision = np.column_stack(
            [c.precision * part for c, part in zip(columns, parts, strict=True)]
        )
        root, targets = np.sqrt(precision / precision.mean(axis=0)), len(fits)
        y = np.column_stack([rows.y for rows in columns])

        def loss(output: Any, both: Any, sample_weight: Any) -> Any:
            return ((output * both[:, :targets] - both[:, targets:]) ** 2).mean()

        data = columns[0].x, np.hstack([root, root * y]), np.ones(len(y))
        sizes, trained = (self.n_features_in_, *self._hidden(adam.HIDDEN), targets), []
        for _ in range(self.n_networks or adam.NETWORKS):
            network = new_network(sizes, random)
            trained.append(
                (network, *adam.train_by_adam(network, loss, data, self.max_iter, random))
            )
        for j, fit in enumerate(fits):
            fit.adopt([(net, epochs, table[held, j]) for net, epochs, held in trained], j)

    def _curve(self, target: int, x: Any) -> Any:
        """The blend for one target, in standardised units. x may be a node."""
        group = self.networks_[target]
        mean = sum(network(x)[:, 0] for network in group) / len(group)
        if not self.processes_:
            return mean
        share = float(np.ravel(self.process_share_)[target])
        return mean + share * (self.processes_[target].mean(x) - mean)

    def _mean(self, x: Array) -> Array:
        targets = range(len(self.networks_))
        return in_chunks(lambda x: np.column_stack([self._curve(j, x).data for j in targets]), x)

    def _on_axis(self, mean: Array) -> Array:
        return np.asarray(self.y_mean_ + self.y_scale_ * mean)

    def _in_units(self, mean: Array) -> Array:
        return expanded(self._on_axis(mean), self.y_knee_)

    def _steepness(self, mean: Array) -> Array:
        """The derivative of `_in_units`."""
        return np.asarray(self.y_scale_ * np.cosh(self._on_axis(mean) / self.y_knee_))

    def _noise(self, x: Array, mean: Array) -> Array:
        """In the units of y."""
        pairs = zip(self.noise_curves_, mean.T, strict=True)
        noise = np.column_stack([curve.std(x, prediction) for curve, prediction in pairs])
        return np.asarray(noise * self._steepness(mean))

    def predict(self, X: Any, return_std: bool = False, *, sigma: Any = None) -> Any:
        """The fitted value for each row, and with `return_std` the error bar of a new measurement.

        The error bar combines the curve's uncertainty with the measurement's own `sigma`. Unless
        given, that is the noise fitted there, or what the `sigma` of `fit` was there. `sigma=0`
        leaves the uncertainty of the curve alone.
        """
        x = self._scaled(X)
        mean = self._mean(x)
        prediction = self._shaped(self._in_units(mean))
        if not return_std:
            return prediction
        noise = self._noise(x, mean) if self.noise_curves_ else self.noise_std_
        if sigma is not None:  # scatter that has a pattern may all be the curve's fault
            given = checked_sigma(sigma, mean.shape, self.target_columns_, True)
            noise = np.hypot(given, noise * self.has_pattern_)
        with changed_mode(recording=True):
            std = self.y_scale_ * np.sqrt(in_chunks(self._variance, x))
        std = expanded_std(self._on_axis(mean), std, self.y_knee_)
        return prediction, self._shaped(np.hypot(std, noise))

    def _variance(self, x: Array) -> Array:
        """The curve's variance for each target: within each posterior, and between them."""
        covariances, columns = iter(self.covariances_), []
        for target, group in enumerate(self.networks_):
            within = [output_variance(net, next(covariances), x) for net in group]
            outputs = [output_of(net, x)[:, 0] for net in group]
            # The median, since one network with almost no weight decay claims to know nothing.
            variance = np.median(within, axis=0) + np.var(outputs, axis=0)
            if self.processes_:
                process, share = self.processes_[target], np.ravel(self.process_share_)[target]
                apart = process.mean(x) - np.mean(outputs, axis=0)
                own = process.variance(x)
                if self.inner_variances_:
                    # A last layer's posterior cannot tell when x leaves the data. The process can.
                    variance += np.maximum(own - self.inner_variances_[target], 0.0)
                variance = (1 - share) * (variance + share * apart**2) + share * own
            columns.append(variance)
        return np.column_stack(columns)

    def predict_gradient(self, X: Any) -> Array:
        """∂prediction/∂X in the data's units: (rows, inputs), or (rows, targets, inputs)."""
        x, targets = self._scaled(X), range(len(self.networks_))
        slopes = [slopes_of(functools.partial(self._curve, target), x) for target in targets]
        steepness = self._steepness(self._mean(x))[..., None]
        return self._shaped(np.stack(slopes, axis=1) * steepness / self.x_scale_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: the share of y's variance that the prediction explains, averaged over the targets."""
        if hasattr(y, "columns"):
            y = in_order(y, self.target_columns_, "y")
        y = as_table(unmasked(y, "y"), "y", np.float64)
        return float(super().score(X, y, unmasked(sample_weight, "sample_weight")))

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


def _per_target(numbers: Array) -> Any:
    return float(numbers[0]) if len(numbers) == 1 else numbers
