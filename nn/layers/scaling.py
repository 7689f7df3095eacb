"""Bring columns to comparable sizes, and back to their own units."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from autograd.base.inputs import holds_nodes
from autograd.base.primitive import Numeric
from autograd.graph.node import Node
from autograd.graph.state import data_of
from nn.data import Array, as_finite, as_table, as_weights
from nn.data.columns import columns_of, in_order
from nn.inputs import in_precision
from nn.layers.module import Module
from optim.checks import number, whole_number


def mean_and_spread(table: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, which is 0 if only rounding makes it vary."""
    size = np.abs(table).max(axis=0)
    size = np.ldexp(1.0, np.frexp(size)[1] - 1)  # a power of two, by which division is exact
    unit = table / size  # the squares of 1e200 and 1e-200 do not exist
    first = unit[0].copy()
    unit -= first  # so that a constant column gives exact zeros
    mean = np.average(unit, axis=0, weights=weights)
    unit -= mean
    spread = np.sqrt(np.average(np.square(unit, out=unit), axis=0, weights=weights))
    return (first + mean) * size, np.where(spread > 4 * np.finfo(float).eps, spread * size, 0.0)


class Scaler(Module):
    """(x − offset) / scale for each column. As a module, it can be a model's first layer."""

    offset: Node
    scale: Node
    _stays_float64 = True  # float32 cannot tell Unix times a minute apart
    _incidental = ("feature_range",)  # it is part of the offset and the scale

    def _measure(self, table: Array, weights: Array | None) -> tuple[Array, Array]:
        """The offset and the scale of each column."""
        raise NotImplementedError

    def fit(self, x: Any, *, sample_weight: Any = None) -> Self:
        """Measure the columns. Give it the training rows only, or the test rows leak in."""
        table = as_table(x, dtype=np.float64)
        if table.ndim != 2:
            raise ValueError(f"x must be a table of rows and columns, but has shape {table.shape}")
        weights = None
        if sample_weight is not None:
            weights = as_weights(sample_weight, len(table), np.float64)
            table, weights = table[weights > 0], weights[weights > 0]
        self._keep(*self._measure(table, weights))
        self._columns = columns_of(x)
        return self

    def _keep(self, offset: Array, scale: Array) -> None:
        self.register_buffer("offset", offset)
        self.register_buffer("scale", scale)

    def forward(self, x: Any) -> Numeric:
        return self.transform(x)

    def transform(self, x: Any) -> Numeric:
        """The scaled numbers, in the shape given."""
        x, offset, scale = self._with_columns(x)
        return in_precision((x - offset) / scale, x.dtype)

    def inverse_transform(self, x: Any) -> Numeric:
        """Scaled numbers back in their own units."""
        x, offset, scale = self._with_columns(x)
        return in_precision(x * scale + offset, x.dtype)

    def fit_transform(self, x: Any, *, sample_weight: Any = None) -> Numeric:
        """`fit`, then `transform`."""
        return self.fit(x, sample_weight=sample_weight).transform(x)

    def _with_columns(self, x: Any) -> tuple[Numeric, Numeric, Numeric]:
        if not self._buffer_names:
            raise RuntimeError(f"this {type(self).__name__} has seen no data; call fit(x) first")
        x = in_order(x, self._columns)
        x = in_precision(x, None) if holds_nodes(x) else as_finite(x)
        offset, scale = data_of(self.offset), data_of(self.scale)
        if x.shape[-1:] != offset.shape and (x.ndim > 1 or len(offset) > 1):
            raise ValueError(f"the scaler was fitted to {len(offset)} columns, but got {x.shape}")
        return x, offset, scale

    def config(self) -> dict[str, Any]:
        return {"columns": len(data_of(self.offset)) if self._buffer_names else 0}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        settings = dict(config)
        columns = whole_number("columns", settings.pop("columns"), least=0)
        scaler = cls(**settings)
        if columns:
            scaler._keep(np.zeros(columns), np.ones(columns))
        return scaler


class StandardScaler(Scaler):
    """Mean 0 and standard deviation 1 in each column. A constant column becomes 0.

    >>> StandardScaler().fit_transform([[1, 5], [3, 5]])
    array([[-1.,  0.],
           [ 1.,  0.]])
    """

    def _measure(self, table: Array, weights: Array | None) -> tuple[Array, Array]:
        mean, spread = mean_and_spread(table, weights)
        return mean, np.where(spread > 0, spread, 1.0)


class MinMaxScaler(Scaler):
    """Each column stretched over `feature_range`. A constant column goes to its lower end.

    >>> MinMaxScaler((-1, 1)).fit_transform([10, 15, 20])
    array([-1.,  0.,  1.])
    """

    def __init__(self, feature_range: tuple[float, float] = (0.0, 1.0)) -> None:
        ends = [number("feature_range", end) for end in feature_range]
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise ValueError(f"feature_range must be (low, high), but got {feature_range!r}")
        self.feature_range = ends[0], ends[1]

    def _measure(self, table: Array, weights: Array | None) -> tuple[Array, Array]:
        low, high = self.feature_range
        varies = mean_and_spread(table)[1] > 0
        scale = np.where(varies, np.ptp(table, axis=0), 1.0) / (high - low)
        return table.min(axis=0) - low * scale, scale

    def config(self) -> dict[str, Any]:
        return super().config() | {"feature_range": list(self.feature_range)}
