"""`draw`: from a graph, by way of a scene of boxes and arrows, to Graphviz."""
