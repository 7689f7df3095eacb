"""Give each example of the API pages its imports. In a docstring it has its module's names."""

from __future__ import annotations

import ast
import builtins
import doctest
import importlib
from collections import defaultdict

HOMES = ("autograd", "nn", "optim", "autograd.random")  # to look in, after the page's own module
MODULES = {"np": "import numpy as np"} | {x: f"import {x}" for x in ("math", *HOMES)}


def free_names(code: str) -> list[str]:
    """The names that the code reads, and never binds."""
    read, bound = set(), set()
    for part in ast.walk(ast.parse(code)):
        match part:
            case ast.Name(name, ast.Load()):
                read.add(name)
            case ast.Name(name) | ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name):
                bound.add(name)
            case ast.alias(name, other):
                bound.add(other or name.partition(".")[0])
    return sorted(read - bound)


def imports(docstring: str, module: str, subject: str) -> list[str]:
    """The lines that its examples lack. They are those of `subject`, on the page of `module`."""
    code = "".join(example.source for example in doctest.DocTestParser().get_examples(docstring))
    lines, taken = [], defaultdict(list)
    for name in free_names(code):
        homes = (x for x in (module, *HOMES) if hasattr(importlib.import_module(x), name))
        if name in MODULES:
            lines.append(MODULES[name])
        elif (name == subject or not hasattr(builtins, name)) and (home := next(homes, None)):
            taken[home].append(name)
    return lines + [f"from {home} import {', '.join(names)}" for home, names in taken.items()]
