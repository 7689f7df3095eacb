"""What a piece of code can look up and ask, read off its instructions before it runs."""

from __future__ import annotations

import dis
import functools
import inspect
import re
import types
from collections.abc import Iterable
from typing import Any, NamedTuple

UNKNOWN = object()
# These reach attributes whose names the code does not spell out.
ANY_NAME = frozenset(
    {"__dict__", "__getattribute__", "__setattr__", "__reduce_ex__", "__reduce__", "__getstate__"}
)
_SKIPPED = frozenset({"EXTENDED_ARG", "NOP", "PRECALL", "PUSH_NULL", "NOT_TAKEN"})


class Operation(NamedTuple):
    """An instruction, with the attributes that are then taken of a name: `np.linalg.norm`."""

    kind: str  # "global", "local", "constant", or the instruction's own name
    argument: Any
    attributes: list[str]
    offsets: range  # with the prefixes that belong to it
    line: int
    is_joined: bool  # a jump leads here, so what is on the stack may come from elsewhere
    effect: int  # on the height of the stack
    is_called: bool = False

    def value_in(self, frame: types.FrameType) -> Any:
        """What it would load in this frame, or UNKNOWN if only running it can tell."""
        if self.kind == "constant":
            found = self.argument
        elif self.kind == "local":
            found = frame.f_locals.get(self.argument, UNKNOWN)
        elif self.kind == "global":
            found = frame.f_globals.get(self.argument, frame.f_builtins.get(self.argument, UNKNOWN))
        else:
            return UNKNOWN
        for name in self.attributes:
            found = UNKNOWN if found is UNKNOWN else inspect.getattr_static(found, name, UNKNOWN)
            if inspect.isdatadescriptor(found):
                return UNKNOWN
        return found


class Query(NamedTuple):
    """A place where the code asks what or who something is, which a stand-in cannot fake."""

    about: str  # "type", "id", "is", "hasattr" or "isinstance"
    place: Operation
    subjects: list[Operation]


class Reading:
    def __init__(self, code: types.CodeType) -> None:
        self.operations = operations = _operations(code)
        self.attributes = {name for each in operations for name in each.attributes}
        self.optional: set[str] = set()  # attributes whose absence the code would notice
        self.computes_names = False  # it may call `getattr` or its kin on any name
        self.questions: list[Query] = []
        self.class_questions: list[Query] = []  # these a stand-in can answer, but not in a loop
        self.imports: list[str] = []
        kinds = [each.kind for each in operations]
        # Each `with` has a handler too, which passes the error on unless it is `suppress`.
        handlers = kinds.count("PUSH_EXC_INFO") - kinds.count("WITH_EXCEPT_START")
        self.handles_errors = handlers > 0 or "suppress" in code.co_names
        for i, each in enumerate(operations):
            if each.kind.endswith("_ATTR") or each.kind in ("LOAD_METHOD", "IMPORT_FROM"):
                self.attributes.add(each.argument)
            elif each.kind == "IMPORT_NAME":
                self.imports.append("." * operations[i - 2].argument + each.argument)
            elif each.kind == "IS_OP":
                sides = _straight(operations[i - 2 : i + 1])[:-1]
                sides = sides if sides[-1].kind in _LOADS else [_NOTHING, _NOTHING]
                if not any(side.kind == "constant" and side.argument is None for side in sides):
                    self.questions.append(Query("is", each, sides))
            elif each.kind == "global" and each.argument in ("type", "id", "getattr", "hasattr"):
                self._note_call(each, operations[i + 1 :])
            elif each.kind == "MATCH_CLASS" or each[:2] == ("global", "isinstance"):
                given = _arguments(operations[i + 1 :]) if each.is_called else []
                self.class_questions.append(Query("isinstance", each, given[:1] or [_NOTHING]))
            elif each.kind == "global" and each.argument in ("setattr", "delattr", "vars"):
                self.computes_names = True
        self.attributes |= self.optional
        self.reads_any = not ANY_NAME.isdisjoint(self.attributes)
        self.reads_any |= "MATCH_CLASS" in kinds
        if "format" in self.attributes:  # "{0.rate}".format(settings)
            self.attributes.update(re.findall(r"\.(\w+)", str(code.co_consts)))

    def _note_call(self, callee: Operation, following: Iterable[Operation]) -> None:
        """Note what a built-in is asked about."""
        given = _arguments(following) if callee.is_called else []
        subject, asked = [*given, _NOTHING, _NOTHING][:2]
        if callee.argument in ("type", "id"):
            self.questions.append(Query(callee.argument, callee, [subject]))
            return
        if asked.kind == "constant":
            self.optional.add(asked.argument)
        else:
            self.computes_names = True
        if callee.argument == "hasattr" or len(given) != 2:  # or else it is a plain `x.name`
            self.questions.append(Query("hasattr", callee, [subject, asked]))


_LOADS = ("global", "local", "constant")
_NOTHING = Operation("unknown", None, [], range(0), 0, False, 0)
read = functools.lru_cache(maxsize=1024)(Reading)


def _arguments(following: Iterable[Operation]) -> list[Operation]:
    """What a call is given, from the operations after its callee. Only names are known."""
    stack: list[Operation] = []
    for each in following:
        if each.is_joined or "JUMP" in each.kind or each.kind == "SWAP":
            break
        if (each.kind, each.argument) == ("CALL", len(stack)):
            return stack
        if (height := len(stack) + each.effect) < 1:
            break
        if each.kind in _LOADS:
            stack += [each if each.effect == 1 else _NOTHING] * each.effect
        else:
            stack[height - 1 :] = []
            stack += [_NOTHING] * (height - len(stack))
    return []


def _straight(operations: list[Operation]) -> list[Operation]:
    """The operations, with those unknown that a jump may have bypassed on the way to the last."""
    return [
        _NOTHING if any(later.is_joined for later in operations[i + 1 :]) else each
        for i, each in enumerate(operations)
    ]


def _operations(code: types.CodeType) -> list[Operation]:
    """The instructions in a form that is the same for every version of Python."""
    found: list[Operation] = []
    start, is_joined, effect = None, False, 0
    for step in dis.get_instructions(code):
        name, argument = step.opname, step.argval
        is_joined |= step.is_jump_target
        effect += dis.stack_effect(step.opcode, step.arg, jump=False)
        if name == "EXTENDED_ARG" and start is None:
            start = step.offset
        if name in _SKIPPED:
            continue
        offsets = range(step.offset if start is None else start, step.offset + 1)
        line = (step.positions and step.positions.lineno) or code.co_firstlineno
        where: Any = offsets, line, is_joined, effect
        follows_load = found and found[-1].kind in _LOADS and not is_joined
        if name in ("LOAD_ATTR", "LOAD_METHOD") and follows_load:
            last = found.pop()
            more = [*last.attributes, argument]
            found.append(last._replace(attributes=more, effect=last.effect + effect))
        elif name in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            is_called = name == "LOAD_GLOBAL" and bool((step.arg or 0) & 1)
            found.append(Operation("global", argument, [], *where)._replace(is_called=is_called))
        elif name in ("LOAD_CONST", "LOAD_SMALL_INT"):
            found.append(Operation("constant", argument, [], *where))
        elif name.startswith("LOAD_FAST") or name in ("LOAD_DEREF", "STORE_FAST_LOAD_FAST"):
            *first, second = argument if type(argument) is tuple else [argument]  # two in one
            kind = "STORE_FAST" if "STORE" in name else "local"
            found += (Operation(kind, x, [], offsets, line, is_joined, effect - 1) for x in first)
            found.append(
                Operation("local", second, [], *((offsets, line, False, 1) if first else where))
            )
        else:
            found.append(Operation(name, argument, [], *where))
        start, is_joined, effect = None, False, 0
    return found
