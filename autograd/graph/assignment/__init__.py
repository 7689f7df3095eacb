"""`y[i] = v`, and the views through which NumPy would write."""
