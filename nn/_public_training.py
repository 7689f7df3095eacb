from nn.evaluation import accuracy, predict
from nn.fahlman import OffsetSigmoid, arctanh_loss
from nn.history import History
from nn.plots import optimizer_path, plot_decision_boundary, plot_history, plot_optimizer_paths
from nn.plots_layers import layer_activations, layer_gradients, plot_activations, plot_gradients
from nn.train import TrainingWarning, fit

__all__ = [
    "History",
    "OffsetSigmoid",
    "TrainingWarning",
    "accuracy",
    "arctanh_loss",
    "fit",
    "layer_activations",
    "layer_gradients",
    "optimizer_path",
    "plot_activations",
    "plot_decision_boundary",
    "plot_gradients",
    "plot_history",
    "plot_optimizer_paths",
    "predict",
]
