"""Reverse-mode automatic differentiation in which every number can be seen."""

import importlib

from autograd import random as random
from autograd.base.foreign import missing
from autograd.base.mode import no_grad
from autograd.base.pickling import register as _register
from autograd.base.pickling import unpickled as unpickled
from autograd.diagnose.gradcheck import GradcheckError, gradcheck
from autograd.diagnose.layer import check_backward
from autograd.graph.node import Node
from autograd.graph.signatures import abs as abs
from autograd.graph.signatures import (
    add,
    arccos,
    arccosh,
    arcsin,
    arcsinh,
    arctan,
    arctan2,
    arctanh,
    cos,
    cosh,
    detach,
    divide,
    erf,
    exp,
    expm1,
    floor,
    hypot,
    log,
    log1p,
    matmul,
    maximum,
    minimum,
    multiply,
    negative,
    power,
    relu,
    sigmoid,
    sign,
    sin,
    sinh,
    softplus,
    sqrt,
    subtract,
    tan,
    tanh,
    where,
)
from autograd.graph.sources import record_sources, source_of
from autograd.graph.tensor import Tensor
from autograd.graph.value import Value
from autograd.jit import EagerWarning, jit
from autograd.jit.ode import odeint
from autograd.ops.elementwise import clip, leaky_relu, step
from autograd.ops.products import dot, linear
from autograd.ops.reductions import (
    cumprod,
    cumsum,
    log_softmax,
    logsumexp,
    mean,
    norm,
    prod,
    softmax,
    std,
    var,
)
from autograd.ops.reductions import max as max
from autograd.ops.reductions import min as min
from autograd.ops.reductions import sum as sum
from autograd.ops.shapes import (
    astype,
    broadcast_to,
    concatenate,
    expand_dims,
    ravel,
    reshape,
    squeeze,
    stack,
    swapaxes,
    transpose,
)
from autograd.random import seed
from autograd.show.explanation import explain
from autograd.show.marking import check_engine
from autograd.show.pictures.drawing import draw
from autograd.show.stepping.stepper import Stepper
from autograd.transforms.batching import vmap
from autograd.transforms.custom import primitive
from autograd.transforms.forward import jacfwd, jvp
from autograd.transforms.functional import elementwise_grad, grad, hvp, value_and_grad, vjp
from autograd.transforms.jacobian import hessian, jacobian
from autograd.transforms.loops.scan import scan, while_loop
from autograd.transforms.ode.solve import IntegrationError

# Public too, but left out of `import *`, where they would hide Python's own.
_NOT_STARRED = ["abs", "max", "min", "random", "sum"]

# fmt: off
__all__ = [
    "EagerWarning",
    "GradcheckError",
    "IntegrationError",
    "Node",
    "Stepper",
    "Tensor",
    "Value",
    "add",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "astype",
    "broadcast_to",
    "check_backward",
    "check_engine",
    "clip",
    "concatenate",
    "cos",
    "cosh",
    "cumprod",
    "cumsum",
    "detach",
    "divide",
    "dot",
    "draw",
    "elementwise_grad",
    "erf",
    "exp",
    "expand_dims",
    "explain",
    "expm1",
    "floor",
    "grad",
    "gradcheck",
    "hessian",
    "hvp",
    "hypot",
    "jacfwd",
    "jacobian",
    "jit",
    "jvp",
    "leaky_relu",
    "linear",
    "log",
    "log1p",
    "log_softmax",
    "logsumexp",
    "matmul",
    "maximum",
    "mean",
    "minimum",
    "multiply",
    "negative",
    "no_grad",
    "norm",
    "odeint",
    "power",
    "primitive",
    "prod",
    "ravel",
    "record_sources",
    "relu",
    "reshape",
    "scan",
    "seed",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softmax",
    "softplus",
    "source_of",
    "sqrt",
    "squeeze",
    "stack",
    "std",
    "step",
    "subtract",
    "swapaxes",
    "tan",
    "tanh",
    "transpose",
    "value_and_grad",
    "var",
    "vjp",
    "vmap",
    "where",
    "while_loop",
]
# fmt: on
_register(__name__)


def __getattr__(name: str) -> object:
    if name in ("numpy", "scipy"):
        return importlib.import_module(f"autograd.{name}")
    raise missing("autograd", name)
