"""Optimizers of first and second order, and one-call solvers."""

from optim import schedules as lr_scheduler
from optim.adaptive import Adagrad, Adam, AdamW, RMSprop
from optim.clipping import clip_grad_norm_, clip_grad_value_
from optim.convergence import Status
from optim.first_order import FirstOrder
from optim.levenberg_marquardt import LevenbergMarquardt
from optim.local_rates import DeltaBarDelta, Rprop
from optim.newton import Newton
from optim.optimizer import Optimizer
from optim.parameters import NonFiniteError
from optim.quasi_newton import BFGS, DFP, LBFGS
from optim.quickprop import QuickProp
from optim.schedules import CosineAnnealingLR, ExponentialLR, Schedule, StepLR
from optim.sgd import SGD
from optim.solvers import least_squares, minimize

# fmt: off
__all__ = [
    "BFGS", "DFP", "LBFGS", "SGD", "Adagrad", "Adam", "AdamW", "CosineAnnealingLR", "DeltaBarDelta",
    "ExponentialLR", "FirstOrder", "LevenbergMarquardt", "Newton", "NonFiniteError", "Optimizer",
    "QuickProp", "RMSprop", "Rprop", "Schedule", "Status", "StepLR", "clip_grad_norm_",
    "clip_grad_value_", "least_squares", "lr_scheduler", "minimize",
]
# fmt: on
