"""Methods that step by the gradient alone."""
