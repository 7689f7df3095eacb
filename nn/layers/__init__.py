"""Modules: the base class, and the layers built on it."""
