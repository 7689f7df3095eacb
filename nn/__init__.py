"""Neurons, layers, losses, training and estimators."""

from typing import TYPE_CHECKING, Any

from optim import installation as _installation  # noqa: F401

# isort: split
from autograd.base.foreign import missing
from autograd.base.pickling import register as _register
from nn import augment, data, datasets, evolve, functional, init
from nn.layers.activations import (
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
from nn.layers.dropout import Dropout
from nn.layers.embedding import Embedding
from nn.layers.fahlman import OffsetSigmoid, arctanh_loss
from nn.layers.images import AvgPool2d, Conv2d, Flatten, MaxPool2d
from nn.layers.linear import Linear, ModuleList, Residual, Sequential
from nn.layers.members import Parameter
from nn.layers.module import Module
from nn.layers.neuron import MLP, Layer, Neuron
from nn.layers.normalization import BatchNorm1d, LayerNorm
from nn.layers.scaling import MinMaxScaler, StandardScaler
from nn.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    hinge_loss,
    huber_loss,
    l1_loss,
    mse_loss,
    nll_loss,
    sse_loss,
)
from nn.losses.modules import (
    BCELoss,
    BCEWithLogitsLoss,
    CrossEntropyLoss,
    HuberLoss,
    L1Loss,
    MSELoss,
    NLLLoss,
)
from nn.penalties import elastic_net_penalty, l1_penalty, l2_penalty
from nn.plots.layers import layer_activations, layer_gradients, plot_activations, plot_gradients
from nn.plots.playback.callback import Playback
from nn.plots.training import (
    optimizer_path,
    plot_decision_boundary,
    plot_history,
    plot_optimizer_paths,
)
from nn.saving.storage import load, save
from nn.topology.network import Network
from nn.training.evaluation import accuracy, predict
from nn.training.fit import TrainingWarning, fit
from nn.training.history import History

if TYPE_CHECKING:
    from nn.estimators import Classifier as Classifier
    from nn.estimators import Regressor as Regressor

# fmt: off
__all__ = [
    "GELU", "MLP", "AvgPool2d", "BCELoss", "BCEWithLogitsLoss", "BatchNorm1d", "Conv2d",
    "CrossEntropyLoss", "Dropout", "Embedding", "Flatten", "History", "HuberLoss", "Identity",
    "L1Loss", "Lambda", "Layer", "LayerNorm", "LeakyReLU", "Linear", "LogSoftmax", "MSELoss",
    "MaxPool2d", "MinMaxScaler", "Module", "ModuleList", "NLLLoss", "Network", "Neuron",
    "OffsetSigmoid", "Parameter", "Playback", "ReLU", "Residual", "Sequential", "Sigmoid",
    "Softmax", "Softplus", "StandardScaler", "Tanh", "Threshold", "TrainingWarning", "accuracy",
    "arctanh_loss", "augment", "binary_cross_entropy", "binary_cross_entropy_with_logits",
    "cross_entropy", "data", "datasets", "elastic_net_penalty", "evolve", "fit", "functional",
    "hinge_loss", "huber_loss", "init", "l1_loss", "l1_penalty", "l2_penalty", "layer_activations",
    "layer_gradients", "load", "mse_loss", "nll_loss", "optimizer_path", "plot_activations",
    "plot_decision_boundary", "plot_gradients", "plot_history", "plot_optimizer_paths", "predict",
    "save", "sse_loss",
]
# fmt: on
_register(__name__)


def __getattr__(name: str) -> Any:
    """The estimators import scikit-learn, so they load on first use."""
    if name in ("Regressor", "Classifier"):
        import nn.estimators

        return getattr(nn.estimators, name)
    raise missing("nn", name)
