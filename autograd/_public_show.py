from autograd.show.drawing import draw
from autograd.show.stepper import Stepper

__all__ = ["Stepper", "draw"]
