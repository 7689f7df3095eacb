"""Layers for images, which have the shape (images, channels, height, width), as in PyTorch."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np

from autograd.base.inputs import as_operand
from autograd.base.primitive import Numeric, shape_of
from autograd.graph.tensor import Tensor
from autograd.ops import windows
from autograd.ops.shapes import reshape
from autograd.ops.windows import Padding, Pair, Window
from nn.init import Initialiser, draw, uniform
from nn.inputs import in_precision
from nn.layers.module import Module
from optim.checks import precision, whole_number

Sizes: TypeAlias = int | Pair
_PADDING_MODES: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _pair(name: str, value: Any, least: int = 1) -> Pair:
    both = (value, value) if np.ndim(value) == 0 else tuple(value)
    if len(both) != 2:
        raise ValueError(f"{name} must be one number, or two for height and width, not {value!r}")
    return whole_number(name, both[0], least), whole_number(name, both[1], least)


def _images(x: Any, dtype: Any) -> Numeric:
    x = in_precision(x, dtype)
    if x.ndim not in (3, 4):
        raise ValueError(
            f"images must have the shape (images, channels, height, width), but got {x.shape}; "
            "write x.reshape(-1, 1, height, width) for rows of grey pixels"
        )
    return x


def _window(x: Numeric, size: Pair, stride: Pair, dilation: Pair, padding: Padding) -> Window:
    window = Window(x.shape[-2:], size, stride, dilation, padding)
    span = [gap * (k - 1) + 1 for k, gap in zip(size, dilation, strict=True)]
    if any(window.length(axis) < span[axis] for axis in (-2, -1)):
        raise ValueError(
            f"a window of {span[0]} × {span[1]} does not fit into images of shape {x.shape}; "
            "add padding, or take a smaller kernel_size or fewer layers"
        )
    return window


def conv2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Numeric:
    """`Conv2d` as a function, for a weight of shape (outputs, channels / groups, height, width).

    >>> conv2d([[[1.0, 2.0, 4.0]]], [[[[-1.0, 1.0]]]])
    array([[[1., 2.]]])
    """
    weight, groups = in_precision(weight, None), whole_number("groups", groups)
    bias = np.zeros(weight.shape[:1], weight.dtype) if bias is None else as_operand(bias)
    if weight.ndim != 4 or len(weight) % groups or shape_of(bias) != weight.shape[:1]:
        raise ValueError(
            "conv2d needs a weight of shape (outputs, channels / groups, height, width) and a bias "
            f"of shape (outputs,), but got {weight.shape} and {shape_of(bias)} for {groups=}"
        )
    stride, dilation = _pair("stride", stride), _pair("dilation", dilation)
    border = _border(padding, weight.shape[2:], stride, dilation)
    x, channels = _images(input, weight.dtype), weight.shape[1]
    if x.shape[-3] != channels * groups:
        remedy = "x[:, None] adds the axis" if x.ndim == 3 else "they come before height and width"
        raise ValueError(
            f"this convolution takes images of {channels * groups} channels, "
            f"but got shape {x.shape}; {remedy}"
        )
    window = _window(x, weight.shape[2:], stride, dilation, border)
    return windows.conv2d(x, weight, bias, groups=groups, window=window)


def _border(padding: Any, size: Pair, stride: Pair, dilation: Pair) -> Padding:
    if not isinstance(padding, str):
        down, across = (2 * n for n in _pair("padding", padding, least=0))
    elif padding == "valid" or (padding == "same" and stride == (1, 1)):
        down, across = (dilation[axis] * (size[axis] - 1) * (padding == "same") for axis in (0, 1))
    else:
        raise ValueError(f"padding is a size, 'valid', or at a stride of 1 'same', not {padding!r}")
    return (down // 2, down - down // 2), (across // 2, across - across // 2)


class Conv2d(Module):
    """y[o, i, j] = bias[o] + Σ weight[o, c, u, v] · x[c, i · stride + u, j · stride + v].

    Weights and biases start from U(−1, 1) / √fan_in, as in PyTorch, unless `init` is given.

    >>> Conv2d(1, 8, 3, padding=1)(np.zeros((5, 1, 28, 28))).shape
    (5, 8, 28, 28)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        *,
        init: str | Initialiser | None = None,
        dtype: Any = "float64",
    ) -> None:
        self.in_channels = whole_number("in_channels", in_channels)
        self.out_channels = whole_number("out_channels", out_channels)
        self.kernel_size, self.stride = _pair("kernel_size", kernel_size), _pair("stride", stride)
        self.dilation, self.groups = _pair("dilation", dilation), whole_number("groups", groups)
        self.padding = padding if isinstance(padding, str) else _pair("padding", padding, least=0)
        self._border = _border(padding, self.kernel_size, self.stride, self.dilation)
        if self.in_channels % self.groups or self.out_channels % self.groups:
            raise ValueError(f"{groups=} must divide both in_channels and out_channels")
        if padding_mode not in ("zeros", *_PADDING_MODES):
            modes = ", ".join(map(repr, _PADDING_MODES))
            raise ValueError(f"padding_mode must be 'zeros', {modes}, but got {padding_mode!r}")
        self.padding_mode, dtype = padding_mode, precision(dtype)
        shape = (self.in_channels // self.groups, *self.kernel_size)
        fan_in = math.prod(shape)
        weights, biases = draw(init or uniform(fan_in**-0.5), fan_in, self.out_channels)
        self.weight = Tensor(weights.reshape(-1, *shape).astype(dtype), label="weight")
        self.bias = Tensor(biases.astype(dtype), label="bias") if bias else None

    def forward(self, x: Any) -> Numeric:
        padding = self.padding
        if self.padding_mode != "zeros":
            x = _images(x, self.weight.dtype)
            rows, columns = (
                np.pad(np.arange(n), ends, _PADDING_MODES[self.padding_mode])
                for n, ends in zip(x.shape[-2:], self._border, strict=True)
            )
            x, padding = x[..., rows[:, None], columns], (0, 0)
        return conv2d(x, self.weight, self.bias, self.stride, padding, self.dilation, self.groups)

    def config(self) -> dict[str, Any]:
        return super().config() | {"bias": self.bias is not None}

    def extra_repr(self) -> str:
        usual = {"stride": (1, 1), "padding": (0, 0), "dilation": (1, 1), "groups": 1}
        settings = self.config()
        sizes = f"{settings.pop('in_channels')}, {settings.pop('out_channels')}"
        return f"{sizes}, {_unusual(settings, usual | {'padding_mode': 'zeros', 'bias': True})}"


def _unusual(settings: dict[str, Any], usual: dict[str, Any]) -> str:
    """The settings that are not at their default, with (3, 3) written as 3."""
    return ", ".join(
        f"{name}={value[0] if isinstance(value, tuple) and value[0] == value[1] else value!r}"
        for name, value in settings.items()
        if name not in usual or value != usual[name]
    )


class Pool2d(Module):
    """One number for each place of a window, channel by channel."""

    dilation: Pair = (1, 1)
    _options: dict[str, Any]  # the further settings, with their defaults

    def __init__(
        self, kernel_size: Sizes, stride: Sizes | None, padding: Sizes, ceil: bool
    ) -> None:
        self.kernel_size = _pair("kernel_size", kernel_size)
        self.stride = self.kernel_size if stride is None else _pair("stride", stride)
        self.padding, self.ceil_mode = _pair("padding", padding, least=0), bool(ceil)
        if any(2 * pad > k for pad, k in zip(self.padding, self.kernel_size, strict=True)):
            raise ValueError(f"{padding=} must be at most half of {kernel_size=}")

    def _framed(self, x: Any) -> tuple[Numeric, Window]:
        """The images and the window. `ceil_mode` pads further, for a last, partial one."""
        x, border = _images(x, None), []
        for axis in (-2, -1):
            pad, step, length = self.padding[axis], self.stride[axis], x.shape[axis]
            room = length + 2 * pad - self.dilation[axis] * (self.kernel_size[axis] - 1) - 1
            more = -room % step if self.ceil_mode else 0
            starts_inside = room + more < length + pad
            border.append((pad, pad + more * starts_inside))
        return x, _window(x, self.kernel_size, self.stride, self.dilation, (border[0], border[1]))

    def config(self) -> dict[str, Any]:
        names = ("kernel_size", "stride", "padding", "ceil_mode", *self._options)
        return {name: getattr(self, name) for name in names}

    def extra_repr(self) -> str:
        usual = {"stride": self.kernel_size, "padding": (0, 0), "ceil_mode": False}
        return _unusual(self.config(), usual | self._options)


class MaxPool2d(Pool2d):
    """The largest number in each window. In a tie the first gets the gradient, as in PyTorch.

    >>> MaxPool2d(2)([[[1.0, 5.0, 0.0, 2.0], [3.0, 4.0, 1.0, 0.0]]])
    array([[[5., 2.]]])
    """

    _options = {"dilation": (1, 1)}  # noqa: RUF012

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        if return_indices:
            raise ValueError(
                "MaxPool2d gives no indices; its input's .grad shows which entries won"
            )
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.dilation = _pair("dilation", dilation)

    def forward(self, x: Any) -> Numeric:
        x, window = self._framed(x)
        return windows.max_pool2d(x, window=window)


class AvgPool2d(Pool2d):
    """The mean of each window. Padding counts as zeros, unless `count_include_pad=False`.

    >>> AvgPool2d(2)([[[1.0, 5.0, 0.0, 2.0], [3.0, 3.0, 2.0, 0.0]]])
    array([[[3., 1.]]])
    """

    _options = {"count_include_pad": True, "divisor_override": None}  # noqa: RUF012

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.count_include_pad, self.divisor_override = bool(count_include_pad), divisor_override
        if divisor_override is not None:
            self.divisor_override = whole_number("divisor_override", divisor_override)

    def forward(self, x: Any) -> Numeric:
        x, window = self._framed(x)
        counts = []
        for axis in (-2, -1):
            length, size, pad = x.shape[axis], self.kernel_size[axis], self.padding[axis]
            starts = np.arange(-pad, window.length(axis) - pad - size + 1, self.stride[axis])
            counted = pad * self.count_include_pad
            counts.append(
                np.minimum(starts + size, length + counted) - np.maximum(starts, -counted)
            )
        count: Any = self.divisor_override or np.outer(*counts).astype(x.dtype)
        if np.ptp(count) == 0:
            count = float(np.max(count))
        return windows.avg_pool2d(x, count, window=window)


class Flatten(Module):
    """Join the axes from `start_dim` to `end_dim` into one: by default, all but the first.

    >>> Flatten()(np.zeros((5, 8, 2, 2))).shape
    (5, 32)
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim = whole_number("start_dim", start_dim, least=-64)
        self.end_dim = whole_number("end_dim", end_dim, least=-64)

    def forward(self, x: Any) -> Numeric:
        shape = shape_of(x := as_operand(x))
        start, end = (axis + len(shape) * (axis < 0) for axis in (self.start_dim, self.end_dim))
        if not 0 <= start <= end < len(shape):
            raise ValueError(f"shape {shape} has no axes from {self.start_dim} to {self.end_dim}")
        return reshape(x, (*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :]))

    def extra_repr(self) -> str:
        return _unusual(self.config(), {"start_dim": 1, "end_dim": -1})
