from nn import evolve
from nn.network import Network

__all__ = ["Network", "evolve"]
