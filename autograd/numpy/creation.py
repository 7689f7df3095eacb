"""Arrays that can hold tracked entries.

An entry of a NumPy array cannot remember how it was computed. So an array of floats that is made
here is an `Assignable`, which acts as NumPy's until a node is assigned into it.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from autograd.base.inputs import holds_nodes
from autograd.base.symbolic import Numeric
from autograd.graph.assignment import filling
from autograd.graph.assignment.assignable import Assignable
from autograd.interop.operands import cast
from autograd.interop.table import Function


def _assignable(x: Any) -> Numeric:
    return Assignable(x) if type(x) is np.ndarray and x.dtype in (np.float64, np.float32) else x


def _making(theirs: Function, for_nodes: Function | None = None) -> Function:
    @functools.wraps(theirs)
    def make(*args: Any, **kwargs: Any) -> Numeric:
        if for_nodes is not None and holds_nodes([*args[:2], *kwargs.values()]):
            return for_nodes(*args, **kwargs)
        return _assignable(theirs(*args, **kwargs))

    make.__module__ = __name__  # for pickle
    return make


def array(object: Any, dtype: Any = None, *, ndmin: int = 0, **options: Any) -> Numeric:
    """`np.array`, which stacks nested lists of nodes into one `Tensor`."""
    if not holds_nodes(object):
        return _assignable(np.array(object, dtype, ndmin=ndmin, **options))
    x = cast(object, dtype)
    x = np.reshape(x, (1,) * (ndmin - x.ndim) + x.shape)
    return np.copy(x) if options.get("copy", True) else x


def asarray(a: Any, dtype: Any = None, **options: Any) -> Numeric:
    """`np.asarray`, which leaves a node as it is, and stacks a list of them."""
    if isinstance(a, Assignable) and dtype in (None, a.dtype):
        return a
    return cast(a, dtype) if holds_nodes(a) else np.asarray(a, dtype, **options)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Numeric:
    return filling.full_like(fill_value, fill_value, dtype, shape=shape)


zeros, ones, empty = _making(np.zeros), _making(np.ones), _making(np.empty)
eye, identity, full = _making(np.eye), _making(np.identity), _making(np.full, _full)
zeros_like = _making(np.zeros_like, filling.zeros_like)
ones_like = _making(np.ones_like, filling.ones_like)
empty_like = _making(np.empty_like, filling.zeros_like)
full_like = _making(np.full_like, filling.full_like)
