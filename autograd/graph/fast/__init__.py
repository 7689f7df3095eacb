"""Faster ways to the same graphs and gradients, off the reading path."""
