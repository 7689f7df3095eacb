"""One expression in a student's engine, beside the same expression in ours."""

import contextlib
import io
import math
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeAlias

import numpy as np

from autograd.graph.backward import youngest_first
from autograd.graph.node import Node
from autograd.graph.passes import gradients

Engine: TypeAlias = Callable[[float], Any]  # makes a leaf with .data, .grad and .backward()

MOST_STEPS = 5_000_000  # of the interpreter, for an expression of a few hundred ops at most
# The method for each op is one of `__add__` and `add`, or goes by another of its usual names.
SIGNS = {"+": "add", "*": "mul", "**": "pow", "neg": "neg", "-": "sub", "/": "truediv"}
OPS = [*SIGNS, "exp", "log", "sqrt", "abs", "sin", "cos", "tan", "relu", "tanh", "sigmoid"]
_ALIASES = {"truediv": "div", "log": "ln", "relu": "ReLU"}
_METHODS = {*OPS, *(f"__{side}{name}__" for name in SIGNS.values() for side in ("", "r"))}


class Endless(BaseException):
    """Stops a student's code. It is no `Exception`, so that their handlers let it pass."""


def is_close(a: float, b: float) -> bool:
    """Loose enough for an engine in float32."""
    return math.isclose(a, b, rel_tol=1e-5, abs_tol=1e-6)


class Answer:
    """The graph behind our `root`, built op by op from the student's class, and differentiated.

    It is fair if there is a derivative at this point, on which all right engines agree.
    For experiments, the student's nodes in `old` are used again, and `preset` sets some `.grad`s.
    """

    program, template = "", ""  # the code that made the graph, and the exercise that it came from
    op: str | None = None  # the op at fault and the slip, as far as they are known
    pattern: str | None = None

    def __init__(self, engine: Engine, root: Node, preset: Any = (), old: Any = ()):
        inner, leaves = youngest_first([root])
        self.root, self.leaves = root, sorted(leaves, key=lambda leaf: leaf._serial)
        self.true = gradients({root: 1.0}, inner, leaves)
        on_kink = any(x.op.kink and x.op.kink(*x.values, **x.params) for x in inner)
        self.is_fair = not on_kink and all(map(math.isfinite, [root.data, *self.true.values()]))
        self.theirs: dict[Node, Any] = dict.fromkeys(self.leaves + inner[::-1])  # oldest first
        self.data: dict[Node, float] = {}
        self.grads: dict[Node, float] = {}
        self.error: BaseException | None = None
        self.making: Node | None = None  # and None again once the forward pass is over
        self.steps = self.size = 0  # an op counts with all that it calls, as − may call + and *
        debugger = sys.gettrace()
        try:
            with contextlib.redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
                sys.settrace(self._count)
                if self.is_fair:  # an error at sqrt(0) could spoil the tape of a right engine
                    self._run(engine, dict(preset), dict(old))
        except (Exception, Endless, SystemExit) as error:
            self.error = error
        finally:
            sys.settrace(debugger)
        self.size = max(self.size, len(inner))
        self.wrong_values = [x for x, got in self.data.items() if not is_close(got, x.data)]
        self.wrong_grads = [x for x, got in self.grads.items() if not is_close(got, self.true[x])]
        self.wrong_leaves = [x for x in self.wrong_grads if x.op is None]  # it need keep no others
        self.has_failed = bool(self.error or self.wrong_values or self.wrong_leaves)

    def _count(self, frame: FrameType, event: str, arg: object) -> Any:
        self.size += event == "call" and frame.f_code.co_name in _METHODS
        self.steps += 1
        frame.f_trace_opcodes = True  # as `while True: pass` never reaches another line
        if self.steps > MOST_STEPS:
            raise Endless("it was stopped, as it does not seem to end")
        return self._count

    def _run(self, engine: Engine, preset: dict[Node, float], old: dict[Node, Any]) -> None:
        for node in self.theirs:
            self.making = node
            x = old[node] if node in old else self._apply(node) if node.op else engine(node.data)
            self.theirs[node] = x
            # A NumPy float has a `.data` too.
            if np.isscalar(x) or np.asarray(getattr(x, "data", None)).dtype.kind not in "fiub":
                raise TypeError(f"expected a node with a real number as .data, but got {x!r:.60}")
        self.making = None
        self.data = {node: np.asarray(x.data, float).item() for node, x in self.theirs.items()}
        for node, grad in preset.items():
            self.theirs[node].grad = grad
        if not hasattr(self.theirs[self.root], "backward"):
            raise AttributeError("the class has no backward() yet")
        self.theirs[self.root].backward()
        for node, x in self.theirs.items():
            g: Any = (getattr(x, "grad", None) if node.op else x.grad) or 0  # it may be a node
            self.grads[node] = np.asarray(g.data if type(g) is type(x) else g, float).item()

    def _apply(self, node: Node) -> Any:
        """Our op on their nodes. A constant is passed as people type it: x ** 2, with an int."""
        inputs = [x if type(x) is not float or x % 1 else int(x) for x in node.inputs]
        x, *others = (self.theirs[x] if isinstance(x, Node) else x for x in inputs)
        name = SIGNS.get(node.op.name, node.op.name)
        if node.sources[0] is None:  # 2 * x
            x, others, name = others[0], [x], f"r{name}"
        for spelling in f"__{name}__", name, _ALIASES.get(name, name):
            out = getattr(x, spelling)(*others) if hasattr(x, spelling) else NotImplemented
            if out is not NotImplemented:
                return out
        raise NotImplementedError(f"the class has no {name} for these operands")
