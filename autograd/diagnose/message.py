"""What a failed check says."""

import math
import textwrap
import traceback
from typing import Any

import numpy as np

from autograd.base.primitive import shape_of
from autograd.base.text import subscript
from autograd.diagnose.blame import Fault
from autograd.diagnose.trial import Mismatch, Trial
from autograd.graph.node import Node
from autograd.graph.sources import SourceLine, is_librarys, source_of

ADVICE = {
    "sign flipped": "the rule gives the negative of the derivative",
    "upstream gradient ignored": "multiply the local derivative by g, the gradient of the result",
    "not linear in g": "g, the gradient of the result, must come in once, as a factor",
    "always zero": "the rule sends nothing back",
    "not finite": "the rule's formula breaks down here; explain() traces it",
    "wrong shape": "a gradient has the shape of its argument",
    "transposed": "its transpose would be right",
    "wrong value": "the forward pass is wrong already, so mend that first",
    "no seed": "backward() must begin by setting the result's own .grad to 1",
    "overwritten": "a node that is used twice gets two shares, so add each with +=, and not =",
    "wrong order": "a node may pass its gradient on only after every node that uses it has",
    "counted twice": "a node passes its gradient on more than once; visit each node once",
}
CAUSES = {
    "cut": "Every rule is right, but the gradient is cut: a number that depends on {name} is "
    "used as a constant. Look for .data, .item(), detach() or no_grad().",
    "kink": "Every rule is right, but an input sits exactly on a kink. The slope there is a "
    "convention, and it does not add up to the true slope of the whole function. Write the "
    "function with smooth ops, or check it at another point.",
    "branch": "Every rule is right, but at exactly this point the function takes another branch "
    "than right beside it, and that branch has another slope.",
    "not finite": "Every rule is right, but the gradient is not finite. "
    "explain(f, *args) shows how that came about.",
    None: "No single rule is wrong. Does the function read {name} outside the graph?",
}


def entry_name(trial: Trial, names: dict[Node, str], entry: int) -> str:
    """Such as `w[1, 2]`."""
    variable, index = trial.locate(entry)
    return names[variable] + subscript(index)


def place_of(node: Node | None) -> str:
    """Such as ` at 'log' (model.py:12: h = np.log(x))`."""
    if node is None or node.op is None:
        return ""
    source = source_of(node)
    return f" at '{node.op.name}'" + (f" ({source})" if source else "")


def describe(
    trial: Trial, names: dict[Node, str], found: Mismatch, order: int, of: str
) -> list[str]:
    """Which derivative of the function called `of` is wrong, and both its values."""
    entry = entry_name(trial, names, found.entry)
    if found.output is None:
        shown = of if order == 1 else f"the gradient of {of}"
        what = f"∂/∂{entry} of {shown} times a random upstream gradient,"
    elif order == 1:
        index = np.unravel_index(found.output, shape_of(trial.base.output))
        what = f"∂{of}{subscript(index)}/∂{entry}"
    else:
        other = entry_name(trial, names, found.output)
        what = f"∂²{of}/∂{other}∂{entry}" if order == 2 else f"∂{order}{of}/…∂{other}∂{entry}"
    gap = abs(found.analytic - found.numeric)
    apart = math.log10(abs(found.numeric) / gap) if 0 < gap < abs(found.numeric) else 0
    digits = min(17, max(6, int(apart) + 3))
    measured = f"{found.numeric + 0.0:.{digits}g} ± {found.tolerance:.1g}"
    return [
        f"{what} at {entry} = {trial.point[found.entry]:.6g}",
        f"    by the rules:    {found.analytic + 0.0:.{digits}g}",
        f"    by differences:  {measured if math.isfinite(found.tolerance) else 'none exists'}",
    ]


def accuse(fault: Fault) -> list[str]:
    """The rule at fault, where it was used and written, and what is wrong with it."""
    op: Any = fault.node.op
    count = len(fault.node.sources)
    which = f" for input {fault.position}" if count > 1 else ""
    problem = "is wrong" if fault.order == 1 else f"is wrong at order {fault.order}"
    lines = [f"The rule of '{op.name}'{which} {problem}{pattern_text(fault.pattern)}."]
    if (source := source_of(fault.node)) is not None:
        lines.append(f"    used at     {source}")
    if op.custom and (code := getattr(op.given_rules[fault.position], "__code__", None)):
        written = SourceLine(code.co_filename, code.co_firstlineno, code.co_name)
        lines.append(f"    written at  {written}")
    if fault.order > 1:
        lines.append("    Its value is right, but it hides a dependence, as .data or detach() do.")
    return lines


def excuse(pattern: str | None, name: str, node: Node | None) -> list[str]:
    """Why the gradient in the variable `name` is wrong although no rule is."""
    lines = textwrap.wrap(CAUSES[pattern].format(name=name), 96)
    return [*lines, "   " + where] if (where := place_of(node)) else lines


def raised(error: Any) -> str:
    """An error of a student's code in one sentence, with the last of their lines."""
    frames = [x for x in traceback.walk_tb(error.__traceback__) if not is_librarys(x[0])]
    lines = [f"\n    at {SourceLine(x.f_code.co_filename, line, '')}" for x, line in frames]
    return f"{type(error).__name__}: {error}{''.join(lines[-1:])}"


def pattern_text(pattern: str | None) -> str:
    """What follows "is wrong": the pattern, and what it means."""
    if pattern is None:
        return ""
    return f": {pattern} ({ADVICE[pattern]})" if pattern in ADVICE else f": off by a {pattern}"
