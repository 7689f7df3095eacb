"""Neurons, layers, losses, training and estimators."""

from typing import TYPE_CHECKING, Any

from nn import augment, data, datasets, evolve, init
from nn.activations import (
    GELU,
    Identity,
    Lambda,
    LeakyReLU,
    LogSoftmax,
    ReLU,
    Sigmoid,
    Softmax,
    Softplus,
    Tanh,
    Threshold,
)
from nn.dropout import Dropout
from nn.evaluation import accuracy, predict
from nn.fahlman import OffsetSigmoid, arctanh_loss
from nn.history import History
from nn.linear import Linear, Residual, Sequential
from nn.losses import (
    binary_cross_entropy_with_logits,
    cross_entropy,
    hinge_loss,
    huber_loss,
    l1_loss,
    mse_loss,
    sse_loss,
)
from nn.module import Module
from nn.network import Network
from nn.neuron import MLP, Layer, Neuron
from nn.normalization import BatchNorm1d, LayerNorm
from nn.penalties import elastic_net_penalty, l1_penalty, l2_penalty
from nn.plots import optimizer_path, plot_decision_boundary, plot_history, plot_optimizer_paths
from nn.plots_layers import layer_activations, layer_gradients, plot_activations, plot_gradients
from nn.scaling import MinMaxScaler, StandardScaler
from nn.storage import load, save
from nn.train import TrainingWarning, fit

if TYPE_CHECKING:
    from nn.estimators import Classifier as Classifier
    from nn.estimators import Regressor as Regressor

# fmt: off
__all__ = [
    "GELU", "MLP", "BatchNorm1d", "Dropout", "History", "Identity", "Lambda", "Layer", "LayerNorm",
    "LeakyReLU", "Linear", "LogSoftmax", "MinMaxScaler", "Module", "Network", "Neuron",
    "OffsetSigmoid", "ReLU", "Residual", "Sequential", "Sigmoid", "Softmax", "Softplus",
    "StandardScaler", "Tanh", "Threshold", "TrainingWarning", "accuracy", "arctanh_loss", "augment",
    "binary_cross_entropy_with_logits", "cross_entropy", "data", "datasets", "elastic_net_penalty",
    "evolve", "fit", "hinge_loss", "huber_loss", "init", "l1_loss", "l1_penalty", "l2_penalty",
    "layer_activations", "layer_gradients", "load", "mse_loss", "optimizer_path",
    "plot_activations", "plot_decision_boundary", "plot_gradients", "plot_history",
    "plot_optimizer_paths", "predict", "save", "sse_loss",
]
# fmt: on


def __getattr__(name: str) -> Any:
    """The estimators import scikit-learn, so they load on first use."""
    if name in ("Regressor", "Classifier"):
        import nn.estimators

        return getattr(nn.estimators, name)
    raise AttributeError(f"module 'nn' has no attribute {name!r}")
