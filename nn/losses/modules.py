"""The losses as objects that carry their settings, under PyTorch's names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from autograd.base.primitive import Numeric
from nn import losses
from nn.layers.module import Module
from nn.losses import categorical, entrywise
from nn.losses.reduction import check_reduction


class Loss(Module):
    """Calls `function` with its settings. As in PyTorch, weights among them are buffers."""

    function: ClassVar[Callable[..., Numeric]]

    def __init__(self, *, reduction: str = "mean", **settings: Any) -> None:
        self.reduction, self._settings = check_reduction(reduction), ("reduction", *settings)
        for name, value in settings.items():
            if name.endswith("weight") and value is not None:
                self.register_buffer(name, value)
            else:
                setattr(self, name, value)

    def forward(self, input: Any, target: Any, sample_weight: Any = None) -> Numeric:
        return type(self).function(input, target, sample_weight=sample_weight, **self.config())

    def config(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._settings}


def loss_name(loss: Any) -> str:
    """The name of the function behind a loss, also behind an object or a `functools.partial`."""
    function = type(loss).function if isinstance(loss, Loss) else getattr(loss, "func", loss)
    return str(getattr(function, "__name__", ""))


def settings_of(loss: Any) -> dict[str, Any]:
    """The keyword arguments that one of our own losses runs with. Empty for any other loss."""
    function: Any = getattr(loss, "func", loss)
    if type(function).__module__ == __name__:
        return dict(function.config())
    if function is not vars(losses).get(loss_name(loss), {}):  # a wrapper may have taken the name
        return {}
    return {**function.__kwdefaults__, **getattr(loss, "keywords", {})}


class MSELoss(Loss):
    """`mse_loss` as an object.

    >>> MSELoss()(3.0, 1.0)
    4.0
    """

    function = entrywise.mse_loss

    def __init__(self, *, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)


class L1Loss(Loss):
    """`l1_loss` as an object."""

    function = entrywise.l1_loss

    def __init__(self, *, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)


class HuberLoss(Loss):
    """`huber_loss` as an object."""

    function = entrywise.huber_loss

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction=reduction, delta=delta)


class BCELoss(Loss):
    """`binary_cross_entropy` as an object."""

    function = entrywise.binary_cross_entropy

    def __init__(self, weight: Any = None, *, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction, weight=weight)


class BCEWithLogitsLoss(Loss):
    """`binary_cross_entropy_with_logits` as an object."""

    function = entrywise.binary_cross_entropy_with_logits

    def __init__(
        self, weight: Any = None, *, reduction: str = "mean", pos_weight: Any = None
    ) -> None:
        super().__init__(reduction=reduction, weight=weight, pos_weight=pos_weight)


class NLLLoss(Loss):
    """`nll_loss` as an object."""

    function = categorical.nll_loss

    def __init__(
        self,
        weight: Any = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        axis: int | None = None,
    ) -> None:
        super().__init__(reduction=reduction, weight=weight, ignore_index=ignore_index, axis=axis)


class CrossEntropyLoss(Loss):
    """`cross_entropy` as an object.

    >>> round(float(CrossEntropyLoss(ignore_index=0)([[0.0, 0.0], [9.0, 0.0]], [1, 0])), 4)
    0.6931
    """

    function = categorical.cross_entropy

    def __init__(
        self,
        weight: Any = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
        axis: int | None = None,
    ) -> None:
        settings = {"ignore_index": ignore_index, "label_smoothing": label_smoothing, "axis": axis}
        super().__init__(reduction=reduction, weight=weight, **settings)
