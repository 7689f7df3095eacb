"""A trace as terms, and the plan by which they are computed."""
