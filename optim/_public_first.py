from optim import schedules as lr_scheduler
from optim.adaptive import Adagrad, Adam, AdamW, RMSprop
from optim.clipping import clip_grad_norm_, clip_grad_value_
from optim.first_order import FirstOrder
from optim.local_rates import DeltaBarDelta, Rprop
from optim.optimizer import Optimizer
from optim.parameters import NonFiniteError
from optim.quickprop import QuickProp
from optim.schedules import CosineAnnealingLR, ExponentialLR, Schedule, StepLR
from optim.sgd import SGD

__all__ = [
    "SGD",
    "Adagrad",
    "Adam",
    "AdamW",
    "CosineAnnealingLR",
    "DeltaBarDelta",
    "ExponentialLR",
    "FirstOrder",
    "NonFiniteError",
    "Optimizer",
    "QuickProp",
    "RMSprop",
    "Rprop",
    "Schedule",
    "StepLR",
    "clip_grad_norm_",
    "clip_grad_value_",
    "lr_scheduler",
]
