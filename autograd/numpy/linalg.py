"""`numpy.linalg`, whose functions also take lists of nodes here."""

import numpy as _numpy

from autograd.numpy.passing import passing_to

__all__ = _numpy.linalg.__all__
__getattr__ = passing_to(_numpy.linalg, globals())
