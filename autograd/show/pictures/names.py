"""What to call each node: its label, its path in a module, or the caller's variable."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from types import FrameType
from typing import Any

from autograd.base.tree import items_of
from autograd.graph.node import Node
from autograd.show.pictures.modules import ModuleGroup

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_LONGEST_CONTAINER = 1000


def caller_variables(node: Node) -> dict[str, Any]:
    """The variables of the nearest caller outside this package, its local ones first.

    A function that was only handed the node, such as `def show(node): ...`, defers to its caller.
    """
    frame = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    frames = [frame]
    while frame.f_back is not None and _is_argument(node, frame):
        frames.insert(0, frame := frame.f_back)
    found: dict[str, Any] = {}
    for scope in [each.f_locals for each in frames] + [frame.f_globals]:
        found |= {name: x for name, x in scope.items() if name not in found}
    # A notebook keeps its past results in _, _1 and Out, and pytest its own in @py_assert1.
    return {
        name: x
        for name, x in found.items()
        if name.isidentifier() and not name.startswith("_") and name != "Out"
    }


def _is_argument(node: Node, frame: FrameType) -> bool:
    names = frame.f_code.co_varnames[: frame.f_code.co_argcount]
    return any(frame.f_locals.get(name) is node for name in names)


def variable_names(variables: dict[str, Any]) -> dict[Node, str]:
    """`x` for a node in a variable, and failing that `w[0]` for one in a list or a dict."""
    names: dict[Node, str] = {}
    for name, x in (*variables.items(), *_items(variables)):
        if issubclass(type(x), Node):
            names.setdefault(x, name)
    return names


def _items(variables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, x in variables.items():
        if type(x) in (list, tuple, dict) and len(x) <= _LONGEST_CONTAINER:
            for key, item in items_of(x):
                if issubclass(type(item), Node):
                    yield f"{name}[{key}]", item


def weight_names(paths: dict[Node, str], taken: set[str]) -> dict[Node, str]:
    """The shortest names that tell scalar weights apart.

    `layers.0.neurons.2.w.1` is `w1` in a lone neuron, and `w[0,2,1]` in a network.
    """

    def indexed(path: str) -> str:
        stem, places = re.sub(r"(\.\d+)+$", "", path), re.findall(r"(?<![^.])\d+", path)
        return stem.rpartition(".")[2] + f"[{','.join(places)}]" * bool(places)

    for names in ([str(x.label or paths[x]) for x in paths], [*map(indexed, paths.values())]):
        if len(set(names) - taken) == len(paths):
            return dict(zip(paths, names, strict=True))
    return paths


def distinct(names: dict[Node, str]) -> dict[Node, str]:
    """Nodes that share a name are numbered in the order they were made: h#1, h#2."""
    uses, seen = Counter(names.values()), Counter[str]()
    for node, name in sorted(names.items(), key=lambda item: item[0]._serial):
        seen[name] += 1
        names[node] = f"{name}#{seen[name]}" if uses[name] > 1 else name
    return names


def name_modules(
    groups: Sequence[ModuleGroup], variables: dict[str, Any], leaves: Container[Node]
) -> dict[Node, str]:
    """Give each group its path, and return the paths of the parameters among `leaves`."""
    held = {id(x): name for name, x in reversed(variables.items())}
    candidates = [group.owner for group in groups if not group.outer]
    candidates += [x for x in variables.values() if hasattr(type(x), "named_parameters")]
    # The largest first, so that a layer is named by its place in the model that holds it.
    contents = {id(x): (x, list(x.named_modules())) for x in candidates}
    models, covered = [], set[int]()
    for model, modules in sorted(contents.values(), key=lambda pair: -len(pair[1])):
        used = any(issubclass(type(p), Node) and p in leaves for _, p in model.named_parameters())
        if used and id(model) not in covered:
            models.append((model, modules))
            covered.update(id(module) for _, module in modules)

    names: dict[Node, str] = {}
    paths: dict[int, str] = {}
    for count, (model, modules) in enumerate(models, 1):
        own_name = held.get(id(model), f"model{count}")
        prefix = f"{own_name}." if len(models) > 1 else ""
        for path, module in modules:
            if path:
                paths.setdefault(id(module), prefix + path)
        for path, parameter in model.named_parameters():
            if parameter in leaves:
                names.setdefault(parameter, prefix + path)
    for group in groups:
        group.path = paths.get(id(group.owner)) or held.get(id(group.owner), "")
    return names
