"""Numerical parts that know nothing of graphs: bounds, convergence, differences, linear algebra."""
