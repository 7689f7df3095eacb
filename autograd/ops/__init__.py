"""The tables of operations, a file for each family."""
