"""`numpy.fft`. It works on plain arrays, and refuses nodes, which hold no complex numbers."""

import numpy as _numpy

from autograd.numpy.passing import passing_to

__all__ = _numpy.fft.__all__
__getattr__ = passing_to(_numpy.fft, globals())
