"""Optimizers of first and second order, and one-call solvers."""

from optim._public_first import *  # noqa
from optim._public_second import *  # noqa
