"""Layers that bring their input to mean 0 and variance 1, and then learn a scale and a shift."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.base.primitive import Numeric
from autograd.graph.state import assign, data_of
from autograd.graph.tensor import Tensor
from autograd.ops.elementwise import sqrt
from autograd.ops.reductions import moments, normalized
from autograd.ops.shapes import reshape
from nn.inputs import in_precision, wrong_width
from nn.layers.module import Module
from optim.checks import number, positive, precision, whole_number


class BatchNorm1d(Module):
    """y = weight · (x − mean) / √(variance + eps) + bias, for each feature over the batch.

    The input has shape (rows, features) or (rows, features, length). Training uses the batch's own
    statistics, and moves the running ones towards them by the share `momentum` (None: a plain
    average of all batches). After `eval()` the running ones are used. As in PyTorch, the batch's
    variance divides by n, and the running one by n − 1.

    >>> norm = BatchNorm1d(1)
    >>> _ = norm([[1.0], [2.0], [3.0], [6.0]])
    >>> norm.running_mean.data, norm.running_var.data.round(5)
    (array([0.3]), array([1.36667]))
    """

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor
    _incidental = ("momentum",)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        *,
        dtype: Any = "float64",
    ) -> None:
        self.num_features = size = whole_number("num_features", num_features)
        self.eps, dtype = positive("eps", eps), precision(dtype)
        self.momentum = None if momentum is None else number("momentum", momentum, 0, 1)
        self.weight = Tensor(np.ones(size, dtype), label="weight") if affine else None
        self.bias = Tensor(np.zeros(size, dtype), label="bias") if affine else None
        self.register_buffer("running_mean", np.zeros(size, dtype))
        self.register_buffer("running_var", np.ones(size, dtype))
        self.register_buffer("num_batches_tracked", np.zeros((), dtype))

    def forward(self, x: Any) -> Numeric:
        x = in_precision(x, self.running_mean.dtype)
        if not 1 <= x.ndim <= 3 or x.shape[-2 if x.ndim == 3 else -1] != self.num_features:
            raise wrong_width(self, self.num_features, x)

        def by_feature(numbers: Numeric) -> Numeric:
            return reshape(numbers, (-1, 1)) if x.ndim == 3 else numbers

        affine = (1.0, 0.0) if self.weight is None else map(by_feature, (self.weight, self.bias))
        weight, bias = affine
        if not self.training:
            spread = sqrt(data_of(self.running_var) + self.eps)
            y = (x - by_feature(data_of(self.running_mean))) * by_feature(1 / spread)
            return y if self.weight is None else y * weight + bias
        if x.size < 2 * self.num_features:
            raise ValueError(
                f"BatchNorm1d needs at least 2 rows to train on, but got shape {x.shape}; "
                "use a larger batch, or call model.eval() to predict"
            )
        axes = (-3, -1) if x.ndim == 3 else (-2,)
        y = normalized(x, weight, bias, axis=axes, eps=self.eps)
        with np.errstate(all="ignore"):
            self._remember(data_of(x), axes)
        return y

    def _remember(self, x: Numeric, axes: tuple[int, ...]) -> None:
        """Move the running statistics towards each feature's mean, and its variance with n − 1."""
        mean, _, variance = moments(x, axes)
        count = x.size // mean.size
        mean, variance = mean.ravel(), variance.ravel() * (count / (count - 1))
        seen = data_of(self.num_batches_tracked) + 1
        share = 1 / seen if self.momentum is None else self.momentum
        for running, latest in ((self.running_mean, mean), (self.running_var, variance)):
            assign(running, share * latest + (1 - share) * data_of(running))
        assign(self.num_batches_tracked, reshape(seen, ()))

    def config(self) -> dict[str, Any]:
        settings = {"num_features": self.num_features, "eps": self.eps, "momentum": self.momentum}
        return settings | {"affine": self.weight is not None}

    def extra_repr(self) -> str:
        return f"{self.num_features}, momentum={self.momentum}"


class LayerNorm(Module):
    """y = weight · (x − mean) / √(variance + eps) + bias, for each row over its features.

    Rows do not affect each other, so it acts alike in training and prediction, on any batch size.

    >>> LayerNorm(2)([[1.0, 3.0]]).data.round(3)
    array([[-1.,  1.]])
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        *,
        dtype: Any = "float64",
    ) -> None:
        sizes = normalized_shape if isinstance(normalized_shape, Sequence) else [normalized_shape]
        shape = tuple(whole_number("normalized_shape", size) for size in sizes or [0])
        self.normalized_shape, self.eps, dtype = shape, positive("eps", eps), precision(dtype)
        self.weight = Tensor(np.ones(shape, dtype), label="weight") if elementwise_affine else None
        has_bias = elementwise_affine and bias
        self.bias = Tensor(np.zeros(shape, dtype), label="bias") if has_bias else None

    def forward(self, x: Any) -> Numeric:
        x = in_precision(x, None if self.weight is None else self.weight.dtype)
        axes = len(self.normalized_shape)
        if x.shape[-axes:] != self.normalized_shape:
            raise wrong_width(self, " × ".join(map(str, self.normalized_shape)), x)
        weight = 1.0 if self.weight is None else self.weight
        bias = 0.0 if self.bias is None else self.bias
        return normalized(x, weight, bias, axis=tuple(range(-axes, 0)), eps=self.eps)

    def config(self) -> dict[str, Any]:
        return {
            "normalized_shape": list(self.normalized_shape),
            "eps": self.eps,
            "elementwise_affine": self.weight is not None,
            "bias": self.bias is not None,
        }

    def extra_repr(self) -> str:
        return ", ".join(map(str, self.normalized_shape))
