"""Where did this NaN come from? Trace non-finite numbers back to the op that made the first one.

Both searches follow single entries, with the masks of the careful backward pass. So they pass
over a branch that was not selected, and over an infinity that a later op made finite again.
"""

import bisect
from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autograd.base.primitive import Numeric, shape_of
from autograd.graph.backward import walk, youngest_first
from autograd.graph.node import Node
from autograd.graph.passes import add_share, careful, gradients, shares_of
from autograd.graph.recording import part
from autograd.graph.zeros.masks import Selected, unmasked

Mask = NDArray[np.bool_]


class Origin(NamedTuple):
    """The first non-finite number that matters.

    It is in the result of `node` if `position` is None. Otherwise it is in that input of the op:
    in a constant, or if there is an `upstream` gradient, in the share that the rule sent there.
    """

    node: Node
    position: int | None
    entry: tuple[int, ...]
    number: float
    path: list[Node]  # from `node` to the output
    upstream: Numeric = None


def find_origin(output: Node) -> Origin | None:
    """Why `output` is not finite, or else why its gradient is not. None if both are."""
    with np.errstate(all="ignore"):
        if (bad := _non_finite(output._current)).any():
            return _forward_origin(output, bad)
        return _backward_origin(output) if output.requires_grad else None


def _non_finite(x: Numeric) -> Mask:
    return np.asarray(~np.isfinite(x))


def _first(mask: Mask, numbers: Numeric) -> tuple[tuple[int, ...], float]:
    index = tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))
    return index, float(np.asarray(numbers)[index])


def _forward_origin(output: Node, bad: Mask) -> Origin:
    order, leaves = youngest_first([output])
    masks, consumer = {output: bad}, dict[Node, Node]()
    numbers = {output: output.out}  # as computed, whatever has been written to `.data` since
    found = []
    for node in order + leaves:
        if node not in masks:
            continue
        sources, values = node.sources, node.values
        if node.op is part:  # one of several results: the op that made them all answers for it
            whole = sources[0]
            masks[whole], numbers[whole], consumer[whole] = masks[node], numbers[node], node
            continue
        inherited = [(place, mask) for place, mask in _feeding(node, masks[node]) if mask.any()]
        if not inherited:
            found.append(Origin(node, None, *_first(masks[node], numbers[node]), []))
        for place, mask in inherited:
            if (source := sources[place]) is None:
                found.append(Origin(node, place, *_first(mask, values[place]), []))
            else:
                masks[source] = masks.get(source, False) | mask
                numbers[source], consumer[source] = values[place], node

    def rank(origin: Origin) -> tuple[bool, int]:
        # An infinity in the data is often meant, as in masked logits, so it is blamed last.
        is_given = origin.position is not None or origin.node.op is None
        return is_given and not np.isnan(origin.number), origin.node._serial

    origin = min(found, key=rank)
    return origin._replace(path=_path(origin.node, consumer))


def _feeding(node: Any, mask: Mask) -> list[tuple[int, Mask]]:
    """For each input, its non-finite entries that went into the masked entries of the result."""
    suspects = [(i, bad) for i, x in enumerate(node.values) if (bad := _non_finite(x)).any()]
    if not suspects or type(node.out) is tuple:
        return suspects
    places = [place for place, _ in suspects if node.op.has_rule(place)]
    shares = shares_of(node, Selected(np.where(mask, 1.0, 0.0), mask), places)
    feeding = [(i, bad & getattr(shares[i], "live", True)) for i, bad in suspects if i in shares]
    if any(bad.any() for _, bad in feeding):
        return feeding
    # A flat op such as sign selects nothing, but it still hands on a NaN.
    return [(place, bad & mask) for place, bad in suspects if bad.shape == mask.shape]


def _path(node: Node, consumer: dict[Node, Node]) -> list[Node]:
    path = [node]
    while path[-1] in consumer:
        path.append(consumer[path[-1]])
    return path


class _Mending:
    """A careful pass that notes the edges with a non-finite share, and can make those finite.

    With `spared` it mends only the edges that are not listed there.
    """

    def __init__(self, spared: Container[tuple[Node, int | None]] = ()) -> None:
        self.spared = spared
        self.noted: list[Origin] = []
        self.consumer: dict[Any, Node] = {}

    def step(self, record: Any, g: Numeric, grads: dict[Any, Numeric]) -> None:
        node = record.node
        for place, share in shares_of(record, g).items():
            self.consumer.setdefault(source := node.sources[place], node)
            if type(g) is type(share) is Selected and (node, place) not in self.spared:
                bad = _non_finite(share.value)
                if bad.any() and np.isfinite(g.value).all():
                    self.noted.append(Origin(node, place, *_first(bad, share.value), [], g.value))
                    share = Selected(np.where(bad, 1.0, share.value), share.live)
            add_share(grads, source, share)


def _backward_origin(output: Node) -> Origin | None:
    order, leaves = youngest_first([output])
    seed = output.seed(np.ones(shape_of(output)))

    def spoiled(grads: dict[Any, Numeric]) -> list[Node]:
        arrived = (unmasked(grads.get(leaf)) for leaf in leaves)
        pairs = zip(leaves, arrived, strict=True)
        return [leaf for leaf, g in pairs if g is not None and _non_finite(g).any()]

    def run(edges: _Mending) -> dict[Any, Numeric]:
        return walk({output: Selected(seed)}, order, leaves, careful([output], step=edges.step))

    grads = gradients({output: seed}, order, leaves)
    if not (victims := spoiled(grads)):
        return None
    run(mended := _Mending())
    # Not every such share reaches a leaf: relu drops the infinite slope of a square root after it.
    edges = [(origin.node, origin.position) for origin in mended.noted]
    culprit = bisect.bisect_left(
        range(len(edges)), True, key=lambda i: bool(spoiled(run(_Mending(set(edges[: i + 1])))))
    )
    if culprit == len(edges):  # every share is finite, and their sum overflows
        leaf, g = victims[0], grads[victims[0]]
        return Origin(leaf, None, *_first(_non_finite(g), g), _path(leaf, mended.consumer), g)
    origin = mended.noted[culprit]
    path = _path(origin.node, mended.consumer)
    first = _overflow_behind(origin) or origin
    return first._replace(path=list(dict.fromkeys(first.path + path)))


def _overflow_behind(origin: Origin) -> Origin | None:
    """The forward origin of a non-finite number that a failing elementwise rule was given."""
    sources, values = origin.node.sources, origin.node.values
    for node, x in zip([*sources, origin.node], [*values, origin.node.out], strict=True):
        if node is not None and shape_of(x) == shape_of(origin.upstream):
            bad = _non_finite(x)
            if len(origin.entry) == bad.ndim and bad[origin.entry]:
                only = np.zeros_like(bad)
                only[origin.entry] = True
                return _forward_origin(node, only)
    return None
