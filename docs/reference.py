"""Write the API page and the editor stubs from the docstrings: `make reference`."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import autograd
import nn
import optim
from autograd.base.primitive import Primitive
from autograd.graph.operators import METHODS

ROOT = Path(__file__).parent.parent
GENERATED = "Generated from the docstrings by `make reference`."


def signature(thing: Any, bound: bool = False) -> str:
    """Names and defaults, without annotations or the addresses of default functions."""
    found = inspect.signature(thing)
    parameters = [p.replace(annotation=p.empty) for p in found.parameters.values()][bound:]
    text = str(found.replace(parameters=parameters, return_annotation=found.empty))
    return re.sub(r"<function (\w+) at \w+>", r"\1", text)


def prose(thing: Any) -> str:
    """The docstring as Markdown, with its examples fenced."""
    paragraphs = (inspect.getdoc(thing) or "").split("\n\n")
    return "\n\n".join(f"```pycon\n{p}\n```" if p.startswith(">>>") else p for p in paragraphs)


def members(cls: type, documented: set[Any]) -> Iterator[str]:
    """A line for each public method and property that no earlier class has shown."""
    for name in sorted(dir(cls)):
        member = inspect.getattr_static(cls, name)
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        ours = str(getattr(function, "__module__", "")).partition(".")[0] in (
            "autograd",
            "nn",
            "optim",
        )
        if name[0] == "_" or not (ours and inspect.isfunction(function) and function.__doc__):
            continue
        if function not in documented:
            documented.add(function)
            bound = not isinstance(member, staticmethod)
            call = "" if isinstance(member, property) else signature(function, bound)
            yield f"- `.{name}{call}`: {inspect.cleandoc(function.__doc__).splitlines()[0]}"


def public(module: Any) -> list[tuple[str, Any]]:
    names = getattr(module, "__all__", None) or [
        name
        for name, thing in vars(module).items()
        if name[0] != "_" and getattr(thing, "__module__", None) == module.__name__
    ]
    names = [*names, *getattr(module, "_NOT_STARRED", ())]
    names = [*names, "Classifier", "Regressor"] if module is nn else names
    return [(name, getattr(module, name)) for name in sorted(names, key=str.lower)]


def section(module: Any, title: str, documented: set[Any]) -> Iterator[str]:
    yield f"## `{title}`\n\n{prose(module)}"
    things = public(module)
    if rows := [(name, op) for name, op in things if isinstance(op, Primitive)]:
        lines = [
            f"| `{name}{signature(op)}` | {op.__doc__.replace('|', chr(92) + '|')} |"
            for name, op in rows
        ]
        yield "\n".join(["| Operation | Gives |", "|---|---|", *lines])
    # Base classes claim their methods first, so that each is listed once, where it is defined.
    classes = sorted((c for _, c in things if isinstance(c, type)), key=lambda c: len(c.__mro__))
    listed = {cls: "\n".join(members(cls, documented)) for cls in classes}
    for name, thing in things:
        if inspect.isfunction(thing) or isinstance(thing, type):
            has_call = inspect.isfunction(thing) or inspect.isfunction(thing.__init__)
            call = signature(thing) if has_call and not hasattr(thing, "__members__") else ""
            parts = [f"### `{title}.{name}{call}`", prose(thing), listed.get(thing)]
            yield "\n\n".join(filter(None, parts))
    for name, thing in things:
        if inspect.ismodule(thing):
            yield from section(thing, f"{title}.{name}", documented)


def api_page() -> str:
    documented: set[Any] = set()
    sections = [part for m in (autograd, optim, nn) for part in section(m, m.__name__, documented)]
    return "\n\n".join([f"# API reference\n\n{GENERATED}", *sections]) + "\n"


def stub(name: str, op: Primitive, method: bool = False) -> str:
    inputs = [f"{p}: Any" for p in inspect.signature(op).parameters]
    inputs, indent = (["self", *inputs[1:]], "    ") if method else (inputs, "")
    return f'{indent}def {name}({", ".join(inputs)}, /) -> Any:\n{indent}    """{op.__doc__}"""\n'


def signatures_stub() -> str:
    head = f"# {GENERATED}\nfrom typing import Any\n\nfrom autograd.base.symbolic import Symbolic\n"
    functions = (stub(name, op) for name, op in public(autograd) if isinstance(op, Primitive))
    methods = (stub(op.name, op, method=True) for op in METHODS)
    return "\n".join([head, *functions, "class Methods(Symbolic):", *methods])


FILES = {"docs/api.md": api_page, "autograd/graph/signatures.pyi": signatures_stub}

if __name__ == "__main__":
    for path, write in FILES.items():
        (ROOT / path).write_text(write(), "utf-8")
