"""A table with a row of learnt numbers for each id."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Self

import numpy as np

from autograd import random
from autograd.base.inputs import as_operand
from autograd.base.primitive import Numeric
from autograd.graph.state import data_of
from autograd.graph.tensor import Tensor
from autograd.ops.elementwise import detach, where
from nn.inputs import require
from nn.layers.members import Parameter
from nn.layers.module import Module
from optim.checks import precision, whole_number


class Embedding(Module):
    """y = weight[ids], for ids of any shape. The rows start from N(0, 1), as in PyTorch.

    The row `padding_idx` starts as zeros, and gets no gradient.

    >>> Embedding(27, 4)([[0, 5, 13], [5, 13, 13]]).shape
    (2, 3, 4)
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        dtype: Any = "float64",
    ) -> None:
        self.num_embeddings = count = whole_number("num_embeddings", num_embeddings)
        self.embedding_dim, dtype = whole_number("embedding_dim", embedding_dim), precision(dtype)
        if padding_idx is not None and whole_number("padding_idx", padding_idx, -count) >= count:
            raise ValueError(f"{padding_idx=} must be below num_embeddings={count}")
        self.padding_idx = None if padding_idx is None else int(padding_idx) % count
        table = random.generator().standard_normal((count, self.embedding_dim))
        if self.padding_idx is not None:
            table[self.padding_idx] = 0.0
        self.weight = Tensor(table.astype(dtype), label="weight")

    @classmethod
    def from_pretrained(
        cls, embeddings: Any, freeze: bool = True, padding_idx: int | None = None
    ) -> Self:
        """A layer with a copy of this table, which stays as it is unless `freeze=False`."""
        weight = Parameter(embeddings, not freeze)
        if weight.ndim != 2:
            raise ValueError(f"embeddings must have a row for each id, not shape {weight.shape}")
        with random.rewound():
            layer = cls(len(weight), weight.shape[1], padding_idx)
        layer.weight = weight
        return layer

    def forward(self, ids: Any) -> Numeric:
        ids = as_operand(np.asarray(ids) if isinstance(ids, Integral | float) else ids)
        ids, last = data_of(ids), self.num_embeddings - 1
        rule = f"with num_embeddings={last + 1} an id is a whole number from 0 to {last}"
        require((ids >= 0) & (ids <= last), ids, rule, IndexError)
        if ids.dtype.kind not in "iu":  # as ids are in a table that has measurements too
            require(np.floor(ids) == ids, ids, rule, IndexError)
            ids = ids.astype(np.int64)
        rows = self.weight[ids]
        if self.padding_idx is None:
            return rows
        return where((ids == self.padding_idx)[..., None], detach(rows), rows)

    def extra_repr(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.num_embeddings}, {self.embedding_dim}{padding}"
