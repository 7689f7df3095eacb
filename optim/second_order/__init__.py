"""Methods that use curvature, and evaluate the loss themselves."""
