"""The playground's questions, answered by the engine. This runs in the browser, under Pyodide."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from typing import Any

from autograd import Stepper
from autograd.base.text import number
from autograd.show.expression import FUNCTIONS, build, evaluate, variables
from autograd.show.render import FONT

LONGEST = 400  # characters
MOST_BRACKETS = 50  # Python's parser would overflow the browser's stack
MOST_INPUTS = 12
MOST_EDGES = 80  # the graph is laid out anew at each move of a slider
POINTS = 121  # of the plot along each input
NEW_VALUES = (1.0, 2.0, -1.5, 0.5, 3.0, -2.0)  # unequal, so that no slip goes unnoticed


def functions() -> str:
    return ", ".join(FUNCTIONS)


def respond(request: str, layout: Callable[[str], str]) -> str:
    """JSON in and JSON out. `layout` turns DOT into SVG."""
    try:
        return json.dumps(_answer(layout=layout, **json.loads(request)), allow_nan=False)
    except ValueError as error:
        return json.dumps({"error": str(error)})


def _answer(
    expression: str,
    inputs: dict[str, dict[str, Any]],
    layout: Callable[[str], str],
    rate: float | None = None,
    start: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """All that the page shows. `inputs` has a `value`, a `reach` and `fixed` for each name.

    With a `rate`, that is after a gradient step. With a `start`, it includes a new player.
    """
    names = _names(expression)
    for name in names:
        if name not in inputs:  # a link that gives it a value means it
            _check_new_input(name)
    given = {name: inputs.get(name, {}) for name in names}
    values = {
        name: float(given[name].get("value", NEW_VALUES[i % len(NEW_VALUES)]))
        for i, name in enumerate(names)
    }
    result, stepper, slopes = _differentiate(expression, values)
    note = ""
    if rate is not None:
        free = [name for name in names if not given[name].get("fixed")]
        moved = {name: values[name] - rate * slopes[name] for name in free}
        before = result.data
        if stuck := [name for name, x in moved.items() if not abs(x) < 1e300]:
            note = f"No step was taken: {stuck[0]} would become {number(moved[stuck[0]])}."
        elif not any(slopes[name] for name in free):
            note = "Nothing moved: " + (
                "the gradient is zero." if free else "every input is fixed."
            )
        else:
            values |= moved
            result, stepper, slopes = _differentiate(expression, values)
            note = f"{stepper[0].top} went from {number(before)} to {number(result.data)}."
            note += " The step was too long: try a lower rate." * (not result.data <= before)

    if start is not None:
        stepper.quiz, step = start["quiz"], start["step"]
        stepper.position = -1 if step is None else min(step, len(stepper) - 1)
    player = stepper.player()
    # With no fonts at hand, Graphviz knows the widths of letters only for a font named alone.
    svg = layout(player.dot.replace(FONT, "Arial")).replace('family="Arial"', f'family="{FONT}"')
    label = stepper[0].top  # after `x = x * x`, or `f = 2 * x; f * f`, not the result's own
    rows = []
    for name, x in values.items():
        reach = given[name].get("reach", 6.0)  # of the slider, either way from zero
        while reach < abs(x):
            reach *= 10
        along = [reach * (2 * i / (POINTS - 1) - 1) for i in range(POINTS)]
        rows.append(
            {
                "name": name,
                "value": x,
                "reach": reach,
                "slope": _finite(slopes[name]),
                "gradient": [f"∂{label}/∂{name}", number(slopes[name])],
                "curve": [_finite(evaluate(expression, values | {name: t})) for t in along],
            }
        )
    return {
        "inputs": rows,
        "height": _finite(result.data),
        "result": f"{label} = {number(result.data)}",
        "note": note,
        "lastStep": len(stepper) - 1,
        **({"player": player.data(svg)} if start is None else {"page": player.html(svg)}),
    }


def _names(expression: str) -> list[str]:
    if not expression.strip():
        raise ValueError("type an expression, such as (x + y) * z")
    if len(expression) > LONGEST:
        raise ValueError(f"the limit is {LONGEST} characters, and this has {len(expression):,}")
    if expression.count("(") > MOST_BRACKETS:
        raise ValueError(f"the limit is {MOST_BRACKETS} pairs of brackets")
    if len(names := variables(expression)) > MOST_INPUTS:
        raise ValueError(f"the limit is {MOST_INPUTS} inputs, and this has {len(names)}")
    return names


def _check_new_input(name: str) -> None:
    """Every new name becomes an input, so a slip such as `sinx` would pass in silence."""
    if name in FUNCTIONS:
        raise ValueError(
            f"{name} is a function, and needs brackets, as in {name}(x) or {name}(x)^2"
        )
    if found := re.fullmatch(rf"({'|'.join(FUNCTIONS)})(\d*)([^\W\d_]?)", name):
        function, factor, letter = found.groups()
        meant = f"{function}({'*'.join(filter(None, [factor, letter]))})"
    elif "π" in name:
        meant = "*".join(filter(None, re.split("(π)", name)))
    else:
        return
    raise ValueError(f"do you mean {meant}? If {name} is an input, give it another name")


def _differentiate(expression: str, values: dict[str, float]) -> tuple[Any, Stepper, Any]:
    """The result, its steps, and its slope along each input."""
    result = build(expression, values)
    stepper = Stepper(result)
    if (edges := sum(step.phase == "backward" for step in stepper)) > MOST_EDGES:
        raise ValueError(f"the limit is {MOST_EDGES} edges, and this graph has {edges}")
    slopes = {node.label: float(g) for node, g in stepper.grads.items() if node.op is None}
    return result, stepper, dict.fromkeys(values, 0.0) | slopes


def _finite(x: float) -> float | None:
    return float(x) if math.isfinite(x) else None  # JSON has no NaN
