"""Formulas: found by running the rules on symbols, and written as text or LaTeX."""
