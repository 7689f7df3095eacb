"""The graph: nodes, `Value` and `Tensor`, and the backward walk."""
