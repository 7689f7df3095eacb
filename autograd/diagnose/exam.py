"""Find the smallest program on which a student's engine fails, and the slip that explains it.

We cannot see into the class. So a slip is named only if it accounts for every wrong number at
every point, or if an experiment confirms it.
"""

import inspect
import math
from collections.abc import Iterable, Iterator
from typing import Any

from autograd.diagnose.answer import Answer, Endless, Engine, is_close
from autograd.diagnose.blame import off_by
from autograd.graph.value import Value

# Values of x, y and z. A constant takes that of y.
POINTS = [(3, 2, 0.8), (-1.5, 3, -3), (0.7, 0.4, -1.2), (0.5, -2, 1.5), (-3, -1, 2), (0, 2, 3)]
POSITIVE = [(2, 2, 1), (0.5, 1.5, 0.8), (1.25, 0.75, 1.01)]

# Programs for every op. {xy} stands for the op on x and y, and an op with one input drops the y.
ALONE = "out = {xy}"
SCALED = "a = {xy}\nout = a * z"  # so that the op gets a gradient other than 1
# The op on the result of another. The first has none: at z = 1 its nodes hold the same number.
FED = ["a = x * y\nout = a * z", "a = x * z\nout = {ay}", "a = y * z\nout = {xa}"]
SHARED_LEAF = ["out = {xx}", "a = {xy}\nout = a + x", "a = {xy}\nout = y + a"]
# Programs for the walk, at POSITIVE. There a lost share lowers a gradient, and a repeat raises it.
SHARED_NODE = [
    "a = x + y\nout = a + a",
    *(f"a = x * y\nb = a * z\nout = {end}" for end in ("a + b", "b + a", "(a + b) * (b + a)")),
    "a, b = x, y\nfor _ in range(4): a, b = a + b, a * b + z\nout = b + a",
]
CHAINS = [f"out = x\nfor _ in range({n}): out = out * z + y" for n in (2, 10, 100)]
REFUSALS = NotImplementedError, TypeError, AttributeError, AssertionError, ValueError


def _forms(template: str, ops: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each op and each way to use it, where c is a constant."""
    for op in ops:
        unary = {"neg": "-x", "abs": "abs(x)"}.get(op, f"x.{op}()")
        forms = [unary] if op.isalpha() else [f"x {op} y", f"x {op} c", f"c {op} x"]
        yield from ((op, x) for x in forms if "y" in x or template not in (FED[-1], SHARED_LEAF[0]))


def _answers(V: Engine, template: str, op: str | None, form: str) -> Iterator[Answer]:
    for x, y, z in POINTS if template == ALONE else POINTS[:3] if op else POSITIVE:
        use = form.replace("c ", f"({y}) " if y < 0 else f"{y} ").replace(" c", f" {y}")
        uses = {a + b: use.replace("x", a, 1).replace("y", b) for a, b in ("xy", "ay", "xa", "xx")}
        scope: dict[str, Any] = {"x": Value(x), "y": Value(y), "z": Value(z)}
        exec(program := template.format(**uses), {}, scope)  # what a message shows is what ran
        for name in scope.keys() - {"_"}:
            scope[name].label = name
        run = Answer(V, scope["out"])
        run.program, run.template, run.op = program, template, op
        if run.is_fair and (x > 0 or form != "x ** y"):  # whose slope in y has log(x)
            yield run


def examine(V: Engine, ops: Iterable[str]) -> Answer | dict[str, bool]:
    """The smallest failure; or else each form of each op, and whether the class has it."""
    has: dict[str, bool] = {}
    found: list[Answer] = []
    tried: dict[tuple[str, str], list[Answer]] = {}  # alive, as an engine may remember `id`s
    for template in ALONE, SCALED, *FED, *SHARED_LEAF, *SHARED_NODE, *CHAINS:
        for op, form in _forms(template, ops) if "{" in template else [(None, "")]:
            runs = tried[template, form] = []
            for run in _answers(V, template, op, form) if has.get(form, True) else ():
                if isinstance(run.error, Endless):
                    run.op = None if run.making is None else op
                    return _smallest([*found, run])
                runs.append(run)
            is_taken = bool(runs) and not _is_refusal(runs[0], form, has)
            has.setdefault(form, is_taken or op is None)
            if failed := [run for run in runs if run.has_failed and is_taken]:
                failed[0].pattern = _pattern(V, template, runs, failed)
                found.append(failed[0])
    return _smallest(found) if found else next(_stale_passes(V), has)


def _stale_passes(V: Engine) -> Iterator[Answer]:
    """A wrong second pass, if a default such as `topo=[]` has grown.

    Otherwise none is tried, since a right engine may free its graph, or need its tape reset.
    """
    beside = getattr(getattr(V, "backward", None), "__globals__", {})
    functions = filter(inspect.isfunction, [*getattr(V, "__dict__", {}).values(), *beside.values()])
    if not any(type(x) in (list, set, dict) and x for f in functions for x in f.__defaults__ or ()):
        return
    first = next(_answers(V, "out = x + y", None, ""))
    leaves = {x: first.theirs[x] for x in first.leaves}
    again = {"out = x + y": leaves, "out.grad = 0.0": first.theirs}
    for line, old in () if first.has_failed else again.items():
        if (run := Answer(V, first.root, dict.fromkeys(old, 0.0), old)).wrong_leaves:
            hint = "a default such as topo=[] keeps its contents for the next call"
            run.program = f"out = x + y\nout.backward()  # {hint}\nx.grad = y.grad = 0.0\n{line}"
            run.pattern = "counted twice" if run.grads[run.wrong_leaves[0]] > 1 else None
            yield run


def _is_refusal(run: Answer, form: str, has: dict[str, bool]) -> bool:
    """Whether an error in the forward pass only says that the class does not take this operand."""
    pair, number, reflected = (f"{a} {run.op} {b}" for a, b in ("xy", "xc", "cx"))
    is_optional = {"x ** y": True, number: has.get(pair), reflected: not has.get(number)}.get(form)
    errors = REFUSALS if is_optional and run.template == ALONE else NotImplementedError
    return run.making is not None and isinstance(run.error, errors)


def _rank(run: Answer) -> tuple[int, bool]:
    """An op is less of a suspect if nothing reaches it, or if two nodes could be mixed up."""
    is_cut = run.template == SCALED and {run.grads[x] for x in run.wrong_leaves} == {0}
    return run.size, is_cut or (run.size > 1 and len(set(run.data.values())) < len(run.data))


def _smallest(found: list[Answer]) -> Answer:
    """An op that is made of others counts as all of them, so it is not blamed for their slips."""
    best = min(found, key=_rank)
    # What goes wrong with * and with + or several more is a fault of what ops have in common.
    like = {x.op: x.pattern for x in found if (x.template, x.size) == (best.template, best.size)}
    if "*" in like and ("+" in like or len(like) > 2):
        best.op, best.pattern = None, like["*"] if like["*"] == like.get("+") else None
    best.op = None if best.pattern in ("no seed", "wrong order") else best.op
    return best


def _pattern(V: Engine, template: str, runs: list[Answer], failed: list[Answer]) -> str | None:
    wrong = [(run, x, run.grads[x], run.true[x]) for run in failed for x in run.wrong_leaves]
    if any(run.wrong_values for run in failed):
        return "wrong value"
    if template == ALONE and not any(Answer(V, r.root, {r.root: 1.0}).has_failed for r in failed):
        return "no seed"
    if any(run.error for run in failed) or template in CHAINS:
        return None
    if not all(math.isfinite(got) for _, _, got, _ in wrong):
        return "not finite"
    if template in SHARED_LEAF:  # `=` wipes out what .grad held before
        is_wiped = all(Answer(V, r.root, {x: 1.0}).grads.get(x) == got for r, x, got, _ in wrong)
        return "overwritten" if is_wiped else None
    is_walk = template in SHARED_NODE
    if is_walk and all(got > true for _, _, got, true in wrong):
        return "counted twice"
    if template != ALONE and all(got < true if is_walk else not got for _, _, got, true in wrong):
        # A share that came too late is still in its node, and a second pass sends it on.
        twice = ((Answer(V, r.root, old=r.theirs).grads.get(x, 0), got) for r, x, got, _ in wrong)
        return "wrong order" if any(abs(a) > 2.001 * b for a, b in twice) else None

    # One number is always off by some factor. It is a slip only if it is at every point.
    names, (_, _, got, true) = {x.label for _, x, _, _ in wrong}, wrong[0]
    leaves = [(run, x) for run in runs for x in run.leaves if x.label in names]
    if true and all(is_close(run.grads[x], got / true * run.true[x]) for run, x in leaves):
        return off_by(got / true) if template == ALONE else None
    if template != SCALED or "z" in names:
        return None
    is_ignored = all(is_close(run.grads[x] * run.leaves[-1].data, run.true[x]) for run, x in leaves)
    return "upstream gradient ignored" if is_ignored else "not linear in g"
