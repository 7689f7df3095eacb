from optim.convergence import Status
from optim.levenberg_marquardt import LevenbergMarquardt
from optim.newton import Newton
from optim.quasi_newton import BFGS, DFP, LBFGS
from optim.solvers import least_squares, minimize

__all__ = [
    "BFGS",
    "DFP",
    "LBFGS",
    "LevenbergMarquardt",
    "Newton",
    "Status",
    "least_squares",
    "minimize",
]
