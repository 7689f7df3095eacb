"""`y[i] = v`, and the views through which NumPy would write."""

from autograd.graph.assignment import filling
from autograd.graph.assignment.assignable import Assignable

__all__ = ["Assignable", "filling"]
