from optim.convergence import Status
from optim.levenberg_marquardt import LevenbergMarquardt

__all__ = ["LevenbergMarquardt", "Status"]
