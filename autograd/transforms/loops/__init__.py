"""Loops that are compiled once, whatever their length: `scan` and `while_loop`."""
