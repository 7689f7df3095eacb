"""From data as users have it to clean arrays, a held-out part, and mini-batches."""

from typing import TYPE_CHECKING

from autograd.base.foreign import missing
from nn.data.sampling import Seed as Seed
from nn.data.sampling import batches, random_source, split
from nn.data.tables import Array as Array
from nn.data.tables import as_finite, as_samples, as_table, as_weights, is_missing, one_hot

# fmt: off
__all__ = [
    "as_finite", "as_samples", "as_table", "as_weights", "batches", "is_missing", "one_hot",
    "random_source", "split",
]
# fmt: on


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> None:
        raise missing("nn.data", name)
