"""Whether `p -= step` updates a weight, and so changes a leaf that stays the same leaf.

It does inside the user's `no_grad()`. Python spells an update of a weight and the start of a sum
(`total = bias; total += w * x`) alike, so where the two cannot be told apart there is an error.
"""

from __future__ import annotations

from typing import Any

from autograd.base.hooks import read
from autograd.base.mode import current_mode
from autograd.base.symbolic import Numeric
from autograd.graph.backward import youngest_first
from autograd.graph.notes import note, noted


def mark_as_parameter(leaf: Any) -> None:
    """Note that a module or an optimizer has this leaf, so no assignment may make it a result."""
    if not noted(leaf, "parameter"):
        note(leaf, parameter=True)
        if leaf._consumers is not None:  # nothing will ever take its place
            leaf._consumers = None


def _involves_others(leaf: Any, step: Numeric) -> bool:
    """Whether `step` was computed from a tracked node other than the leaf."""
    if not hasattr(step, "sources"):
        return False
    if not step.requires_grad:
        return step._origin not in (None, leaf._serial)
    return any(x.requires_grad and x is not leaf for x in youngest_first([step])[1])


def is_an_update(leaf: Any, sign: str, step: Numeric) -> bool:
    """Whether `leaf += step`, with this sign, moves a weight."""
    if leaf.op is not None or leaf._level:
        return False
    mode, is_parameter = current_mode(), noted(leaf, "parameter")
    if mode.updating and (leaf.requires_grad or is_parameter) and not noted(leaf, "variable"):
        if not _involves_others(leaf, step):
            return True
        if is_parameter or read(leaf, "_grad") is not None:
            raise RuntimeError(
                f"inside no_grad(), `p {sign}= y` changes the leaf p itself, but this y comes from "
                f"other weights, as if p began a sum. For a sum write `total = total {sign} y`. "
                f"To change p, write `p {sign}= y.detach()`."
            )
    elif mode.recording and not mode.differentiating and leaf.requires_grad:
        has_read_gradient = leaf._grad is not None and leaf._grad is getattr(leaf, "_lent_grad", 0)
        if has_read_gradient and sign in "+-" and not _involves_others(leaf, step):
            raise RuntimeError(
                f"`p {sign}= step` would make a new node, and leave the leaf p as it is. To move "
                f"p, do it inside `with no_grad():`, or write `p.data {sign}= step`. For a new "
                f"node write `p = p {sign} step`."
            )
    return False


def refuse_former_weight(node: Any) -> None:
    """Raise if the node was a tracked leaf, until an assignment made it a result."""
    if noted(node, "was_weight"):
        raise RuntimeError(
            "this array was a leaf, but `p *= c`, `p[i] = v` or the like outside no_grad() made it "
            f"the result of '{node.op.name}', so it cannot be updated as a weight. Make that "
            "change inside `with no_grad():`, or to p.data. If it is no weight, write `p = p * c`."
        )
