"""Check derivatives against finite differences, and name the op at fault."""

from autograd.gradcheck.check import Checked, GradcheckError, gradcheck

__all__ = ["Checked", "GradcheckError", "gradcheck"]
