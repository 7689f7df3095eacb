from nn import augment, data, datasets, init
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
from nn.neuron import MLP, Layer, Neuron
from nn.normalization import BatchNorm1d, LayerNorm
from nn.penalties import elastic_net_penalty, l1_penalty, l2_penalty
from nn.scaling import MinMaxScaler, StandardScaler
from nn.storage import load, save

__all__ = [
    "GELU",
    "MLP",
    "BatchNorm1d",
    "Dropout",
    "Identity",
    "Lambda",
    "Layer",
    "LayerNorm",
    "LeakyReLU",
    "Linear",
    "LogSoftmax",
    "MinMaxScaler",
    "Module",
    "Neuron",
    "ReLU",
    "Residual",
    "Sequential",
    "Sigmoid",
    "Softmax",
    "Softplus",
    "StandardScaler",
    "Tanh",
    "Threshold",
    "augment",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "data",
    "datasets",
    "elastic_net_penalty",
    "hinge_loss",
    "huber_loss",
    "init",
    "l1_loss",
    "l1_penalty",
    "l2_penalty",
    "load",
    "mse_loss",
    "save",
    "sse_loss",
]
