"""`fit`, and the parts of its loop."""
