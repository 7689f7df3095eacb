"""Find out why a gradient is wrong or not finite."""
