"""What every optimizer has in common."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from autograd.graph.state import grad_of
from optim.parameters import Parameters


def clear_gradients(nodes: list[Any], set_to_none: bool = True) -> None:
    """A parameter without a gradient sits the next step out. One with a zero takes part."""
    for node in nodes:
        node.grad = None if set_to_none or grad_of(node) is None else 0.0


class Optimizer:
    """Moves parameters so that a loss falls. `params` is `model.parameters()` or any such list.

    Subclasses tell `nn.fit` how to drive them:

    - `needs`: "gradient" if `step()` reads `.grad`; "loss" or "residuals" if `step(closure)`
      calls a function that returns those.
    - `full_batch`: the method assumes the same loss at every step, so it gets all rows at once.
    """

    needs: ClassVar[Literal["gradient", "loss", "residuals"]] = "gradient"
    full_batch: ClassVar[bool] = False

    def __init__(self, params: Any) -> None:
        self.parameters = Parameters(params)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear the gradients, which `backward()` would otherwise add to."""
        clear_gradients(self.parameters.nodes, set_to_none)

    def step(self, closure: Callable[[], Any]) -> Any:
        """Move the parameters once."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """A copy of all that later steps depend on, as arrays of numbers by name."""
        raise NotImplementedError

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue from a `state_dict`. One that does not fit raises, and changes nothing."""
        raise NotImplementedError


def matching_state(
    owner: object, given: Mapping[str, Any], own: Mapping[str, NDArray[Any]]
) -> dict[str, NDArray[Any]]:
    """A copy of `given`, if it has the names and shapes of `own` and only finite numbers."""
    kind = type(owner).__name__
    if set(given) != set(own):
        raise ValueError(
            f"this state does not belong to a {kind} with these settings: it lacks "
            f"{sorted(set(own) - set(given))} and has the extra {sorted(set(given) - set(own))}"
        )
    state = {name: np.array(given[name], own[name].dtype) for name in own}
    for name, array in state.items():
        if array.shape != own[name].shape:
            raise ValueError(
                f"'{name}' has shape {array.shape}, but this {kind} needs {own[name].shape}; "
                "the state was saved for other parameters"
            )
        if not np.isfinite(array).all():
            raise ValueError(f"'{name}' holds inf or NaN, so the state is damaged")
    return state
