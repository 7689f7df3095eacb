"""Save a model, or a whole training run, and load it again."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from autograd import random
from autograd.base.tree import leaves_of
from autograd.graph.node import Node
from autograd.graph.state import assign
from autograd.graph.tensor import Tensor
from nn.data import Array
from nn.layers.module import BUILT_IN, Module, is_built_in
from nn.saving import archive

_EXTRA = "stepgrad/"  # starts the names of arrays that are not the model's


def save(
    model: Any,
    path: archive.Path,
    *,
    optimizer: Any = None,
    schedule: Any = None,
    generator: bool | None = None,
) -> None:
    """Write a module or a fitted estimator to a safetensors file, under PyTorch's key names.

    With an `optimizer`, the file also holds its state and that of the random generator (unless
    `generator=False`), so that a resumed run equals an unbroken one. If writing fails, a file
    that was already there stays as it was.

    >>> import nn, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(nn.Linear(3, 2), folder + "/model.safetensors")
    ...     load(folder + "/model.safetensors")
    Linear(3, 2)  # 8 parameters
    """
    header: dict[str, Any] = {}
    extras: dict[str, dict[str, Array]] = {}
    if hasattr(model, "_to_file"):
        model, header["estimator"], extras["estimator"] = model._to_file()
        if np.isfinite(extras["estimator"].get("y_knee_", np.inf)).any():
            header["version"] = 2  # version 1 would give the logarithms for predictions
    if not isinstance(model, Module):
        raise TypeError(f"save(model, path) takes a module or an estimator, but got {model!r:.60}")
    for role, part in (("optimizer", optimizer), ("schedule", schedule)):
        if part is not None:
            header[role], extras[role] = type(part).__name__, part.state_dict()
    if generator or (generator is None and optimizer is not None):
        header["generator"] = random.get_state()

    nodes, arrays = model.state_nodes(), model.state_dict()
    first_name = {node: name for name, node in reversed(nodes.items())}
    header |= {
        "model": _described(model, {}),
        "classes": _built_in_classes(model),
        "shared": {name: first_name[n] for name, n in nodes.items() if first_name[n] != name},
        "frozen": [name for name, p in model.named_parameters() if not p.requires_grad],
        "settings": _settings(model),
        "columns": {name: m._columns for name, m in model.named_modules() if m._columns},
        "frozen_modules": [name for name, module in model.named_modules() if module._frozen],
        "eval": [name for name, module in model.named_modules() if not module.training],
    }
    for name in arrays:
        if name.endswith("num_batches_tracked"):  # an integer in PyTorch
            arrays[name] = arrays[name].astype(np.int64)
    for role, state in extras.items():
        arrays |= {f"{_EXTRA}{role}/{name}": array for name, array in state.items()}
    archive.write(path, header, arrays)


def load(
    path: archive.Path,
    into: Module | None = None,
    *,
    optimizer: Any = None,
    schedule: Any = None,
    generator: bool | None = None,
    strict: bool = True,
) -> Any:
    """Read a file that `save` or PyTorch wrote, and return the model.

    Built-in modules rebuild themselves. For your own classes and for PyTorch's files, pass a
    model as `into`. To resume a run, also pass its `optimizer` and `schedule`; the random generator
    is then restored too (unless `generator=False`). On any error nothing has changed.
    """
    header, arrays = archive.read(path)
    if into is not None and not isinstance(into, Module):
        raise TypeError(f"into must be a module, but got {into!r:.60}")
    if into is None and (optimizer is not None or schedule is not None):
        raise ValueError("an optimizer belongs to its model, so pass that model as into=...")
    state = {name: array for name, array in arrays.items() if not name.startswith(_EXTRA)}
    if into is None:
        return _rebuilt_from(path, header, state, _extra(arrays, "estimator"), bool(generator))

    loads: list[tuple[Any, dict[str, Array]]] = []
    for role, part in (("optimizer", optimizer), ("schedule", schedule)):
        if part is not None:
            if header.get(role) != type(part).__name__:
                held = header.get(role) or f"no {role}"
                raise ValueError(f"{path} holds the state of {held}, not {type(part).__name__}")
            loads.append((part, _extra(arrays, role)))
    if strict:
        _check_classes(path, header.get("classes", {}), into)
    with contextlib.ExitStack() as undo:
        if generator or (generator is None and optimizer is not None and "generator" in header):
            undo.callback(random.set_state, random.get_state())
            _restore_generator(path, header)
        for part, saved in loads:
            undo.callback(part.load_state_dict, part.state_dict())
            part.load_state_dict(saved)
        before = into.state_dict()
        into.load_state_dict(_under_all_names(state, into), strict)
        undo.callback(into.load_state_dict, before)
        if strict:
            _check_settings(path, header, into)
        undo.pop_all()
    _restore_columns(into, header)
    return into


def _extra(arrays: dict[str, Array], role: str) -> dict[str, Array]:
    prefix = f"{_EXTRA}{role}/"
    return {name[len(prefix) :]: a for name, a in arrays.items() if name.startswith(prefix)}


def _under_all_names(state: dict[str, Array], model: Module) -> dict[str, Array]:
    """PyTorch's `save_model` writes a shared parameter under only one of its names."""
    nodes = model.state_nodes()
    known = {nodes[name]: array for name, array in state.items() if name in nodes}
    return {name: known[node] for name, node in nodes.items() if node in known} | state


def _built_in_classes(model: Module) -> dict[str, str]:
    return {name: m.kind() for name, m in model.named_modules() if is_built_in(m)}


def _check_classes(path: archive.Path, saved: dict[str, str], model: Module) -> None:
    """Weights trained with one activation fit a model with another, but mean nothing there."""
    for name, kind in _built_in_classes(model).items():
        if saved.get(name, kind) != kind:
            raise _misfit(path, name, f"is a {saved[name]} there, but a {kind} here")


def _settings(model: Module) -> dict[str, dict[str, Any]]:
    """For each built-in module, the numbers and words in its `config` that shape its function."""
    return {
        name: {
            key: _described(value, {})
            for key, value in module.config().items()
            if key not in module._incidental and not _holds_modules(value)
        }
        for name, module in model.named_modules()
        if is_built_in(module)
    }


def _holds_modules(value: Any) -> bool:
    return any(isinstance(item, Module) for item in leaves_of(value))


def _check_settings(path: archive.Path, header: dict[str, Any], model: Module) -> None:
    """Nor do they mean anything with another slope, stride or eps."""
    saved = header.get("settings", {})
    if "settings" not in header and "model" in header:  # they are in the structure too, if any
        with contextlib.suppress(_NotBuiltIn), random.rewound():
            saved = _settings(_built(header["model"], []))
    for name, settings in _settings(model).items():
        for key, value in settings.items():
            if (there := saved.get(name, {}).get(key, value)) != value:
                raise _misfit(path, name, f"has {key}={there!r:.40} there, but {value!r:.40} here")


def _misfit(path: archive.Path, name: str, difference: str) -> ValueError:
    where = f"layer '{name}'" if name else "the model"
    return ValueError(
        f"{path} does not fit: {where} {difference}; "
        "pass strict=False to take the weights all the same"
    )


def _restore_columns(model: Module, header: dict[str, Any]) -> None:
    """The names of the inputs belong to the weights."""
    for name, module in model.named_modules():
        if name in header.get("columns", ()):
            module._columns = tuple(header["columns"][name])


def _restore_generator(path: archive.Path, header: dict[str, Any]) -> None:
    if "generator" not in header:
        raise ValueError(f"{path} holds no generator state; save it with generator=True")
    random.set_state(header["generator"])


def _described(item: Any, seen: dict[Module, int]) -> Any:
    """A module's structure in JSON's types. One that was met before is given by its number."""
    if isinstance(item, Module):
        if item in seen:
            return {"module": seen[item]}
        name = type(item).__name__
        config = _described(item.config(), seen) if is_built_in(item) else None
        seen[item] = len(seen)
        return {"module": name, "config": config}
    if isinstance(item, dict):
        return {key: _described(value, seen) for key, value in item.items()}
    return [_described(part, seen) for part in item] if isinstance(item, list | tuple) else item


class _NotBuiltIn(Exception):
    """The file names a class that only its author's program has."""


def _built(item: Any, made: list[Module]) -> Any:
    """The inverse of `_described`."""
    if isinstance(item, list):
        return [_built(part, made) for part in item]
    if not isinstance(item, dict):
        return item
    if "module" not in item:
        return {key: _built(value, made) for key, value in item.items()}
    if isinstance(item["module"], int):
        return made[item["module"]]
    if item["config"] is None or item["module"] not in BUILT_IN:
        raise _NotBuiltIn(item["module"])
    module = BUILT_IN[item["module"]].from_config(_built(item["config"], made))
    made.append(module)
    return module


def _rebuilt_from(
    path: archive.Path,
    header: dict[str, Any],
    state: dict[str, Array],
    estimator_arrays: dict[str, Array],
    generator: bool,
) -> Any:
    remedy = "build the model yourself, and call nn.load(path, into=model)"
    if not header:
        raise ValueError(f"{path} holds weights but no structure, as PyTorch's files do; {remedy}")
    try:
        with random.rewound():  # the new layers draw starting weights
            model = _built(header["model"], [])
            _restore(model, header, state)
            if "estimator" in header:
                from nn.estimators import from_file

                model = from_file(model, header["estimator"], estimator_arrays)
    except _NotBuiltIn as name:
        raise ValueError(f"{path} holds a {name}, which is not built in; {remedy}") from None
    except (ValueError, TypeError, LookupError, AttributeError, MemoryError) as error:
        raise ValueError(f"{path} does not describe a whole model ({error}); {remedy}") from error
    if generator:
        _restore_generator(path, header)
    return model


def _restore(model: Module, header: dict[str, Any], state: dict[str, Array]) -> None:
    """Give a new model the ties, precision, numbers and modes of the saved one."""
    nodes = model.state_nodes()
    for name, first in header["shared"].items():
        if nodes[name] is not nodes[first]:
            _replace(model, nodes[name], nodes[first])
    kinds = {array.dtype for array in state.values() if array.dtype.kind == "f"}
    for name, node in nodes.items():
        dtype = state[name].dtype if state[name].dtype in kinds else min(kinds)
        if isinstance(node, Tensor) and dtype == np.float32:
            assign(node, np.zeros(node.shape, dtype))
    model.load_state_dict(state)
    for name in header["frozen"]:
        nodes[name].requires_grad = False
    modules = dict(model.named_modules())
    for name in header["eval"]:
        modules[name].training = False
    for name in header.get("frozen_modules", ()):
        modules[name]._frozen = True
    _restore_columns(model, header)


def _replace(model: Module, old: Node, new: Node) -> None:
    for module in model.modules():
        for name, member in list(vars(module).items()):
            if member is old:
                setattr(module, name, new)
            elif isinstance(member, list):
                member[:] = [new if item is old else item for item in member]
