"""Notice what a traced function changes outside itself, and put it back."""

from __future__ import annotations

import functools
import random
import types
from collections.abc import Callable
from inspect import ismodule
from typing import Any

import numpy as np

from autograd.graph.node import Node
from autograd.jit.capture.guards import members, same_array, same_items, same_value
from autograd.jit.capture.reading import Reading
from autograd.jit.program.terms import Untraceable

ABSENT = object()
MAX_LINKS = 1_000_000


def attribute_of(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except (AttributeError, ValueError):  # an unset slot, or an empty cell
        return ABSENT


def _set_attribute(owner: Any, name: str, value: Any) -> None:
    delattr(owner, name) if value is ABSENT else setattr(owner, name, value)


class Changes:
    def __init__(self) -> None:
        self.places: dict[str, tuple[str, int]] = {}  # where the user's code mentions each name
        self._links: list[tuple[str, Callable[[], bool], Callable[[], object]]] = []

    def note_places(self, code: types.CodeType, reading: Reading) -> None:
        for each in reading.operations:
            is_name = isinstance(each.argument, str) and each.kind != "constant"
            for name in [each.argument] * is_name + each.attributes:
                if name not in self.places or "STORE" in each.kind:
                    self.places[name] = code.co_filename, each.line

    def changed(self) -> str | None:
        """The name of something that has changed, if anything has."""
        return next((name for name, is_same, _ in reversed(self._links) if not is_same()), None)

    def undo(self) -> Untraceable | None:
        """Put back whatever has changed. If there was anything, the call cannot be replayed."""
        changed = [(name, restore) for name, is_same, restore in self._links if not is_same()]
        for _, restore in changed:
            restore()
        if not changed:
            return None
        name = changed[-1][0]
        reason = f"it changes the state of '{name}', which cannot be replayed"
        return Untraceable(reason, self.places.get(name))

    def watch(
        self,
        name: str,
        read: Callable[[], Any],
        write: Callable[[Any], object],
        same: Callable[[Any, Any], bool] = same_value,
    ) -> None:
        if len(self._links) > MAX_LINKS:
            raise Untraceable(f"it can reach more than {MAX_LINKS:,} Python objects")
        before = read()
        self._links.append((name, lambda: same(read(), before), lambda: write(before)))

    def watch_attribute(self, owner: Any, attribute: str, name: str) -> None:
        write = functools.partial(_set_attribute, owner, attribute)
        self.watch(name, lambda: attribute_of(owner, attribute), write)

    def watch_flags(self, node: Node, name: str) -> None:
        """Freezing or renaming a node is an effect that no program has."""
        self.watch_attribute(node, "requires_grad", name)
        self.watch_attribute(node, "label", name)

    def watch_entry(self, scope: dict[str, Any], name: str) -> None:
        def write(value: Any) -> object:
            return scope.pop(name) if value is ABSENT else scope.update({name: value})

        self.watch(name, lambda: scope.get(name, ABSENT), write)

    def watch_new_entries(self, scope: Any, name: str, is_ours: Callable[[str], bool]) -> None:
        """An entry that the code cannot have named was made by another thread, or by an import."""
        known = set(scope)

        def new() -> list[str]:
            return [
                key for key in scope.keys() - known if is_ours(key) and not ismodule(scope[key])
            ]

        self._links.append((name, lambda: not new(), lambda: list(map(scope.pop, new()))))

    def watch_class(self, cls: type) -> None:
        own = dict(vars(cls))

        def restore(_: Any) -> None:
            for name in own.keys() | vars(cls).keys():
                if vars(cls).get(name, ABSENT) is not own.get(name, ABSENT):
                    _set_attribute(cls, name, own.get(name, ABSENT))

        self.watch(cls.__name__, lambda: members(cls), restore, same_items)

    def watch_array(self, array: Any, before: Any, name: str) -> None:
        self._links.append(
            (name, lambda: same_array(array, before), lambda: np.copyto(array, before))
        )

    def watch_container(self, container: Any, base: Any, name: str) -> None:
        is_dict = issubclass(base, dict)

        def restore(items: list[Any]) -> None:
            base.clear(container)
            for key, value in items if is_dict else ():
                base.__setitem__(container, key, value)
            if not is_dict:
                (base.update if base is set else base.extend)(container, items)

        read = base.items if is_dict else base.__iter__
        self.watch(name, lambda: list(read(container)), restore, same_items)

    def watch_generator(self, generator: Any, name: str) -> None:
        """Only a generator that was really used stands in the way, and its state tells."""
        if isinstance(generator, random.Random):
            self.watch(name, generator.getstate, generator.setstate)
        elif isinstance(generator, np.random.Generator):
            bits = generator.bit_generator
            write = functools.partial(setattr, bits, "state")
            self.watch(name, lambda: bits.state, write, _same_state)
            spawned = functools.partial(getattr, bits.seed_seq, "n_children_spawned", 0)
            self.watch(name, spawned, lambda _: None)
        else:
            read = functools.partial(generator.get_state, legacy=False)
            self.watch(name, read, generator.set_state, _same_state)


def _same_state(a: Any, b: Any) -> bool:
    if isinstance(a, dict):
        return all(_same_state(a[key], b[key]) for key in a)
    return np.array_equal(a, b)
