"""Neurons, layers, losses, training and estimators."""

from typing import Any

from nn._public_layers import *  # noqa
from nn._public_network import *  # noqa
from nn._public_training import *  # noqa


def __getattr__(name: str) -> Any:
    """The estimators import scikit-learn, so they load on first use."""
    if name in ("Regressor", "Classifier"):
        import nn.estimators

        return getattr(nn.estimators, name)
    raise AttributeError(f"module 'nn' has no attribute {name!r}")
