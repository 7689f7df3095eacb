"""The public names of the checks and diagnoses."""

from autograd.gradcheck import GradcheckError, gradcheck
from autograd.show.explain import explain
from autograd.sources import record_sources, source_of

__all__ = ["GradcheckError", "explain", "gradcheck", "record_sources", "source_of"]
