"""SciPy, for the functions that SciPy cannot hand over to us. Every other name is SciPy's.

>>> from autograd import grad
>>> from autograd.scipy import stats
>>> float(grad(lambda mean: stats.norm.logpdf(3.0, mean, 2.0))(1.0))
0.5
"""

import importlib
from typing import Any

import scipy

_OURS = ("integrate", "linalg", "signal", "special", "stats")


def __getattr__(name: str) -> Any:
    if name in _OURS:  # each imports its part of SciPy, which takes a while
        return importlib.import_module(f"{__name__}.{name}")
    if name.startswith("__") and name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(scipy, name)
