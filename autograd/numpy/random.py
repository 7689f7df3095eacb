"""`numpy.random`. Its draws are constants; those of `autograd.random` also compile."""

import numpy as _numpy

from autograd.numpy.passing import passing_to

__all__ = _numpy.random.__all__
__getattr__ = passing_to(_numpy.random, globals())
