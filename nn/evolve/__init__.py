"""Training without gradients. Each method takes a fitness function and returns a `Result`."""

from nn.evolve.gnarl import gnarl
from nn.evolve.hyperneat import Substrate, grid, hyperneat
from nn.evolve.neat import neat
from nn.evolve.result import Result
from nn.evolve.sane import sane

__all__ = ["Result", "Substrate", "gnarl", "grid", "hyperneat", "neat", "sane"]
