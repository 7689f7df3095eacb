"""An array after assignments, as the values that were assigned and a map of where they went.

A write changes only the map, and a read takes only what it asks for, each with ordinary ops. So a
loop that fills an array takes linear time, in every mode and with no rule of its own.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from autograd.base.primitive import Primitive
from autograd.base.symbolic import Numeric, Shape, Symbolic, dtype_of, shape_of
from autograd.ops.elementwise import identity, where
from autograd.ops.indexing import Key, filled, index, split_key
from autograd.ops.shapes import concatenate, ravel, reshape, size_of, stack

BITS = 32  # an entry of the map is (which value << BITS) + which of its entries


class Patchwork:
    """`places` is the map. NumPy's views of it show which entries a view of the array has."""

    def __init__(self, original: Numeric, layout: Any) -> None:
        self.values: list[Numeric] = []  # each flat, or a single number
        self.places = np.empty_like(layout, np.int64)
        self.write(self.places, ..., original)

    def write(self, places: Any, key: Any, value: Numeric) -> None:
        shape = shape_of(value)
        entries = np.arange(math.prod(shape)).reshape(shape) if shape else 0
        places[key] = (len(self.values) << BITS) + entries
        if isinstance(value, Symbolic):  # a copy of its own, which no later write can reach
            self.values.append(ravel(identity(value)) if shape else value._frozen(weak=False))
        else:
            self.values.append(np.array(value).ravel() if shape else value)

    def read(self, key: Any) -> Numeric:
        if not np.ndim(places := self.places[key]):
            value = self.values[int(places) >> BITS]
            return value[int(places) % (1 << BITS)] if shape_of(value) else value
        if not places.size:
            return np.zeros(places.shape)
        # Sorted, the entries of each value lie together.
        flat = places.ravel()
        order = np.argsort(flat >> BITS, kind="stable")
        owners, entries = np.divmod(flat[order], 1 << BITS)
        ends = [0, *(np.flatnonzero(np.diff(owners)) + 1).tolist(), flat.size]
        runs = [(self.values[owners[a]], entries[a:b]) for a, b in itertools.pairwise(ends)]
        parts: list[Numeric] = []
        for is_array, group in itertools.groupby(runs, lambda run: bool(shape_of(run[0]))):
            if is_array:
                parts += itertools.starmap(_taken, group)
            else:
                numbers, counts = zip(*[(x, len(wanted)) for x, wanted in group], strict=True)
                parts.append(_taken(stack(numbers), np.repeat(np.arange(len(counts)), counts)))
        joined = parts[0] if len(parts) == 1 else concatenate(parts)
        return reshape(_taken(joined, np.argsort(order)), places.shape)


def _taken(x: Numeric, entries: Any) -> Numeric:
    """`x[entries]`, by a slice or with no op at all if that will do."""
    if not (np.diff(entries) == 1).all():
        return x[entries]
    return x if len(entries) == len(x) else x[int(entries[0]) : int(entries[-1]) + 1]


def _sources(*arrays: Any, key: Key, shape: Shape, given: Shape) -> Any:
    """Where each entry comes from after an assignment: the array's entries, then the value's."""
    places = np.arange(math.prod(shape)).reshape(shape)
    places[filled(key, arrays)] = places.size + np.arange(math.prod(given)).reshape(given)
    return places


sources = Primitive("assignment", _sources, discrete=True)


def assigned(x: Numeric, key: Any, value: Numeric) -> Numeric:
    """`x` after `x[key] = value`, for a key that is itself a batch or a stand-in."""
    items, arrays = split_key(key)
    if len(items) == 1 and dtype_of(mask := arrays[0]).kind == "b" and size_of(value) == 1:
        if shape_of(mask) != x.shape[: len(shape_of(mask))]:
            raise IndexError(f"a mask of shape {shape_of(mask)} does not fit {x.shape}")
        return where(reshape(mask, shape_of(mask) + (1,) * (x.ndim - mask.ndim)), value, x)
    places = sources(*arrays, key=items, shape=x.shape, given=shape_of(value))
    return index(concatenate([x, value], axis=None), places)
