"""Loops that are compiled once, whatever their length: `scan`, `while_loop` and `odeint`."""
