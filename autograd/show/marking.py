"""`check_engine`: the verdict on a student's engine, in words and in a picture."""

import sys
from collections.abc import Callable
from typing import Any

from autograd.base.text import number
from autograd.diagnose.answer import OPS, Answer, Engine, is_close
from autograd.diagnose.exam import examine
from autograd.diagnose.gradcheck import GradcheckError
from autograd.diagnose.message import pattern_text, raised
from autograd.graph.value import Value
from autograd.show import colors, render
from autograd.show.pictures import cards, dot, drawing, graph, scene
from autograd.transforms.arguments import named_leaves


class Passed(str):
    """The summary of a passed check. A notebook shows it without quotes."""

    __repr__ = str.__str__


class EngineError(GradcheckError):
    """An engine is wrong. A notebook shows the picture, whether this is raised or displayed."""

    answer: Answer

    def draw(self) -> drawing.Drawing:
        """The graph with the student's numbers beside the true ones, and the first wrong lit."""
        answer, grads = self.answer, self.answer.grads
        if self.pattern != "no seed" and not any(g for x, g in grads.items() if x.op):
            grads = {x: g for x, g in grads.items() if not x.op}  # the engine keeps no others
        inner = [x for x in answer.wrong_grads[::-1] if x.op and x in grads]
        wrong = answer.wrong_values + inner + answer.wrong_leaves
        lit = [*wrong, answer.root if answer.making is None else answer.making][0]
        shown = scene.Scene(graph.NamedGraph([answer.root]), {}, limit=40, kept={lit})
        for box, node in ((box, box.nodes[0]) for box in shown.boxes if len(box.nodes) == 1):
            box.value = _beside(answer.data.get(node), node.data)
            box.grad = _beside(grads.get(node), answer.true[node])
        look = cards.Look(lit={shown.box_of[lit].id}, legend=False)
        return drawing.Drawing(dot.DotLayout(shown), look)

    def save(self, path: render.FilePath) -> None:
        """Save the picture as SVG, PNG, PDF or DOT."""
        self.draw().save(path)

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        return self.draw().below(str(self), "The graph, with the first wrong node lit")

    def _render_traceback_(self) -> list[str]:
        """IPython prints these lines in place of a traceback."""
        if not hasattr(self, "picture"):  # it asks twice
            self.picture = self.draw()
            sys.modules["IPython.display"].display(self.picture)
        return f"GradcheckError: {self}".splitlines()


def _beside(theirs: float | None, true: float) -> scene.Cell:
    """Only a wrong number is given twice, so that it stands out."""
    if theirs is None or is_close(theirs, true):
        return scene.Cell("should be " * (theirs is None) + number(true), None)
    return scene.Cell(f"{number(theirs)}, should be {number(true)}", colors.NOT_FINITE)


def check_engine(V: Engine, f: Callable[..., Any] | None = None, *args: float) -> Passed:
    """Check a scalar autograd class of your own; a wrong number raises `GradcheckError`.

    The class needs `V(2.0)`, `.data`, `.grad` and `.backward()`. Each operator and method that it
    has is tried, then shared nodes and long chains. The error names the smallest expression that
    fails and the slip, and `error.save("why.png")` draws it.

    With `f`, only `f(*args)` is checked. It is run on our `Value`s, and each op repeated on yours.

    >>> check_engine(Value, lambda x, y: (x * y).tanh(), 0.5, -1.0)
    check_engine passed: f(x, y)
    """
    __tracebackhide__ = True  # pytest shows the caller's line, and not this function
    if f is not None:
        return _check_expression(V, f, [Value(x, name) for name, x in named_leaves(f, args)])
    if isinstance(has := examine(V, OPS), Answer):
        raise _failure(V, has)
    passed, lacks = (", ".join(x for x in has if x and has[x] == kind) for kind in (True, False))
    if not passed:
        raise GradcheckError("The class has no operator yet. Begin with __add__ and __mul__.")
    return Passed(f"check_engine passed: {passed}\nNot in the class: {lacks or 'nothing'}")


def _check_expression(V: Engine, f: Callable[..., Any], leaves: list[Value]) -> Passed:
    """If `f` fails, the exam for its ops looks for the cause."""
    root, call = f(*leaves), f"f({', '.join(x.label for x in leaves)})"
    if type(root) is not Value or root.op is None or not (run := Answer(V, root)).is_fair:
        raise ValueError(f"{call} must use only the ops of its arguments, and have a derivative")
    if not run.has_failed:
        return Passed(f"check_engine passed: {call}")
    run.program, run.pattern = f"out = {call}", "wrong value" if run.wrong_values else None
    used = [x.op.name for x in run.theirs if x.op and x.op.name in OPS]
    if not isinstance(cause := examine(V, dict.fromkeys([*used, "+", "*", "**"])), Answer):
        raise _failure(V, run)
    run.op, run.pattern = cause.op, cause.pattern
    raise _failure(V, run, "The smallest expression that fails:", *_evidence(V, cause))


def _failure(V: Engine, run: Answer, *more: str) -> EngineError:
    part = f"Your '{run.op}'" if run.op else "Your engine"
    verdict = f"{part} {'fails' if run.error else 'is wrong'}{pattern_text(run.pattern)}."
    error = EngineError("\n".join([verdict, *_evidence(V, run), *more]))
    error.answer, error.op, error.pattern = run, run.op, run.pattern
    for x in run.wrong_leaves[:1]:
        error.input, error.analytic, error.numeric = x.label, run.grads[x], run.true[x]
    return error


def _evidence(V: Engine, run: Answer) -> list[str]:
    """The program, as the student can run it, and what came out."""
    name = V.__name__ if isinstance(V, type) else "V"
    program = [f"{x.label} = {name}({x.data})" for x in run.leaves] + run.program.splitlines()
    wrong = [(f"{x.label or 'a node'}.data", run.data[x], x.data) for x in run.wrong_values[:1]]
    program += ["out.backward()"] * (run.making is None and not wrong)
    wrong = wrong or [(f"{x.label}.grad", run.grads[x], run.true[x]) for x in run.wrong_leaves]
    results = [f"{what} is {got:z.7g}, but should be {true:z.7g}" for what, got, true in wrong]
    return [f"    {line}" for line in program] + (results or [raised(run.error)])
