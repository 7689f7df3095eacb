"""What a module's attributes hold, and the assignments that would lose a parameter."""

from __future__ import annotations

import functools
import inspect
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from autograd.base.mode import current_mode
from autograd.base.tree import items_of
from autograd.graph.backward import youngest_first
from autograd.graph.node import Node
from autograd.graph.notes import noted
from autograd.graph.state import data_of
from autograd.graph.tensor import Tensor
from autograd.graph.updates import mark_as_parameter

CONTAINERS = (list, tuple, dict, deque, np.ndarray)
UNNAMED = "parameter"  # a `Parameter`'s label, until it becomes an attribute


class _AnyLeaf(type):
    def __instancecheck__(cls, item: Any) -> bool:
        return isinstance(item, Node) and item.op is None


class Parameter(metaclass=_AnyLeaf):
    """A new leaf `Tensor` with the numbers of `data`, which may be the result of a computation.

    Any leaf among a module's attributes is a parameter, so `Tensor(array)` does as well.

    >>> Parameter(0.1 * Tensor([1.0, 2.0])).op is None
    True
    """

    def __new__(cls, data: Any, requires_grad: bool = True) -> Any:
        return Tensor(data_of(data) if isinstance(data, Node) else data, UNNAMED, requires_grad)


def entries(container: Any) -> Iterable[tuple[Any, Any]]:
    """The keys and items of one of the `CONTAINERS`."""
    if isinstance(container, np.ndarray):
        return enumerate(container.flat) if container.dtype == object else ()
    return items_of(container)


def nodes_in(item: Any, around: tuple[int, ...] = ()) -> Iterator[Node]:
    """The node itself, or those in nested containers. It does not look into modules."""
    if isinstance(item, Node):
        yield item
    elif isinstance(item, CONTAINERS) and id(item) not in around:
        for _, entry in entries(item):
            if isinstance(entry, Node):
                yield entry
            elif isinstance(entry, CONTAINERS):
                yield from nodes_in(entry, (*around, id(item)))


def may_hold_nodes(item: Any) -> bool:
    """Whether it holds a node, or can come to."""
    return isinstance(item, list | dict | deque) or any(True for _ in nodes_in(item))


def leaves_in(item: Any) -> list[Node]:
    """Those of `nodes_in` that no op has made."""
    return [node for node in nodes_in(item) if node.op is None]


def leaves_behind(output: object) -> Iterable[Node]:
    """The tracked leaves that an output was computed from."""
    _, leaves = youngest_first([output] if isinstance(output, Node) else [])
    return dict.fromkeys(leaf for leaf in leaves if leaf.requires_grad)


def comes_from_weights(result: Node, module: Any) -> bool:
    """Whether a parameter of this module, or of another, went into the result."""
    own = set(module.parameters())
    return any(leaf in own or noted(leaf, "parameter") for leaf in leaves_behind(result))


def holds_trainable(item: Any) -> bool:
    """Whether there is a leaf in it that gets a gradient."""
    return any(node.requires_grad for node in leaves_in(item))


def without_graph(item: Any) -> Any:
    """A result as an untracked leaf, and anything else as it is."""
    return item.detach() if isinstance(item, Node) and item.op else item


def is_in_forward() -> bool:
    """Whether the caller was called, however indirectly, by a method `forward` or `__call__`."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "__init__":
        if frame.f_code.co_name in ("forward", "__call__") and hasattr(
            frame.f_locals.get("self"), "named_parameters"
        ):
            return True
        frame = frame.f_back
    return False


def refuse_results(owner: object, name: str, item: Any) -> None:
    """Raise if an attribute that should hold parameters holds the result of an op."""
    for node in nodes_in(item):
        if node.op is not None or node._origin:  # inside no_grad() a result has no op
            made = f"'{node.op.name}'" if node.op else "an op"
            raise TypeError(
                f"{type(owner).__name__}.{name} would hold the result of {made}, and "
                "only a leaf is trained and saved. For a new parameter write nn.Parameter(...). "
                "To change one, assign to its .data. What is computed from one, such as "
                "weight * mask, belongs in a local variable of forward. For a constant, or a "
                "state that forward replaces, use a NumPy array or register_buffer."
            )


def check_replacement(owner: object, name: str, old: Any, new: Any) -> None:
    """Raise if putting `new` in the place of trainable parameters would end their training."""
    refuse_results(owner, name, new)
    # Inside no_grad() a result has no op, but unlike a `Parameter` it has no label either.
    is_cut = not current_mode().recording and any(
        not (node.requires_grad or node.label) for node in nodes_in(new)
    )
    is_plain = isinstance(new, float | int | np.number | np.ndarray | list)
    if is_cut or (is_plain and isinstance(old, Node) and not any(True for _ in nodes_in(new))):
        raise TypeError(
            f"{type(owner).__name__}.{name} is a parameter, and this would replace it with numbers "
            f"that never train. Assign to {name}.data, or assign an nn.Parameter(...)."
        )


def mark_parameters(item: Any) -> None:
    """Keep `total = bias; total += x` from changing the weights in an attribute."""
    for leaf in leaves_in(item):
        if leaf.requires_grad or leaf.label:  # a frozen `Parameter` has a label
            mark_as_parameter(leaf)


def admitted(module: Any, name: str, old: Any, new: Any) -> Any:
    """A buffer stays a buffer and a parameter a parameter, and an activation is neither."""
    if name in module._buffer_names:
        is_ready = new is None or isinstance(new, Node)
        return new if is_ready else Tensor(new, label=name, requires_grad=False)
    if name in module._set_in_forward or (not leaves_in(old) and is_in_forward()):
        is_activation = not holds_trainable(new)
        if module._set_in_forward.get(name) != is_activation:
            vars(module)["_set_in_forward"] = {**module._set_in_forward, name: is_activation}
    elif holds_trainable(old):
        check_replacement(module, name, old, new)
    elif isinstance(new, Node) and new.op and not comes_from_weights(new, module):
        refuse_results(module, name, new)  # a loss may be kept, but this is a new weight
    mark_parameters(new)
    if isinstance(new, Node) and new.label == UNNAMED:
        new.label = name
    return new


def checked(build: Callable[..., None]) -> Any:
    """An `__init__` that ends by looking at all attributes, since lists can be appended to."""

    @functools.wraps(build)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        build(self, *args, **kwargs)
        for name, item in list(vars(self).items()):
            if name not in self._set_in_forward:
                refuse_results(self, name, item)
                mark_parameters(None if name in self._buffer_names else item)
                if not isinstance(item, Node) and holds_trainable(item):
                    self._listed = tuple(dict.fromkeys((*self._listed, name)))

    return __init__
