"""The native entry points: check a call's arrays, then run the steps of a tape one by one.

A call passes one Python tuple of arrays. The first is the workspace, which starts with a header:
the tape's address, where on the tape to begin, the tuple, the work left until the next look for a
Ctrl-C, the generator's state, and the table of the arrays' addresses.

Reading the tuple and the arrays here, instead of in Python, is what keeps a call under a
microsecond. It relies on two layouts that CPython and NumPy keep stable: a tuple's items follow its
fixed part, and an array's fields follow the object header in the order of NumPy's
`PyArrayObject_fields`.
"""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from autograd.jit.native.emit import Code

TAPE, RESUME_AT, ARRAYS, UNTIL_POLL, GENERATOR, TABLE = range(6)  # the header's words
# Statuses. A positive one asks Python to run that `PythonCall`.
WRONG_ARRAY, FINISHED, INTERRUPTED, JUMP = -2, -3, -4, -5
POLL_INTERVAL = 1 << 26  # in instructions, roughly: some hundredths of a second
DATA, NDIM, DIMENSIONS, DTYPE, FLAGS = (object.__basicsize__ + 8 * i for i in (0, 1, 2, 5, 6))
CONTIGUOUS_AND_ALIGNED = 0x101


def _python(name: str) -> str:
    """A function of the interpreter's."""
    address = ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value
    return f"inttoptr (i64 {address} to ptr)"


def _release_interpreter(code: Code) -> None:
    """Let other threads go on until the kernel returns. ctypes then raises any pending error."""
    thread = code.put(f"call ptr {_python('PyEval_SaveThread')}()")
    code.on_return = f"call void {_python('PyEval_RestoreThread')}(ptr {thread})"


def spend(code: Code, work: int | str) -> None:
    """Count work, and now and then run Python's signal handlers. If one raises, the run ends."""
    countdown = code.at("%table", UNTIL_POLL - TABLE, 8)
    left = code.put(f"sub i64 {code.read('i64', countdown)}, {work}")
    code.lines.append(f"store i64 {left}, ptr {countdown}")

    def handle_signals() -> None:
        code.lines.append(f"store i64 {POLL_INTERVAL}, ptr {countdown}")
        lock = code.put(f"call i32 {_python('PyGILState_Ensure')}()")
        failed = code.put(f"call i32 {_python('PyErr_CheckSignals')}()")
        code.lines.append(f"call void {_python('PyGILState_Release')}(i32 {lock})")
        code.return_unless(code.put(f"icmp eq i32 {failed}, 0"), INTERRUPTED)

    code.rarely(code.put(f"icmp slt i64 {left}, 0"), handle_signals)


def _item(code: Code, items: str, position: int | str) -> str:
    return code.read("ptr", code.at(items, tuple.__basicsize__), position)


def _run(code: Code, arrays: str) -> str:
    """Run the tape until a step returns a status other than 0. The last step always does."""
    header = code.read("ptr", _item(code, arrays, 0), DATA, 1)
    table, resume = code.at(header, TABLE, 8), code.at(header, RESUME_AT, 8)
    first = code.at(code.read("ptr", header), code.read("i64", resume), 8)
    label = f"run{len(code.lines)}"
    # A step on the tape is its kernel's address, its own length in words, and its words. If it
    # says JUMP, its last word is the distance to the step that comes next.
    code.lines.append(f"""
        store i64 0, ptr {resume}
        store ptr {header}, ptr {table}
        store ptr {arrays}, ptr {code.at(header, ARRAYS, 8)}
        br label %{label}
    {label}:
        %{label}.step = phi ptr [{first}, %{code.block}], [%{label}.next, %{label}],
            [%{label}.target, %{label}.stop]
        %{label}.kernel = load ptr, ptr %{label}.step
        %{label}.size = getelementptr i64, ptr %{label}.step, i64 1
        %{label}.length = load i64, ptr %{label}.size
        %{label}.words = getelementptr i64, ptr %{label}.step, i64 2
        %{label}.next = getelementptr i64, ptr %{label}.step, i64 %{label}.length
        %{label}.status = call i32 %{label}.kernel(ptr {table}, ptr %{label}.words)
        %{label}.going = icmp eq i32 %{label}.status, 0
        br i1 %{label}.going, label %{label}, label %{label}.stop
    {label}.stop:
        %{label}.last = getelementptr i64, ptr %{label}.next, i64 -1
        %{label}.distance = load i64, ptr %{label}.last
        %{label}.target = getelementptr i64, ptr %{label}.step, i64 %{label}.distance
        %{label}.jumps = icmp eq i32 %{label}.status, {JUMP}
        br i1 %{label}.jumps, label %{label}, label %{label}.end
    {label}.end:
        %{label}.done = icmp eq i32 %{label}.status, {FINISHED}
        %{label}.result = select i1 %{label}.done, i32 0, i32 %{label}.status""")
    code.block = f"{label}.end"
    return f"%{label}.result"


def run_once(code: Code) -> None:
    """The entry point of one call. Its first parameter is the tuple of arrays."""
    _release_interpreter(code)
    code.return_unless("false", _run(code, "%table"))


def repeat(code: Code) -> None:
    """The entry point of `scan`: many calls in a row.

    The calls come in rounds, and a round in turns. The first call runs on the first tuple of
    arrays. Each turn has a tuple for even calls and one for odd, which read each other's outputs.

    The first word counts the calls that succeeded. Then come the numbers of rounds and of turns,
    and the address of each turn's list. That has its calls in a round, the numbers of copies to
    make before and after each, and for each copy its target, the target's step from call to call,
    the same for its source, and its size.
    """
    done = "%words"
    _release_interpreter(code)

    def take_turn(round_: str, turn: str) -> None:
        words = code.read("ptr", code.at("%words", 3, 8), turn)
        count, before, after = (code.read("i64", words, i) for i in range(3))
        copies, earlier = code.at(words, 3, 8), code.put(f"mul i64 {round_}, {count}")

        def call(index: Any, _: Any) -> None:
            index, steps = code.put(f"add i64 {earlier}, {index}"), code.read("i32", done)
            _copy_all(code, before, copies, index)
            odd = code.put(f"zext i32 {code.put(f'and i32 {steps}, 1')} to i64")
            pair = code.put(f"or i64 {code.put(f'shl i64 {turn}, 1')}, {odd}")
            later, is_first = code.put(f"add i64 {pair}, 1"), f"icmp eq i32 {steps}, 0"
            which = code.put(f"select i1 {code.put(is_first)}, i64 0, i64 {later}")
            status = _run(code, _item(code, "%table", which))
            code.return_unless(code.put(f"icmp eq i32 {status}, 0"), status)
            _copy_all(code, after, code.at(copies, before, 40), index)
            code.lines.append(f"store i32 {code.put(f'add i32 {steps}, 1')}, ptr {done}")

        code.loop(count, call)

    rounds, turns = (code.word(i) for i in (1, 2))
    code.loop(rounds, lambda round_, _: code.loop(turns, lambda i, _: take_turn(round_, i)))


def _copy_all(code: Code, count: str, copies: str, call: str) -> None:
    def copy(index: Any, _: Any) -> None:
        words = code.at(copies, index, 40)
        offsets = [code.put(f"mul i64 {call}, {code.read('i64', words, i)}") for i in (1, 3)]
        target, source = (code.at(code.read("ptr", words, 2 * i), offsets[i]) for i in (0, 1))
        code.copy(source, target, code.read("i64", words, 4))

    code.loop(count, copy)


def bind_arrays(code: Code) -> None:
    """Check each array of the call and put its address in the table.

    The words are the number of arrays, then for each array the
    address of its dtype object, its number of axes, and where its own lengths start.
    """
    arrays = code.read("ptr", "%table", ARRAYS - TABLE)

    def require(kind: str, actual: str, expected: str | int) -> None:
        code.return_unless(code.put(f"icmp eq {kind} {actual}, {expected}"), WRONG_ARRAY)

    def bind(index: Any, _: Any) -> None:
        slot = code.put(f"add i64 {index}, 1")
        array, words = _item(code, arrays, slot), code.at(code.at("%words", 1, 8), index, 24)
        require("i64", code.read("i64", array, object.__basicsize__ - 8, 1), id(np.ndarray))
        require("i64", code.read("i64", array, DTYPE, 1), code.read("i64", words, 0))
        flags = code.put(f"and i32 {code.read('i32', array, FLAGS, 1)}, {CONTIGUOUS_AND_ALIGNED}")
        require("i32", flags, CONTIGUOUS_AND_ALIGNED)
        ndim = code.read("i64", words, 1)
        require("i64", code.put(f"sext i32 {code.read('i32', array, NDIM, 1)} to i64"), ndim)
        lengths = code.at("%words", code.read("i64", words, 2), 8)
        # An array without axes has no list of lengths, so it is compared with itself.
        has_axes = code.put(f"icmp ne i64 {ndim}, 0")
        actual = code.put(
            f"select i1 {has_axes}, ptr {code.read('ptr', array, DIMENSIONS, 1)}, ptr {lengths}"
        )
        code.loop(
            ndim,
            lambda axis, _: require(
                "i64", code.read("i64", actual, axis), code.read("i64", lengths, axis)
            ),
        )
        code.lines.append(
            f"store ptr {code.read('ptr', array, DATA, 1)}, ptr {code.at('%table', slot, 8)}"
        )

    code.loop(code.word(0), bind)


def stop(code: Code) -> None:
    """Return the status in its first word. The second is the work of the steps before it."""
    spend(code, code.word(1))
    code.return_unless("false", code.read("i32", "%words"))
