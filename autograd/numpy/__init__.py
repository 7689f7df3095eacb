"""NumPy, for code that starts with `import autograd.numpy as np`.

NumPy's own functions already take nodes. This module adds what NumPy cannot hand over: arrays that
hold tracked entries, and lists of nodes as arguments. Every other name is NumPy's.

>>> import autograd.numpy as np
>>> from autograd import grad
>>> def f(x):
...     y = np.zeros(2)
...     y[0] = x * x
...     return np.dot(y, np.array([x, 1.0]))
>>> grad(f)(2.0)
12.0
"""

import numpy as _numpy

from autograd.numpy import fft as fft
from autograd.numpy import linalg as linalg
from autograd.numpy import random as random
from autograd.numpy.creation import (  # noqa: F401
    array,
    asarray,
    empty,
    empty_like,
    eye,
    full,
    full_like,
    identity,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from autograd.numpy.passing import passing_to

__all__ = _numpy.__all__
__getattr__ = passing_to(_numpy, globals())
