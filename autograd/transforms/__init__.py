"""Functions that turn a function into another: its derivatives, or a batch of it."""
