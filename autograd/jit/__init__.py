"""Trace a function once, and run it as machine code from then on."""

from autograd.jit.compiled import Compiled, EagerWarning, jit, when_it_pays

__all__ = ["Compiled", "EagerWarning", "jit", "when_it_pays"]
