"""Optimizers of first and second order, and one-call solvers."""

from typing import TYPE_CHECKING

from optim import installation as _installation  # noqa: F401

# isort: split
from autograd.base.foreign import missing
from autograd.base.pickling import register as _register
from optim.first_order import schedules as lr_scheduler
from optim.first_order.adaptive import Adagrad, Adam, AdamW, RMSprop
from optim.first_order.clipping import clip_grad_norm_, clip_grad_value_
from optim.first_order.local_rates import DeltaBarDelta, Rprop
from optim.first_order.quickprop import QuickProp
from optim.first_order.rule import FirstOrder
from optim.first_order.schedules import CosineAnnealingLR, ExponentialLR, Schedule, StepLR
from optim.first_order.sgd import SGD
from optim.first_order.slips import StepWarning
from optim.numerics.convergence import Status
from optim.optimizer import Optimizer
from optim.parameters import NonFiniteError
from optim.second_order.levenberg_marquardt import LevenbergMarquardt
from optim.second_order.newton import Newton
from optim.second_order.quasi_newton import BFGS, DFP, LBFGS
from optim.solvers.curves.entry import curve_fit
from optim.solvers.curves.result import FitWarning
from optim.solvers.solve import least_squares, minimize

# fmt: off
__all__ = [
    "BFGS", "DFP", "LBFGS", "SGD", "Adagrad", "Adam", "AdamW", "CosineAnnealingLR", "DeltaBarDelta",
    "ExponentialLR", "FirstOrder", "FitWarning", "LevenbergMarquardt", "Newton", "NonFiniteError",
    "Optimizer", "QuickProp", "RMSprop", "Rprop", "Schedule", "Status", "StepLR", "StepWarning",
    "clip_grad_norm_", "clip_grad_value_", "curve_fit", "least_squares", "lr_scheduler", "minimize",
]
# fmt: on
_register(__name__)


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> None:
        raise missing("optim", name)
