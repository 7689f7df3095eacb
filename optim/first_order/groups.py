"""Parameter groups: parts of a model that take other settings, written as in PyTorch."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from autograd.graph.value import Value
from optim.checks import number, pair

_NOBODY = "stands in for the parameters of an empty group"


def is_grouped(params: Any) -> bool:
    """Whether an optimizer's first argument is a list of groups."""
    return isinstance(params, list | tuple) and any(isinstance(item, dict) for item in params)


def made_for(group: Any, kind: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """An optimizer over one group: `kind(params, *args, **kwargs)`, with its own settings."""
    if not isinstance(group, Mapping) or "params" not in group:
        raise TypeError(
            "each group must be a dict such as {'params': layer.parameters(), 'lr': 0.01}, "
            f"but got {group!r:.60}"
        )
    own = {key: value for key, value in group.items() if key not in ("params", "name")}
    positional = zip(list(inspect.signature(kind).parameters)[1:], args, strict=False)
    params = list(group["params"]) if isinstance(group["params"], Iterator) else group["params"]
    if isinstance(params, list | tuple) and not params:
        params = [Value(0.0, _NOBODY, requires_grad=False)]
    rule = kind(params, **dict(positional) | kwargs | own)
    rule._notes = {"name": group["name"]} if "name" in group else {}
    return rule


class ParameterGroup(MutableMapping[str, Any]):
    """One of `optimizer.param_groups`: a dict whose settings are those that the steps read."""

    def __init__(self, rule: Any) -> None:
        self.rule = rule  # an optimizer over this group alone

    def __iter__(self) -> Iterator[str]:
        return iter(("params", "lr", *self.rule.settings, *self.rule._notes))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __getitem__(self, key: str) -> Any:
        if key in self.rule._notes:
            return self.rule._notes[key]
        if key not in list(iter(self)):
            raise KeyError(key)
        if key == "params":
            return [node for node in self.rule.parameters if node.label != _NOBODY]
        return getattr(self.rule, key)

    def __setitem__(self, key: str, value: Any) -> None:
        if key not in ("lr", *self.rule.settings):
            raise KeyError(f"only {', '.join(('lr', *self.rule.settings))} can be set, not {key!r}")
        if isinstance(self[key], tuple):
            value = pair(key, value, at_least=0)
        elif key != "lr" and type(self[key]) is float:
            value = number(key, value, at_least=0)
        setattr(self.rule, key, value)

    def __delitem__(self, key: str) -> None:
        raise TypeError("a group's settings can be changed, but not removed")

    def __repr__(self) -> str:
        return repr(dict(self))
