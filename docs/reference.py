"""Write the ops' stubs for editors and mypy, and the lists in numpy.md: `make reference`."""

from __future__ import annotations

import inspect
import runpy
from pathlib import Path

import autograd
from autograd.base.primitive import Primitive
from autograd.graph.operators import METHODS

ROOT = Path(__file__).parent.parent
GENERATED = "Generated from the docstrings by `make reference`."


def stub(name: str, op: Primitive, method: bool = False) -> str:
    inputs = [f"{p}: Any" for p in inspect.signature(op).parameters]
    inputs, indent = (["self", *inputs[1:]], "    ") if method else (inputs, "")
    return f'{indent}def {name}({", ".join(inputs)}, /) -> Any:\n{indent}    """{op.__doc__}"""\n'


def signatures_stub() -> str:
    head = f"# {GENERATED}\nfrom typing import Any\n\nfrom autograd.base.symbolic import Symbolic\n"
    head += "\ndef method(op: Any, swapped: bool = False) -> Any: ..."
    ops = {name: op for name, op in vars(autograd).items() if isinstance(op, Primitive)}
    functions = (stub(name, ops[name]) for name in sorted(ops))
    methods = (stub(op.name, op, method=True) for op in METHODS)
    return "\n".join([head, *functions, "class Methods(Symbolic):", *methods])


FILES = {
    "autograd/graph/signatures.pyi": signatures_stub,
    "docs/numpy.md": runpy.run_path(str(ROOT / "docs" / "functions.py"))["numpy_page"],
}

if __name__ == "__main__":
    for path, write in FILES.items():
        (ROOT / path).write_text(write(), "utf-8")
