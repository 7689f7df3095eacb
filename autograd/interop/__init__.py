"""NumPy's functions on nodes, each a few lines in terms of the rows or of one another."""

# Importing a family enters its functions in the table.
from autograd.interop import (  # noqa: F401
    arranging,
    contractions,
    entrywise,
    linalg,
    ordering,
    sampled,
    statistics,
)
