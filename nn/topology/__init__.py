"""Networks with any wiring."""
