"""What the two estimators share: settings, checks, input scaling and saving."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from autograd.base.mode import changed_mode
from autograd.transforms.functional import grad
from nn.data import Array, as_table, as_weights, random_source
from nn.data.columns import columns_of, in_order
from nn.data.sampling import chunks
from nn.estimators.checks import are_repeats, may_hold_times, reject_merged_integers, unmasked
from nn.layers.activations import Tanh
from nn.layers.linear import Linear, Sequential
from nn.layers.scaling import mean_and_spread
from optim.checks import whole_number


class Estimator(BaseEstimator):  # type: ignore[misc]
    """An average of tanh networks, trained from different starts on standardised inputs."""

    _methods: ClassVar[tuple[str, ...]]
    _saved_as: ClassVar[str]
    _records: ClassVar[dict[str, Any]] = {}  # attributes that are lists of named tuples of arrays
    networks_: list[Any]
    columns_: tuple[str, ...] = ()

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] | None = None,
        *,
        method: str = "auto",
        n_networks: int | None = None,
        max_iter: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.method = method
        self.n_networks = n_networks
        self.max_iter = max_iter
        self.random_state = random_state

    def _fit_or_keep(self, *data: Any) -> Self:
        """Fit a copy, so that bad input or Ctrl-C leaves this estimator as it was."""
        if self.method not in ("auto", *self._methods):
            choices = ", ".join(map(repr, self._methods))
            raise ValueError(f"method must be 'auto' or one of {choices}, but got {self.method!r}")
        for name in ("n_networks", "max_iter"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name))
        fitted = copy.copy(self)
        with changed_mode(recording=True):
            fitted._fit(*data)
        self.__dict__ = fitted.__dict__
        return self

    def _fit(self, *data: Any) -> None:
        raise NotImplementedError

    def _hidden(self, default: tuple[int, ...]) -> tuple[int, ...]:
        sizes: Any = default if self.hidden_layer_sizes is None else self.hidden_layer_sizes
        sizes = sizes if np.ndim(sizes) else [sizes]
        return tuple(whole_number("each of hidden_layer_sizes", size) for size in sizes)

    def _random(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.RandomState):
            return random_source(self.random_state.randint(2**31))
        return random_source(self.random_state)

    def _table(self, x: Any, reset: bool) -> Array:
        """x after scikit-learn's checks, and after ours for what those would let through."""
        x = unmasked(x, "X")
        if reset:
            self.columns_ = columns_of(x)
        elif not hasattr(self, "feature_names_in_"):  # scikit-learn checks only names that are text
            x = in_order(x, self.columns_, "X")
        if may_hold_times(x):
            as_table(x, "X")
        try:
            return validate_data(self, x, reset=reset, dtype=np.float64)  # type: ignore[no-any-return]
        except ValueError as error:
            if any(sign in str(error) for sign in ("NaN", "infinity", "could not convert")):
                as_table(x, "X")  # which names the row and the column
            raise

    def _training_rows(self, x: Any, y: Any, sample_weight: Any) -> tuple[Array, Array]:
        """The checked inputs, and a weight for each row: whole numbers, or with a mean of 1."""
        table = self._table(x, reset=True)
        reject_merged_integers(x, table, "X")
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        rows, shape = len(table), np.asarray(unmasked(y, "y")).shape
        if shape[:1] != (rows,):
            raise ValueError(f"X has {rows} rows, but y has shape {shape}")
        weights = np.ones(rows) if sample_weight is None else sample_weight
        weights = as_weights(unmasked(weights, "sample_weight"), rows, np.float64)
        if not are_repeats(weights):
            weights = weights / weights.max()
            weights = in_24_bits(weights / weights[weights > 0].mean())
        return table, weights

    def _fit_scaling(self, x: Array, weights: Array) -> Array:
        """Learn the scaling and apply it. A constant column teaches nothing, and is ignored."""
        self.x_mean_, spread = mean_and_spread(x, weights)
        self.x_scale_ = np.where(spread > 0, spread, np.inf)
        return rounded((x - self.x_mean_) / self.x_scale_)

    def _scaled(self, x: Any) -> Array:
        check_is_fitted(self)
        return np.asarray((self._table(x, reset=False) - self.x_mean_) / self.x_scale_)

    def _to_file(self) -> tuple[Sequential, dict[str, Any], dict[str, Array]]:
        """For `nn.save`: the networks in nested containers, a header, and the other arrays."""
        check_is_fitted(self)
        settings = self.get_params()
        if not isinstance(self.random_state, int | np.integer):
            settings["random_state"] = None
        header: dict[str, Any] = {"class": self._saved_as, "settings": settings}
        header |= {"plain": {}, "labels": {}, "lists": {}}
        arrays: dict[str, Array] = {}
        for name, value in vars(self).items():
            if not name.endswith("_") or name == "networks_":
                continue
            if name in self._records:
                for i, record in enumerate(value):
                    arrays |= {f"{name}/{i}/{key}": part for key, part in record._asdict().items()}
                header["lists"][name] = len(value)
            elif isinstance(value, list):
                arrays |= {f"{name}/{i}": array for i, array in enumerate(value)}
                header["lists"][name] = len(value)
            elif not isinstance(value, np.ndarray):
                header["plain"][name] = value
            elif value.dtype.kind in "biuf":
                arrays[name] = value
            else:
                items = value.astype(np.int64) if value.dtype.kind in "mM" else value  # times
                header["labels"][name] = [items.tolist(), value.dtype.str]
        return Sequential(*(Sequential(*group) for group in self.networks_)), header, arrays

    @classmethod
    def _from_file(cls, networks: Any, header: dict[str, Any], arrays: dict[str, Array]) -> Self:
        estimator = cls(**{name: _unlisted(v) for name, v in header["settings"].items()})
        fitted = {name: _unlisted(value) for name, value in header["plain"].items()} | arrays
        fitted |= {name: np.array(*labels) for name, labels in header["labels"].items()}
        for name, length in header["lists"].items():
            keys, kind = [f"{name}/{i}" for i in range(length)], cls._records.get(name)
            fitted[name] = [
                kind._make(arrays[f"{key}/{field}"] for field in kind._fields)
                if kind
                else arrays[key]
                for key in keys
            ]
        estimator.__dict__.update({name: v for name, v in fitted.items() if name.endswith("_")})
        estimator.networks_ = [list(group) for group in networks]
        return estimator


def _unlisted(value: Any) -> Any:
    return tuple(map(_unlisted, value)) if isinstance(value, list) else value


def rounded(scaled: Array) -> Array:
    """Standardised numbers on a grid of 2⁻²⁴.

    A change of units alters the last bits, and training would magnify that into a visibly
    different fit. On the grid, the numbers are the same in any units.
    """
    return np.round(scaled * 2.0**24) / 2.0**24 + 0.0  # adding 0.0 turns −0.0 into 0.0


def in_24_bits(positive: Array) -> Array:
    """As `rounded`, for numbers of any size."""
    digits, exponents = np.frexp(positive)
    return np.asarray(np.ldexp(rounded(digits), exponents))


def size_of_network(sizes: Sequence[int]) -> int:
    """The number of weights and biases between layers of these sizes."""
    return sum((n + 1) * m for n, m in itertools.pairwise(sizes))


def new_network(sizes: Sequence[int], random: np.random.Generator) -> Sequential:
    """Linear layers with tanh between them, started by LeCun's rule from the given generator."""

    def start(shape: tuple[int, int]) -> tuple[Array, Array]:
        return random.normal(0, shape[1] ** -0.5, shape), random.normal(0, 0.3, shape[0])

    layers = [(Linear(n, m, init=start), Tanh()) for n, m in itertools.pairwise(sizes)]
    return Sequential(*itertools.chain(*layers))[:-1]  # type: ignore[no-any-return]


def in_chunks(function: Callable[[Array], Array], x: Array) -> Array:
    return np.concatenate([function(x[part]) for part in chunks(len(x))])


def slopes_of(function: Callable[[Any], Any], x: Array) -> Array:
    """Rows do not interact, so the gradient of the outputs' sum holds the gradient of each."""
    with changed_mode(recording=False):  # or the slopes would be nodes that depend on the weights
        return in_chunks(grad(lambda rows: function(rows).sum()), x)


def output_of(network: Sequential, x: Array) -> Array:
    """The network's output as a plain array."""
    return in_chunks(lambda rows: network(rows).data, x)
