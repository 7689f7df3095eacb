"""Call the C loop inside one of NumPy's or SciPy's ufuncs, without going through Python.

Special functions and LAPACK both come as such loops, so a compiled program gets the very numbers
of a plain call. A loop is `void (char **operands, intp *lengths, intp *strides, void *data)`.
"""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from typing import Any

from autograd.jit.native.emit import Code


class _Ufunc(ctypes.Structure):
    """The start of `PyUFuncObject`, which is part of NumPy's stable C interface."""

    _fields_ = (
        ("header", ctypes.c_byte * object.__basicsize__),
        ("nin_nout_nargs_identity", ctypes.c_int * 4),
        ("functions", ctypes.POINTER(ctypes.c_size_t)),
        ("data", ctypes.POINTER(ctypes.c_size_t)),
    )


def loop_of(ufunc: Any, types: str) -> tuple[int, int] | None:
    """The addresses of the loop for types such as "dd->d" and of its data, if there is one."""
    if types not in ufunc.types:
        return None
    fields, place = _Ufunc.from_address(id(ufunc)), ufunc.types.index(types)
    function = fields.functions[place]
    return (function, fields.data[place] if fields.data else 0) if function else None


@dataclass(frozen=True)
class UfuncLoop:
    """One call of a loop on its operands, the inputs and then the outputs.

    A loop that `overwrites` so many bytes of its first input gets a copy, in one more operand.
    """

    function: int
    data: int
    operands: int
    lengths: tuple[int, ...]
    strides: tuple[int, ...]
    overwrites: int = 0

    def __call__(self, code: Code) -> None:
        pointers = [f"ptr {code.operand(i)}" for i in range(self.operands)]
        if self.overwrites:
            code.copy(code.operand(0), spare := code.operand(self.operands), self.overwrites)
            pointers[0] = f"ptr {spare}"
        lists = [pointers, *([f"i64 {n}" for n in some] for some in (self.lengths, self.strides))]
        arguments = []
        for items in lists:
            start = code.put(f"alloca i64, i32 {len(items)}")
            for place, item in enumerate(items):
                code.lines.append(f"store {item}, ptr {code.at(start, place, 8)}")
            arguments.append(f"ptr {start}")
        function, data = (code.put(f"inttoptr i64 {n} to ptr") for n in (self.function, self.data))
        code.lines.append(f"call void {function}({', '.join(arguments)}, ptr {data})")
