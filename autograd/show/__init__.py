"""Pictures of graphs, and the stepper."""
