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
from nn.data import Array, as_table, as_weights, random_source
from nn.layers.activations import Tanh
from nn.layers.linear import Linear, Sequential
from nn.layers.scaling import mean_and_spread
from optim.checks import whole_number


class Estimator(BaseEstimator):  # type: ignore[misc]
    """An average of tanh networks, trained from different starts on standardised inputs."""

    _methods: ClassVar[tuple[str, ...]]
    _saved_as: ClassVar[str]
    networks_: list[Any]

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
        """x after scikit-learn's checks, but with errors that name the row and column at fault."""
        _reject_masked(x, "X")
        try:
            return validate_data(self, x, reset=reset, dtype=np.float64)  # type: ignore[no-any-return]
        except ValueError as error:
            if any(sign in str(error) for sign in ("NaN", "infinity", "could not convert")):
                as_table(x, "X")
            raise

    def _training_rows(self, x: Any, y: Any, sample_weight: Any) -> tuple[Array, Array]:
        """The checked inputs, and a weight for each row."""
        table = self._table(x, reset=True)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        _reject_masked(y, "y")
        rows = len(table)
        if np.asarray(y).shape[:1] != (rows,):
            raise ValueError(f"X has {rows} rows, but y has shape {np.asarray(y).shape}")
        weights = np.ones(rows) if sample_weight is None else sample_weight
        return table, as_weights(weights, rows, np.float64)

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
            if isinstance(value, list):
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
            fitted[name] = [arrays[f"{name}/{i}"] for i in range(length)]
        estimator.__dict__.update({name: v for name, v in fitted.items() if name.endswith("_")})
        estimator.networks_ = [list(group) for group in networks]
        return estimator


def _reject_masked(data: Any, name: str) -> None:
    """scikit-learn's checks drop the mask, and the numbers under it would count as data."""
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        row = np.nonzero(np.atleast_1d(data.mask))[0][0]
        raise ValueError(f"{name} has a masked entry in row {row}; drop that row or fill it in")


def _unlisted(value: Any) -> Any:
    return tuple(map(_unlisted, value)) if isinstance(value, list) else value


def rounded(scaled: Array) -> Array:
    """Standardised numbers on a grid of 2⁻²⁴.

    A change of units alters the last bits, and training would magnify that into a visibly
    different fit. On the grid, the numbers are the same in any units.
    """
    return np.round(scaled * 2.0**24) / 2.0**24 + 0.0  # adding 0.0 turns −0.0 into 0.0


def merged(weights: Array, *tables: Array) -> list[Array]:
    """Each distinct row once, in sorted order, with the total of its weights in front.

    So a weight of 2 and a repeated row give the very same fit, and so does any order of the rows.
    """
    distinct, places = np.unique(np.hstack(tables), axis=0, return_inverse=True)
    cuts = np.cumsum([table.shape[1] for table in tables[:-1]])
    parts = map(np.ascontiguousarray, np.split(distinct, cuts, axis=1))
    return [np.bincount(places.ravel(), weights), *parts]


def size_of_network(sizes: Sequence[int]) -> int:
    """The number of weights and biases between layers of these sizes."""
    return sum((n + 1) * m for n, m in itertools.pairwise(sizes))


def new_network(sizes: Sequence[int], random: np.random.Generator) -> Sequential:
    """Linear layers with tanh between them, started by LeCun's rule from the given generator."""

    def start(shape: tuple[int, int]) -> tuple[Array, Array]:
        return random.normal(0, shape[1] ** -0.5, shape), random.normal(0, 0.3, shape[0])

    layers = [(Linear(n, m, init=start), Tanh()) for n, m in itertools.pairwise(sizes)]
    return Sequential(*itertools.chain(*layers))[:-1]  # type: ignore[no-any-return]


def in_chunks(function: Callable[[Array], Array], x: Array, rows: int = 2048) -> Array:
    """`function(x)` a piece at a time, so that its working memory does not grow with the rows."""
    return np.concatenate([function(x[at : at + rows]) for at in range(0, len(x), rows)])


def output_of(network: Sequential, x: Array) -> Array:
    """The network's output as a plain array."""
    return in_chunks(lambda rows: network(rows).data, x)
