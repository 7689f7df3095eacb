"""The public names of the checks and diagnoses."""

from autograd.sources import record_sources, source_of

__all__ = ["record_sources", "source_of"]
