"""Models and training runs as files."""
