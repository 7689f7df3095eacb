"""One call from a function and a start to its minimum."""
