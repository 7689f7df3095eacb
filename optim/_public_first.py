from optim.adaptive import Adagrad, Adam, AdamW, RMSprop
from optim.first_order import FirstOrder
from optim.optimizer import Optimizer
from optim.parameters import NonFiniteError
from optim.sgd import SGD

__all__ = [
    "SGD",
    "Adagrad",
    "Adam",
    "AdamW",
    "FirstOrder",
    "NonFiniteError",
    "Optimizer",
    "RMSprop",
]
